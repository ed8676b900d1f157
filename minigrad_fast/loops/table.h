/* Compiles every loop twice, for float and for double, and lists them. N(name) adds the suffix. */
#include <math.h>
#include <stdint.h>
#include <string.h>
#include "loops.h"

#ifdef __GNUC__
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 32")
#define PREFETCH(p) __builtin_prefetch(p)
#else
#define INLINE static __forceinline
#define UNROLL
#define PREFETCH(p)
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

#define LOOPS(t, erf)                                                                             \
    {lanes_##t, TILE_ROWS(TILE_VECTORS), TILE_VECTORS * lanes_##t,                                \
     {map_copy_##t, map_nonzero_##t, map_neg_##t, map_abs_##t, map_sign_##t, map_square_##t,      \
      map_relu_##t, map_sqrt_##t, map_floor_##t, map_round_##t, map_exp_##t, map_log_##t,         \
      map_log1p_##t, map_tanh_##t, map_sigmoid_##t, erf, map_add_##t, map_sub_##t, map_mul_##t,   \
      map_div_##t, map_maximum_##t, map_minimum_##t, map_eq_##t, map_ne_##t, map_lt_##t,          \
      map_le_##t, map_where_##t},                                                                 \
     copy_##t, reduce_rows_##t, reduce_columns_##t, multiply_##t, correlate_##t, pool_##t,        \
     unpool_##t, scan_##t}

const mg_loops TABLE[2] = {LOOPS(float, map_erf_float), LOOPS(double, NULL)};
