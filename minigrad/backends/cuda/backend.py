"""The cuda backend. Nobody selects it: a CPU backend hands over whatever is on the card."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from minigrad.backends.base import Backend
from minigrad.backends.cuda.array import DeviceArray, place
from minigrad.backends.cuda.driver import card
from minigrad.backends.cuda.launches import Launches, Operand, run_own_kernel, single_plan
from minigrad.backends.cuda.phases import Phase, check_devices, split
from minigrad.backends.cuda.replay import Replay
from minigrad.compiler.ir import Var
from minigrad.compiler.plan import Executable, Plan
from minigrad.core.cell import Cell, Shared
from minigrad.core.primitive import PRIMITIVES, Primitive, Settings
from minigrad.core.spec import Array, Spec
from minigrad.ops.linear import transfer


class Cuda(Backend):
    """Generated kernels, cuBLAS and CUDA graphs."""

    name = "cuda"

    def run(
        self, primitive: Primitive, arrays: Sequence[Array], settings: Settings, seconds: Any = None
    ) -> Array:
        """One primitive. The card's time for it is added to `seconds`, if given."""
        if primitive is transfer or primitive.name not in PRIMITIVES:
            check_devices(primitive, [Spec.of(x) for x in arrays])
            if primitive is transfer:
                call = functools.partial(place, arrays[0], settings["device"])
            else:
                call = functools.partial(run_own_kernel, primitive, arrays, settings)
            if seconds is None:
                return call()
            results = []
            seconds[0] += card().timed([lambda: results.append(call())])[0]
            return results[0]
        operands, slots = [], []
        for x in arrays:
            on_card = type(x) is DeviceArray
            operands.append((x.shape, x.steps if on_card else None, x.dtype, x.device))
            slots.append(x.pointer if on_card else x)
        launches = _prepared(primitive, tuple(operands), tuple(settings.items()))
        return launches.run_at(slots, seconds)[0]

    def load(self, plan: Plan, host: Backend | None = None) -> Executable:
        """`host` runs the part of the plan that belongs to the CPU."""
        assert host is not None
        return Program(plan, host)

    def place(self, array: Array, device: str) -> Array:
        """The array on `device`."""
        return place(array, device)


@functools.lru_cache(maxsize=4096)
def _prepared(
    primitive: Primitive, operands: tuple[Operand, ...], settings: tuple[tuple[str, Any], ...]
) -> Launches:
    check_devices(primitive, [Spec(shape, dtype, device) for shape, _, dtype, device in operands])
    return Launches(single_plan(primitive, operands, dict(settings)), baked=False)


class _OnCard(Executable):
    """A phase on the card. Its kernels are compiled when they are first needed."""

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan, ["cuda"] * len(plan.graph.steps))
        self.is_step = False  # whether `jit` calls it, rather than a layer in eager mode

    @functools.cached_property
    def general(self) -> Launches:
        return Launches(self.plan, baked=False)

    @functools.cached_property
    def baked(self) -> Launches:
        return Launches(self.plan, baked=True)

    def run(self, arrays: Sequence[Array], seconds: Any = None) -> list[Array]:
        return (self.baked if self.is_step else self.general).run(arrays, seconds)


class Program(Executable):
    """A plan that uses the card, as phases. Values are numbered, the plan's inputs first."""

    def __init__(self, plan: Plan, host: Backend) -> None:
        self.phases: list[Phase] = split(plan.source)
        self.parts = [
            _OnCard(phase.plan) if phase.device == "cuda" else host.load(phase.plan)
            for phase in self.phases
        ]
        steps = [step for phase in self.phases for step in phase.plan.graph.steps]
        served_by = [name for part in self.parts for name in part.served_by]
        super().__init__(replace(plan, graph=plan.graph.rebuilt(steps)), served_by)

        # A variable may be several results, and each is then an array of its own.
        numbered = [*plan.source.inputs, *(y for phase in self.phases for y in phase.outputs)]
        numbers: dict[Var, list[int]] = {}
        for k, x in enumerate(numbered):
            numbers.setdefault(x, []).append(k)
        self.operands = [[numbers[x][0] for x in phase.inputs] for phase in self.phases]
        count = len(plan.source.inputs)
        made = {x: iter([k for k in ks if k >= count]) for x, ks in numbers.items()}
        self.results = [next(made[y]) for y in plan.source.outputs]
        self.updates = plan.source.updates
        self.replay: Replay | None = None

    def _run_phases(self, values: list[Array], count: int, seconds: Any = None) -> None:
        start = 0
        for phase, part, operands in zip(self.phases[:count], self.parts, self.operands):  # noqa: B905
            arrays = [values[k] for k in operands]
            if phase.device == "cpu":
                arrays = [place(x, "cpu") for x in arrays]
            stop = start + len(part.served_by)
            values += part.run(arrays, None if seconds is None else seconds[start:stop])
            start = stop

    def run(self, arrays: Sequence[Array], seconds: Any = None) -> list[Array]:
        """The outputs, as new arrays."""
        values = list(arrays)
        self._run_phases(values, len(self.phases), seconds)
        return [values[k] for k in self.results]

    def _prepare_replay(self) -> None:
        """Only a last phase can be a graph, and only without Python in it."""
        last = self.parts[-1]
        assert isinstance(last, _OnCard)
        last.is_step = True
        if not last.baked.has_callbacks:
            replay = Replay(last.baked)
            self.overwritten = [self.operands[-1][i] for i in replay.in_place.values()]
            self.replaced = [
                (self.results[j], i) for j, i in self.updates.items() if i not in self.overwritten
            ]
            self.replay = replay

    def update(self, cells: Sequence[Cell], seconds: Any = None) -> list[Array] | None:
        """One replay of the graph. A profile takes the careful way, to time each launch."""
        if self.replay is None and isinstance(self.parts[-1], _OnCard):
            self._prepare_replay()
        if self.replay is None or seconds is not None:
            return None
        for i in self.updates.values():
            if cells[i].root is not cells[i] or type(cells[i].value) is Shared:
                return None
        for i in self.overwritten:
            cells[i].buffer()  # whoever else holds the old value keeps it
        values = [cell.value for cell in cells]
        self._run_phases(values, len(self.phases) - 1)

        def commit(outputs: list[Array]) -> None:
            every = values + outputs
            for k, i in self.replaced:
                cells[i].value = every[k]

        values += self.replay.run([values[k] for k in self.operands[-1]], commit)
        return [values[k] for k in self.results]
