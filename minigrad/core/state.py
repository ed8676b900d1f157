"""What a thread is doing right now: its open traces, its grad mode and its backend."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from minigrad.backends.base import Backend
    from minigrad.compiler.staging import Staging
    from minigrad.core.dispatch import Trace

TAPE_LEVEL = 1


class State(threading.local):
    """Each thread starts from the values below and changes only its own."""

    level: int = TAPE_LEVEL  # the level of the trace that was opened last and is still open
    muted: int = 0  # reverse traces up to this level record nothing: see `no_grad`
    transforms: tuple[Trace, ...] = ()  # the open `grad`, `jvp` and `vmap` calls, outermost first
    staging: Staging | None = None  # the trace of `jit`, while it writes a program
    anomaly: bool = False  # whether nodes remember the line that made them
    backend: Backend  # `minigrad.backends` sets the default


state = State()
