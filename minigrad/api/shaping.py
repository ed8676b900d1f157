"""Functions that rearrange elements. Those that are views in PyTorch are views here."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.api.arguments import (
    Dims,
    axes_of,
    axis_of,
    check_tensor,
    constant,
    given_once,
    integers,
    numpy_keywords,
    promote,
)
from minigrad.api.views import as_view, clone, layout_of, view_by
from minigrad.core.cell import Shared
from minigrad.core.errors import ShapeError
from minigrad.core.layout import Layout
from minigrad.core.spec import Shape
from minigrad.ops import linear
from minigrad.ops.indexing import strided
from minigrad.ops.joining import concatenate
from minigrad.ops.linear import along, reshaped

if TYPE_CHECKING:
    from minigrad.api.tensor import Tensor

__all__ = [
    "cat", "chunk", "diag", "diagonal", "flatten", "flip", "hstack", "meshgrid", "narrow",
    "permute", "reshape", "roll", "split", "squeeze", "stack", "t", "transpose", "tril", "triu",
    "unbind", "unflatten", "unsqueeze", "vstack",
]  # fmt: skip

# The derivative of one `concatenate` costs the square of its parts, so `cat` joins in rounds.
MOST_PARTS = 256


@functools.lru_cache(maxsize=2048)
def _resolved(old: Shape, requested: Shape) -> Shape:
    """Work out the one length that may be given as -1."""
    size, known = math.prod(old), math.prod(n for n in requested if n != -1)
    shape = tuple(size // known if n == -1 and known else n for n in requested)
    if requested.count(-1) > 1 or min(shape, default=0) < 0 or math.prod(shape) != size:
        raise ShapeError(f"cannot reshape {old}, which has {size} elements, to {requested}")
    return shape


def reshape(input: Tensor, *sizes: Any, shape: Sequence[int] | None = None) -> Tensor:
    """The same elements in a new shape: a view if strides allow it, else a copy."""
    wanted = integers(sizes if shape is None else given_once(sizes, shape))
    shape = _resolved(check_tensor("reshape", input)._cell.shape, wanted)
    layout = layout_of(input).reshape(shape)
    if layout is None:
        is_numpys = type(input._cell.root.value) is Shared  # a copy must not inherit that mark
        return linear.reshape(clone(input) if is_numpys else input, shape=shape)
    return view_by(linear.reshape, input, layout, shape=shape)


def view(input: Tensor, *sizes: Any, size: Sequence[int] | None = None) -> Tensor:
    """`reshape`, but an error where that would copy."""
    if sizes and isinstance(sizes[0], np.dtype):  # the same bytes, read as another dtype
        raise TypeError("view(dtype) is not supported: use mg.from_numpy(x.numpy().view(dtype))")
    wanted = integers(sizes if size is None else given_once(sizes, size))
    layout = layout_of(input).reshape(shape := _resolved(input._cell.shape, wanted))
    if layout is None:
        raise ShapeError(
            f"a tensor of shape {input.shape} with strides {layout_of(input).strides} cannot be "
            f"viewed as {wanted}: use reshape(), or call contiguous() first"
        )
    return view_by(linear.reshape, input, layout, shape=shape)


def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """Merge the axes from `start_dim` to `end_dim` into one."""
    shape = check_tensor("flatten", input).shape
    start, end = axis_of(start_dim, len(shape)), axis_of(end_dim, len(shape)) + 1
    if start >= end:
        raise ShapeError(f"flatten: start_dim {start_dim} comes after end_dim {end_dim}")
    if start + 1 == end and shape:
        return input
    return reshape(input, (*shape[:start], math.prod(shape[start:end]), *shape[end:]))


def unflatten(input: Tensor, dim: int, sizes: Sequence[int]) -> Tensor:
    """Split one axis into several. One of `sizes` may be -1."""
    axis, shape = real_axis("unflatten", input, dim), input.shape
    parts = _resolved(shape[axis : axis + 1], integers([sizes]))
    return reshape(input, (*shape[:axis], *parts, *shape[axis + 1 :]))


def _no_dims(dim: Dims) -> bool:
    return isinstance(dim, Sequence) and not dim


@numpy_keywords
def squeeze(input: Tensor, dim: Dims = None) -> Tensor:
    """Drop the axes of length 1, or those of them that `dim` names."""
    axes = () if _no_dims(dim) else axes_of(dim, check_tensor("squeeze", input).ndim)
    return reshape(input, [n for axis, n in enumerate(input.shape) if n != 1 or axis not in axes])


@numpy_keywords
def unsqueeze(input: Tensor, dim: int) -> Tensor:
    """Insert an axis of length 1."""
    axis = axis_of(dim, check_tensor("unsqueeze", input).ndim + 1)
    return reshape(input, (*input.shape[:axis], 1, *input.shape[axis:]))


def permute(input: Tensor, *order: Any, dims: Sequence[int] | None = None) -> Tensor:
    """A view with the axes in a new order."""
    ndim, dims = check_tensor("permute", input).ndim, integers(given_once(order, dims))
    axes = tuple([axis_of(dim, ndim) for dim in dims])
    if sorted(axes) != list(range(ndim)):
        raise ShapeError(f"permute: {dims} does not name each axis of shape {input.shape} once")
    return _permuted(input, axes)


def _permuted(x: Tensor, axes: Shape) -> Tensor:
    return view_by(linear.permute, x, layout_of(x).permute(axes), axes=axes)


def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """A view with two axes swapped."""
    ndim = check_tensor("transpose", input).ndim
    a, b = axis_of(dim0, ndim), axis_of(dim1, ndim)
    return _permuted(input, tuple([b if k == a else a if k == b else k for k in range(ndim)]))


def t(input: Tensor) -> Tensor:
    """The transpose of a matrix. A vector stays as it is."""
    if check_tensor("t", input).ndim > 2:
        raise ShapeError(
            f"t() is for matrices, and this tensor has shape {input.shape}: use transpose"
        )
    return transpose(input, 0, -1)


def expand(input: Tensor, *sizes: Any, size: Sequence[int] | None = None) -> Tensor:
    """A view in which axes of length 1 are stretched, with no copy. -1 keeps a length."""
    wanted = integers(given_once(sizes, size))
    padded = (-1,) * (len(wanted) - input.ndim) + input.shape
    shape = tuple(have if n == -1 else n for have, n in zip(padded, wanted, strict=False))
    fits = all(n >= 0 and have in (n, 1, -1) for have, n in zip(padded, shape, strict=False))
    if len(wanted) < input.ndim or not fits:
        raise ShapeError(
            f"cannot expand shape {input.shape} to {wanted}: only a length of 1 stretches"
        )
    return view_by(linear.broadcast, input, layout_of(input).broadcast(shape), shape=shape)


def repeat(input: Tensor, *times: Any, repeats: Sequence[int] | None = None) -> Tensor:
    """A copy, tiled so many times along each axis."""
    counts = integers(given_once(times, repeats))
    if len(counts) < input.ndim or min(counts, default=0) < 0:
        raise ShapeError(
            f"repeat needs a count, 0 or more, for each axis of {input.shape}, and got {counts}"
        )
    pairs = list(zip(counts, (1,) * (len(counts) - input.ndim) + input.shape, strict=True))
    spaced = reshaped(clone(input), tuple(k for _, n in pairs for k in (1, n)))
    tiled = linear.broadcast(spaced, shape=tuple(itertools.chain(*pairs)))
    return linear.reshape(tiled, shape=tuple(count * n for count, n in pairs))


def contiguous(input: Tensor, *, memory_format: Any = None) -> Tensor:
    """The tensor itself if its elements lie in order, else a copy in which they do."""
    return input if layout_of(input).is_dense else clone(input)


def sliced(x: Tensor, ranges: tuple[range, ...], shape: Shape | None = None) -> Tensor:
    """The view of one range of each axis. `shape` may drop or add axes of length 1."""
    layout = layout_of(x).slice(ranges)
    if shape is None or shape == layout.shape:
        return view_by(linear.slice_, x, layout, ranges=ranges)
    y = linear.reshape(linear.slice_(x, ranges=ranges), shape=shape)
    return as_view(y, x, layout.reshape(shape) or layout)


def real_axis(name: str, x: Tensor, dim: int) -> int:
    """`axis_of`, for an operation that has no meaning on a 0-d tensor."""
    if check_tensor(name, x).ndim == 0:
        raise ShapeError(f"{name} needs a tensor with at least one axis")
    return axis_of(dim, x.ndim)


def narrow(input: Tensor, dim: int, start: int, length: int) -> Tensor:
    """The view of `length` elements along `dim`, from `start`."""
    axis, shape = real_axis("narrow", input, dim), input._cell.shape
    first = start + shape[axis] if start < 0 else start
    if not 0 <= first <= first + length <= shape[axis]:
        raise ShapeError(f"narrow: {length} elements from {start} do not fit dim {dim} of {shape}")
    return sliced(input, along(shape, axis, range(first, first + length)))


def split(
    tensor: Tensor, split_size_or_sections: int | Sequence[int], dim: int = 0
) -> tuple[Tensor, ...]:
    """Views of consecutive pieces along `dim`: all of one size, or of the listed sizes."""
    axis, sizes = real_axis("split", tensor, dim), split_size_or_sections
    sizes = integers([sizes]) if isinstance(sizes, Sequence) else operator.index(sizes)
    return tuple([sliced(tensor, ranges) for ranges in _pieces(tensor._cell.shape, axis, sizes)])


@functools.lru_cache(maxsize=64)
def _pieces(shape: Shape, axis: int, sizes: int | Shape) -> list[tuple[range, ...]]:
    n = shape[axis]
    if isinstance(sizes, int):
        starts = range(0, max(n, 1), sizes) if sizes > 0 else ()
        sizes = tuple(min(sizes, n - start) for start in starts) or (sizes,)
    if sum(sizes) != n:
        raise ShapeError(
            f"split: sizes {list(sizes)} do not add up to {n}, the length of dim {axis}"
        )
    if min(sizes, default=0) < 0:
        raise ShapeError(f"split: sizes {list(sizes)} cannot be negative")
    ends = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    return [along(shape, axis, range(*pair)) for pair in ends]


@numpy_keywords
def chunk(input: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    """At most `chunks` views of equal size along `dim`; the last may be smaller."""
    if chunks < 1:
        raise ShapeError(f"chunk needs at least one piece, not {chunks}")
    axis = real_axis("chunk", input, dim)
    n = input._cell.shape[axis]
    return split(input, -(-n // chunks) if n else [0] * chunks, dim)


@numpy_keywords
def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    """A view of each slice along `dim`, without that axis."""
    axis, shape = real_axis("unbind", input, dim), input.shape
    rest = shape[:axis] + shape[axis + 1 :]
    return tuple(
        sliced(input, along(shape, axis, range(i, i + 1)), rest) for i in range(shape[axis])
    )


def _parts(name: str, tensors: Sequence[Tensor]) -> list[Tensor]:
    if not isinstance(tensors, (list, tuple)) or not tensors:
        raise TypeError(f"{name} takes a list of one or more tensors, not {tensors!r:.60}")
    return [check_tensor(name, x) for x in tensors]


@numpy_keywords
def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join tensors along an axis that they have."""
    parts = promote("cat", *_parts("cat", tensors))
    parts = [x for x in parts if x.shape != (0,)] or parts  # tensor([]) joins anything
    axis = real_axis("cat", parts[0], dim)
    while len(parts) > MOST_PARTS:
        groups = (parts[i : i + MOST_PARTS] for i in range(0, len(parts), MOST_PARTS))
        parts = [concatenate(*group, axis=axis) for group in groups]
    return concatenate(*parts, axis=axis)


