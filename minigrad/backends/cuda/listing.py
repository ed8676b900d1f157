"""The launches of a plan as text, for a reader."""

from __future__ import annotations

from minigrad.backends.cuda.phases import split
from minigrad.backends.cuda.products import Gemm
from minigrad.backends.cuda.source import Kernel, Launch
from minigrad.backends.cuda.steps import Callback, write_plan
from minigrad.compiler.plan import Plan


def as_text(plan: Plan) -> str:
    """Each launch in order. A plan that is all on the CPU is shown as if it were on the card."""
    plans = [plan]
    if plan.uses_card:
        plans = [phase.plan for phase in split(plan.source) if phase.device == "cuda"]
    launches = [launch for part in plans for launch in write_plan(part, baked=True).launches]
    return "\n".join(f"// launch {k}: {_text(launch)}" for k, launch in enumerate(launches, 1))


def _text(launch: Launch) -> str:
    if isinstance(launch, Kernel):
        return f"{launch.blocks:,} block(s) of {launch.threads} threads\n{launch.text}"
    if isinstance(launch, Gemm):
        count, m, n, k = launch.sizes
        return f"cuBLAS, {count} x [{m}, {k}] @ [{k}, {n}] in {launch.dtype}\n"
    if isinstance(launch, Callback):
        return f"the user's kernel of {launch.equation.primitive.name}\n"
    return "tell the CPU whether every check has held\n"
