"""The right answer to "write the backward of this function", from the library's own autodiff."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from minigrad.api.creation import tensor
from minigrad.api.tensor import Tensor
from minigrad.classroom.comparing import Array, numbers_in
from minigrad.transforms import vjp


def like(numbers: Array, model: Any) -> Any:
    """The numbers as a tensor, an array or a float: whichever `model` is."""
    if isinstance(model, Tensor):
        return tensor(numbers)
    return numbers if isinstance(model, np.ndarray) else float(numbers)


class Backward:
    """The gradients of `forward(*inputs)`, for each input that holds floating-point numbers."""

    def __init__(self, forward: Callable[..., Tensor], inputs: Sequence[Any]) -> None:
        arrays = [numbers_in(x) for x in inputs]
        floats = {i: a for i, a in enumerate(arrays) if a is not None and a.dtype.kind == "f"}
        if not floats:
            raise ValueError("`gradient_of` needs an input with floating-point numbers")
        fixed = [tensor(x) if isinstance(x, np.ndarray) else x for x in inputs]

        def of_floats(*xs: Tensor) -> Tensor:
            given = dict(zip(floats, xs, strict=True))
            return forward(*(given.get(i, x) for i, x in enumerate(fixed)))

        self._models = [inputs[i] for i in floats]
        output, self._pull = vjp(of_floats, *map(tensor, floats.values()))[:2]
        self._output = output.detach().numpy()

    def upstream(self, rng: np.random.Generator) -> Any:
        """A random gradient for the output, of the same kind as the inputs."""
        numbers = rng.standard_normal(self._output.shape).astype(self._output.dtype)
        return like(numbers, None if self._all_plain() else self._container())

    def _all_plain(self) -> bool:
        return not self._output.ndim and not isinstance(self._container(), (Tensor, np.ndarray))

    def _container(self) -> Any:
        return next((x for x in self._models if isinstance(x, (Tensor, np.ndarray))), None)

    def __call__(self, g: Any) -> Any:
        """One gradient, or a tuple of them if there are several inputs."""
        gradients = self._pull(tensor(np.asarray(numbers_in(g), self._output.dtype)))
        found = [like(d.detach().numpy(), x) for d, x in zip(gradients, self._models, strict=True)]
        return found[0] if len(found) == 1 else tuple(found)