@numpy_keywords
def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join tensors of one shape along a new axis."""
    parts = _parts("stack", tensors)
    shape = parts[0].shape
    for i, x in enumerate(parts):
        if x.shape != shape:
            raise ShapeError(f"stack: tensor 0 has shape {shape}, but tensor {i} has {x.shape}")
    axis = axis_of(dim, len(shape) + 1)
    return cat([linear.reshape(x, shape=(*shape[:axis], 1, *shape[axis:])) for x in parts], axis)


def vstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join tensors one below another. A vector counts as a row."""
    return cat([x if x.ndim > 1 else reshape(x, 1, x.numel()) for x in _parts("vstack", tensors)])


def hstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join tensors side by side, and vectors end to end."""
    parts = [x if x.ndim else flatten(x) for x in _parts("hstack", tensors)]
    return cat(parts, int(parts[0].ndim > 1))


def flip(input: Tensor, *axes: Any, dims: Sequence[int] | None = None) -> Tensor:
    """A copy with the order reversed along `dims`."""
    if not axes and dims is None:
        raise TypeError("flip needs the dims to reverse, as in x.flip(0)")
    dims = integers(given_once(axes, dims))
    flipped = axes_of(dims, check_tensor("flip", input).ndim) if dims else ()
    ranges = tuple(range(n)[:: -1 if axis in flipped else 1] for axis, n in enumerate(input.shape))
    return clone(sliced(input, ranges))


def roll(input: Tensor, shifts: int | Sequence[int], dims: Dims = None) -> Tensor:
    """Shift along `dims`; what falls off one end comes back at the other."""
    if dims is None or _no_dims(dims):
        return linear.reshape(roll(flatten(input), shifts, 0), shape=input.shape)
    steps, axes = integers([shifts]), integers([dims])
    if len(steps) != len(axes):
        raise ShapeError(f"roll: shifts {steps} and dims {axes} must have the same length")
    for shift, dim in zip(steps, axes, strict=True):
        n = input.shape[real_axis("roll", input, dim)]
        tail = shift % max(n, 1)
        input = concatenate(*split(input, [n - tail, tail], dim)[::-1], axis=dim % input.ndim)
    return input


def diagonal(input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """A view of the elements [i, i + offset] of two axes, which become one axis at the end."""
    a, b = real_axis("diagonal", input, dim1), real_axis("diagonal", input, dim2)
    if a == b:
        raise ShapeError(f"diagonal needs two different axes, and got {dim1} and {dim2}")
    y = strided(input, layout=Layout.dense(input.shape).diagonal(a, b, offset))
    return as_view(y, input, layout_of(input).diagonal(a, b, offset))


def diag(input: Tensor, diagonal: int = 0) -> Tensor:
    """A copy of a matrix's diagonal; or, from a vector, the matrix with that diagonal."""
    if check_tensor("diag", input).ndim not in (1, 2):
        raise ShapeError(f"diag takes a vector or a matrix, not shape {input.shape}")
    return clone(input.diagonal(diagonal)) if input.ndim == 2 else input.diag_embed(diagonal)


