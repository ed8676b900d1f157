"""Measures of work that do not depend on a clock."""

import tracemalloc
from contextlib import contextmanager

from minigrad.backends.base import Observer
from minigrad.backends.choose import using
from minigrad.core.state import state


@contextmanager
def operations():
    """Collects the name of each primitive that computes something."""
    names = []

    class Counter(Observer):
        def run(self, primitive, arrays, settings):
            if not primitive.is_view:
                names.append(primitive.name)
            return super().run(primitive, arrays, settings)

    with using(Counter(state.backend)):
        yield names


def peak_bytes(action):
    """The most memory that Python and NumPy held for `action` at one time."""
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def address(x):
    """Where a tensor's memory lies. A copy is made while the original lives, so it moves this."""
    return x._cell.root.value.ctypes.data
