"""From examples to batches: a sampler picks the order, and collating stacks the examples."""

from __future__ import annotations

import itertools
import numbers
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from typing import Any, Generic, cast

import numpy as np

from minigrad.api import creation
from minigrad.api.random import Generator, randint, randperm
from minigrad.api.shaping import stack
from minigrad.api.tensor import Tensor
from minigrad.core.errors import ShapeError
from minigrad.core.spec import float64
from minigrad.data.datasets import Example, Subset, TensorDataset, positive_count

_DRAWS_AT_ONCE = 1024  # courses ask for 10^10 samples to get an endless stream


class RandomSampler:
    """Indices of `data_source` in a new random order at each pass, `num_samples` of them."""

    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Generator | None = None,
    ) -> None:
        if not isinstance(replacement, bool):
            raise TypeError(f"replacement must be True or False, not {replacement!r}")
        self.data_source, self.replacement, self.generator = data_source, replacement, generator
        self._num_samples = (
            None if num_samples is None else positive_count("num_samples", num_samples)
        )
        self._population()

    def _population(self) -> int:
        if len(self.data_source) == 0:
            raise ValueError("cannot draw random examples from an empty data set")
        return len(self.data_source)

    @property
    def num_samples(self) -> int:
        """The number of indices in one pass."""
        return self._num_samples or len(self.data_source)

    def __len__(self) -> int:
        return self.num_samples

    def __iter__(self) -> Iterator[int]:
        n, left = self._population(), self.num_samples
        while left:
            if self.replacement:
                drawn = randint(n, (min(left, _DRAWS_AT_ONCE),), generator=self.generator)
            else:
                drawn = randperm(n, generator=self.generator)[:left]
            yield from drawn.tolist()
            left -= len(drawn)


class SubsetRandomSampler:
    """The given indices, in a new random order at each pass."""

    def __init__(self, indices: Sequence[int], generator: Generator | None = None) -> None:
        self.indices, self.generator = indices, generator

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[int]:
        return (self.indices[i] for i in randperm(len(self), generator=self.generator).tolist())


class _InOrder:
    """The sampler of a loader that was given none. It follows a data set that grows."""

    def __init__(self, data_source: Sized) -> None:
        self.data_source = data_source

    def __len__(self) -> int:
        return len(self.data_source)

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))


def default_collate(batch: Sequence[Any]) -> Any:
    """Stack examples along a new first axis, inside whatever tuples, lists and dicts hold them.

    As in PyTorch, Python floats become float64, tuples become lists, and strings stay as they are.
    """
    first = batch[0]
    if isinstance(first, (str, bytes)):
        return batch
    if isinstance(first, (Tensor, np.ndarray)):
        tensors = [creation.as_tensor(example) for example in batch]
        for tensor in tensors:
            if tensor.shape != first.shape:
                raise ShapeError(
                    f"examples of shapes {first.shape} and {tensor.shape} cannot share a batch: "
                    "pad them to one shape, or give the DataLoader a collate_fn"
                )
        return stack(tensors)
    if isinstance(first, (numbers.Real, np.bool_)):
        return creation.tensor(batch, float64 if isinstance(first, float) else None)
    if isinstance(first, Mapping):
        if any(example.keys() != first.keys() for example in batch):
            raise ValueError(f"the examples in a batch must all have the keys {list(first)}")
        return {key: default_collate([example[key] for example in batch]) for key in first}
    if isinstance(first, Sequence):
        if len(lengths := sorted(set(map(len, batch)))) > 1:
            raise ShapeError(
                f"examples of lengths {lengths} cannot share a batch: "
                "pad them to one length, or give the DataLoader a collate_fn"
            )
        fields = [default_collate(field) for field in zip(*batch, strict=True)]
        return type(first)(*fields) if hasattr(first, "_fields") else fields
    raise TypeError(
        f"a batch is made of tensors, arrays, numbers, strings, dicts and lists, not "
        f"{type(first).__name__}: convert it in __getitem__, or give the DataLoader a collate_fn"
    )


