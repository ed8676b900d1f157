"""`scan` as one kernel: a plan that runs again and again without going back to Python.

Its phases are those of the body's kernels, once for each *turn* of the loop. A turn begins by
pointing the body's slots at its own rows of the stacks, so these are read and written in place.
A carry goes to and fro between its result and a spare, and the last turn writes the result.

Packing a weight matrix can cost as much as multiplying a small batch by it. So a product with a
matrix that stays the same packs it in the first turn, and the panels then stay in L2.
While it multiplies, it fetches the rows of the stacks that the next turn will touch.
"""

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.limits cimport INT_MAX
from libc.stdint cimport int64_t
from libc.string cimport memset

from minigrad_fast.elementwise cimport Head
from minigrad_fast.kernel cimport INT64, Call, Kernel, ceil_div, fail, round_up, share, task_count
from minigrad_fast.plan cimport Binding, Plan, Shape
from minigrad_fast.simd cimport Wishes, wish

import numpy as np

from minigrad_fast.matmul import Matmul
from minigrad_fast.operand import FLOATS, Unsupported, dense

cnp.import_array()

cdef extern from "loops/system.h" nogil:
    double mg_now()

cdef enum:
    DEPTH = 128  # rows of a panel at a time: they stay in L1
    BAND = 48  # rows of A at a time
    FEW_ROWS = 8  # of A, for a task
    SMALL_MATRIX = 768 * 1024  # bytes

cdef double PATIENCE = 0.05  # seconds between looks for Ctrl-C
cdef object interruption = None  # only the main thread can have one

cdef struct Phase:
    Py_ssize_t kernel, phase  # a kernel of 0 is the start of a turn
    Py_ssize_t binding, workspace  # where those of the kernel begin
    Py_ssize_t is_steady

cdef struct Slot:
    Py_ssize_t port  # or -1 for the workspace, or -2 if the offset is an address
    Py_ssize_t offset, stride  # bytes: at step t it lies at offset + t * stride


