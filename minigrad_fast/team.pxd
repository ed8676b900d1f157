from libc.stdint cimport int64_t

cdef struct Step:
    void* kernel
    char** data

cdef struct Needs:
    Py_ssize_t scratch, workspace
    bint threaded


cdef void add_needs(Needs* needs, object kernel) noexcept
cdef int run_steps(Step* steps, Py_ssize_t count, Needs* needs, double* seconds) except -1
