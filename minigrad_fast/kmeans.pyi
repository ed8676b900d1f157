import numpy as np
from numpy.typing import NDArray

def assign(
    points: NDArray[np.floating], centers: NDArray[np.floating]
) -> tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.int64], float]: ...
