"""Checking derivative rules against central differences:

df/dx[i]  =  (f(x + eps e_i) - f(x - eps e_i)) / (2 eps)  +  O(eps^2)
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from minigrad.api.creation import tensor
from minigrad.api.gradients import grad
from minigrad.api.random import Generator, randn_like
from minigrad.api.tensor import Tensor
from minigrad.core.errors import warn
from minigrad.core.grad_mode import enable_grad, no_grad
from minigrad.core.spec import Array, float64


class GradcheckError(RuntimeError):
    """A derivative that disagrees with finite differences."""


def _listed(values: Any) -> list[Any]:
    return list(values) if isinstance(values, (tuple, list)) else [values]


def _tracked(values: Sequence[Any]) -> list[int]:
    return [i for i, x in enumerate(values) if isinstance(x, Tensor) and x.requires_grad]


def _floats(returned: Any) -> dict[int, Tensor]:
    outputs = enumerate(_listed(returned))
    return {j: y for j, y in outputs if isinstance(y, Tensor) and y.is_floating_point()}


def _numbers(x: Tensor) -> Array:
    return np.array(x.detach().cpu()._array("gradcheck"), np.float64)


def _by_backward(y: Tensor, xs: Sequence[Tensor]) -> list[Array]:
    """The Jacobian of `y` in each of `xs`, of shape `y.shape + x.shape`, one row at a time."""
    jacobians = [np.zeros(y.shape + x.shape) for x in xs]
    for index in np.ndindex(y.shape) if y.requires_grad else ():
        one = np.zeros(y.shape)
        one[index] = 1
        rows = grad(y, xs, tensor(one).to(y), retain_graph=True, materialize_grads=True)
        for jacobian, row in zip(jacobians, rows, strict=True):
            jacobian[index] = _numbers(row)
    return jacobians


def _by_differences(
    evaluate: Callable[[], dict[int, Array]], x: Tensor, eps: float
) -> Iterator[tuple[tuple[int, ...], dict[int, Array]]]:
    """For each element of `x`, the slope of each output.

    `x` itself is moved, as the function may reach it in other ways: as a layer's weight, say.
    """
    original, start = x.data, _numbers(x)

    def moved(index: tuple[int, ...], step: float) -> dict[int, Array]:
        point = start.copy()
        point[index] += step
        try:
            with no_grad():
                x.data = tensor(point).to(original)
            return evaluate()
        finally:
            x.data = original

    for index in np.ndindex(x.shape):
        above, below = moved(index, eps), moved(index, -eps)
        yield index, {j: (above[j] - below[j]) / (2 * eps) for j in above}


@enable_grad()
def gradcheck(
    func: Callable[..., Any],
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
) -> bool:
    """Whether `backward` agrees with finite differences, for the `inputs` that require grad.

    Use float64. An entry passes if `|backward - differences| <= atol + rtol * |differences|`.
    """
    args = _listed(inputs)
    positions = _tracked(args)
    if not positions:
        raise ValueError("gradcheck needs at least one input with requires_grad=True")
    for i in positions:
        if args[i].dtype != float64:
            warn(f"input {i} is {args[i].dtype}, too coarse for finite differences: use .double()")
        if not args[i].is_leaf:
            args[i] = args[i].detach().clone().requires_grad_()
    outputs = _floats(func(*args))
    if not outputs:
        raise ValueError("gradcheck needs a function that returns floating-point tensors")
    # Results that are marked as having no derivative are left out, unless all of them are.
    outputs = {j: y for j, y in outputs.items() if y.requires_grad} or outputs
    jacobians = {j: _by_backward(y, [args[i] for i in positions]) for j, y in outputs.items()}

    def evaluate() -> dict[int, Array]:
        return {j: _numbers(y) for j, y in _floats(func(*args)).items() if j in outputs}

    for k, i in enumerate(positions):
        for index, slopes in _by_differences(evaluate, args[i], eps):
            for j, expected in slopes.items():
                found = jacobians[j][k][(..., *index)]
                wrong = ~(np.abs(found - expected) <= atol + rtol * np.abs(expected))
                if wrong.any() and not raise_exception:
                    return False
                if wrong.any():
                    at = tuple(np.argwhere(wrong)[0].tolist())
                    raise GradcheckError(
                        f"the derivative of output {j}{list(at) or ''} with respect to input "
                        f"{i}{list(index) or ''} is {found[at]:.8g} by backward, "
                        f"but {expected[at]:.8g} by finite differences"
                    )
    return True


@enable_grad()
def gradgradcheck(
    func: Callable[..., Any],
    inputs: Any,
    grad_outputs: Any = None,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
) -> bool:
    """`gradcheck` of the backward pass itself. `grad_outputs` are random unless given."""
    args = _listed(inputs)
    if not _tracked(args):
        raise ValueError("gradgradcheck needs at least one input with requires_grad=True")

    def outputs(args: Sequence[Any]) -> list[Tensor]:
        return [y for y in _floats(func(*args)).values() if y.requires_grad]

    if grad_outputs is None:
        generator = Generator()
        grad_outputs = [randn_like(y, generator=generator).requires_grad_() for y in outputs(args)]

    def gradients(*both: Any) -> tuple[Any, ...]:
        xs, gs = both[: len(args)], both[len(args) :]
        tracked = [xs[i] for i in _tracked(xs)]
        found = grad(outputs(xs), tracked, gs, create_graph=True, materialize_grads=True)
        # Tied to an input, a gradient that backward has cut off is still checked.
        tie = tracked[0].flatten()[:0].sum()
        return tuple(g + tie.to(g) for g in found)

    both = [*args, *_listed(grad_outputs)]
    return gradcheck(
        gradients, both, eps=eps, atol=atol, rtol=rtol, raise_exception=raise_exception
    )
