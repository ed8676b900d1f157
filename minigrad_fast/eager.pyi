from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from minigrad_fast.operand import Operand

def run(name: str, arrays: Sequence[NDArray[Any]], settings: dict[str, Any]) -> NDArray[Any]: ...
def operand_of(array: NDArray[Any]) -> Operand: ...
