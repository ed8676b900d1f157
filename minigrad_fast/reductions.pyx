"""Sums, maxima and minima over any axes of an array.

Each phase reduces the middle axis of [outer, n, inner]. A long axis is first cut into chunks of a
fixed length, which the next phase combines; axes that are not neighbours take a phase each.

A strided or broadcast operand is gathered into the scratch a chunk at a time. So it takes no memory
of its own size, and gives bit for bit what a contiguous copy would.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from minigrad_fast.elementwise cimport Instruction, load
from minigrad_fast.kernel cimport (
    FLOAT64, INT32, INT64, Call, Kernel, ceil_div, round_up, share, task_count
)
from minigrad_fast.simd cimport MG_MAX, MG_MIN, MG_SUM

import itertools
import math

from minigrad_fast.operand import BOOL, Unsupported, checked, collapsed, dense, whole_numbers

cdef enum:
    MOST_PHASES = 72
    CHUNK = 16384  # elements in one unit of work, unless its rows are very long
    STRIP = 512  # columns in one unit of work

cdef struct Phase:
    Py_ssize_t outer, n, inner, chunk, chunks, strips, units, tasks
    Py_ssize_t source, target  # offsets into the workspace, or -1 for the operand and the result

ctypedef fused integer:
    int64_t
    int32_t
    uint8_t


cdef void integer_columns(
    int how, integer* y, integer* x, Py_ssize_t rows, Py_ssize_t columns, Py_ssize_t stride,
) noexcept nogil:
    cdef Py_ssize_t r, c
    cdef integer total, value
    for c in range(columns):
        total = 0 if how == MG_SUM else x[c]
        for r in range(rows):
            value = x[r * stride + c]
            total = (
                <integer>(<uint64_t>total + <uint64_t>value)
                if how == MG_SUM
                else max(total, value)
                if how == MG_MAX
                else min(total, value)
            )
        y[c] = total


@cython.final
cdef class Reduce(Kernel):
    """`how` is "sum", "amax" or "amin". The reduced axes stay, with length 1."""

    cdef Phase parts[MOST_PHASES]
    cdef int how
    cdef Instruction strided  # how to `load` the operand; its ndim is 0 if that is contiguous
    cdef Py_ssize_t walk[2 * 64]

    def __cinit__(self, how, x, axes):
        self.how = {"sum": MG_SUM, "amax": MG_MAX, "amin": MG_MIN}[how]
        x, axes = checked(x), whole_numbers(axes)
        if how == "sum" and x.dtype == BOOL:
            raise Unsupported("sum takes numbers, not bool")
        if any([axis >= len(x.shape) or (how != "sum" and x.shape[axis] == 0) for axis in axes]):
            raise ValueError(f"{how}: shape {x.shape} cannot be reduced over the axes {axes}")
        self.declare(
            [x], [dense(x.dtype, [1 if k in axes else n for k, n in enumerate(x.shape)])], x.dtype
        )
        if not self.phases:
            return
        marked = [(k in axes, n) for k, n in enumerate(x.shape) if n != 1]
        runs = [
            [gone, math.prod([n for _, n in run])]
            for gone, run in itertools.groupby(marked, lambda pair: pair[0])
        ]
        if x.size == 0 or not any([gone for gone, _ in runs]):
            runs = [[True, int(x.size > 0)], [False, self.ports[1].size]]
        self.phases = 0
        for k in reversed(range(len(runs))):
            while runs[k][0]:
                lengths = [n for _, n in runs]
                runs[k][1] = self.add_phase(
                    math.prod(lengths[:k]), lengths[k], math.prod(lengths[k + 1 :])
                )
                runs[k][0] = runs[k][1] > 1
        self.workspace, self.parts[self.phases - 1].target = self.parts[self.phases - 1].target, -1
        if not x.is_dense:
            self.follow_strides(collapsed(x.shape, x.strides))

    cdef follow_strides(self, list walk):
        walk = [(1, 0)] * (2 - len(walk)) + walk
        for k, (n, stride) in enumerate(walk):
            self.walk[2 * k], self.walk[2 * k + 1] = n, stride
        self.strided.ndim, self.strided.walk = len(walk), self.walk
        self.strided.port_type, self.strided.port_itemsize = self.type, self.itemsize
        self.scratch = (
            self.parts[0].chunk * min(<Py_ssize_t>STRIP, self.parts[0].inner) * self.itemsize
        )

    cdef char* gathered(
        self, char* y, char* x, Py_ssize_t start, Py_ssize_t rows, Py_ssize_t columns,
        Py_ssize_t stride,
    ) noexcept nogil:
        """Fill `y` with the matrix that a contiguous operand would have at element `start`."""
        cdef Py_ssize_t r
        if columns == stride:
            rows, columns = 1, rows * columns
        for r in range(rows):
            load(
                self, &self.strided, y + r * columns * self.itemsize, x, start + r * stride, columns
            )
        return y

    cdef Py_ssize_t add_phase(self, Py_ssize_t outer, Py_ssize_t n, Py_ssize_t inner):
        cdef Phase* part = &self.parts[self.phases]
        part.outer, part.n, part.inner = outer, n, inner
        part.chunk = max(128, CHUNK // inner)
        part.chunks, part.strips = max(1, ceil_div(n, part.chunk)), ceil_div(inner, STRIP)
        part.units = outer * part.chunks * part.strips
        part.tasks = task_count(
            part.units,
            (0.25 if self.type <= FLOAT64 else 1.5) * outer * n * inner + 4.0 * part.units,
        )
        part.source = self.parts[self.phases - 1].target if self.phases else -1
        part.target = self.workspace
        self.workspace += round_up(outer * part.chunks * inner * self.itemsize, 64)
        self.phases += 1
        self.threaded |= part.tasks > 1
        return part.chunks

    cdef Py_ssize_t count(self, int phase, int threads) noexcept nogil:
        return self.parts[phase].tasks

    cdef void work(self, Call* call, int phase, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Phase* part = &self.parts[phase]
        cdef char* source = call.data[0] if part.source < 0 else call.workspace + part.source
        cdef char* target = call.data[1] if part.target < 0 else call.workspace + part.target
        cdef Py_ssize_t start = share(part.units, part.tasks, task)
        cdef Py_ssize_t stop = share(part.units, part.tasks, task + 1)
        cdef Py_ssize_t size = self.itemsize, unit, piece, left, first, rows, columns, at, stride
        cdef bint gathers = phase == 0 and self.strided.ndim > 0
        cdef char* x
        cdef char* y
        if part.inner == 1 and part.chunks == 1 and self.type <= FLOAT64:
            while start < stop:
                rows, at = stop - start, start * part.n
                if gathers:
                    rows = min(rows, CHUNK // part.n)
                    x = self.gathered(scratch, source, at, rows, part.n, part.n)
                else:
                    x = source + at * size
                self.loops.reduce_rows(self.how, target + start * size, x, rows, part.n)
                start += rows
            return
        for unit in range(start, stop):
            piece, left = unit // part.strips, unit % part.strips * STRIP
            first = piece % part.chunks * part.chunk
            rows = min(part.chunk, part.n - first)
            columns = min(<Py_ssize_t>STRIP, part.inner - left)
            at = (piece // part.chunks * part.n + first) * part.inner + left
            if gathers:
                x, stride = self.gathered(scratch, source, at, rows, columns, part.inner), columns
            else:
                x, stride = source + at * size, part.inner
            y = target + (piece * part.inner + left) * size
            if self.type <= FLOAT64 and part.inner == 1:
                self.loops.reduce_rows(self.how, y, x, 1, rows)
            elif self.type <= FLOAT64:
                self.loops.reduce_columns(self.how, y, x, rows, columns, stride)
            elif self.type == INT64:
                integer_columns(self.how, <int64_t*>y, <int64_t*>x, rows, columns, stride)
            elif self.type == INT32:
                integer_columns(self.how, <int32_t*>y, <int32_t*>x, rows, columns, stride)
            else:
                integer_columns(self.how, <uint8_t*>y, <uint8_t*>x, rows, columns, stride)
