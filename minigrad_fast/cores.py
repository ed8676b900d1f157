"""How many cores this process may really use."""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Iterator

# Where a quota and its period are written, in versions 2 and 1 of Linux's control groups.
_QUOTA_FILES = {"": ["cpu.max"], "cpu": ["cpu.cfs_quota_us", "cpu.cfs_period_us"]}


def _read(path: str) -> str:
    with open(path) as file:
        return file.read()


def _groups(root: str, controller: str) -> Iterator[str]:
    """The folder of this process's control group, and those around it: their limits hold too."""
    names: list[str] = []
    with contextlib.suppress(OSError, ValueError):
        for line in _read(f"{root}/proc/self/cgroup").splitlines():
            _, controllers, path = line.split(":", 2)
            if controller in controllers.split(","):
                names = path.split("/")
    for depth in range(len(names) + 1):
        yield "/".join([f"{root}/sys/fs/cgroup", controller, *names[:depth]])


def usable_cores(root: str = "") -> int:
    """`OMP_NUM_THREADS` if it is set; else the affinity mask, capped by any quota of CPU time."""
    requested = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if requested.isdecimal() and int(requested) > 0:
        return int(requested)
    has_affinity = hasattr(os, "sched_getaffinity")
    cores = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    for controller, names in _QUOTA_FILES.items():
        for folder in _groups(root, controller):
            with contextlib.suppress(OSError, ValueError):  # no such file, or a quota of "max"
                quota, period = map(int, " ".join(_read(f"{folder}/{n}") for n in names).split())
                if quota > 0 and period > 0:
                    cores = min(cores, math.ceil(quota / period))
    return cores
