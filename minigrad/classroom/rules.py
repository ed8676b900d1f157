"""Noticing an answer that calls the very thing that the exercise asks for.

Calls are watched while the answer runs, so an alias or a helper hides nothing. This keeps honest
students on the track. It is no defence against one who sets out to cheat.
"""

from __future__ import annotations

import contextlib
import dis
import inspect
import re
import sys
from collections.abc import Iterator, Sequence
from types import CodeType, FrameType
from typing import Any

from minigrad.api.gradients import seed
from minigrad.backends.choose import backend
from minigrad.classroom.compiled import Compiled
from minigrad.core.forward import Forward
from minigrad.core.reverse import backpropagate
from minigrad.scalar import Value

# Where `backpropagate` is compiled its calls cannot be watched, but `seed` starts every walk.
_AUTODIFF = (backpropagate, seed, Forward.process, Value.backward)
_OTHER_AUTODIFF = ("torch.autograd", "torch._functorch", "jax._src.interpreters.ad")
_TWINS = "minigrad_fast.tape"


def _functions(thing: Any) -> list[Any]:
    """The Python functions that make up a function or a class."""
    members = vars(thing).values() if inspect.isclass(thing) else [thing]
    plain = (inspect.unwrap(getattr(member, "__func__", member)) for member in members)
    return [function for function in plain if inspect.isfunction(function)]


def names_in(answer: Any, own: bool = True) -> set[str]:
    """The globals and attributes named by an answer, and by the helpers beside it that it names.

    Without `own`, the names by which it calls those helpers are left out.
    """
    if isinstance(answer, Compiled):
        code = re.sub(r'(?s:""".*?""")|#.*|(?m:^\s*(from|c?import) .*)', "", answer.source)
        return set(re.findall(r"\w+", code))
    names: set[str] = set()
    todo = [(function.__code__, function.__globals__) for function in _functions(answer)]
    helpers: set[str] = set()
    while todo:
        body, scope = todo.pop()
        todo += [(inner, scope) for inner in body.co_consts if isinstance(inner, CodeType)]
        for step in (step for step in dis.get_instructions(body) if step.opcode in dis.hasname):
            helper = scope.get(step.argval) if step.opname == "LOAD_GLOBAL" else None
            if not (inspect.isfunction(helper) and helper.__globals__ is scope):
                names.add(step.argval)
            elif step.argval not in helpers:
                helpers.add(step.argval)
                todo.append((helper.__code__, scope))
    return names | helpers if own else names


class Guard:
    """Watches one answer. `used` names the first forbidden thing that it turned to."""

    def __init__(self, answer: Any, forbid: Sequence[Any]) -> None:
        self.used: str | None = None
        self._own = {function.__code__ for function in _functions(answer)}
        self._banned: dict[CodeType, str] = {}
        self._modules: tuple[str, ...] = ()
        self._has_twins = False  # if so, the answer runs where their definitions do
        names = names_in(answer, own=False)
        for thing in forbid:  # "finite differences" is no name, and shows only in the numbers
            if thing == "autodiff":
                self._modules = _OTHER_AUTODIFF
                self._banned |= {f.__code__: "automatic differentiation" for f in _AUTODIFF}
                continue
            name = thing if isinstance(thing, str) else thing.__name__
            functions = _functions(thing)
            self._banned |= {function.__code__: f"`{name}`" for function in functions}
            self._has_twins |= getattr(thing, "__globals__", {}).get("__name__") == _TWINS
            # A call of compiled code cannot be watched, so there the name has to do.
            if answer is thing or (not functions and name in names):
                self.used = f"`{name}`"

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Note forbidden calls for the length of a `with` block."""
        before = sys.getprofile()
        try:
            if self._banned:
                sys.setprofile(self._notice)
            with backend("reference") if self._has_twins else contextlib.nullcontext():
                yield
        finally:
            if self._banned:
                sys.setprofile(before)

    def _notice(self, frame: FrameType, event: str, argument: Any) -> None:
        if event != "call" or self.used:
            return
        name = self._banned.get(frame.f_code)
        if name is None and frame.f_globals.get("__name__", "").startswith(self._modules):
            name = "automatic differentiation"
        if name is None:
            return
        # The exercise's own `run` may call anything: only calls from inside the answer count.
        caller: FrameType | None = frame
        while caller is not None and caller.f_code not in self._own:
            caller = caller.f_back
        if caller is not None or not self._own:
            self.used = name
