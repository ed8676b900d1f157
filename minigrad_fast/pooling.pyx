"""Max pooling and its transpose, one plane at a time.

No indices are stored: both find the winner of each window from x. Windows of 2 x 2 that tile the
image, by far the most common, have a vector loop; every other window takes the plain one.
"""

cimport cython
from libc.string cimport memset

from minigrad_fast.elementwise cimport Elementwise, Head
from minigrad_fast.kernel cimport FLOAT32, Call, ceil_div, real

import math

from minigrad_fast.operand import FLOATS, contiguous, dense
from minigrad_fast.windows import axes_of

cdef struct Axis:
    Py_ssize_t image, kernel, stride, padding, dilation, output


cdef inline void cells_inside(Axis* axis, Py_ssize_t place, Py_ssize_t* pixels) noexcept nogil:
    """The first pixel of a window that lies in the image, and the limit of the last."""
    cdef Py_ssize_t start = place * axis.stride - axis.padding
    pixels[1] = min(axis.image, start + axis.kernel * axis.dilation)
    pixels[0] = start if start >= 0 else start + ceil_div(-start, axis.dilation) * axis.dilation


cdef void plane(real* y, real* t, real* x, Axis* rows, Axis* columns, bint spread) noexcept nogil:
    cdef Py_ssize_t down[2]
    cdef Py_ssize_t across[2]
    cdef Py_ssize_t i, j, r, c, winner
    cdef real best = 0, value
    cdef bint wins
    for i in range(rows.output):
        cells_inside(rows, i, down)
        for j in range(columns.output):
            cells_inside(columns, j, across)
            winner, r = -1, down[0]
            while r < down[1]:
                c = across[0]
                while c < across[1]:
                    value = x[r * columns.image + c]
                    wins = (winner < 0) | (value > best) | (value != value)
                    winner = r * columns.image + c if wins else winner
                    best = value if wins else best
                    c += columns.dilation
                r += rows.dilation
            if not spread:
                y[i * columns.output + j] = t[winner] if winner >= 0 else 0
            elif winner >= 0:
                y[winner] += t[i * columns.output + j]


@cython.final
cdef class MaxPool(Head):
    """`max_pool(t, x)`: t at the winners of x. With `spread`, `max_unpool(g, x)`: g put there."""

    cdef Axis rows, columns
    cdef Py_ssize_t t_area, x_area, y_area
    cdef bint spread, halves

    def __cinit__(self, t, x, window, bint spread=False, Elementwise tail=None):
        rows, columns = axes_of(window)
        t, x = contiguous(t, FLOATS), contiguous(x, FLOATS)
        image, output = (rows.image, columns.image), (rows.output, columns.output)
        before, after = (output, image) if spread else (image, output)
        if x.shape[-2:] != image or t[:2] != (x.dtype, x.shape[:-2] + before):
            raise ValueError(f"max pooling: {t[:2]} and {x[:2]} do not fit {window}")
        self.declare([t, x], [dense(x.dtype, x.shape[:-2] + after)], x.dtype)
        self.rows, self.columns, self.spread = rows._asdict(), columns._asdict(), spread
        self.t_area, self.x_area, self.y_area = map(math.prod, (before, image, after))
        self.halves = all([axis[1:] == (2, 2, 0, 1, axis.image / 2) for axis in (rows, columns)])
        planes = math.prod(x.shape[:-2])
        cells = planes * math.prod(output) * rows.kernel * columns.kernel
        self.divide(planes, cells * (0.6 if self.halves else 3))
        self.attach(tail)

    cdef void span(
        self, Call* call, Py_ssize_t start, Py_ssize_t stop, char* scratch,
    ) noexcept nogil:
        cdef Py_ssize_t size = self.itemsize
        cdef Py_ssize_t count
        cdef Py_ssize_t step = max(1, 2048 // self.x_area) if self.halves else 1
        cdef char* t
        cdef char* x
        cdef char* y
        while start < stop:
            count = min(step, stop - start)
            t = call.data[0] + start * self.t_area * size
            x = call.data[1] + start * self.x_area * size
            y = call.data[2] + start * self.y_area * size
            if self.halves and self.spread:
                self.loops.unpool(y, t, x, count * self.rows.output, self.columns.image)
            elif self.halves:
                self.loops.pool(y, t, x, count * self.rows.output, self.columns.image)
            else:
                memset(y, 0, self.y_area * size)
                if self.type == FLOAT32:
                    plane(<float*>y, <float*>t, <float*>x, &self.rows, &self.columns, self.spread)
                else:
                    plane(
                        <double*>y, <double*>t, <double*>x, &self.rows, &self.columns,
                        self.spread,
                    )
            self.finish(call, start * self.y_area, (start + count) * self.y_area, scratch)
            start += count
