"""Kernels that walk along one axis in order: scans, searching for an extreme, and sorting.

The array is seen as [outer, n, inner], and the lanes along n are shared out among the threads.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from minigrad_fast.kernel cimport FLOAT32, FLOAT64, INT32, INT64, Call, Kernel, ceil_div, number

from minigrad_fast import operand
from minigrad_fast.operand import FLOATS, around, contiguous, dense

cdef enum:
    CUMSUM, ARGMAX, ARGMIN, ARGSORT


cdef inline bint above(number a, number b) noexcept nogil:
    """a > b, where NaN is the largest of all."""
    return a > b or (a != a and b == b)


cdef void cumsum(number* y, number* x, Py_ssize_t n, Py_ssize_t step) noexcept nogil:
    cdef double total = 0
    cdef uint64_t count = 0
    cdef Py_ssize_t i
    for i in range(n):
        if number is float or number is double:
            total += x[i * step]
            y[i * step] = <number>total
        else:
            count += <uint64_t>x[i * step]
            y[i * step] = <number>count


cdef int64_t find(number* x, Py_ssize_t n, Py_ssize_t step, bint largest) noexcept nogil:
    """The first extreme element, or the first NaN."""
    cdef Py_ssize_t i, where = 0
    cdef number best = x[0], value
    for i in range(n):
        value = x[i * step]
        if value != value:
            return i
        if value > best if largest else value < best:
            where, best = i, value
    return where


cdef void argsort(
    int64_t* y, number* x, Py_ssize_t n, Py_ssize_t step, bint descending, int64_t* order,
) noexcept nogil:
    """A merge sort from the bottom up, which keeps equal elements in order."""
    cdef int64_t* merged = order + n
    cdef Py_ssize_t width = 1, start, middle, end, left, right, i
    cdef bint takes_right
    for i in range(n):
        order[i] = i
    while width < n:
        start = 0
        while start < n:
            middle, end = min(start + width, n), min(start + 2 * width, n)
            left, right = start, middle
            for i in range(start, end):
                if left == middle or right == end:
                    takes_right = left == middle
                elif descending:
                    takes_right = above(x[order[right] * step], x[order[left] * step])
                else:
                    takes_right = above(x[order[left] * step], x[order[right] * step])
                merged[i] = order[right if takes_right else left]
                left, right = left + (not takes_right), right + takes_right
            start = end
        order, merged, width = merged, order, 2 * width
    for i in range(n):
        y[i * step] = order[i]


cdef void lanes(
    AlongAxis kernel, number* x, char* y, Py_ssize_t start, Py_ssize_t stop, char* scratch,
) noexcept nogil:
    cdef Py_ssize_t lane, first, n = kernel.n, inner = kernel.inner
    for lane in range(start, stop):
        first = lane * n if inner == 1 else lane // inner * n * inner + lane % inner
        if kernel.action == CUMSUM and kernel.backwards:
            cumsum(<number*>y + first + (n - 1) * inner, x + first + (n - 1) * inner, n, -inner)
        elif kernel.action == CUMSUM:
            cumsum(<number*>y + first, x + first, n, inner)
        elif kernel.action == ARGSORT:
            argsort(<int64_t*>y + first, x + first, n, inner, kernel.backwards, <int64_t*>scratch)
        else:
            (<int64_t*>y)[lane] = find(x + first, n, inner, kernel.action == ARGMAX)


@cython.final
cdef class AlongAxis(Kernel):
    """`name` is "cumsum", "argmax", "argmin" or "argsort". `backwards` flips the order."""

    cdef Py_ssize_t n, inner
    cdef int action
    cdef bint backwards

    def __cinit__(self, name, x, axis, bint backwards=False):
        self.action = ["cumsum", "argmax", "argmin", "argsort"].index(name)
        self.backwards = backwards
        x = contiguous(x, operand.DTYPES[:5] if self.action == CUMSUM else operand.DTYPES)
        outer, self.n, self.inner = around(x.shape, axis)
        shape = list(x.shape)
        if self.action in (ARGMAX, ARGMIN):
            if self.n == 0:
                raise ValueError(f"{name}: axis {axis} of shape {x.shape} is empty")
            shape[axis] = 1
        self.declare(
            [x], [dense(x.dtype if self.action == CUMSUM else operand.INT64, shape)], x.dtype
        )
        self.scratch = 16 * self.n if self.action == ARGSORT else 0
        self.divide(outer * self.inner, x.size * (50.0 if self.action == ARGSORT else 3.0))

    cdef void span(
        self, Call* call, Py_ssize_t start, Py_ssize_t stop, char* scratch,
    ) noexcept nogil:
        if self.type == FLOAT32:
            lanes(self, <float*>call.data[0], call.data[1], start, stop, scratch)
        elif self.type == FLOAT64:
            lanes(self, <double*>call.data[0], call.data[1], start, stop, scratch)
        elif self.type == INT64:
            lanes(self, <int64_t*>call.data[0], call.data[1], start, stop, scratch)
        elif self.type == INT32:
            lanes(self, <int32_t*>call.data[0], call.data[1], start, stop, scratch)
        else:
            lanes(self, <uint8_t*>call.data[0], call.data[1], start, stop, scratch)


@cython.final
cdef class GatedScan(Kernel):
    """The recurrence along T of [..., T, D]: in order along T, in parallel over everything else."""

    cdef Py_ssize_t steps, width, strip, strips
    cdef bint reverse

    def __cinit__(self, a, b, bint reverse):
        a, b = contiguous(a, FLOATS), contiguous(b, FLOATS)
        if a[:2] != b[:2]:
            raise ValueError(f"gated_scan: {a[:2]} and {b[:2]} must be the same")
        outer, self.steps, self.width = around(a.shape, len(a.shape) - 2)
        self.declare([a, b], [dense(a.dtype, a.shape)], a.dtype)
        self.reverse, self.strip = reverse, 512 if outer >= 16 else 64
        self.strips = ceil_div(self.width, self.strip)
        self.divide(outer * self.strips, 0.6 * a.size)

    cdef void span(
        self, Call* call, Py_ssize_t start, Py_ssize_t stop, char* scratch,
    ) noexcept nogil:
        cdef Py_ssize_t size = self.itemsize, unit, left, first, columns
        for unit in range(start, stop):
            left = unit % self.strips * self.strip
            columns = min(self.strip, self.width - left)
            first = (
                (unit // self.strips * self.steps + (self.steps - 1) * self.reverse) * self.width
                + left
            ) * size
            memcpy(call.data[2] + first, call.data[1] + first, columns * size)
            # Either way, the gate between two steps is that of the later one.
            self.loops.scan(
                call.data[2] + first,
                call.data[0] + first + (0 if self.reverse else self.width * size),
                call.data[1] + first, self.steps, columns,
                -self.width if self.reverse else self.width,
            )
