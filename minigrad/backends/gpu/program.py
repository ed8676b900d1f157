"""A program that uses a GPU, run phase by phase. A compiled step replays a recording."""

from __future__ import annotations

import functools
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.backends.base import Backend
from minigrad.backends.gpu.launches import Launches
from minigrad.backends.gpu.phases import Phase, split
from minigrad.backends.gpu.replay import Replay
from minigrad.backends.gpu.rewrites import can_unroll, rewritten
from minigrad.compiler.ir import Var
from minigrad.compiler.passes.buffers import can_fail
from minigrad.compiler.plan import Executable, Plan
from minigrad.core.cell import Cell, Shared
from minigrad.core.several import Several
from minigrad.core.spec import Array

if TYPE_CHECKING:
    from minigrad.backends.gpu.backend import Gpu


EXACT_SHAPES = 3  # a step that meets more shapes shares one set of kernels among the others

_exact_shapes: dict[int, set[int]] = defaultdict(set)  # hashes: of the shapes, by the equations


class _OnCard(Executable):
    """A phase on the card. Its kernels are compiled when they are first needed."""

    def __init__(self, plan: Plan, gpu: Gpu) -> None:
        super().__init__(plan, [gpu.name] * len(plan.graph.steps))
        self.gpu = gpu
        self.is_step = False  # whether `jit` calls it, rather than a layer in eager mode

    @functools.cached_property
    def general(self) -> Launches:
        return Launches(self.gpu, self.plan, baked=False)

    @functools.cached_property
    def baked(self) -> Launches:
        graph = self.plan.graph
        known = _exact_shapes[hash(tuple(e.primitive.name for e in graph.equations))]
        shapes = hash(tuple(x.shape for x in graph.inputs))
        if len(known) < EXACT_SHAPES:
            known.add(shapes)
        return Launches(self.gpu, self.plan, baked=True, exact=shapes in known)

    def run(self, arrays: Sequence[Array], seconds: Any = None) -> list[Array]:
        return (self.baked if self.is_step else self.general).run(arrays, seconds)


class _Apart(Executable):
    """A phase of equations that the card has no kernel for. Each runs as it does in eager mode."""

    def __init__(self, plan: Plan, gpu: Gpu, host: Backend) -> None:
        super().__init__(plan, [gpu.server(e.primitive, e.inputs) for e in plan.graph.equations])
        self.host = host

    def run(self, arrays: Sequence[Array], seconds: Any = None) -> list[Array]:
        graph = self.plan.graph
        known = dict(zip(graph.inputs, arrays, strict=True))
        for i, equation in enumerate(graph.equations):
            start, operands = (
                time.perf_counter(),
                [known.get(x, x.constant) for x in equation.inputs],
            )
            found = self.host.run(equation.primitive, operands, equation.settings)
            is_several = isinstance(equation.primitive, Several)
            known.update(zip(equation.outputs, found if is_several else [found], strict=True))
            if seconds is not None:
                seconds[i] += time.perf_counter() - start
        return [known[y] for y in graph.outputs]


class Program(Executable):
    """A plan that uses the card, as phases. Values are numbered, the plan's inputs first."""

    def __init__(self, plan: Plan, gpu: Gpu, host: Backend, unrolls: bool = False) -> None:
        self.gpu, self.host = gpu, host
        graph = rewritten(plan.source, unrolls)
        self.has_loops = not unrolls and any(map(can_unroll, graph.equations))
        self.phases: list[Phase] = split(graph, gpu)
        self.parts = [
            host.load(part)
            if kind == "cpu"
            else _OnCard(part, gpu)
            if kind == "card"
            else _Apart(part, gpu, host)
            for kind, part, *_ in self.phases
        ]
        steps = [step for part in self.parts for step in part.plan.graph.steps]
        served_by = [name for part in self.parts for name in part.served_by]
        super().__init__(replace(plan, graph=plan.graph.rebuilt(steps)), served_by)

        # A variable may be several results, and each is then an array of its own.
        numbered = [*graph.inputs, *(y for phase in self.phases for y in phase.outputs)]
        numbers: dict[Var, list[int]] = {}
        for k, x in enumerate(numbered):
            numbers.setdefault(x, []).append(k)
        self.operands = [[numbers[x][0] for x in phase.inputs] for phase in self.phases]
        count = len(graph.inputs)
        made = {x: iter([k for k in ks if k >= count]) for x, ks in numbers.items()}
        self.results = [next(made[y]) for y in graph.outputs]
        self.updates = graph.updates
        self.course = [
            (part, operands, any(x.device != "cpu" for x in phase.inputs) and phase.kind == "cpu")
            for phase, part, operands in zip(self.phases, self.parts, self.operands, strict=True)
        ]

    def _run_phases(self, values: list[Array], course: list[Any], seconds: Any = None) -> None:
        for part, operands, fetches in course:
            arrays = [values[k] for k in operands]
            if fetches:
                arrays = [self.gpu.place(x, "cpu") for x in arrays]
            if seconds is None:
                values += part.run(arrays)
            else:
                own, seconds = np.split(seconds, [len(part.served_by)])
                values += part.run(arrays, own)

    @functools.cached_property
    def unrolled(self) -> Program:
        """The same program with its loops written out. That pays only in a recording."""
        return Program(self.plan, self.gpu, self.host, unrolls=True)

    def run(self, arrays: Sequence[Array], seconds: Any = None) -> list[Array]:
        """The outputs, as new arrays."""
        values = list(arrays)
        self._run_phases(values, self.course, seconds)
        return [values[k] for k in self.results]

    @functools.cached_property
    def replay(self) -> Replay | None:
        """The last phase on the card, as a graph. Only work on the CPU that cannot fail may follow.

        A count of steps is such work, when it waits to hear whether a `GradScaler` skips this one.
        """
        self.last = len(self.parts) - 1
        if self.last > 0 and self.phases[-1].kind == "cpu":
            self.last -= not any(map(can_fail, self.phases[-1].plan.graph.equations))
        if not self.parts or not isinstance(part := self.parts[self.last], _OnCard):
            return None
        part.is_step = True
        replay = Replay(part.baked)
        self.overwritten = [self.operands[self.last][i] for i in replay.in_place.values()]
        self.replaced = [
            (self.results[j], i) for j, i in self.updates.items() if i not in self.overwritten
        ]
        return replay

    def update(self, cells: Sequence[Cell], seconds: Any = None) -> list[Array] | None:
        """One replay of the graph. A profile takes the careful way, to time each launch."""
        if self.has_loops and seconds is None:
            return self.unrolled.update(cells)
        if self.replay is None or seconds is not None:
            return None
        for i in self.updates.values():
            if cells[i].root is not cells[i] or type(cells[i].value) is Shared:
                return None
        for i in self.overwritten:
            cells[i].buffer()  # whoever else holds the old value keeps it
        return self.replayed([cell.value for cell in cells], cells)

    def replayed(self, values: list[Array], cells: Sequence[Cell] = ()) -> list[Array]:
        """The outputs, by way of the `replay`. Updates are stored in the `cells`."""
        assert self.replay is not None
        self._run_phases(values, self.course[: self.last])
        every: list[Array] = []

        def commit(outputs: list[Array]) -> None:
            every[:] = values + outputs
            self._run_phases(every, self.course[self.last + 1 :])
            for k, i in self.replaced:
                cells[i].value = every[k]

        self.replay.run([values[k] for k in self.operands[self.last]], commit)
        return [every[k] for k in self.results]
