"""Which equations of a program belong to the CPU, and which to the card.

A training step on the card still does a little on the CPU: it counts steps, and converts the
learning rate. Such work comes first, as phase 0, and the card's is phase 1. Only a copy back to
the CPU inside the program makes more phases, which alternate.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from minigrad.compiler.ir import Equation, Graph, Var
from minigrad.compiler.passes.buffers import plan_buffers
from minigrad.compiler.passes.fusion import fuse
from minigrad.compiler.plan import Plan
from minigrad.core.primitive import PRIMITIVES, Primitive
from minigrad.core.spec import Spec
from minigrad.ops.elementwise import Elementwise, cast
from minigrad.ops.linear import transfer


class Phase(NamedTuple):
    """A plan for one device, and the program's variables that it takes and gives."""

    device: str
    plan: Plan
    inputs: list[Var]
    outputs: list[Var]


def check_devices(primitive: Primitive, operands: Sequence[Spec]) -> None:
    """As in PyTorch, only a single number from the CPU can meet a tensor on the card."""
    if primitive is transfer:
        return
    takes_numbers = isinstance(primitive, Elementwise) or primitive.name not in PRIMITIVES
    for x in operands:
        if x.device == "cpu" and (x.shape or not takes_numbers):
            raise RuntimeError(
                f"{primitive.name}: the operands are on two devices, cuda and cpu (the one of "
                f"shape {x.shape}). Move one with .to(device), and a model with model.to(device)."
            )


def split(graph: Graph) -> list[Phase]:
    """The phases of a graph, in order. Each has its buffers planned."""
    number: dict[Var, int] = {}
    equations: dict[int, list[Equation]] = defaultdict(list)
    for equation in graph.equations:
        y = equation.output
        if any(x.device == "cuda" for x in equation.inputs):
            check_devices(equation.primitive, [x.spec for x in equation.inputs])
        earliest = max(number.get(x, 0) for x in equation.inputs)
        number[y] = earliest + (earliest % 2 != (y.device == "cuda"))
        if equation.primitive is transfer:  # an operand is copied to its phase's device anyway
            equation = Equation(cast, equation.inputs, {"dtype": y.dtype}, y)
        equations[number[y]].append(equation)

    results: dict[int, list[tuple[Var, int | None]]] = defaultdict(list)
    for j, y in enumerate(graph.outputs):
        results[number.get(y, int(y.device == "cuda"))].append((y, graph.updates.get(j)))
    passed_on = {
        x: None
        for k, listed in equations.items()
        for equation in listed
        for x in equation.inputs
        if number.get(x, k) != k
    }
    for x in passed_on:
        results[number[x]].append((x, None))

    phases = []
    for k in sorted({*equations, *results}):
        outputs = [y for y, _ in results[k]]
        updated = {j: graph.inputs[i] for j, (_, i) in enumerate(results[k]) if i is not None}
        read = [*(x for e in equations[k] for x in e.inputs), *outputs, *updated.values()]
        inputs = list(dict.fromkeys(x for x in read if x.constant is None and number.get(x) != k))
        position = {x: i for i, x in enumerate(inputs)}
        updates = {j: position[x] for j, x in updated.items()}
        fetched = {
            x: Var(Spec(x.shape, x.dtype)) for x in inputs if x.device == "cuda" and k % 2 == 0
        }
        own = [equation.reading(fetched) for equation in equations[k]]
        plan = plan_buffers(fuse(Graph([fetched.get(x, x) for x in inputs], own, outputs, updates)))
        phases.append(Phase("cuda" if k % 2 else "cpu", plan, inputs, outputs))
    return phases
