"""Running a student's code: quietly, repeatably, and not for ever."""

from __future__ import annotations

import contextlib
import io
import signal
import threading
import time
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from minigrad.api.random import get_rng_state, manual_seed, set_rng_state


class OutOfTime(BaseException):
    """Not an `Exception`, so that an answer's own `except` does not swallow it."""


class Printed(io.StringIO):
    """Keeps the start of what is printed, however much that is."""

    def write(self, text: str) -> int:
        """Keep what there is room for."""
        super().write(text[: max(0, 1000 - self.tell())])
        return len(text)


@contextlib.contextmanager
def quietly() -> Iterator[Printed]:
    """Collect all output. nbgrader gives no marks to a cell that writes to stderr."""
    printed = Printed()
    with (
        contextlib.redirect_stdout(printed),
        contextlib.redirect_stderr(printed),
        warnings.catch_warnings(),
        np.errstate(all="ignore"),
    ):
        warnings.simplefilter("ignore")
        yield printed


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed minigrad's generator, and afterwards put it back as it was."""
    before = get_rng_state()
    try:
        manual_seed(seed)
        yield
    finally:
        set_rng_state(before)


@contextlib.contextmanager
def deadline(seconds: float) -> Iterator[None]:
    """Raise `OutOfTime` in a block that takes too long. Windows has no timer for this.

    It counts this thread's processor time, so that a busy machine fails no right answer. One that
    waits rather than computes gets five times as long.
    """
    if not hasattr(signal, "setitimer") or threading.current_thread() != threading.main_thread():
        yield
        return

    worked, waited = time.thread_time(), time.monotonic()

    def stop(*_: Any) -> None:
        if max(time.thread_time() - worked, (time.monotonic() - waited) / 5) >= seconds:
            raise OutOfTime(f"stopped after {seconds:g} seconds. Does every loop end?")
        signal.setitimer(signal.ITIMER_REAL, seconds / 10)

    before = signal.signal(signal.SIGALRM, stop)
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds)
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
