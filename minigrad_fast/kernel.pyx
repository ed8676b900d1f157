"""A kernel is one operation, prepared for exact shapes and strides.

Its constructor checks everything that can be checked without the numbers, and decides how the
work is cut into *tasks*. After that it never changes, and `work` needs neither the GIL nor any
memory of its own. An eager operation and a step of a compiled plan run the very same object.

Tasks write to separate places, and where they add up partial results, the parts depend on the
shapes alone. So the number of threads cannot change a result.
"""

from minigrad_fast.simd cimport loops_for

from minigrad_fast.operand import DTYPES

cdef double SMALLEST_TASK = 6000  # cycles: handing a task to another core takes about 500
cdef Py_ssize_t MOST_TASKS = 64


cdef Py_ssize_t task_count(Py_ssize_t units, double cycles) noexcept nogil:
    """Into how many tasks to cut `units` pieces of work that take so many cycles in all."""
    cdef Py_ssize_t tasks = 1
    while tasks < MOST_TASKS and cycles >= SMALLEST_TASK * 2 * tasks * (1 + tasks // 4):
        tasks *= 2
    return min(tasks, units)


cdef class Kernel:
    """`ports` describes each array, the `inputs` first; it writes those in `written`."""

    def __reduce__(self):
        raise TypeError("a kernel cannot be pickled or copied: make it again")

    cdef declare(self, inputs, outputs, dtype):
        self.ports, self.inputs = (*inputs, *outputs), len(inputs)
        self.written = tuple(range(self.inputs, len(self.ports)))
        self.type, self.itemsize = DTYPES.index(dtype), dtype.itemsize
        self.loops = loops_for(self.itemsize)
        self.phases = any([y.size for y in outputs])

    cdef divide(self, Py_ssize_t units, double cycles):
        """For the usual kernel: one phase, in which `span` is called on ranges of units."""
        self.units, self.tasks = units, task_count(units, cycles)
        self.threaded = self.tasks > 1

    cdef Py_ssize_t count(self, int phase, int threads) noexcept nogil:
        return self.tasks

    cdef void work(self, Call* call, int phase, Py_ssize_t task, char* scratch) noexcept nogil:
        if self.tasks == 1:
            self.span(call, 0, self.units, scratch)
        else:
            self.span(
                call, share(self.units, self.tasks, task), share(self.units, self.tasks, task + 1),
                scratch,
            )

    cdef void span(
        self, Call* call, Py_ssize_t start, Py_ssize_t stop, char* scratch,
    ) noexcept nogil:
        pass

    cdef object error(self, int64_t culprit):
        return RuntimeError("a kernel failed")
