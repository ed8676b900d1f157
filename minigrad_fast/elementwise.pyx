"""Elementwise formulas, with broadcasting and row reductions, run by a block interpreter.

The arrays are cut into blocks of a few kilobytes. For each block, every instruction calls one
precompiled vector loop, and temporaries stay in the L1 cache. The cost of interpreting is shared
by a thousand elements, so a fused chain needs no C compiler to run at nearly compiled speed.

Left alone, the first instruction would wait for memory and the others would leave it idle. So each
one also asks for a part of the next block.
"""

cimport cython
from libc.stdint cimport int64_t

from minigrad_fast.kernel cimport INT64, ceil_div, fail, round_up, share
from minigrad_fast.scalars cimport convert
from minigrad_fast.simd cimport MG_MAX, MG_SUM, Wishes, fetch, wish

from array import array

import numpy as np

from minigrad_fast.blocks import Translation
from minigrad_fast.operand import DTYPES, checked, dense

cdef enum:  # as in blocks.py
    SINGLE, ROW, FULL

cdef enum:
    MAP, LOAD, STORE, SUM, MAX, SPREAD

cdef enum:
    FETCHED_BYTES = 1 << 19  # a smaller array is likely to be in the cache


cdef inline char* locate(
    Slot* slot, char** data, Py_ssize_t* bytes_before, char* scratch,
) noexcept nogil:
    return scratch + slot.offset if slot.port < 0 else data[slot.port] + bytes_before[slot.level]


cdef inline void fetch_share(Instruction* step, char* block) noexcept nogil:
    cdef size_t at = <size_t>block + step.fetch_from, end = <size_t>block + step.fetch_to
    while at < end:
        fetch(at)
        at += 64


