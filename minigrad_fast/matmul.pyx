"""Matrix products, blocked for the caches around the register tile of `loops/tile.h`.

    for each block of k (`depth` long):
        pack B[k block, this task's columns] into panels one tile wide       stays in L2
        for each strip of rows of A:                                         stays in L1
            for each panel: one tile

Packing makes B contiguous whatever its strides, so a transposed operand needs no copy of its
own; a small B that is already in rows is read where it lies. Each element of C is added up in
the order of k however the tasks are cut, so tasks may follow the number of threads. Only when k is
long and C small is k cut too, into `slices` that depend on the shapes alone.
"""

# While the tile runs it fetches `wishes`: the next block, and what the tail is about to touch.

cimport cython
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memset

from minigrad_fast.elementwise cimport Elementwise, Head
from minigrad_fast.kernel cimport INT64, Call, ceil_div, round_up, share, task_count
from minigrad_fast.simd cimport MG_SUM, Wishes, wish

import math

import numpy as np

from minigrad_fast import operand
from minigrad_fast.operand import Unsupported, checked, collapsed, dense

cdef enum:
    PACKED_BYTES = 384 * 1024  # of B, for one task
    BAND = 48  # rows of A that are handled together: a whole number of tiles and of cache lines
    TURNED_ROWS = 128
    MOST_AXES = 64

cdef struct Grid:
    Py_ssize_t stacks, rows, columns  # tasks along the stack of matrices, and along m and n


