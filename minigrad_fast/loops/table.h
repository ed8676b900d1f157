/* Compiles every loop twice, for float and for double, and lists them. N(name) adds the suffix. */
#include <math.h>
#include <stdint.h>
#include <string.h>
#include "loops.h"

#ifdef __MINGW32__ /* MinGW's own three are the x87's, which lose digits: take Windows' */
extern double (*__imp_sin)(double), (*__imp_cos)(double), (*__imp_pow)(double, double);
#define sin(a) __imp_sin(a)
#define cos(a) __imp_cos(a)
#define pow(a, b) __imp_pow(a, b)
#endif

#ifdef __GNUC__
#define INLINE static inline __attribute__((always_inline))
#ifdef __clang__ /* given a count, it would unroll before inlining has told it the real one */
#define UNROLL _Pragma("clang loop unroll(full)")
#else
#define UNROLL _Pragma("GCC unroll 32")
#endif
#else
#define INLINE static __forceinline
#define UNROLL
#endif

#define BYTES 4
#define T float
#define N(name) name##_float
#include "all.h"
#undef BYTES
#undef T
#undef N

#define BYTES 8
#define T double
#define N(name) name##_double
#include "all.h"
#undef N

#define VECTOR_ENTRY(loop) loop,
#define SERIES_ENTRY(loop) loop,
#define LIBM_ENTRY(loop) loop,
#define NONE_ENTRY(loop) NULL,
#define OP(name, operands, how, formula, integer_how, integer_formula) how##_ENTRY(N(map_##name))
#define BEFORE mg_integer_map, N(lanes), TILE_ROWS(TILE_VECTORS), TILE_VECTORS * N(lanes)
#define AFTER N(copy), N(reduce_rows), N(reduce_columns), N(multiply), N(multiply_and_fetch), \
              N(correlate), N(transform), N(depthwise), N(depthwise_gradient), N(pool), \
              N(unpool), N(pool_lanes), N(scan), N(hide), N(draw_kept), N(soften), N(conclude), \
              N(soften_back), N(scale_columns), N(row_dots), widen_halves, narrow_halves

const mg_loops TABLE[2] = {
#define N(name) name##_float
    {BEFORE, {
#include "operations.h"
    }, AFTER},
#undef N
#define N(name) name##_double
    {BEFORE, {
#include "operations.h"
    }, AFTER},
};
