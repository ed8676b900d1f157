"""The passes, in order. Each takes a graph and returns one that computes the same."""

from __future__ import annotations

from collections.abc import Callable

from minigrad.compiler.ir import Graph
from minigrad.compiler.passes.buffers import plan_buffers
from minigrad.compiler.passes.common import merge_common
from minigrad.compiler.passes.constants import fold_constants
from minigrad.compiler.passes.dead_code import remove_dead_code
from minigrad.compiler.passes.fusion import fuse
from minigrad.compiler.passes.simplify import simplify
from minigrad.compiler.plan import Plan

PASSES: dict[str, Callable[[Graph], Graph]] = {
    "dead code": remove_dead_code,
    "simplify": simplify,
    "constants": fold_constants,
    "common subexpressions": merge_common,
    "fusion": fuse,
}


def lower(graph: Graph) -> Plan:
    """Every pass, and then buffer planning."""
    for run in PASSES.values():
        graph = run(graph)
    return plan_buffers(graph)