@cython.final
cdef class Steady(Head):
    """Takes the place of a product of matrices. Phase 0 packs B, and phase 1 may then repeat."""

    cdef Py_ssize_t m, n, k, a_row, b_step, b_column, panels

    def __cinit__(self, Head product not None):
        a, b, y = product.ports[:3]
        (self.m, self.k), self.n = a.shape, b.shape[1]
        self.a_row, (self.b_step, self.b_column) = a.strides[0], b.strides
        self.declare([a, b], [y], y.dtype)
        self.panels = ceil_div(self.n, self.loops.tile_columns)
        self.workspace = <object>self.k * round_up(self.n, self.loops.lanes) * self.itemsize
        self.tasks = task_count(64, (0.6 * self.m + 2) * self.k * self.n / self.loops.lanes / 2)
        self.phases, self.threaded = 2, self.tasks > 1
        self.attach(product.tail)

    cdef Py_ssize_t columns(self, int phase, int threads) noexcept nogil:
        """If all of B fits L2, threads share out the rows of A, as the kernels around them do."""
        cdef Py_ssize_t wanted = min(self.tasks, threads)
        if phase and self.workspace <= SMALL_MATRIX:
            wanted = ceil_div(wanted, ceil_div(self.m, FEW_ROWS))
        return min(self.panels, wanted)

    cdef Py_ssize_t count(self, int phase, int threads) noexcept nogil:
        cdef Py_ssize_t columns = self.columns(phase, threads)
        cdef Py_ssize_t bands = min(min(self.tasks, threads) // columns, ceil_div(self.m, FEW_ROWS))
        return columns * (bands if phase else 1)

    cdef void work_and_fetch(
        self, Call* call, int phase, Py_ssize_t task, char* scratch, Wishes* wishes,
    ) noexcept nogil:
        cdef Py_ssize_t columns = self.columns(phase, call.threads), tile = self.loops.tile_columns
        cdef Py_ssize_t bands = self.count(phase, call.threads) // columns, top, bottom, end, row
        cdef Py_ssize_t left = share(self.panels, columns, task % columns) * tile
        cdef Py_ssize_t right = min(self.n, share(self.panels, columns, task % columns + 1) * tile)
        if phase == 0:
            self.pack(call, left, right)
            return
        top, end = share(self.m, bands, task // columns), share(self.m, bands, task // columns + 1)
        while top < end:
            bottom = min(end, top + BAND)
            self.multiply(call, top, bottom - top, left, right, wishes)
            if right - left == self.n:
                self.finish(call, top * self.n, bottom * self.n, scratch)
            else:
                for row in range(top, bottom):
                    self.finish(call, row * self.n + left, row * self.n + right, scratch)
            top = bottom

    cdef void pack(self, Call* call, Py_ssize_t j, Py_ssize_t right) noexcept nogil:
        cdef Py_ssize_t size = self.itemsize, width, padded
        while j < right:
            width = min(self.loops.tile_columns, right - j)
            padded = round_up(width, self.loops.lanes)
            memset(call.workspace + j * self.k * size, 0, (padded > width) * padded * self.k * size)
            self.loops.copy(
                call.workspace + j * self.k * size, padded, call.data[1] + j * self.b_column * size,
                self.k, width, self.b_step, self.b_column,
            )
            j += width

    cdef void multiply(
        self, Call* call, Py_ssize_t top, Py_ssize_t rows, Py_ssize_t j, Py_ssize_t right,
        Wishes* wishes,
    ) noexcept nogil:
        cdef Py_ssize_t size = self.itemsize, width, padded, p
        while j < right:
            width = min(self.loops.tile_columns, right - j)
            padded = round_up(width, self.loops.lanes)
            p = 0
            while p < self.k:
                self.loops.multiply_and_fetch(
                    rows, width, min(<Py_ssize_t>DEPTH, self.k - p),
                    call.data[0] + (top * self.a_row + p) * size, self.a_row, 1,
                    call.workspace + (j * self.k + p * padded) * size, padded, NULL,
                    call.data[2] + (top * self.n + j) * size, self.n, p > 0, wishes,
                )
                p += DEPTH
            j += width


cdef bint can_be_steady(Kernel kernel):
    if not isinstance(kernel, Matmul) or kernel.type == INT64:
        return False
    a, b, y = kernel.ports[:3]
    return len(y.shape) == 2 and a.size and b.size and a.strides[1] == 1


@cython.final
cdef class Repeat(Kernel):
    """`length` turns of `body`. It takes carries, stacks and the rest; it gives carries and stacks.

    The workspace holds the time to look for Ctrl-C, the address of each slot and of each port of
    the body, the body's arena, the spares, and what the body's kernels need.
    """

    cdef Plan body
    cdef Py_ssize_t carries, length, slot_count, first_output, period
    cdef bint reverse
    cdef Slot* slots  # the body's, and then the spares
    cdef Phase* turn
    cdef list keep_alive

    def __cinit__(
        self, Plan body not None, Py_ssize_t carries, Py_ssize_t stacks, Py_ssize_t length,
        bint reverse,
    ):
        given, made = [[(<Shape>x).operand for x in xs] for xs in (body.inputs, body.outputs)]
        if min(carries, stacks, length - 1, len(given) - carries - stacks) < 0:
            raise ValueError(f"no loop has {carries} carries, {stacks} stacks and {length} steps")
        if given[:carries] != made[:carries]:
            raise ValueError(f"the carries {given[:carries]} come back as {made[:carries]}")
        self.body, self.carries, self.length, self.reverse = body, carries, length, reverse
        self.first_output = len(given) + len(body.constants)
        self.slot_count, self.keep_alive = self.first_output + len(made) + 1, []

        ports, slots = [], []
        for i, x in enumerate(given + made):
            is_stack = carries <= i < carries + stacks or i >= len(given) + carries
            ports.append(dense(x.dtype, (length, *x.shape)) if is_stack else x)
            slots.append((i, 0, is_stack * x.size * x.dtype.itemsize))
        self.declare(ports[: len(given)], ports[len(given) :], FLOATS[0])
        slots[len(given) : len(given)] = [(-2, x.ctypes.data, 0) for x in body.constants]
        self.reserve(sizeof(double) + (self.slot_count + body.binding_count) * sizeof(char*))
        for size in [body.arena, *[x.size * x.dtype.itemsize for x in given[:carries]]]:
            slots.append((-1, self.reserve(size), 0))
        self.slots = <Slot*>self.table(slots)

        turn = self.one_turn(range(carries + stacks, self.first_output))
        if body.callbacks or len(turn) * <object>length > INT_MAX:
            raise Unsupported("this loop must run in Python")
        self.turn, self.period = <Phase*>self.table(turn), len(turn)
        self.phases = self.period * length

    cdef list one_turn(self, fixed_slots):
        cdef Kernel kernel
        cdef Py_ssize_t i, binding = 0
        turn = [(0, 0, 0, 0, False)]
        for i in range(0 if self.body.callbacks else self.body.step_count):
            kernel = self.body.kernels[i]
            if can_be_steady(kernel) and self.body.bindings[binding + 1].slot in fixed_slots:
                kernel = Steady(kernel)
            self.keep_alive.append(kernel)
            self.scratch = max(self.scratch, kernel.scratch)
            self.threaded |= kernel.threaded
            workspace = self.reserve(kernel.workspace)
            for phase in range(kernel.phases):
                is_steady = type(kernel) is Steady
                turn.append((<Py_ssize_t><void*>kernel, phase, binding, workspace, is_steady))
            binding += self.body.port_counts[i]
        return turn

    cdef reserve(self, size):
        start = self.workspace
        self.workspace = <object>start + (size + 127) // 128 * 128
        return start

    cdef void* table(self, rows) except NULL:
        self.keep_alive.append(np.array(rows, np.intp))
        return cnp.PyArray_DATA(self.keep_alive[-1])

    def run(self, arrays):
        """The results, as new arrays."""
        shapes, places = [x[:2] for x in self.ports], [(i, 0) for i in range(len(self.ports))]
        plan = Plan(shapes[: self.inputs], [], shapes[self.inputs :], 0, [(self, places)])
        return plan.run(arrays)

    cdef Py_ssize_t count(self, int phase, int threads) noexcept nogil:
        cdef Phase* now = &self.turn[phase % self.period]
        if now.is_steady and now.phase == 0 and phase >= self.period:
            return 0
        if now.kernel and (<Kernel><void*>now.kernel).threaded:
            return (<Kernel><void*>now.kernel).count(now.phase, threads)
        return 1

    cdef void work(self, Call* call, int phase, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Phase* now = &self.turn[phase % self.period]
        cdef void* kernel = <void*>now.kernel
        cdef char** bases = <char**>(call.workspace + sizeof(double))
        cdef Call inner
        cdef Wishes wishes
        if kernel == NULL:
            self.begin(call, phase // self.period, bases)
            return
        inner.data = bases + self.slot_count + now.binding
        inner.workspace = call.workspace + now.workspace
        inner.threads, inner.failed, inner.blamed = call.threads, False, kernel
        if now.is_steady:
            self.wish_ahead(call, phase, task, &wishes)
            (<Steady>kernel).work_and_fetch(&inner, now.phase, task, scratch, &wishes)
        elif (<Kernel>kernel).threaded:
            (<Kernel>kernel).work(&inner, now.phase, task, scratch)
        else:
            for task in range((<Kernel>kernel).count(now.phase, call.threads)):
                (<Kernel>kernel).work(&inner, now.phase, task, scratch)
        if inner.failed:
            call.blamed = inner.blamed
            fail(call, inner.culprit)

    cdef void wish_ahead(
        self, Call* call, int phase, Py_ssize_t task, Wishes* wishes,
    ) noexcept nogil:
        cdef Py_ssize_t i, part, tasks = self.count(phase, call.threads)
        cdef Py_ssize_t turn = phase // self.period + 1
        cdef Py_ssize_t t = self.length - 1 - turn if self.reverse else turn
        wishes.count = 0
        for i in range(self.slot_count if turn < self.length else 0):
            part = self.slots[i].stride // tasks
            wish(wishes, self.address(call, i, t) + task * part, part)

    cdef void begin(self, Call* call, Py_ssize_t turn, char** bases) noexcept nogil:
        cdef Py_ssize_t i, left = self.length - 1 - turn, t = left if self.reverse else turn
        cdef double* next_look = <double*>call.workspace
        cdef Binding* bindings = self.body.bindings
        cdef char* result
        cdef char* spare
        for i in range(self.slot_count):
            bases[i] = self.address(call, i, t)
        for i in range(self.carries):
            result, spare = bases[self.first_output + i], self.address(call, self.slot_count + i, t)
            bases[self.first_output + i] = spare if left % 2 else result
            if turn:
                bases[i] = result if left % 2 else spare
        for i in range(self.body.binding_count):
            bases[self.slot_count + i] = bases[bindings[i].slot] + bindings[i].offset
        if turn == 0 or mg_now() > next_look[0]:
            if turn and is_interrupted():
                fail(call, 0)
            next_look[0] = mg_now() + PATIENCE

    cdef inline char* address(self, Call* call, Py_ssize_t i, Py_ssize_t t) noexcept nogil:
        cdef Slot* slot = &self.slots[i]
        if slot.port == -2:
            return <char*>slot.offset
        cdef char* base = call.workspace if slot.port < 0 else call.data[slot.port]
        return base + slot.offset + t * slot.stride

    cdef object error(self, int64_t culprit):
        global interruption
        found, interruption = interruption, None
        return found


cdef bint is_interrupted() noexcept with gil:
    global interruption
    try:
        PyErr_CheckSignals()
    except BaseException as error:
        interruption = error
        return True
    return False
