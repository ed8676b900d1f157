"""Getting at the numbers of whatever is to be drawn, without changing it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np

from minigrad.api.random import get_rng_state, set_rng_state
from minigrad.api.tensor import Tensor
from minigrad.core.grad_mode import no_grad
from minigrad.core.spec import is_float

Numbers: TypeAlias = np.ndarray[Any, Any]


def is_value(x: object) -> bool:
    """Whether this is a `Value`: the library's, its compiled twin, or a reader's own."""
    return hasattr(x, "topological_order") and hasattr(x, "partials")


def is_module(x: object) -> bool:
    """Whether this is an `nn.Module`. Asking so does not import `nn`."""
    return hasattr(x, "named_modules")


def numbers(x: Any) -> Numbers:
    """A tensor, a `Value`, an array or nested lists of them, as a NumPy array to read."""
    if isinstance(x, Tensor):
        # Not `numpy()`, which would mark the tensor's memory as shared from then on.
        array = x._array("drawing")
        array = np.asarray(array.get() if hasattr(array, "get") else array)
        return array.astype(np.float32) if is_float(x.dtype) and array.dtype.kind != "f" else array
    if isinstance(x, (list, tuple)):
        return np.array([numbers(item) for item in x])
    array = np.asarray(x.data if is_value(x) else x)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"only numbers can be drawn, and this is {x!r:.60}")
    return array


@contextmanager
def trial_run(model: Any, evaluate: bool = False) -> Iterator[None]:
    """Run a model only to look: its modes, its buffers and the random generator are put back."""
    modes = [(layer, layer.training) for layer in model.modules()] if is_module(model) else []
    generator = get_rng_state()
    with no_grad():
        buffers = [(buffer, buffer.clone()) for buffer in model.buffers()] if modes else []
        try:
            if evaluate and modes:
                model.eval()
            yield
        finally:
            for layer, training in modes:
                if layer.training != training:
                    layer.training = training
            for buffer, before in buffers:
                buffer.copy_(before)
            set_rng_state(generator)
