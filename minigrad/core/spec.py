"""What is known of a tensor without its numbers: shape, dtype and device."""

from __future__ import annotations

import math
from functools import cache, lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from minigrad.core.errors import ShapeError

Array: TypeAlias = Any  # a NumPy array, or the cuda backend's `DeviceArray`
DType: TypeAlias = np.dtype[Any]
Shape: TypeAlias = tuple[int, ...]

float32: DType = np.dtype("float32")
float64: DType = np.dtype("float64")
int64: DType = np.dtype("int64")
int32: DType = np.dtype("int32")
uint8: DType = np.dtype("uint8")
bool_: DType = np.dtype("bool")

# When two dtypes meet, the higher rank wins.
RANK: dict[DType, int] = {bool_: 0, uint8: 1, int32: 2, int64: 3, float32: 5, float64: 6}


@cache
def bfloat16() -> DType:
    """The upper half of a float32. It is loaded on first use, as that can take a second."""
    import ml_dtypes

    dtype: DType = np.dtype(ml_dtypes.bfloat16)
    RANK[dtype] = 4
    return dtype


def is_bfloat16(dtype: DType) -> bool:
    """Asking this loads nothing."""
    return bool(dtype.type.__name__ == "bfloat16")


def is_supported(dtype: DType) -> bool:
    """Whether tensors can have this dtype."""
    return dtype in RANK or (is_bfloat16(dtype) and dtype == bfloat16())


def is_float(dtype: DType) -> bool:
    """Only floating-point tensors have derivatives."""
    return dtype.kind not in "biu"


def device_of(value: Any) -> str:
    """The device of an array, a tracer or a spec: "cpu" or "cuda"."""
    device = value.device
    return device if isinstance(device, str) else "cuda"


class Spec(NamedTuple):
    """A stand-in for a tensor, wherever its numbers do not matter."""

    shape: Shape
    dtype: DType
    device: str = "cpu"

    @staticmethod
    def of(value: Any) -> Spec:
        """The spec of an array, a tensor or a tracer."""
        return Spec(value.shape, value.dtype, device_of(value))

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def nbytes(self) -> int:
        """The memory that such a tensor takes."""
        return math.prod(self.shape) * self.dtype.itemsize

    def __repr__(self) -> str:
        return f"{self.dtype}[{', '.join(map(str, self.shape))}]"


@lru_cache(maxsize=1024)
def broadcast_shapes(operation: str, *shapes: Shape) -> Shape:
    """Line shapes up from the right; an axis of length 1 stretches to fit the others."""
    ndim = max(map(len, shapes), default=0)
    result = []
    for axis in range(-ndim, 0):
        lengths = [n for n in dict.fromkeys(s[axis] for s in shapes if len(s) >= -axis) if n != 1]
        if len(lengths) > 1:
            raise ShapeError(
                f"{operation}: shapes {' and '.join(map(str, shapes))} do not broadcast: "
                f"axis {axis} has lengths {' and '.join(map(str, lengths))}"
            )
        result.append(lengths.pop() if lengths else 1)
    return tuple(result)
