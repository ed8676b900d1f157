"""Composites: small functions of primitives, such as a softmax, that eager mode runs as one plan.

The Python body is the definition, and is what the reference backend and every transform see. A
backend that compiles traces it once for each signature, and the tape then gets one node whose
backward pass is compiled as well. That saves dispatching, and the memory of the temporaries.
`jit` reuses the trace too, where no derivative is wanted.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, cast

from minigrad.compiler.differentiable import Pullback
from minigrad.compiler.ir import Graph
from minigrad.compiler.passes import lower
from minigrad.compiler.plan import Executable
from minigrad.compiler.staging import Staging
from minigrad.core.dispatch import Tracer
from minigrad.core.handle import wrap
from minigrad.core.primitive import Settings
from minigrad.core.reverse import Reverse
from minigrad.core.spec import DType, float32, is_float, is_half
from minigrad.core.state import TAPE_LEVEL, interruptible, state
from minigrad.core.twins import twin

if TYPE_CHECKING:
    from minigrad.api.tensor import Tensor

Function = TypeVar("Function", bound=Callable[..., Any])
MOST_SIGNATURES = 512


def composite(function: Function) -> Function:
    """Mark `function(*tensors, **settings)`, which returns a tensor or a tuple of them.

    Tensors (or None) are passed by position, and hashable settings by keyword. The function must
    use no other tensors, and write to none.
    """
    cache: dict[Any, _Specialised] = {}

    @functools.wraps(function)
    def call(*operands: Tensor | None, **settings: Any) -> Any:
        return run_composite(function, cache, operands, settings)

    return cast(Function, call)


@twin
def run_composite(
    function: Any, cache: dict[Any, _Specialised], operands: Sequence[Any], settings: Settings
) -> Any:
    """One call: by the function's body, or by what `cache` has for this signature."""
    backend, staging = state.backend, state.staging
    if staging is None and not backend.compiles_composites:
        return function(*operands, **settings)
    if staging is not None and staging.notes_calls:
        return _noted(staging, function, operands, settings)
    records = state.muted < TAPE_LEVEL
    key: list[Any] = [backend.name, state.autocast, state.default_dtype, *settings.items()]
    arrays, nodes = [], []
    for x in operands:
        if x is None:
            key.append(None)
            continue
        cell, node = x._cell, x._node if records else None
        if (cell.trace or staging) is not staging or (staging and node):
            return function(*operands, **settings)  # another trace must see each step
        key += cell.spec, node is None
        arrays.append(cell.value if staging is None else x)
        nodes.append(node)

    signature = tuple(key)
    found = cache.get(signature)
    if found is None:
        if len(cache) >= MOST_SIGNATURES:
            cache.pop(next(iter(cache)), None)
        found = cache[signature] = _Specialised(function, operands, settings, records)
    if staging is not None:
        results = staging.paste(found.graph, arrays)
    else:
        results = list(map(wrap, backend.execute(found.executable, arrays)))
    if found.pullback is not None:
        known = dict(zip(found.inputs, zip(arrays, nodes), strict=True))  # noqa: B905
        found.pullback.attach(found.name, results, list(filter(None, nodes)), known)
    return tuple(results) if found.is_tuple else results[0]


def is_for_showing() -> bool:
    """Whether `trace` or an exporter is tracing, for whom structure counts more than speed."""
    return state.staging is not None and state.staging.notes_calls


def _noted(staging: Staging, function: Any, operands: Sequence[Any], settings: Any) -> Any:
    """Trace the body, and note the call on its last equation: an exporter can then name it."""

    def variable(x: Any) -> Any:
        value = x._value
        while isinstance(value, Tracer) and isinstance(value.owner, Reverse):  # the same numbers
            value = value.inner._value
        return value if isinstance(value, Tracer) else staging.var_of(value)

    inputs, start = [None if x is None else variable(x) for x in operands], len(staging.equations)
    result = function(*operands, **settings)
    if not isinstance(result, tuple) and Tracer not in map(type, inputs):
        y = variable(result)
        for equation in staging.equations[start:]:
            if equation.outputs == [y]:
                equation.calls += ((function, inputs, settings),)
    return result


def in_float32(function: Function) -> Function:
    """For a composite whose steps would each lose digits in 16 bits: round once, at the end."""

    @functools.wraps(function)
    def call(*operands: Tensor | None, **settings: Any) -> Any:
        floats = [x.dtype for x in operands if x is not None and is_float(x.dtype)]
        if not floats or not all(map(is_half, floats)):
            return function(*operands, **settings)
        result = function(*_floats_as(float32, operands), **settings)
        is_tuple = isinstance(result, tuple)
        return _floats_as(floats[0], result) if is_tuple else result.to(floats[0])

    return cast(Function, call)


def _floats_as(dtype: DType, tensors: Sequence[Tensor | None]) -> tuple[Tensor | None, ...]:
    return tuple(x.to(dtype) if x is not None and is_float(x.dtype) else x for x in tensors)


class _Specialised:
    """A composite, compiled for one signature."""

    @interruptible
    def __init__(
        self,
        function: Callable[..., Any],
        operands: Sequence[Tensor | None],
        settings: dict[str, Any],
        records: bool,
    ) -> None:
        self.name = function.__name__.strip("_")
        wanted = [
            None if x is None else (x._cell.spec, records and x._node is not None) for x in operands
        ]
        staging = Staging()
        with staging.opened():
            state.muted = 0
            tensors = [None if pair is None else staging.parameter(*pair) for pair in wanted]
            given = [x for x in tensors if x is not None]
            self.inputs = [x._value for x in given]
            result = function(*tensors, **settings)
            self.is_tuple = isinstance(result, tuple)
            results = result if self.is_tuple else [result]
            outputs = [staging.var_of(y._value) for y in results]
            self.graph = Graph(self.inputs, list(staging.equations), outputs)
            leaves = [x._node for x in given if x._node is not None]
            self.pullback = (
                Pullback(staging, results, leaves, True, state.backend.inner) if leaves else None
            )
        if staging.inputs:
            raise TypeError(
                f"the composite {self.name} uses a tensor that is not among its arguments"
            )
        staging.forget()
        self.backend = state.backend.inner

    @functools.cached_property
    def executable(self) -> Executable:
        return self.backend.load(lower(self.graph))
