"""Convolution and its two gradients, with neighbouring pixels in a vector.

They serve few channels, and large images where Winograd does not apply. `windows.py` explains the
flat layout that they read.

The unit of work is one band of rows of one image and group: as many rows as keep its padded copy
in the L2 cache. The forward pass and the input gradient then run the matmul tile over that copy;
the weight gradient takes dot products with it, in slices of the batch that are added in order.
"""

cimport cython
cimport numpy as cnp
from libc.string cimport memcpy, memset

from minigrad_fast.elementwise cimport Elementwise, Head
from minigrad_fast.kernel cimport Call, ceil_div, round_up, share, task_count
from minigrad_fast.simd cimport MG_SUM, Wishes, wish

import itertools

import numpy as np

from minigrad_fast import windows

cnp.import_array()

cdef enum:
    CACHED_BYTES = 2 << 20  # less is likely to be in the cores' own caches, and is not fetched
    STAGED_BYTES = 256 * 1024

cdef struct Plane:
    Py_ssize_t top, left

cdef struct Phase:
    Py_ssize_t top, left, rows, columns
    Py_ssize_t taps, first_tap  # its part of the offsets, and of each filter's weights


cdef class Staged(Head):
    """What the three kernels share: copying a band of the source into padded planes."""

    cdef Py_ssize_t images, groups, channels, filters  # source and result channels, in one group
    cdef Py_ssize_t height, width, row_step, column_step  # of the source
    cdef Py_ssize_t out_height, out_width, out_row_step, out_column_step
    cdef Py_ssize_t band, bands, staged_rows, pitch, plane_size, staged_size, length, taps
    cdef Py_ssize_t plane_count, phase_count
    cdef Plane* planes
    cdef Phase* parts
    cdef Py_ssize_t* offsets
    cdef list tables

    cdef void* table(self, values) except NULL:
        self.tables.append(np.array(values, np.intp).ravel())
        return cnp.PyArray_DATA(self.tables[-1])

    cdef list arrange(self, rows, columns, source, Py_ssize_t filters, Py_ssize_t groups):
        """Lay out the staged copy. Returns (channel, cell row, cell column) for every tap."""
        self.tables, self.images, self.groups = [], source.shape[0], groups
        self.channels, self.filters = source.shape[1] // groups, filters // groups
        self.height, self.width = rows.source, columns.source
        self.row_step, self.column_step = rows.source_step, columns.source_step
        self.out_height, self.out_width = rows.result, columns.result
        self.out_row_step, self.out_column_step = rows.result_step, columns.result_step
        self.pitch, self.plane_count = columns.pitch, len(rows.starts) * len(columns.starts)
        self.planes = <Plane*>self.table(list(itertools.product(rows.starts, columns.starts)))

        row_bytes = (
            (<object>self.channels * self.plane_count + self.filters) * self.pitch * self.itemsize
        )
        if row_bytes * (rows.span + 2) > 2**40:
            raise MemoryError(
                "this convolution's padding or dilation needs more memory than exists"
            )
        most = max(
            1, STAGED_BYTES // max(row_bytes, 1), min(8, 4 * STAGED_BYTES // max(row_bytes, 1))
        )
        # So that a single image also fills the threads.
        few = ceil_div(16, max(1, self.images * groups))
        self.bands = max(
            ceil_div(rows.length, most), min(few, rows.length * self.pitch // 512, rows.length)
        )
        self.band = ceil_div(rows.length, self.bands)
        self.bands, self.staged_rows = ceil_div(rows.length, self.band), self.band + rows.span
        self.plane_size = self.staged_rows * self.pitch
        if self.plane_size * self.itemsize % 512 == 0:  # or the planes share a few cache sets
            self.plane_size += 64 // self.itemsize
        self.length = round_up((self.band - 1) * self.pitch + columns.length, self.loops.lanes)
        self.staged_size = round_up(
            self.channels * self.plane_count * self.plane_size + columns.span + self.loops.lanes, 16
        )

        parts, offsets, taps = [], [], []
        for down, across in itertools.product(rows.phases, columns.phases):
            first = len(offsets)
            for channel, (i, plane_i, shift_i), (j, plane_j, shift_j) in itertools.product(
                range(self.channels), down.taps, across.taps
            ):
                plane = channel * self.plane_count + plane_i * len(columns.starts) + plane_j
                offsets.append(plane * self.plane_size + shift_i * self.pitch + shift_j)
                taps.append((channel, i, j))
            parts.append(
                (down.first, across.first, down.length, across.length, len(offsets) - first, first)
            )
        self.parts, self.phase_count = <Phase*>self.table(parts), len(parts)
        self.offsets, self.taps = <Py_ssize_t*>self.table(offsets + [0] * 4), len(offsets)
        return taps

    cdef void stage(
        self, char* staged, char* source, Py_ssize_t first_row, bint clean,
    ) noexcept nogil:
        """Copy one group of one image. If `clean`, the padding is still zero from the last copy."""
        cdef Py_ssize_t size = self.itemsize, plane, channel, top, left, r0, r1, c0, c1
        cdef char* to
        cdef char* start
        if not clean:
            memset(staged, 0, self.staged_size * size)
        for plane in range(self.plane_count):
            top, left = self.planes[plane].top + first_row * self.row_step, self.planes[plane].left
            r0 = ceil_div(max(0, -top), self.row_step)
            c0 = ceil_div(max(0, -left), self.column_step)
            r1 = min(self.staged_rows, ceil_div(max(0, self.height - top), self.row_step))
            c1 = min(self.pitch, ceil_div(max(0, self.width - left), self.column_step))
            if r0 >= r1 or c0 >= c1:
                continue
            for channel in range(self.channels):
                to = (
                    staged
                    + (
                        (channel * self.plane_count + plane) * self.plane_size
                        + r0 * self.pitch
                        + c0
                    )
                    * size
                )
                start = (
                    source
                    + (
                        (channel * self.height + top + r0 * self.row_step) * self.width
                        + left
                        + c0 * self.column_step
                    )
                    * size
                )
                if c1 - c0 == self.pitch == self.width * self.row_step and self.column_step == 1:
                    self.loops.copy(to, 0, start, 1, (r1 - r0) * self.pitch, 0, 1)
                else:
                    self.loops.copy(
                        to, self.pitch, start, r1 - r0, c1 - c0, self.width * self.row_step,
                        self.column_step,
                    )


@cython.final
cdef class Convolution(Staged):
    """`conv(x, w)`, or with `backward` its input gradient `conv_input_grad(g, w)`."""

    cdef Py_ssize_t* weight_index  # backward: each tap's weight, for a group's first channel
    cdef Py_ssize_t cells
    cdef bint backward, fetches

    def __cinit__(self, shapes, bint backward, Elementwise tail):
        rows, columns, groups, images, filters, output = shapes
        source, result = (output, images) if backward else (images, output)
        self.declare([source, filters], [result], source.dtype)
        if self.phases:
            direction = windows.backward if backward else windows.forward
            taps = self.arrange(
                direction(rows), direction(columns), source, result.shape[1], groups
            )
            self.backward, self.cells = backward, rows.kernel * columns.kernel
            if backward:
                self.weight_index = <Py_ssize_t*>self.table(
                    [o * self.filters * self.cells + i * columns.kernel + j for o, i, j in taps]
                    + [0]
                )
                self.workspace = self.groups * self.filters * self.taps * self.itemsize
                self.phases = 2
            self.scratch = (self.staged_size + self.filters * self.length) * self.itemsize
            is_large = (source.size + result.size) * self.itemsize > CACHED_BYTES
            self.fetches = is_large and self.bands == 1
            units = self.images * self.groups * self.bands
            self.divide(
                units,
                <double>units
                * self.filters
                * self.length
                * (0.6 * self.taps / self.loops.lanes + 0.5),
            )
        self.attach(tail)

    cdef Py_ssize_t count(self, int phase, int threads) noexcept nogil:
        if self.backward and phase == 0:
            return task_count(
                self.groups * self.filters, 2.0 * self.groups * self.filters * self.taps
            )
        return self.tasks

    cdef void work(self, Call* call, int phase, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t tasks = self.count(phase, 1), rows = self.groups * self.filters, row, tap
        cdef char* source
        if not (self.backward and phase == 0):
            self.span(
                call, share(self.units, tasks, task), share(self.units, tasks, task + 1), scratch
            )
            return
        # Turn the filters round.
        for row in range(share(rows, tasks, task), share(rows, tasks, task + 1)):
            source = (
                call.data[1]
                + (row // self.filters * self.channels * self.filters + row % self.filters)
                * self.cells
                * self.itemsize
            )
            for tap in range(self.taps):
                if self.itemsize == 4:
                    (<float*>call.workspace)[row * self.taps + tap] = (<float*>source)[
                        self.weight_index[tap]
                    ]
                else:
                    (<double*>call.workspace)[row * self.taps + tap] = (<double*>source)[
                        self.weight_index[tap]
                    ]

    cdef void span(
        self, Call* call, Py_ssize_t start, Py_ssize_t stop, char* scratch,
    ) noexcept nogil:
        cdef Py_ssize_t size = self.itemsize, area = self.out_height * self.out_width
        cdef Py_ssize_t unit, block, first_row, part, origin, f, top, bottom
        cdef Py_ssize_t source_size = self.channels * self.height * self.width * size
        cdef char* weights
        cdef Wishes wishes
        for unit in range(start, stop):
            # Block: image and group.
            block, first_row = unit // self.bands, unit % self.bands * self.band
            self.stage(
                scratch, call.data[0] + block * source_size, first_row,
                unit > start and self.bands == 1,
            )
            weights = (
                call.workspace if self.backward else call.data[1]
            ) + block % self.groups * self.filters * self.taps * size
            origin, wishes.count = block * self.filters * area, 0
            if self.fetches:
                wish(&wishes, call.data[0] + (block + 1) * source_size, source_size)
                self.wish_for_tail(call, &wishes, origin, origin + self.filters * area)
                wish(&wishes, call.data[2] + origin * size, self.filters * area * size)
            for part in range(self.phase_count):
                self.convolve(
                    &self.parts[part], first_row, weights, call.data[2] + origin * size, scratch,
                    &wishes,
                )
            if self.bands == 1:
                self.finish(call, origin, origin + self.filters * area, scratch)
            elif self.tail is not None:
                top = first_row * self.out_row_step
                bottom = min(self.out_height, (first_row + self.band) * self.out_row_step)
                for f in range(self.filters):
                    self.finish(
                        call, origin + f * area + top * self.out_width,
                        origin + f * area + bottom * self.out_width, scratch,
                    )

    cdef void convolve(
        self, Phase* part, Py_ssize_t first_row, char* weights, char* result, char* staged,
        Wishes* wishes,
    ) noexcept nogil:
        cdef Py_ssize_t size = self.itemsize
        cdef Py_ssize_t lanes = self.loops.lanes
        cdef Py_ssize_t rows = min(self.band, part.rows - first_row)
        cdef char* flat = staged + self.staged_size * size
        cdef char* to
        cdef Py_ssize_t vectors, tiles, tile, first, f, r, c
        if rows <= 0:
            return
        vectors = ceil_div((rows - 1) * self.pitch + part.columns, lanes)
        tiles = ceil_div(vectors * lanes, self.loops.tile_columns)
        for tile in range(tiles):
            first = vectors * tile // tiles * lanes
            self.loops.multiply_and_fetch(
                self.filters, vectors * (tile + 1) // tiles * lanes - first, part.taps,
                weights + part.first_tap * size, self.taps, 1,
                staged + first * size, 0, self.offsets + part.first_tap, flat + first * size,
                self.length, False, wishes,
            )
        for f in range(self.filters):  # drop the outputs that straddle two rows
            to = (
                result
                + (
                    (f * self.out_height + part.top + first_row * self.out_row_step)
                    * self.out_width
                    + part.left
                )
                * size
            )
            if self.out_column_step == 1:
                self.loops.copy(
                    to, self.out_width * self.out_row_step, flat + f * self.length * size, rows,
                    part.columns, self.pitch, 1,
                )
                continue
            for r in range(rows):
                for c in range(part.columns):
                    copy_one(
                        to
                        + (r * self.out_row_step * self.out_width + c * self.out_column_step)
                        * size,
                        flat + (f * self.length + r * self.pitch + c) * size,
                        size,
                    )


cdef inline void copy_one(char* to, char* source, Py_ssize_t size) noexcept nogil:
    if size == 4:
        memcpy(to, source, 4)
    else:
        memcpy(to, source, 8)


@cython.final
cdef class WeightGradient(Staged):
    """`conv_weight_grad(x, g)`."""

    cdef Py_ssize_t slices, strips, strip, chunk, total

    def __cinit__(self, shapes):
        cdef Py_ssize_t unit_bytes
        rows, columns, groups, images, filters, output = shapes
        self.declare([images, output], [filters], images.dtype)
        if not self.phases:
            return
        self.arrange(
            windows.forward(rows), windows.forward(columns), images, output.shape[1], groups
        )
        self.units, self.total = self.images * self.bands, filters.size
        wanted = task_count(
            16, <double>self.units * self.total * self.length * 0.6 / self.loops.lanes
        )
        self.slices = max(
            1, min(ceil_div(wanted, self.groups), self.units, (1 << 19) // self.total)
        )
        self.strips = max(
            ceil_div(self.filters, 96),
            min(ceil_div(wanted, self.groups * self.slices), ceil_div(self.filters, 24)),
        )
        self.strip = ceil_div(self.filters, self.strips)
        # Enough units at once that the sums across lanes at the end are a small part of the work.
        unit_bytes = (self.staged_size + self.strip * self.length) * self.itemsize
        self.chunk = max(
            1,
            min(
                ceil_div(64 * self.loops.lanes, self.length),
                2 * STAGED_BYTES // unit_bytes,
                ceil_div(self.units, self.slices),
            ),
        )
        self.scratch = self.chunk * unit_bytes
        self.workspace = self.slices * self.total * self.itemsize if self.slices > 1 else 0
        self.phases, self.threaded = 2 if self.slices > 1 else 1, wanted > 1
        self.tasks = task_count(self.total, 0.2 * self.slices * self.total)

    cdef Py_ssize_t count(self, int phase, int threads) noexcept nogil:
        return self.slices * self.groups * self.strips if phase == 0 else self.tasks

    cdef void work(self, Call* call, int phase, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t size = self.itemsize, start, stop
        if phase == 1:
            start = share(self.total, self.tasks, task)
            stop = share(self.total, self.tasks, task + 1)
            self.loops.reduce_columns(
                MG_SUM, call.data[2] + start * size, call.workspace + start * size, self.slices,
                stop - start, self.total,
            )
            return
        cdef Py_ssize_t strip = task % self.strips
        cdef Py_ssize_t group = task // self.strips % self.groups
        cdef Py_ssize_t part = task // (self.strips * self.groups)
        cdef Py_ssize_t first = share(self.filters, self.strips, strip)
        cdef Py_ssize_t filters = share(self.filters, self.strips, strip + 1) - first
        cdef Py_ssize_t g_unit = self.strip * self.length, count, u, f, block, first_row, row
        cdef char* gradients = scratch + self.chunk * self.staged_size * size
        cdef char* w = (
            call.workspace + part * self.total * size if self.slices > 1 else call.data[2]
        ) + (group * self.filters + first) * self.taps * size
        cdef bint clean = False
        memset(w, 0, filters * self.taps * size)
        start, stop = share(self.units, self.slices, part), share(self.units, self.slices, part + 1)
        while start < stop:
            count = min(self.chunk, stop - start)
            if not clean:
                memset(gradients, 0, count * g_unit * size)
            for u in range(count):
                block = (start + u) // self.bands * self.groups + group
                first_row = (start + u) % self.bands * self.band
                self.stage(
                    scratch + u * self.staged_size * size,
                    call.data[0] + block * self.channels * self.height * self.width * size,
                    first_row, clean,
                )
                for f in range(filters):
                    row = (block * self.filters + first + f) * self.out_height + first_row
                    self.loops.copy(
                        gradients + (u * g_unit + f * self.length) * size, self.pitch,
                        call.data[1] + row * self.out_width * size,
                        min(self.band, self.out_height - first_row), self.out_width, self.out_width,
                        1,
                    )
            self.loops.correlate(
                filters, self.taps, self.length, count, gradients, g_unit, scratch,
                self.staged_size, self.offsets, w,
            )
            start, clean = start + count, self.bands == 1
