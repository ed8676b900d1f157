cimport numpy as cnp


cdef char* take(size_t size) except NULL
cdef void give_back(char* block, size_t size) noexcept
cdef cnp.ndarray new_array(cnp.dtype dtype, int ndim, cnp.npy_intp* shape, size_t size)
cdef bint is_private(cnp.ndarray array) noexcept
