"""Elementwise work with no hand-written vector loop: integers, libm's functions, conversions."""

from libc cimport math
from libc.stdint cimport INT64_MIN, int32_t, uint8_t, uint64_t

from minigrad_fast.kernel cimport BOOLEAN, FLOAT32, FLOAT64, INT32, INT64, number, real

# The name and operand count of each operation. Those of loops.h come first, in its order.
OPERATIONS = {
    "cast": 1, "nonzero": 1, "neg": 1, "abs": 1, "sign": 1, "square": 1, "relu": 1, "sqrt": 1,
    "floor": 1, "round": 1, "exp": 1, "log": 1, "log1p": 1, "tanh": 1, "sigmoid": 1, "erf": 1,
    "add": 2, "sub": 2, "mul": 2, "div": 2, "maximum": 2, "minimum": 2,
    "eq": 2, "ne": 2, "lt": 2, "le": 2, "where": 3,
    "expm1": 1, "log2": 1, "log10": 1, "sin": 1, "cos": 1,
    "pow": 2, "floor_div": 2, "remainder": 2, "bit_and": 2, "bit_or": 2, "bit_xor": 2,
}
INTEGERS_ONLY = {"bit_and", "bit_or", "bit_xor"}
FLOATS_ONLY = {
    "sqrt", "floor", "round", "exp", "log", "log1p", "tanh", "sigmoid", "erf", "div", "expm1",
    "log2", "log10", "sin", "cos",
}

cdef enum:
    CAST, NONZERO, NEG, ABS, SIGN, SQUARE, RELU, SQRT, FLOOR, ROUND, EXP, LOG, LOG1P, TANH, SIGMOID
    ERF, ADD, SUB, MUL, DIV, MAXIMUM, MINIMUM, EQ, NE, LT, LE, WHERE
    EXPM1, LOG2, LOG10, SIN, COS, POW, FLOOR_DIV, REMAINDER, BIT_AND, BIT_OR, BIT_XOR


cdef inline double remainder(double a, double b) noexcept nogil:
    """With the sign of b, as in Python."""
    cdef double r = math.fmod(a, b)
    return math.copysign(0, b) if r == 0 else r + b if (r < 0) != (b < 0) else r


cdef inline double floor_div(double a, double b) noexcept nogil:
    cdef double r = math.fmod(a, b)
    if b == 0:
        return a / b
    return math.rint((a - r) / b) - (r != 0 and (r < 0) != (b < 0))


cdef inline double on_floats(int operation, double a, double b) noexcept nogil:
    if operation == ERF:
        return math.erf(a)
    elif operation == EXPM1:
        return math.expm1(a)
    elif operation == LOG2:
        return math.log2(a)
    elif operation == LOG10:
        return math.log10(a)
    elif operation == SIN:
        return math.sin(a)
    elif operation == COS:
        return math.cos(a)
    elif operation == POW:
        return math.pow(a, b)
    elif operation == FLOOR_DIV:
        return floor_div(a, b)
    return remainder(a, b)


cdef inline uint64_t power(uint64_t base, int64_t exponent) noexcept nogil:
    cdef uint64_t result = 1
    if exponent < 0:  # 1 / base^n is a whole number only for 1 and -1
        return (base if exponent & 1 else 1) if base == 1 or base + 1 == 0 else 0
    while exponent:
        result *= base if exponent & 1 else 1
        base, exponent = base * base, exponent >> 1
    return result


cdef inline int64_t on_integers(int operation, int64_t a, int64_t b, int64_t c) noexcept nogil:
    cdef uint64_t u = a, v = b  # unsigned arithmetic wraps, where signed overflow is undefined
    if operation == ADD:
        return u + v
    elif operation == SUB:
        return u - v
    elif operation == MUL:
        return u * v
    elif operation == EQ:
        return a == b
    elif operation == NE:
        return a != b
    elif operation == LT:
        return a < b
    elif operation == LE:
        return a <= b
    elif operation == WHERE:
        return b if a else c
    elif operation == MAXIMUM:
        return max(a, b)
    elif operation == MINIMUM:
        return min(a, b)
    elif operation == NONZERO:
        return a != 0
    elif operation == NEG:
        return 0 - u
    elif operation == ABS:
        return 0 - u if a < 0 else u
    elif operation == SIGN:
        return (a > 0) - (a < 0)
    elif operation == SQUARE:
        return u * u
    elif operation == RELU:
        return max(a, 0)
    elif operation == POW:
        return power(u, b)
    elif operation == FLOOR_DIV:
        return <int64_t>(0 - u) if b == -1 else a // b - (a % b != 0 and (a < 0) != (b < 0))
    elif operation == REMAINDER:
        return 0 if b == -1 else a % b + (b if a % b != 0 and (a < 0) != (b < 0) else 0)
    elif operation == BIT_AND:
        return a & b
    elif operation == BIT_OR:
        return a | b
    elif operation == BIT_XOR:
        return a ^ b
    return a


