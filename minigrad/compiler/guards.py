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


def watch_variables(function: Any) -> None:
    """Trace again when one of the function's `variables` has changed. Deeper state is frozen."""
    for _, holder, key in variables(function):
        watch(holder, key)


def variables(function: Any, seen: set[Any] | None = None) -> Iterator[tuple[str, Any, str]]:
    """(name, holder, key) for the globals and closure variables of a function and of its helpers.

    A helper is a function from the same module that it names, or one that it wraps.
    """
    seen = set() if seen is None else seen
    if isinstance(function, functools.partial):
        function = function.func
    elif not isinstance(function, (FunctionType, MethodType)):  # a module, or another callable
        wrapped = getattr(function, "__dict__", {}).get("__wrapped__")
        function = wrapped or getattr(type(function), "forward", type(function).__call__)
    function = getattr(function, "__func__", function)
    if id(function) in seen:
        return
    seen.add(id(function))
    if not isinstance(function, FunctionType):
        yield from variables(function, seen) if _may_hold_code(function) else ()
        return
    if hasattr(function, "__wrapped__"):
        yield from variables(function.__wrapped__, seen)
    if function.__globals__.get("__name__", "").startswith("minigrad."):
        return
    code, cells = function.__code__, function.__closure__ or ()
    found: list[tuple[str, Any, str]] = [
        (name, function.__globals__, name) for name in _global_names(code)
    ]
    found += [(n, cell, "cell_contents") for n, cell in zip(code.co_freevars, cells, strict=True)]
    for name, holder, key in found:
        yield name, holder, key
        value = look_up(holder, key)
        if _is_helper(value, function.__module__):
            yield from variables(value, seen)


def _may_hold_code(value: Any) -> bool:
    """Whether `variables` can look further into this: a partial, a wrapper or a module."""
    return (
        isinstance(value, functools.partial)
        or "__wrapped__" in getattr(value, "__dict__", ())
        or hasattr(type(value), "forward")
    )


def _is_helper(value: Any, module: str) -> bool:
    if isinstance(value, (FunctionType, MethodType)):
        return value.__module__ == module
    return _may_hold_code(value)


def _global_names(code: CodeType) -> Iterator[str]:
    yield from (
        op.argval
        for op in dis.get_instructions(code)
        if op.opname in ("LOAD_GLOBAL", "STORE_GLOBAL")
    )
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _global_names(constant)
