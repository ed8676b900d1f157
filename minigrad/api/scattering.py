"""Picking and placing along one axis: other spellings of `gather` and of its transpose."""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.api.arguments import (
    as_index,
    axis_of,
    check_tensor,
    constant,
    fill_number,
    same_dtype,
)
from minigrad.api.creation import arange
from minigrad.api.shaping import real_axis
from minigrad.core.errors import DTypeError, ShapeError
from minigrad.core.handle import Handle
from minigrad.core.layout import Layout
from minigrad.core.spec import bool_
from minigrad.ops import indexing as ops
from minigrad.ops.linear import reshape, slice_, stretched

if TYPE_CHECKING:
    from minigrad.api.tensor import Tensor


def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """The slices along `dim` that a vector of indices names."""
    axis = real_axis("index_select", input, dim)
    if as_index("index_select", index).ndim > 1:
        raise ShapeError(f"index_select takes a vector of indices, not shape {index.shape}")
    index = ops.check_index(index.long().flatten(), size=input.shape[axis])
    return input[(slice(None),) * axis + (index,)]


def masked_select(input: Tensor, mask: Tensor) -> Tensor:
    """The elements where the mask holds, as a vector."""
    if check_tensor("masked_select", mask).dtype != bool_:
        raise DTypeError(f"masked_select needs a bool mask, not {mask.dtype}")
    x = check_tensor("masked_select", input).where(mask, 0).to(input.dtype)
    return x[stretched(mask, x.shape)]


def _targets(name: str, x: Tensor, dim: int, index: Tensor, src: Any) -> tuple[Tensor, Tensor]:
    """The places in the flattened `x` that a scatter writes to, and the values that go there."""
    axis, index = real_axis(name, x, dim), as_index(name, index)
    if isinstance(src, Handle):
        same_dtype(name, x, check_tensor(name, src))
    else:
        src = stretched(fill_number(name, src, x.dtype).to(x.device), index.shape)
    room = [math.inf if k == axis else n for k, n in enumerate(x.shape)]
    if not x.ndim == index.ndim == src.ndim or any(
        map(operator.gt, index.shape, map(min, room, src.shape))
    ):
        raise ShapeError(
            f"{name}: an index of shape {index.shape} does not fit a tensor of shape {x.shape} "
            f"and a source of shape {src.shape}"
        )
    strides = Layout.dense(x.shape).strides
    rest = Layout(index.shape, (*strides[:axis], 0, *strides[axis + 1 :]))
    along = ops.check_index(index, size=x.shape[axis]) * strides[axis]
    places = reshape(along, shape=(1, index.numel())) + ops.positions(rest, x.device)
    return places, ops.column(slice_(src, ranges=tuple(map(range, index.shape))))


def scatter(
    input: Tensor, dim: int, index: Tensor, src: Any = None, *, value: float | None = None
) -> Tensor:
    """A copy with `src` written along `dim`. For dim = 1, result[i, index[i, j]] = src[i, j]."""
    if src is not None and value is not None:
        raise TypeError("scatter takes `src` or `value`, not both")
    places, values = _targets("scatter", input, dim, index, value if src is None else src)
    return reshape(ops.put(ops.column(input), places, values), shape=input.shape)


def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """`scatter`, but adding to what is there."""
    places, values = _targets("scatter_add", input, dim, index, check_tensor("scatter_add", src))
    added = ops.scatter_add(
        values if values.is_floating_point() else values.long(), places, size=input.numel()
    )
    return input + reshape(added, shape=input.shape).to(input.dtype)


def index_add(input: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    """A copy with slice i of `source` added to slice `index[i]`, along `dim`."""
    axis, index = real_axis("index_add", input, dim), as_index("index_add", index)
    shape = (*input.shape[:axis], index.numel(), *input.shape[axis + 1 :])
    if index.ndim > 1 or check_tensor("index_add", source).shape != shape:
        raise ShapeError(
            f"index_add takes a vector of indices and a source of shape {shape}, "
            f"not shapes {index.shape} and {source.shape}"
        )
    index = reshape(index, shape=(index.numel(),) + (1,) * (input.ndim - axis - 1))
    return scatter_add(input, axis, stretched(index, shape), source)


def repeat_interleave(input: Tensor, repeats: int | Tensor, dim: int | None = None) -> Tensor:
    """Repeat each slice along `dim` where it stands: [1, 2] twice is [1, 1, 2, 2]."""
    x = check_tensor("repeat_interleave", input) if dim is not None else input.flatten()
    axis = axis_of(dim or 0, x.ndim)
    if isinstance(repeats, Handle):
        counts = as_index("repeat_interleave", repeats).cpu()._array("repeat_interleave")
        index = constant(np.arange(x.shape[axis]).repeat(counts), x.device)
    elif repeats < 0:
        raise ShapeError(f"repeat_interleave cannot repeat {repeats} times")
    else:
        index = arange(x.shape[axis] * operator.index(repeats), device=x.device) // max(repeats, 1)
    return index_select(x, axis, index)