cdef inline void integer_loop(
    int operation, int64_t* y, int64_t* a, int64_t* b, int64_t* c, Py_ssize_t n, int single
) noexcept nogil:
    cdef Py_ssize_t i, da = not single & 1, db = not single & 2, dc = not single & 4
    for i in range(n):
        y[i] = on_integers(operation, a[i * da], b[i * db], c[i * dc])


cdef void integers(
    int operation, int64_t* y, int64_t* a, int64_t* b, int64_t* c, Py_ssize_t n, int single
) noexcept nogil:
    """What labels and indices need gets a loop of its own, with no choice left inside it."""
    if operation == EQ:
        integer_loop(EQ, y, a, b, c, n, single)
    elif operation == NE:
        integer_loop(NE, y, a, b, c, n, single)
    elif operation == WHERE:
        integer_loop(WHERE, y, a, b, c, n, single)
    elif operation == ADD:
        integer_loop(ADD, y, a, b, c, n, single)
    elif operation == MUL:
        integer_loop(MUL, y, a, b, c, n, single)
    else:
        integer_loop(operation, y, a, b, c, n, single)


cdef void float_loop(
    int operation, real* y, real* a, real* b, Py_ssize_t n, int single,
) noexcept nogil:
    cdef Py_ssize_t i, da = not single & 1, db = not single & 2
    for i in range(n):
        y[i] = <real>on_floats(operation, a[i * da], b[i * db])


cdef bint map_scalars(
    int operation, Type type, char* y, char* a, char* b, char* c, Py_ssize_t n, int single
) noexcept nogil:
    """As a vector map, with all three operands readable. False if an integer is divided by 0."""
    cdef Py_ssize_t i
    if type == FLOAT32:
        float_loop(operation, <float*>y, <float*>a, <float*>b, n, single)
    elif type == FLOAT64:
        float_loop(operation, <double*>y, <double*>a, <double*>b, n, single)
    else:
        if operation == FLOOR_DIV or operation == REMAINDER:
            for i in range(1 if single & 2 else n):
                if (<int64_t*>b)[i] == 0:
                    return False
        integers(operation, <int64_t*>y, <int64_t*>a, <int64_t*>b, <int64_t*>c, n, single)
    return True


ctypedef fused target:
    float
    double
    int64_t
    int32_t
    uint8_t


cdef inline target converted(number x, target* _) noexcept nogil:
    if (number is float or number is double) and not (target is float or target is double):
        # C leaves the rest undefined.
        return <target>(<int64_t>x if -9.2e18 < x < 9.2e18 else INT64_MIN)
    else:
        return <target>x


cdef void convert_loop(
    target* y, number* x, Py_ssize_t rows, Py_ssize_t columns, Py_ssize_t row_stride,
    Py_ssize_t column_stride,
) noexcept nogil:
    cdef Py_ssize_t r, c
    for r in range(rows):
        if column_stride == 1:  # on its own, so that the C compiler can vectorise it
            for c in range(columns):
                y[r * columns + c] = converted(x[r * row_stride + c], y)
        else:
            for c in range(columns):
                y[r * columns + c] = converted(x[r * row_stride + c * column_stride], y)


cdef void convert_to(
    target* y, char* x, Type source, Py_ssize_t rows, Py_ssize_t columns,
    Py_ssize_t row_stride, Py_ssize_t column_stride,
) noexcept nogil:
    if source == FLOAT32:
        convert_loop(y, <float*>x, rows, columns, row_stride, column_stride)
    elif source == FLOAT64:
        convert_loop(y, <double*>x, rows, columns, row_stride, column_stride)
    elif source == INT64:
        convert_loop(y, <int64_t*>x, rows, columns, row_stride, column_stride)
    elif source == INT32:
        convert_loop(y, <int32_t*>x, rows, columns, row_stride, column_stride)
    else:
        convert_loop(y, <uint8_t*>x, rows, columns, row_stride, column_stride)


cdef void truths(uint8_t* y, real* x, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        y[i] = x[i] != 0


cdef void convert(
    char* y, Type to, char* x, Type source, Py_ssize_t rows, Py_ssize_t columns,
    Py_ssize_t row_stride, Py_ssize_t column_stride,
) noexcept nogil:
    """Copy a strided matrix to contiguous memory of another type. Only whole runs become bools."""
    if to == FLOAT32:
        convert_to(<float*>y, x, source, rows, columns, row_stride, column_stride)
    elif to == FLOAT64:
        convert_to(<double*>y, x, source, rows, columns, row_stride, column_stride)
    elif to == INT64:
        convert_to(<int64_t*>y, x, source, rows, columns, row_stride, column_stride)
    elif to == INT32:
        convert_to(<int32_t*>y, x, source, rows, columns, row_stride, column_stride)
    elif source == FLOAT32 and to == BOOLEAN:
        truths(<uint8_t*>y, <float*>x, columns)
    elif source == FLOAT64 and to == BOOLEAN:
        truths(<uint8_t*>y, <double*>x, columns)
    else:
        convert_to(<uint8_t*>y, x, source, rows, columns, row_stride, column_stride)
