"""Strides: how a view finds its elements in somebody else's memory.

Element `(i, j, ...)` of a view lies at `offset + i * strides[0] + j * strides[1] + ...`, counted
in elements. Slicing, transposing and broadcasting only change those numbers, so a chain of views
of any length is still one `Layout`.
"""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from minigrad.core.spec import Array, Shape

_remembered = lru_cache(maxsize=2048)  # a model takes the same views at every step


class Layout(NamedTuple):
    """A map from indices to positions in flat memory. Its methods mirror the view primitives."""

    shape: Shape
    strides: Shape
    offset: int = 0

    @staticmethod
    @_remembered
    def dense(shape: Shape) -> Layout:
        """Row after row, with no gaps."""
        return Layout(shape, tuple(math.prod(shape[k + 1 :]) for k in range(len(shape))))

    @property
    def is_dense(self) -> bool:
        """Whether the elements lie one after another, in order."""
        steps = zip(self.shape, self.strides, Layout.dense(self.shape).strides, strict=True)
        return 0 in self.shape or all(n == 1 or have == want for n, have, want in steps)

    @property
    def repeats(self) -> bool:
        """Whether several indices lead to one position, as after broadcasting."""
        pairs = zip(self.shape, self.strides, strict=True)
        return 0 not in self.shape and any(n > 1 and stride == 0 for n, stride in pairs)

    @_remembered
    def permute(self, axes: Shape) -> Layout:
        """Reorder the axes."""
        shape, strides = (tuple(part[k] for k in axes) for part in (self.shape, self.strides))
        return Layout(shape, strides, self.offset)

    @_remembered
    def as_permutation(self, shape: Shape) -> Shape | None:
        """The axes for which this is `dense(shape).permute(axes)`, if there are any."""
        whole = Layout.dense(shape)
        if self.offset or len(shape) != len(self.shape):
            return None
        axes = [0] * len(shape)
        own, theirs = (sorted(zip(*x[:2], range(len(shape)), strict=True)) for x in (self, whole))
        for (*_, place), (*_, axis) in zip(own, theirs, strict=True):
            axes[place] = axis
        return tuple(axes) if whole.permute(tuple(axes)) == self else None

    @_remembered
    def slice(self, ranges: tuple[range, ...]) -> Layout:
        """Keep one range of each axis."""
        pairs = list(zip(ranges, self.strides, strict=True))
        offset = self.offset + sum(r.start * stride for r, stride in pairs if r)
        strides = tuple(r.step * stride if len(r) > 1 else stride for r, stride in pairs)
        return Layout(tuple(map(len, ranges)), strides, offset)

    def broadcast(self, shape: Shape) -> Layout:
        """Stretch axes of length 1: a stride of 0 reads the same element again and again."""
        extra = len(shape) - len(self.shape)
        steps = zip(self.shape, shape[extra:], self.strides, strict=True)
        return Layout(shape, (0,) * extra + tuple(s * (n == m) for n, m, s in steps), self.offset)

    def diagonal(self, a: int, b: int, offset: int) -> Layout:
        """Step along axes `a` and `b` at once, as a new last axis: their strides add up."""
        row, column = max(-offset, 0), max(offset, 0)
        length = max(min(self.shape[a] - row, self.shape[b] - column), 0)
        rest = [axis for axis in range(len(self.shape)) if axis not in (a, b)]
        return Layout(
            (*(self.shape[axis] for axis in rest), length),
            (*(self.strides[axis] for axis in rest), self.strides[a] + self.strides[b]),
            self.offset + row * self.strides[a] + column * self.strides[b],
        )

    @_remembered
    def reshape(self, shape: Shape) -> Layout | None:
        """The same elements in the same order, or None if no strides can say that."""
        if self.is_dense:
            return Layout(shape, Layout.dense(shape).strides, self.offset)
        old = [(n, stride) for n, stride in zip(self.shape, self.strides, strict=True) if n != 1]
        strides: list[int] = []
        left, step = 1, 1  # the evenly spaced run being handed out: `left` elements, `step` apart
        for n in reversed(shape):
            while left % n:
                length, stride = old.pop()
                if left == 1:
                    step = stride
                elif stride != left * step:
                    return None
                left *= length
            strides.append(step)
            left, step = left // n, step * n
        return Layout(shape, tuple(reversed(strides)), self.offset)

    def positions(self) -> Array:
        """The position of every element, as an array of this shape."""
        grids = np.indices(self.shape, dtype=np.int64, sparse=True)
        steps = (grid * stride for grid, stride in zip(grids, self.strides, strict=True))
        return np.asarray(sum(steps, start=np.int64(self.offset)))

    def over(self, array: Array) -> Array:
        """This view of a contiguous array, sharing its memory."""
        size = array.itemsize
        offset = 0 if 0 in self.shape else self.offset * size
        strides = tuple([stride * size for stride in self.strides])
        return type(array)(self.shape, array.dtype, array, offset, strides)
