"""A data set is anything with a length whose examples can be asked for by number."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any, Generic, TypeVar

from minigrad.api.arguments import check_tensor
from minigrad.api.random import Generator, randperm
from minigrad.api.tensor import Tensor
from minigrad.core.errors import ShapeError, warn

Example = TypeVar("Example", covariant=True)


class Dataset(Generic[Example]):
    """The base of data sets. A subclass defines `__len__` and `__getitem__`."""

    def __getitem__(self, index: Any) -> Example:
        raise NotImplementedError(f"{type(self).__name__} must define __getitem__(self, index)")


class TensorDataset(Dataset[tuple[Tensor, ...]]):
    """Tensors of one length. Example i is the tuple of their rows i."""

    def __init__(self, *tensors: Tensor) -> None:
        shapes = [check_tensor("TensorDataset", tensor).shape for tensor in tensors]
        if len({shape[:1] for shape in shapes}) != 1 or not shapes[0]:
            raise ShapeError(
                f"TensorDataset needs tensors with one row for each example, not shapes {shapes}"
            )
        self.tensors = tensors

    def __getitem__(self, index: Any) -> tuple[Tensor, ...]:
        return tuple(tensor[index] for tensor in self.tensors)

    def __len__(self) -> int:
        return len(self.tensors[0])


class Subset(Dataset[Example]):
    """The examples of `dataset` at `indices`. Nothing is copied."""

    def __init__(self, dataset: Dataset[Example], indices: Sequence[int]) -> None:
        self.dataset, self.indices = dataset, indices

    def __getitem__(self, index: Any) -> Example:
        if isinstance(index, list):
            return self.dataset[[self.indices[i] for i in index]]
        return self.dataset[self.indices[index]]

    def __len__(self) -> int:
        return len(self.indices)


def random_split(
    dataset: Any, lengths: Sequence[float], generator: Generator | None = None
) -> list[Subset[Any]]:
    """Deal a data set into parts: `lengths` are their sizes, or fractions that add up to 1."""
    total = len(dataset)
    if min(lengths, default=0) < 0:
        raise ValueError(f"random_split cannot make a part of negative length: {list(lengths)}")
    if math.isclose(sum(lengths), 1):
        sizes = [math.floor(total * fraction) for fraction in lengths]
        for i in range(total - sum(sizes)):  # what rounding down left over, one to each in turn
            sizes[i % len(sizes)] += 1
        if 0 in sizes:
            warn(f"random_split: part {sizes.index(0)} gets none of the {total} examples")
    elif sum(lengths) == total and all(n == int(n) for n in lengths):
        sizes = [int(n) for n in lengths]
    else:
        raise ValueError(
            f"random_split needs whole numbers that add up to the {total} examples, or fractions "
            f"that add up to 1, and {list(lengths)} add up to {sum(lengths)}"
        )
    order = randperm(total, generator=generator).tolist()
    edges = itertools.accumulate(sizes, initial=0)
    return [Subset(dataset, order[start:end]) for start, end in itertools.pairwise(edges)]


def positive_count(name: str, value: Any) -> int:
    """`value`, if it is a whole number above 0."""
    if isinstance(value, bool) or not hasattr(value, "__index__") or value < 1:
        raise ValueError(f"{name} must be a whole number above 0, not {value!r}")
    return operator.index(value)
