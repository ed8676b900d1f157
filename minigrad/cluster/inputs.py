"""What users pass to k-means, checked and turned into tensors."""

from __future__ import annotations

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np

import minigrad as mg
from minigrad import Tensor
from minigrad.core.errors import ShapeError


def whole_number(name: str, value: Any, least: int = 1) -> int:
    """`value`, if it is a whole number from `least` up."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise ValueError(f"{name} must be a whole number, at least {least}, not {value!r}")
    return int(value)


def as_generator(random_state: int | mg.Generator | None) -> mg.Generator | None:
    """A seed starts a stream of its own. None stands for the one that `mg.manual_seed` sets."""
    if random_state is None or isinstance(random_state, mg.Generator):
        return random_state
    return mg.Generator().manual_seed(whole_number("random_state", random_state, 0))


def as_points(data: Any, what: str = "the points") -> Tensor:
    """A tensor, array, DataFrame or list as a matrix: float32 if it is that, else float64."""
    if not isinstance(data, Tensor):
        array = np.asarray(data)
        if array.dtype.kind not in "biufO":
            raise TypeError(f"{what} must be real numbers, not {array.dtype}")
        try:
            data = mg.as_tensor(array if array.dtype == mg.float32 else np.asarray(array, float))
        except (TypeError, ValueError) as error:
            raise TypeError(f"{what} must be a table of numbers: {error}") from None
    if data.ndim != 2 or data.shape[1] == 0:
        hint = ": for one feature, use reshape(-1, 1)" * (data.ndim == 1)
        raise ShapeError(f"{what} must have shape [rows, features], not {data.shape}{hint}")
    points: Tensor = data.detach()
    return points if points.dtype == mg.float32 else points.double()


def as_centers(data: Any, points: Tensor) -> Tensor:
    """Centres for these points, on their device."""
    centers = as_points(data, "the centres").to(points.device)
    if len(centers) == 0 or centers.shape[1] != points.shape[1]:
        raise ShapeError(
            f"the points have {points.shape[1]} features, but the centres are {centers.shape}"
        )
    if not centers.isfinite().all():
        raise ValueError("the centres hold NaN or infinity")
    return centers


class Stream:
    """Batches of points that can be read again and again, and are held to staying the same."""

    def __init__(self, batches: Any) -> None:
        if isinstance(batches, Iterator):
            raise TypeError(
                "k-means reads its batches once for each step, and an iterator runs out: pass a "
                "list, a DataLoader, or the generator function itself, without calling it"
            )
        self._batches = batches
        self._kind: tuple[int, str, str] | None = None
        self._count: int | None = None
        self._opening: str | None = None  # the first point, as text: there, NaN equals NaN

    def __iter__(self) -> Iterator[Tensor]:
        count = 0
        for batch in self._batches() if callable(self._batches) else self._batches:
            if isinstance(batch, (tuple, list)) and batch and getattr(batch[0], "ndim", 0) == 2:
                batch = batch[0]  # a loader's (features, labels)
            points = as_points(batch)
            if len(points) == 0:
                continue
            kind = points.shape[1], str(points.dtype), str(points.device)
            self._kind = self._kind or kind
            if kind != self._kind:
                raise ShapeError(
                    f"a batch has (features, dtype, device) {kind}, and the first has {self._kind}"
                )
            if count == 0:
                self._check_opening(repr(points[0].tolist()))
            count += len(points)
            yield points
        if self._count not in (None, count):
            raise ValueError(f"the batches held {self._count} points at first, and now {count}")
        if count == 0:
            raise ValueError("there are no points to cluster")
        self._count = count

    def _check_opening(self, point: str) -> None:
        """The labels of shuffled points would belong to no rows that the user knows."""
        if self._opening not in (None, point):
            raise ValueError("the batches must be the same at each reading: turn shuffling off")
        self._opening = point
