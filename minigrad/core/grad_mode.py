"""Switching the recording of gradients off and on."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Generator
from typing import Any, TypeVar, cast

from minigrad.core.state import state

Function = TypeVar("Function", bound=Callable[..., Any])


def is_grad_enabled() -> bool:
    """Whether operations are being recorded for gradients."""
    return state.muted < state.level


class _GradMode:
    """A `with` block or a decorator, with or without brackets, that sets the grad mode."""

    enabled: bool

    def __new__(cls, argument: Any = None, **keywords: Any) -> Any:
        return cls()(argument) if callable(argument) else super().__new__(cls)

    def __init__(self) -> None:
        self._before: list[int] = []

    def _switch(self) -> int:
        # Traces opened later have higher levels, so `grad` still works inside `no_grad`.
        before, state.muted = state.muted, 0 if self.enabled else state.level
        return before

    def __enter__(self) -> None:
        self._before.append(self._switch())

    def __exit__(self, *exception: object) -> None:
        state.muted = self._before.pop()

    def __call__(self, function: Function) -> Function:
        def call(target: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
            before = state.muted
            try:
                self._switch()
                result = target(*args, **kwargs)
                state.muted = before  # inside the `try`, so that Ctrl-C cannot skip it
            except BaseException:
                state.muted = before
                raise
            return result

        def plain(*args: Any, **kwargs: Any) -> Any:
            return call(function, *args, **kwargs)

        def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            steps, sent = function(*args, **kwargs), None
            try:
                while True:  # the mode holds while the generator runs, not while it waits
                    sent = yield call(steps.send, sent)
            except StopIteration as stop:
                return stop.value
            finally:
                call(steps.close)

        wrapper = generator if inspect.isgeneratorfunction(function) else plain
        return cast(Function, functools.wraps(function)(wrapper))


class no_grad(_GradMode):
    """Record nothing: results do not require gradients, and parameters may be written to."""

    enabled = False


class enable_grad(_GradMode):
    """Record again, inside `no_grad`."""

    enabled = True


class inference_mode(_GradMode):
    """The same as `no_grad`, unless `mode` is false."""

    def __init__(self, mode: bool = True) -> None:
        super().__init__()
        self.enabled = not mode


class set_grad_enabled(_GradMode):
    """Set the grad mode at once. As a `with` block it puts the old mode back at the end."""

    def __init__(self, mode: bool) -> None:
        self.enabled = bool(mode)
        self._before = [self._switch()]

    def __enter__(self) -> None:
        self._switch()

    def __call__(self, function: Function) -> Function:
        self.__exit__()
        return super().__call__(function)