@cython.final
cdef class Matmul(Head):
    """[..., m, k] @ [..., k, n], for any strides. The leading axes broadcast."""

    cdef Py_ssize_t m, n, k, a_row, a_step, b_step, b_column
    cdef Py_ssize_t matrices, slices, depth, widest, packed_a, turned_step
    cdef Py_ssize_t stack[MOST_AXES][3]  # length, and the strides of A and B
    cdef int stack_axes
    cdef bint packs_a, turns_a, packs_b
    cdef double cycles

    def __cinit__(self, a, b, Elementwise tail=None):
        a, b = checked(a), checked(b)
        if min(len(a.shape), len(b.shape)) < 2 or a.shape[-1] != b.shape[-2]:
            raise ValueError(f"matmul: shapes {a.shape} and {b.shape} cannot be multiplied")
        if a.dtype != b.dtype or a.dtype not in (*operand.FLOATS, operand.INT64):
            raise Unsupported(f"matmul takes two floats or two int64, not {a.dtype} and {b.dtype}")
        lead = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        (self.m, self.k), self.n = a.shape[-2:], b.shape[-1]
        self.declare([a, b], [dense(a.dtype, (*lead, self.m, self.n))], a.dtype)
        (self.a_row, self.a_step), (self.b_step, self.b_column) = a.strides[-2:], b.strides[-2:]

        axes = collapsed(
            lead, a.stretched((*lead, *a.shape[-2:]))[:-2], b.stretched((*lead, *b.shape[-2:]))[:-2]
        )
        if axes and axes[-1][2] == 0 and (self.m == 1 or axes[-1][1] == self.m * self.a_row):
            length, stride, _ = axes.pop()  # one B for a stack of As: that is one tall A
            self.a_row, self.m = stride if self.m == 1 else self.a_row, self.m * length
        self.matrices, self.stack_axes = math.prod([axis[0] for axis in axes]), len(axes)
        for i, axis in enumerate(axes):
            self.stack[i] = axis
        if self.phases:
            self.plan(0 if tail is None else tail.cycles)
        self.attach(tail)

    cdef plan(self, double tail_cycles):
        cdef Py_ssize_t lanes = self.loops.lanes
        cdef Py_ssize_t tile = self.loops.tile_columns
        cdef Py_ssize_t size = self.itemsize
        cdef double padded = <double>self.matrices * self.m * round_up(self.n, lanes)
        self.cycles = (
            padded * (<double>self.k / lanes * 0.6 + 0.1 + tail_cycles)
            + 0.3 * self.matrices * self.k * self.n
        )
        self.slices = 1
        if (
            self.matrices == 1
            and self.k >= 1024
            and self.m * self.n <= 64 * self.k
            and self.type != INT64
        ):
            self.slices = min(16, self.k // 256, max(1, (1 << 18) // (self.m * self.n)))
            self.slices = 1 << (<object>self.slices).bit_length() - 1  # threads get as many each
        longest = max(1, ceil_div(self.k, self.slices))
        deepest = PACKED_BYTES // (round_up(self.n, tile) * size) // 16 * 16  # for whole rows of B
        if not 1024 <= deepest * size <= 2048:
            deepest = 1536 // size
        if self.slices > 1:  # the next block of both operands is to fit L2 beside this one
            deepest = max(64, min(deepest, PACKED_BYTES // 2 // ((self.m + self.n) * size)))
        self.depth = round_up(ceil_div(longest, ceil_div(longest, deepest)), 16)
        self.widest = min(
            round_up(self.n, tile), max(tile, PACKED_BYTES // (self.depth * size) // tile * tile)
        )
        # Rows far apart fall into the same few cache sets, so then it pays to pack after all.
        self.packs_b = self.b_column != 1 or (
            self.m > 12 and abs(self.b_step) * size > (256 << 10) // self.depth
        )
        # A transposed A is turned into rows: band by band, or once for all if it is read again.
        self.packs_a = self.a_row == 1 and self.a_step > BAND and self.n > tile and self.k > 64
        self.turns_a = self.packs_a and self.n > self.widest and self.matrices == self.slices == 1
        if self.turns_a:
            self.turned_step, self.packs_a = self.a_step, False
            self.a_row, self.a_step = round_up(self.k, 32) + 16, 1  # an odd number of cache lines
            self.workspace = self.m * self.a_row * size
        elif self.slices > 1:
            self.workspace = self.slices * self.m * self.n * size
        self.packed_a = self.widest * self.depth * size
        self.scratch = self.packed_a + BAND * (self.depth + 16) * size * self.packs_a
        self.phases = 2 if self.slices > 1 or self.turns_a else 1
        self.tasks = task_count(
            self.m * self.n, self.m * self.n * (0.2 * self.slices + tail_cycles)
        )
        self.threaded = task_count(2, self.cycles) > 1

    cdef Grid grid(self, int threads) noexcept nogil:
        cdef Py_ssize_t wanted = 1, tile = self.loops.tile_columns, panels = ceil_div(self.n, tile)
        cdef Grid grid
        cdef double each = self.cycles / threads
        if self.threaded and threads > 1:  # more tasks than threads even the load, but pack more
            wanted = threads * (1 if each < 4e5 else 2 if each < 8e6 else 4)
            wanted = max(2, min(wanted, <Py_ssize_t>(self.cycles / 2e4)))
            if self.packs_a and self.matrices == 1:  # both are packed, which small blocks feel
                wanted = min(wanted, threads * max(1, self.m * self.n // (threads << 17)))
        grid.stacks = min(self.matrices, 2 * wanted - 1 + (wanted > 1)) * self.slices
        grid.rows, grid.columns = 1, ceil_div(self.n, self.widest) if self.packs_b else 1
        while grid.stacks * grid.rows * grid.columns < wanted:
            if grid.columns < panels and (
                self.m < 12 * grid.rows
                or (self.packs_b and self.m * grid.columns < 2 * self.n * grid.rows)
            ):
                grid.columns = min(panels, grid.columns * 2)
            elif self.m >= 12 * grid.rows:
                grid.rows *= 2
            else:
                break
        return grid

    cdef Py_ssize_t count(self, int phase, int threads) noexcept nogil:
        if self.turns_a and phase == 0:
            return ceil_div(self.m, TURNED_ROWS)
        if self.slices > 1 and phase == 1:
            return self.tasks
        cdef Grid grid = self.grid(threads)
        return grid.stacks * grid.rows * grid.columns

    cdef void work(self, Call* call, int phase, Py_ssize_t task, char* scratch) noexcept nogil:
        if self.turns_a and phase == 0:
            self.turn(call, task * TURNED_ROWS)
        elif self.slices > 1 and phase == 1:
            self.add_slices(call, task, scratch)
        else:
            self.block(call, task, call.workspace if self.turns_a else call.data[0], scratch)

    cdef void turn(self, Call* call, Py_ssize_t top) noexcept nogil:
        self.loops.copy(
            call.workspace + top * self.a_row * self.itemsize, self.a_row,
            call.data[0] + top * self.itemsize, min(<Py_ssize_t>TURNED_ROWS, self.m - top), self.k,
            1, self.turned_step,
        )

    cdef void add_slices(self, Call* call, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t size = self.itemsize, area = self.m * self.n
        cdef Py_ssize_t start = share(area, self.tasks, task)
        cdef Py_ssize_t stop = share(area, self.tasks, task + 1)
        self.loops.reduce_columns(
            MG_SUM, call.data[2] + start * size, call.workspace + start * size, self.slices,
            stop - start, area,
        )
        self.finish(call, start, stop, scratch)

    cdef void block(self, Call* call, Py_ssize_t task, char* first_a, char* scratch) noexcept nogil:
        cdef Py_ssize_t size = self.itemsize, area = self.m * self.n, start, stop
        cdef Grid grid = self.grid(call.threads)
        cdef Py_ssize_t tile = self.loops.tile_columns, panels = ceil_div(self.n, tile)
        cdef Py_ssize_t column = task % grid.columns, row = task // grid.columns % grid.rows
        cdef Py_ssize_t part = task // (grid.columns * grid.rows), matrix, rest, a, b
        cdef Py_ssize_t top = share(self.m, grid.rows, row)
        cdef Py_ssize_t bottom = share(self.m, grid.rows, row + 1)
        cdef Py_ssize_t left = share(panels, grid.columns, column) * tile
        cdef Py_ssize_t right = min(self.n, share(panels, grid.columns, column + 1) * tile)
        cdef int axis
        if self.slices > 1:
            start, stop = share(self.k, self.slices, part), share(self.k, self.slices, part + 1)
            self.product(
                call, first_a + start * self.a_step * size,
                call.data[1] + start * self.b_step * size,
                call.workspace + part * area * size, -1, stop - start, top, bottom, left, right,
                scratch,
            )
            return
        for matrix in range(
            share(self.matrices, grid.stacks, part), share(self.matrices, grid.stacks, part + 1)
        ):
            rest, a, b = matrix, 0, 0
            for axis in range(self.stack_axes - 1, -1, -1):
                a += rest % self.stack[axis][0] * self.stack[axis][1]
                b += rest % self.stack[axis][0] * self.stack[axis][2]
                rest //= self.stack[axis][0]
            self.product(
                call, first_a + a * size, call.data[1] + b * size,
                call.data[2] + matrix * area * size,
                matrix * area, self.k, top, bottom, left, right, scratch,
            )

    cdef void product(
        self, Call* call, char* a, char* b, char* c, Py_ssize_t origin, Py_ssize_t k,
        Py_ssize_t top, Py_ssize_t bottom, Py_ssize_t left, Py_ssize_t right, char* scratch,
    ) noexcept nogil:
        """C[top:bottom, left:right]. C starts at `origin` in the result; -1 is a partial sum."""
        cdef Py_ssize_t size = self.itemsize, p, depth, i, rows, r, end, later
        cdef Wishes wishes
        cdef int lasting  # how many of them are for the next block of k, and outlast a band
        if self.type == INT64:
            self.integer_product(<int64_t*>a, <int64_t*>b, <int64_t*>c, top, bottom, left, right)
            return
        while left < right:
            end, p = min(right, left + self.widest), 0
            while p < k or p == 0:
                depth = min(self.depth, k - p)
                self.pack(scratch, b + p * self.b_step * size, depth, left, end)
                i, later, wishes.count = top, min(self.depth, k - p - depth), 0
                if self.b_column == 1:
                    self.wish_rows(
                        &wishes, b + ((p + depth) * self.b_step + left) * size, later, end - left,
                        self.b_step,
                    )
                if self.a_row == 1:
                    self.wish_rows(
                        &wishes, a + ((p + depth) * self.a_step + top) * size, later, bottom - top,
                        self.a_step,
                    )
                while i < bottom:
                    rows = min(<Py_ssize_t>BAND, bottom - i)
                    lasting = wishes.count
                    if self.a_step == 1:
                        self.wish_rows(
                            &wishes, a + ((i + rows) * self.a_row + p) * size,
                            min(<Py_ssize_t>BAND, bottom - i - rows), depth, self.a_row,
                        )
                    if later == 0 and origin >= 0 and end - left == self.n:
                        self.wish_for_tail(
                            call, &wishes, origin + i * self.n, origin + (i + rows) * self.n
                        )
                    self.band(
                        a + (i * self.a_row + p * self.a_step) * size, b + p * self.b_step * size,
                        c + i * self.n * size, rows, depth, left, end, p > 0, scratch, &wishes,
                    )
                    wishes.count = min(wishes.count, lasting)
                    if p + depth == k and origin >= 0 and self.tail is not None:
                        if end - left == self.n:
                            self.finish(
                                call, origin + i * self.n, origin + (i + rows) * self.n, scratch
                            )
                        else:
                            for r in range(i, i + rows):
                                self.finish(
                                    call, origin + r * self.n + left, origin + r * self.n + end,
                                    scratch,
                                )
                    i += rows
                p += self.depth
            left = end

    cdef inline void wish_rows(
        self, Wishes* wishes, char* start, Py_ssize_t rows, Py_ssize_t length, Py_ssize_t stride,
    ) noexcept nogil:
        """The gaps between the rows come too, so there must be little of them."""
        if length <= stride < 2 * length:
            wish(wishes, start, rows * stride * self.itemsize)

    cdef inline bint is_packed(self, char* b, Py_ssize_t width) noexcept nogil:
        """A ragged last panel always is, so that the tile can load whole vectors. So is a B whose
        vectors straddle cache lines, as in NumPy's memory, if it is read often enough."""
        cdef size_t starts = <size_t>b | <size_t>(self.b_step * self.itemsize)
        if self.m > 24 and starts & (self.loops.lanes * self.itemsize - 1):
            return True
        return self.packs_b or width & (self.loops.lanes - 1)

    cdef void pack(
        self, char* packed, char* b, Py_ssize_t depth, Py_ssize_t left, Py_ssize_t right,
    ) noexcept nogil:
        cdef Py_ssize_t size = self.itemsize, tile = self.loops.tile_columns
        cdef Py_ssize_t p = 0, j, width, padded, rows
        while p < depth:  # a few rows at a time across all panels, if that reads B in order
            rows = min(8, depth - p) if self.b_column == 1 and right - left > tile else depth
            j = left
            while j < right:
                width = min(tile, right - j)
                padded = (width + self.loops.lanes - 1) & -self.loops.lanes
                if self.is_packed(b, width):
                    if padded != width:
                        memset(
                            packed + ((j - left) * depth + p * padded) * size, 0,
                            rows * padded * size,
                        )
                    self.loops.copy(
                        packed + ((j - left) * depth + p * padded) * size, padded,
                        b + (p * self.b_step + j * self.b_column) * size, rows, width, self.b_step,
                        self.b_column,
                    )
                j += tile
            p += rows

    cdef void band(
        self, char* a, char* b, char* c, Py_ssize_t rows, Py_ssize_t depth,
        Py_ssize_t left, Py_ssize_t right, bint accumulate, char* scratch, Wishes* wishes,
    ) noexcept nogil:
        cdef Py_ssize_t size = self.itemsize, tile = self.loops.tile_columns
        cdef Py_ssize_t a_row = self.a_row, a_step = self.a_step
        cdef Py_ssize_t i = 0, j, width, strip = self.loops.tile_rows, height
        if self.packs_a:
            self.loops.copy(scratch + self.packed_a, self.depth + 16, a, rows, depth, 1, a_step)
            a, a_row, a_step = scratch + self.packed_a, self.depth + 16, 1
        if right - left <= tile or depth * tile * size <= 24 << 10:
            strip = rows  # a panel fits L1, so let it meet all the rows while it is there
        while i < rows:
            height, j = rows - i if rows - i < 2 * strip else strip, left
            while j < right:
                width = min(tile, right - j)
                if self.is_packed(b, width):
                    self.loops.multiply_and_fetch(
                        height, width, depth, a + i * a_row * size, a_row, a_step,
                        scratch + (j - left) * depth * size,
                        (width + self.loops.lanes - 1) & -self.loops.lanes, NULL,
                        c + (i * self.n + j) * size, self.n, accumulate, wishes,
                    )
                else:
                    self.loops.multiply_and_fetch(
                        height, width, depth, a + i * a_row * size, a_row, a_step,
                        b + j * size, self.b_step, NULL, c + (i * self.n + j) * size, self.n,
                        accumulate, wishes,
                    )
                j += tile
            i += height

    cdef void integer_product(
        self, int64_t* a, int64_t* b, int64_t* c, Py_ssize_t top, Py_ssize_t bottom,
        Py_ssize_t left, Py_ssize_t right,
    ) noexcept nogil:
        cdef Py_ssize_t i, j, p
        cdef uint64_t factor
        for i in range(top, bottom):
            memset(c + i * self.n + left, 0, (right - left) * sizeof(int64_t))
            for p in range(self.k):
                factor = a[i * self.a_row + p * self.a_step]
                for j in range(left, right):
                    c[i * self.n + j] = (
                        <uint64_t>c[i * self.n + j]
                        + factor * <uint64_t>b[p * self.b_step + j * self.b_column]
                    )