def meshgrid(*tensors: Any, indexing: str = "ij") -> tuple[Tensor, ...]:
    """Stretch each vector along the axes of the others. "xy" swaps the first two axes."""
    if indexing not in ("ij", "xy"):
        raise ValueError(f"indexing must be 'ij' or 'xy', not {indexing!r}")
    listed = len(tensors) == 1 and isinstance(tensors[0], (list, tuple))
    vectors = _parts("meshgrid", tensors[0] if listed else tensors)
    if any(x.ndim > 1 for x in vectors):
        raise ShapeError(f"meshgrid takes vectors, not shapes {[x.shape for x in vectors]}")
    shape = [x.numel() for x in vectors]
    grids = [
        expand(reshape(x, [n if axis == i else 1 for axis, n in enumerate(shape)]), shape)
        for i, x in enumerate(vectors)
    ]
    return tuple(transpose(x, 0, 1) if indexing == "xy" and x.ndim > 1 else x for x in grids)


def _band(name: str, x: Tensor, diagonal: int) -> Tensor:
    """Where column - row <= diagonal."""
    if check_tensor(name, x).ndim < 2:
        raise ShapeError(f"{name} needs a matrix, and this tensor has shape {x.shape}")
    rows, columns = x.shape[-2:]
    return constant(np.tri(rows, columns, k=operator.index(diagonal), dtype=bool), x.device)


def tril(input: Tensor, diagonal: int = 0) -> Tensor:
    """The lower triangle of each matrix, with zeros above it."""
    return input.masked_fill(~_band("tril", input, diagonal), 0)


def triu(input: Tensor, diagonal: int = 0) -> Tensor:
    """The upper triangle of each matrix, with zeros below it."""
    return input.masked_fill(_band("triu", input, diagonal - 1), 0)
