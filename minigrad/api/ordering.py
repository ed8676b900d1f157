"""Sorting and counting."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from minigrad.api.arguments import axis_of, check_tensor, constant, floating, numpy_keywords
from minigrad.api.creation import linspace, ones, tensor, zeros_like
from minigrad.api.indexing import take_along
from minigrad.api.reductions import ValuesAndIndices
from minigrad.core.errors import DTypeError, ShapeError
from minigrad.core.spec import float32, int64
from minigrad.ops import special
from minigrad.ops.indexing import column, scatter_add
from minigrad.ops.linear import reshape

if TYPE_CHECKING:
    from minigrad.api.tensor import Tensor


@numpy_keywords
def argsort(input: Tensor, dim: int = -1, descending: bool = False, stable: bool = True) -> Tensor:
    """The indices that sort along `dim`. Equal elements always keep their order."""
    axis = axis_of(dim, check_tensor("argsort", input).ndim)
    if input.ndim == 0:
        return zeros_like(input, dtype=int64)
    return special.argsort(input, axis=axis, descending=bool(descending))


@numpy_keywords
def sort(
    input: Tensor, dim: int = -1, descending: bool = False, stable: bool = True
) -> ValuesAndIndices:
    """The elements in order along `dim`, and where each came from."""
    indices = argsort(input, dim, descending)
    values = take_along(input, indices, axis_of(dim, input.ndim)) if input.ndim else input.clone()
    return ValuesAndIndices(values, indices)


@numpy_keywords
def topk(
    input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> ValuesAndIndices:
    """The `k` largest (or smallest) elements along `dim`, in order, and their indices."""
    axis = axis_of(dim, check_tensor("topk", input).ndim)
    length = input.shape[axis] if input.ndim else 1
    if not 0 <= k <= length:
        raise ShapeError(f"topk: cannot take {k} of the {length} elements along dim {dim}")
    if input.ndim == 0:
        return sort(input)
    indices = argsort(input, axis, largest).narrow(axis, 0, k).clone()
    return ValuesAndIndices(take_along(input, indices, axis), indices)


def unique(
    input: Tensor, sorted: bool = True, return_inverse: bool = False, return_counts: bool = False
) -> Any:
    """The different elements, in order; on request also which one each was, and their counts."""
    array = np.asarray(check_tensor("unique", input).detach().cpu()._array("unique"))
    values, inverse, counts = np.unique(
        array.ravel(), return_inverse=True, return_counts=True, equal_nan=False
    )
    extras = [inverse.reshape(array.shape)] * return_inverse + [counts] * return_counts
    results = [constant(part, input.device) for part in (values, *extras)]
    return tuple(results) if extras else results[0]


def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """How often each of 0, 1, 2, ... occurs, or the sum of the weights at each."""
    if check_tensor("bincount", input).dtype.kind not in "iu":
        raise DTypeError(f"bincount takes integers, not {input.dtype}")
    if input.ndim != 1 or (weights is not None and weights.shape != input.shape):
        raise ShapeError(
            f"bincount takes a 1-d tensor and weights of that shape; the input has {input.shape}"
        )
    if minlength < 0 or (len(input) and input.min() < 0):
        raise RuntimeError("bincount takes no negative numbers")
    size = max(minlength, int(input.max()) + 1 if len(input) else 0)
    if weights is None:
        weights = ones(len(input), dtype=int64, device=input.device)
    elif weights.dtype != float32:
        weights = weights.double()
    return reshape(scatter_add(column(weights), input.long()[None], size=size), shape=(size,))


class Histogram(NamedTuple):
    """The count in each bin, and the edges around the bins."""

    hist: Tensor
    bin_edges: Tensor


def histogram(
    input: Tensor,
    bins: int | Tensor = 100,
    *,
    range: Sequence[float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> Histogram:
    """Count the elements in `bins` equal bins over `range`, or between the given edges."""
    data = floating("histogram", input).detach().cpu()._array("histogram").ravel()
    if isinstance(bins, (int, np.integer)):
        low, high = range or ((data.min(), data.max()) if data.size else (0, 1))
        if bins < 1 or not np.isfinite([low, high]).all() or low > high:
            raise RuntimeError(f"histogram cannot make {bins} bins from {low} to {high}")
        margin = 0.5 * (low == high)
        bins = linspace(low - margin, high + margin, bins + 1, dtype=input.dtype)
    elif check_tensor("histogram", bins).ndim != 1 or range is not None:
        raise TypeError("histogram takes a number of bins and a range, or a vector of edges")
    if weight is not None and check_tensor("histogram", weight).shape != input.shape:
        raise ShapeError(f"histogram: weights of shape {weight.shape} do not fit {input.shape}")
    weights = None if weight is None else weight.detach().cpu()._array("histogram").ravel()
    edges = bins.detach().cpu()._array("histogram")
    with np.errstate(invalid="ignore"):  # the density of nothing is NaN
        counts, _ = np.histogram(data, edges, weights=weights, density=density)
    return Histogram(
        constant(counts.astype(input.dtype), input.device), tensor(bins, device=input.device)
    )
