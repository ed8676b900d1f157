"""Cython and OpenMP kernels for minigrad's primitives. This package knows arrays, and no tensors.

`run` computes one primitive, and a `Plan` a whole program. Start reading at `kernel.pyx`.
"""

from minigrad_fast.eager import run
from minigrad_fast.memory import memory_in_use, release_memory
from minigrad_fast.plan import all_identical
from minigrad_fast.simd import instruction_set, instruction_sets, use_instruction_set
from minigrad_fast.team import get_num_threads, has_openmp, set_num_threads
from minigrad_fast.value import Value

__all__ = [
    "Value",
    "all_identical",
    "get_num_threads",
    "has_openmp",
    "instruction_set",
    "instruction_sets",
    "memory_in_use",
    "release_memory",
    "run",
    "set_num_threads",
    "use_instruction_set",
]
