"""Guards: the facts about Python state on which a compiled program rests, checked at each call."""

from __future__ import annotations

import dis
import functools
import numbers
from collections.abc import Callable, Iterable, Iterator
from operator import is_
from types import CodeType, FunctionType, MethodType
from typing import Any

from minigrad.compiler.watch import look_up, watch
from minigrad.core.spec import Array


class Guards:
    """Items and attributes, each with the value that it is expected to have."""

    def __init__(self, facts: Iterable[tuple[Any, Any, Any]]) -> None:
        self.holders, self.keys, self.expected = [
            list(part) for part in zip(*facts, strict=True)
        ] or ([], [], [])

    def identical(self) -> bool:
        """The quick check: every value is the very same object."""
        return all_identical(self.holders, self.keys, self.expected, look_up)

    def first_change(self) -> str | None:
        """The name of something that has changed, if anything has. An equal number is no change."""
        for i, (holder, key, expected) in enumerate(
            zip(self.holders, self.keys, self.expected, strict=True)
        ):
            now = look_up(holder, key)
            if now is not expected and not (_is_plain(now) and repr(now) == repr(expected)):
                return (
                    f"`{key}`"
                    if isinstance(key, str) and key != "cell_contents"
                    else "a variable that it uses"
                )
            self.expected[i] = now
        return None


def _all_identical(
    holders: list[Any], keys: list[Any], expected: list[Any], get: Callable[..., Array]
) -> bool:
    return all(map(is_, map(get, holders, keys), expected))


try:
    from minigrad_fast import all_identical
except ImportError:
    all_identical = _all_identical


def _is_plain(value: Any) -> bool:
    return (
        all(map(_is_plain, value))
        if type(value) is tuple
        else isinstance(value, (numbers.Number, str))
    )


def watch_variables(function: Any, seen: set[Any] | None = None) -> None:
    """Watch the globals and closure variables that a function reads, and those of its helpers.

    A helper is a function from the same module that it names. State deeper than that is frozen.
    """
    while isinstance(function, (functools.partial, MethodType)) or hasattr(function, "__wrapped__"):
        inner = ("__wrapped__", "func", "__func__")
        function = next(getattr(function, name) for name in inner if hasattr(function, name))
    if not isinstance(function, FunctionType):
        function = getattr(function, "forward", None)  # a module
        function = getattr(function, "__func__", None)
    seen = set() if seen is None else seen
    if not isinstance(function, FunctionType) or function in seen:
        return
    seen.add(function)
    if function.__globals__.get("__name__", "").startswith("minigrad."):
        return
    variables: list[tuple[Any, str]] = [
        (function.__globals__, name) for name in _global_names(function.__code__)
    ]
    variables += [(cell, "cell_contents") for cell in function.__closure__ or ()]
    for holder, key in variables:
        watch(holder, key)
        value = look_up(holder, key)
        if isinstance(value, FunctionType) and value.__module__ == function.__module__:
            watch_variables(value, seen)


def _global_names(code: CodeType) -> Iterator[str]:
    yield from (
        op.argval
        for op in dis.get_instructions(code)
        if op.opname in ("LOAD_GLOBAL", "STORE_GLOBAL")
    )
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _global_names(constant)
