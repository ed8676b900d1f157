from minigrad_fast.kernel cimport Call, Kernel, Type
from minigrad_fast.simd cimport Wishes

cdef struct Slot:
    int port  # or -1 for a register
    int level
    Py_ssize_t offset  # of the register, in the scratch

cdef struct Instruction:
    int action, operation, single, port, ndim
    Type port_type
    Py_ssize_t port_itemsize
    Py_ssize_t fetch_from, fetch_to  # its share of fetching ahead, in bytes from the block's start
    Slot result
    Slot operands[3]
    Py_ssize_t* walk  # length and stride of each axis


cdef void load(
    Kernel kernel, Instruction* step, char* y, char* x, Py_ssize_t start, Py_ssize_t n,
) noexcept nogil


cdef class Elementwise(Kernel):
    cdef Instruction* instructions
    cdef Py_ssize_t length, size, row_length, block, granule
    cdef double cycles
    cdef list keep_alive
    cdef int streams[8]  # the ports that are worth fetching ahead
    cdef int stream_count

    cdef share_fetching(self, code)
    cdef bint apply(
        self, char** data, Py_ssize_t start, Py_ssize_t stop, char* scratch, char* hot,
    ) noexcept nogil


cdef class Head(Kernel):
    cdef Elementwise tail
    cdef Py_ssize_t own_ports, tail_scratch

    cdef attach(self, Elementwise tail)
    cdef void wish_for_tail(
        self, Call* call, Wishes* wishes, Py_ssize_t start, Py_ssize_t stop,
    ) noexcept nogil
    cdef void finish(
        self, Call* call, Py_ssize_t start, Py_ssize_t stop, char* scratch,
    ) noexcept nogil
