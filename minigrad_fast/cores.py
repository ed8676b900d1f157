"""How many cores this process may really use."""

from __future__ import annotations

import math
import os


def _read(*parts: str) -> str:
    with open(os.path.join(*parts)) as file:
        return file.read()


def usable_cores(cgroups: str = "/sys/fs/cgroup") -> int:
    """`OMP_NUM_THREADS` if it is set; else the affinity mask, capped by a container's quota."""
    requested = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if requested.isdecimal() and int(requested) > 0:
        return int(requested)
    has_affinity = hasattr(os, "sched_getaffinity")
    cores = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        try:
            quota, period = map(int, " ".join(_read(cgroups, name) for name in names).split())
        except (OSError, ValueError):  # no such file, or a quota of "max"
            continue
        if quota > 0 and period > 0:
            return min(cores, math.ceil(quota / period))
    return cores
