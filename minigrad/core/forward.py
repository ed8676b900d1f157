"""Forward mode: carry a tangent beside each value, as a dual number does.

    y = f(a, b)        tangent[y] = df/da @ tangent[a] + df/db @ tangent[b]

Nothing is recorded, so memory does not grow with depth; but one pass gives the derivative along
one direction of the inputs only.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING

from minigrad.core.dispatch import Trace, apply
from minigrad.core.primitive import Primitive, Settings
from minigrad.core.spec import is_float

if TYPE_CHECKING:
    from minigrad.api.tensor import Tensor


class Forward(Trace):
    """The trace whose layer is a tangent."""

    name = "jvp"

    def process(
        self, primitive: Primitive, operands: Sequence[Tensor], settings: Settings
    ) -> Tensor:
        """Compute the result and its tangent."""
        inputs, tangents = zip(*map(self.peel, operands), strict=True)
        y = apply(primitive, *inputs, **settings)
        terms = [
            primitive.jvp(i, t, y, inputs, settings)
            for i, t in enumerate(tangents)
            if t is not None and primitive.has_derivative(i) and is_float(y.dtype)
        ]
        return self.cover(y, functools.reduce(operator.add, terms)) if terms else y
