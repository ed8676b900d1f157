"""Recognising common mistakes from the numbers that they leave behind."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from minigrad.classroom.comparing import Array, close, difference, numbers_in, pairs


@dataclasses.dataclass(frozen=True)
class Case:
    """One input on which an answer failed. An exercise's own hints are tests of this."""

    inputs: tuple[Any, ...]
    actual: Any = None
    expected: Any = None
    error: BaseException | None = None

    def gave(self, value: Any) -> bool:
        """Whether the answer returned `value`, to within rounding."""
        return self.error is None and difference(self.actual, value, 1e-4, 1e-6) is None


def _same(a: Array, b: Array) -> bool:
    return a.shape == b.shape and bool(close(a, b, 1e-4, 1e-7).all())


def _transposed(a: Array, b: Array) -> bool:
    return b.ndim >= 2 and (_same(a.T, b) or (a.ndim >= 2 and _same(a.swapaxes(-1, -2), b)))


def _unsummed(a: Array, b: Array) -> bool:
    extra = a.ndim - b.ndim
    if extra < 0 or a.size <= b.size:
        return False
    stretched = tuple(axis for axis, length in enumerate(b.shape) if length == 1)
    return _same(np.asarray(a.sum(tuple(range(extra))).sum(stretched, keepdims=True)), b)


def _lost_axis(a: Array, b: Array) -> bool:
    return a.shape != b.shape and _same(a.squeeze(), b.squeeze())


def _not_finite(a: Array, b: Array) -> bool:
    return bool(np.isfinite(b).all() and not np.isfinite(a).all())


def _negated(a: Array, b: Array) -> bool:
    return b.dtype.kind == "f" and _same(a, -b)


def _scaled(a: Array, b: Array) -> bool:
    if a.shape != b.shape or b.dtype.kind != "f" or len(np.unique(b[b != 0])) < 2:
        return False
    factor = (a * b).sum() / (b * b).sum()
    return bool(factor != 0) and _same(a, factor * b)


_BY_NUMBERS: dict[str, Callable[[Array, Array], bool]] = {
    "The numbers are right and the dtype is not. Look for an array made without `dtype=`.": _same,
    "Only an axis of length 1 is missing or extra: see `keepdims`.": _lost_axis,
    "This is the transpose of the right result.": _transposed,
    "A broadcast is not summed. An input that was stretched along an axis was used many times, "
    "so its gradient is the sum over that axis.": _unsummed,
    "There is a NaN or an infinity. Look for an overflow in exp, log(0) or 0 / 0.": _not_finite,
    "The sign is the wrong way round.": _negated,
    "Every number is off by the same factor. Look for a constant, or a sum for a mean.": _scaled,
}
UPSTREAM = (
    "The upstream gradient is forgotten: the answer is right only when that is all ones. "
    "The chain rule multiplies by it."
)
OVERWRITTEN = (
    "Something is used more than once, and only one use reaches its gradient. Add with `+=` where "
    "you assign with `=`. For repeated indices NumPy needs `np.add.at`."
)
NO_RETURN = "The answer returned None. Is a `return` missing?"
RECURSION = "Python allows about 1,000 nested calls. Keep your own list of what is left to do."


def common_hints(case: Case) -> Iterator[str]:
    """Hints that need to know nothing about the exercise, the likeliest first."""
    if isinstance(case.error, RecursionError):
        yield RECURSION
    if case.error is not None or case.expected is None:
        return
    if case.actual is None:
        yield NO_RETURN
    for _, mine, right in pairs(case.actual, case.expected):
        a, b = numbers_in(mine), numbers_in(right)
        if a is None or b is None or not b.size or difference(mine, right) is None:
            continue
        if _same(a, b) and a.dtype == b.dtype:  # merely imprecise, or in the wrong container
            continue
        yield from (hint for hint, fits in _BY_NUMBERS.items() if fits(a, b))


def overwrites(case: Case, shares: list[Any]) -> bool:
    """Whether each wrong number is one share of a gradient that should be the sum of several.

    `shares` holds the right result for each element of the upstream gradient taken alone.
    """
    found = False
    for index, (_, mine, right) in enumerate(pairs(case.actual, case.expected)):
        a, b = numbers_in(mine), numbers_in(right)
        if a is None or b is None or a.shape != b.shape:
            return False
        wrong = ~close(a, b)
        explained = np.zeros(a.shape, bool)
        for share in shares:
            part = numbers_in(list(pairs(share, case.expected))[index][1])
            explained |= part is not None and close(a, part) & (part != 0)
        if (wrong & ~explained).any():
            return False
        found |= bool(wrong.any())
    return found