cdef void load(
    Kernel kernel, Instruction* step, char* y, char* x, Py_ssize_t start, Py_ssize_t n,
) noexcept nogil:
    """Gather elements start .. start + n of a strided operand, a matrix at a time."""
    cdef Py_ssize_t* inner = step.walk + 2 * (step.ndim - 2)
    cdef Py_ssize_t height = inner[0]
    cdef Py_ssize_t row_stride = inner[1]
    cdef Py_ssize_t width = inner[2]
    cdef Py_ssize_t stride = inner[3]
    cdef Py_ssize_t row, column, rest, offset, rows, columns
    cdef int axis
    while n > 0:
        rest, column = start // width, start % width
        row = rest
        if step.ndim > 2:
            rest, row = rest // height, rest % height
        offset = row * row_stride + column * stride
        for axis in range(step.ndim - 3, -1, -1):
            offset += rest % step.walk[2 * axis] * step.walk[2 * axis + 1]
            rest //= step.walk[2 * axis]
        rows, columns = 1, min(n, width - column)
        if columns == width:
            rows = min(n // width, height - row)
        if step.port_type == kernel.type and kernel.itemsize > 1:
            kernel.loops.copy(
                y, columns, x + offset * kernel.itemsize, rows, columns, row_stride, stride
            )
        else:
            convert(
                y, kernel.type, x + offset * step.port_itemsize, step.port_type, rows, columns,
                row_stride, stride,
            )
        y += rows * columns * kernel.itemsize
        start, n = start + rows * columns, n - rows * columns


@cython.final
cdef class Elementwise(Kernel):
    """A formula over operands that broadcast to `shape`, computed in `dtype`.

    Values are numbered: the `inputs`, then one for each step of the `formula`. A step is
    (operation, operand values, whether its result has the shape `rows`); "sum" and "amax" reduce
    from `shape` to `rows`. Each of the `results` is (value, dtype of the output).
    """

    def __cinit__(self, dtype, shape, inputs, formula, results, rows=None):
        cdef Py_ssize_t i, k, register_bytes
        cdef Instruction* made
        whole = dense(dtype, shape)
        inputs = [checked(x) for x in inputs]
        rows = None if rows is None else dense(dtype, rows).shape
        code = Translation(whole.dtype, whole.shape, rows, inputs, list(formula), list(results))
        self.declare(inputs, code.outputs, whole.dtype)
        self.size, self.row_length, self.cycles = whole.size, code.row_length, code.cycles

        self.block = (4096 if code.registers <= 5 else 2048) // self.itemsize
        if code.registers == 0 and len(code.instructions) == 1:
            self.block = 1 << 40  # nothing to keep in the cache
        # Tasks start at its multiples.
        self.granule = 64 if self.row_length == 1 else self.row_length
        if self.row_length > 1:  # whole rows, and enough of them to fill a vector with their sums
            self.block = self.row_length * max(
                1, min(16, 4 * self.block // self.row_length), self.block // self.row_length
            )
        register_bytes = round_up(min(self.block, self.size) * self.itemsize, 64) + 64
        self.scratch = <object>register_bytes * code.registers
        self.divide(ceil_div(self.size, self.granule), self.cycles * self.size)

        self.length = len(code.instructions)
        memory = bytearray(self.length * sizeof(Instruction) + 1)
        self.instructions, self.keep_alive = <Instruction*><char*>memory, [memory]
        for i, step in enumerate(code.instructions):
            made = &self.instructions[i]
            made.action, made.operation, made.port = step.action, step.operation, step.port
            made.result = Slot(
                step.result.port, step.result.level, step.result.register * register_bytes
            )
            for k in range(3 if step.operands else 0):
                slot = step.operands[k if k < len(step.operands) else 0]
                made.operands[k] = Slot(slot.port, slot.level, slot.register * register_bytes)
                made.single |= (slot.level == SINGLE) << k
            if step.port >= 0:
                kind = self.ports[step.port].dtype
                made.port_type, made.port_itemsize = DTYPES.index(kind), kind.itemsize
                memory = bytearray(
                    array(np.dtype(np.intp).char, [n for axis in step.walk for n in axis])
                )
                made.ndim, made.walk = len(step.walk), <Py_ssize_t*><char*>memory
                self.keep_alive.append(memory)
        if self.size >= FETCHED_BYTES // self.itemsize and self.block < self.size:
            self.share_fetching(code)

    cdef share_fetching(self, code):
        """Deal the lines of the next block out to the instructions that work on a whole block."""
        cdef Py_ssize_t block = self.block * self.itemsize, lines = ceil_div(block, 64)
        cdef Py_ssize_t lead = max(block, 4096), i, k
        for port in code.streams[:8]:
            self.streams[self.stream_count] = port
            self.stream_count += 1
        slow = [
            i for i, step in enumerate(code.instructions)
            if any([slot.level == FULL for slot in (step.result, *step.operands)])
        ]
        for k, i in enumerate(slow):
            self.instructions[i].fetch_from = lead + 64 * share(lines, len(slow), k)
            self.instructions[i].fetch_to = lead + 64 * share(lines, len(slow), k + 1)

    cdef void span(
        self, Call* call, Py_ssize_t start, Py_ssize_t stop, char* scratch,
    ) noexcept nogil:
        if not self.apply(
            call.data, start * self.granule, min(stop * self.granule, self.size), scratch, NULL
        ):
            fail(call, 0)

    cdef object error(self, int64_t culprit):
        return ZeroDivisionError("integer division by zero")

    cdef bint apply(
        self, char** data, Py_ssize_t start, Py_ssize_t stop, char* scratch, char* hot,
    ) noexcept nogil:
        """Run the formula on a range of elements. An array that is `hot` needs no fetching."""
        cdef Py_ssize_t first[3]  # for each level: where the block starts, and its length
        cdef Py_ssize_t count[3]
        cdef Py_ssize_t bytes_before[3]
        cdef Py_ssize_t i, k, n, streams, width = self.row_length
        cdef Instruction* step
        cdef char *y
        cdef char *a
        cdef char *b
        cdef char *c
        first[SINGLE], count[SINGLE], bytes_before[SINGLE] = 0, 1, 0
        while start < stop:
            first[FULL], count[FULL] = start, min(self.block, stop - start)
            first[ROW], count[ROW] = first[FULL], count[FULL]
            if width > 1:
                first[ROW], count[ROW] = start // width, count[FULL] // width
            bytes_before[FULL] = start * self.itemsize
            bytes_before[ROW] = first[ROW] * self.itemsize
            streams = self.stream_count if start + self.block < stop else 0  # of this range only
            for i in range(self.length):
                step = &self.instructions[i]
                n = count[step.result.level]
                for k in range(streams):
                    if data[self.streams[k]] != hot:
                        fetch_share(step, data[self.streams[k]] + bytes_before[FULL])
                if step.action == STORE:
                    y = data[step.port] + first[step.result.level] * step.port_itemsize
                    a = locate(&step.operands[0], data, bytes_before, scratch)
                    convert(y, step.port_type, a, self.type, 1, n, 0, 1)
                    continue
                y = locate(&step.result, data, bytes_before, scratch)
                if step.action == LOAD:
                    load(self, step, y, data[step.port], first[step.result.level], n)
                    continue
                a = locate(&step.operands[0], data, bytes_before, scratch)
                if step.action == MAP:
                    b = locate(&step.operands[1], data, bytes_before, scratch)
                    c = locate(&step.operands[2], data, bytes_before, scratch)
                    if self.type != INT64:
                        self.loops.map[step.operation](y, a, b, c, n, step.single)
                    elif not self.loops.integer_map(step.operation, y, a, b, c, n, step.single):
                        return False
                elif step.action == SPREAD:
                    self.loops.copy(y, width, a, count[ROW], width, 1, 0)
                else:
                    self.loops.reduce_rows(MG_SUM if step.action == SUM else MG_MAX, y, a, n, width)
            start += count[FULL]
        return True


cdef class Head(Kernel):
    """A kernel that can run an elementwise `tail` on each piece of its result while that is hot.

    The tail's ports follow its own. One of them is normally bound to the same memory as the result.
    """

    cdef attach(self, Elementwise tail):
        """Call this last, when `scratch` is known."""
        self.own_ports, self.tail_scratch = len(self.ports), round_up(self.scratch, 64)
        if tail is not None:
            if (
                tail.size != self.ports[self.inputs].size
                or tail.row_length > 1
                or tail.type == INT64
            ):
                raise ValueError(
                    "a tail must be a float formula, element for element with the result"
                )
            self.tail, self.ports = tail, self.ports + tail.ports
            self.written += tuple([self.own_ports + port for port in tail.written])
            self.scratch = self.tail_scratch + tail.scratch

    cdef void wish_for_tail(
        self, Call* call, Wishes* wishes, Py_ssize_t start, Py_ssize_t stop,
    ) noexcept nogil:
        """What `finish` will read and write on this range, other than the head's own result."""
        cdef int k
        cdef char* data
        for k in range(0 if self.tail is None else self.tail.stream_count):
            data = call.data[self.own_ports + self.tail.streams[k]]
            if data != call.data[self.inputs]:
                wish(wishes, data + start * self.tail.itemsize, (stop - start) * self.tail.itemsize)

    cdef void finish(
        self, Call* call, Py_ssize_t start, Py_ssize_t stop, char* scratch,
    ) noexcept nogil:
        if self.tail is not None:
            self.tail.apply(
                call.data + self.own_ports, start, stop, scratch + self.tail_scratch,
                call.data[self.inputs],
            )