def _default_batch(dataset: Any, indices: list[int]) -> Any:
    """`default_collate` of these examples. Rows of tensors are picked all at once."""
    getitem = type(dataset).__getitem__  # a subclass with its own must be asked for each example
    if getitem is Subset.__getitem__:
        return _default_batch(dataset.dataset, [dataset.indices[i] for i in indices])
    if getitem is TensorDataset.__getitem__ and indices and np.ndim(indices[0]) == 0:
        index = creation.tensor(indices)
        if index.dtype.kind == "i":  # bools would be taken for a mask
            return list(dataset[index])
    return default_collate([dataset[i] for i in indices])


class DataLoader(Generic[Example]):
    """Batches of a data set: each `for` loop over it is one epoch.

    `num_workers`, `pin_memory`, `prefetch_factor` and `persistent_workers` cannot change a result,
    so they are accepted, and the batches are made in this process.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[int] | None = None,
        batch_sampler: Iterable[Iterable[int]] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        *,
        generator: Generator | None = None,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
    ) -> None:
        if not hasattr(type(dataset), "__getitem__") or not (
            isinstance(dataset, Sized) or sampler is not None or batch_sampler is not None
        ):
            raise TypeError(
                f"a data set needs __len__ and __getitem__, and {type(dataset).__name__} lacks "
                "one: define them, or pass list(...) of it"
            )
        if shuffle and sampler is not None:
            raise ValueError("a sampler decides the order: give it or shuffle=True, not both")
        if batch_sampler is not None:
            if batch_size != 1 or shuffle or sampler is not None or drop_last:
                raise ValueError(
                    "a batch_sampler decides the batches: leave out batch_size, shuffle, sampler "
                    "and drop_last"
                )
            batch_size = None
        elif batch_size is not None:
            batch_size = positive_count("batch_size", batch_size)
        elif drop_last:
            raise ValueError("drop_last needs a batch_size")
        self.dataset, self.batch_size, self.drop_last = dataset, batch_size, drop_last
        if sampler is None:
            sampler = RandomSampler(dataset, generator=generator) if shuffle else _InOrder(dataset)
        self.sampler = sampler
        self.batch_sampler, self.collate_fn, self.generator = batch_sampler, collate_fn, generator
        self.num_workers, self.pin_memory = num_workers, pin_memory

    def _batches(self) -> Iterator[list[int]]:
        if self.batch_sampler is not None:
            yield from map(list, self.batch_sampler)
            return
        order = iter(self.sampler)
        while indices := list(itertools.islice(order, self.batch_size)):
            if len(indices) == self.batch_size or not self.drop_last:
                yield indices

    def __iter__(self) -> Iterator[Any]:
        if self.batch_size is None and self.batch_sampler is None:
            convert = self.collate_fn or _arrays_to_tensors
            return (convert(self.dataset[i]) for i in self.sampler)
        if (collate := self.collate_fn) is not None:
            return (collate([self.dataset[i] for i in indices]) for indices in self._batches())
        return (_default_batch(self.dataset, indices) for indices in self._batches())

    def __len__(self) -> int:
        if self.batch_sampler is not None:
            return len(cast(Sized, self.batch_sampler))
        full, rest = divmod(len(cast(Sized, self.sampler)), self.batch_size or 1)
        return full + (rest > 0 and not self.drop_last)


def _arrays_to_tensors(example: Any) -> Any:
    """What `batch_size=None` does to an example."""
    if isinstance(example, (np.ndarray, np.generic)) and example.dtype.kind in "biuf":
        return creation.as_tensor(example)
    if isinstance(example, Mapping):
        return {key: _arrays_to_tensors(value) for key, value in example.items()}
    if isinstance(example, (tuple, list)):
        fields = [_arrays_to_tensors(field) for field in example]
        return type(example)(*fields) if hasattr(example, "_fields") else fields
    return example
