"""`jit`: trace a function once for each signature, and run the compiled program from then on."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from types import MethodType
from typing import Any

import numpy as np

from minigrad.api.creation import tensor
from minigrad.api.tensor import Tensor
from minigrad.backends.choose import backend_named
from minigrad.compiler.entry import Entry
from minigrad.compiler.naming import name_inputs
from minigrad.compiler.recording import Recording, is_tracing
from minigrad.compiler.stages import Stages
from minigrad.core import tree
from minigrad.core.errors import TraceError, warn
from minigrad.core.state import state

MOST_PROGRAMS = 32  # kept for one function; the oldest goes first
CHURN = 12  # so many compilations with few calls between them get a warning
MOST_LEAKS = 3


class Jit:
    """A function that compiles itself when called. See `jit`."""

    def __init__(self, function: Callable[..., Any], backend: str | None = None) -> None:
        if not callable(function):
            raise TypeError(f"jit takes a function or a module, not {type(function).__name__}")
        functools.update_wrapper(self, function, updated=())
        self._function, self._name = (
            function,
            getattr(function, "__name__", type(function).__name__),
        )
        self._backend = None if backend is None else backend_named(backend)
        self._cache: dict[Any, list[Entry]] = {}
        self._lock = threading.RLock()
        self._calls = self._leaks = self._churn = 0
        self.compilations = 0  # how often the function has been traced

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __getattr__(self, name: str) -> Any:
        """A compiled module still has `parameters()`, `eval()` and the rest."""
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._function, name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run the program for these arguments, compiling it first if there is none."""
        if is_tracing():
            return self._function(*args, **kwargs)
        backend = self._backend or state.backend.inner
        key: list[Any] = [backend, state.muted]
        leaves: Any = args
        for x in args:
            if type(x) is not Tensor:
                break
        else:
            if not kwargs:  # the usual call: nothing nested, nothing to convert
                return self._call(key, args, None)
        leaves, structure = tree.flatten((args, kwargs))
        key.append(structure)
        return self._call(
            key, [tensor(x) if isinstance(x, np.ndarray) else x for x in leaves], structure
        )

    def _call(self, key: list[Any], leaves: Any, structure: tree.Structure) -> Any:
        tensors = []
        for x in leaves:
            if isinstance(x, Tensor):
                cell = x._cell
                key += cell.shape, cell.dtype, cell.device, type(x._node)
                tensors.append(x)
            else:
                key += type(x), x.hex() if type(x) is float else x
        signature, reason = tuple(key), "the shape or value of an argument"
        try:
            entries = self._cache.get(signature, ())
        except TypeError as error:
            raise TypeError(
                f"jit needs arguments that are tensors, or else hashable: {error}"
            ) from None
        self._calls += 1
        for entry in entries:
            change = entry.mismatch(tensors)
            if change is None:
                self._leaks = 0
                return entry.run(tensors)
            reason = change
        with self._lock:
            return self._compile(
                signature, leaves, structure or tree.flatten((leaves, {}))[1], reason
            )

    def _compile(
        self, signature: tuple[Any, ...], leaves: Any, structure: tree.Structure, reason: str
    ) -> Any:
        backend = signature[0]
        recording = Recording(self._function, leaves, structure, backend)
        try:
            self._count(recording, reason)
            entry = Entry(self._name, recording, backend)
            result = entry.run([x for x in leaves if isinstance(x, Tensor)])
        except BaseException:
            if all(
                cell.trace is not None for cell, j in recording.effects.survivors if j is not None
            ):
                recording.take_back()
            raise
        recording.undo.clear()
        if not recording.effects.survivors:
            if sum(map(len, self._cache.values())) >= MOST_PROGRAMS:
                oldest = next(iter(self._cache))
                self._cache[oldest] = self._cache[oldest][:-1]
                if not self._cache[oldest]:
                    del self._cache[oldest]
            self._cache[signature] = [entry, *self._cache.pop(signature, ())]
        return result

    def _count(self, recording: Recording, reason: str) -> None:
        """Notice a function that is traced again and again."""
        self.compilations += 1
        self._leaks = self._leaks + 1 if recording.effects.survivors else 0
        if self._leaks > MOST_LEAKS:
            raise TraceError(
                f"at every call, {self._name} keeps a new tensor somewhere outside (in a list or an "
                "attribute, say), which a compiled program cannot do. Return the value and store it "
                "outside, or write it into an existing tensor with copy_()."
            )
        self._churn, self._calls = self._churn + 1 if self._calls <= 4 else 1, 0
        if self._churn == CHURN:
            warn(
                f"{self._name} keeps being compiled again, because {reason} keeps changing. "
                "Pass changing numbers and batches as tensor arguments, and keep their shapes fixed."
            )

    def stages(self, *args: Any, **kwargs: Any) -> Stages:
        """The program for these arguments after each pass. Nothing is run, and nothing changes."""
        leaves, structure = tree.flatten((args, kwargs))
        recording = Recording(self._function, leaves, structure, state.backend.inner)
        name_inputs(recording, self._function, leaves)
        recording.take_back()
        return Stages(recording.graph)


def jit(function: Callable[..., Any]) -> Jit:
    """Compile a function, a module, or a whole training step with `backward()` and `step()` in it.

    The Python body runs only while it is traced: once for each combination of argument shapes and
    of values that are not tensors. Tensors that it reaches in other ways (parameters, optimizer
    state, the random generator) are read and updated at each call. It is traced again when a
    module's mode or layers, or a global or closure variable that it names, have changed. Python
    state deeper than that, such as the items of a list, is frozen.
    """
    return Jit(function)
