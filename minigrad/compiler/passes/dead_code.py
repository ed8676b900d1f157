"""Dead code: drop each equation that no output depends on."""

from __future__ import annotations

from minigrad.compiler.ir import Graph


def remove_dead_code(graph: Graph) -> Graph:
    """Walk backward from the outputs, keeping what is needed and needing what it reads."""
    needed, kept = set(graph.outputs), []
    for step in reversed(graph.steps):
        if not needed.isdisjoint(step.outputs):
            kept.append(step)
            needed.update(step.inputs)
    return graph.rebuilt(kept[::-1])
