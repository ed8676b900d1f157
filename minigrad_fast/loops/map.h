/* One loop for each elementwise operation. A single number is read as a vector with step 0. */
#define OPERAND(name, bit)                                         \
    T name##_lanes[W];                                             \
    const T *name##_at = (const T *)name##_data;                   \
    const mg_size name##_step = single & bit ? 0 : W;              \
    if (single & bit) {                                            \
        store(name##_lanes, splat(*name##_at));                    \
        name##_at = name##_lanes;                                  \
    }
#define WHOLE(name, bit) V name = load(name##_at); name##_at += name##_step;
#define PART(name, bit) V name = load_part(name##_at, n);
#define ONE(f) f(a, 1)
#define TWO(f) f(a, 1) f(b, 2)
#define THREE(f) f(a, 1) f(b, 2) f(c, 4)

#define MAP(name, operands, formula)                                                      \
    static void name(void *y_data, const void *a_data, const void *b_data,                \
                     const void *c_data, mg_size n, int single) {                         \
        T *y = (T *)y_data;                                                               \
        operands(OPERAND)                                                                 \
        for (; n >= 2 * W; n -= 2 * W, y += 2 * W) {                                      \
            V first, second;                                                              \
            { operands(WHOLE) first = formula; }                                          \
            { operands(WHOLE) second = formula; }                                         \
            store(y, first);                                                              \
            store(y + W, second);                                                         \
        }                                                                                 \
        if (n >= W) { operands(WHOLE) store(y, formula); n -= W, y += W; }                \
        if (n > 0) { operands(PART) store_part(y, formula, n); }                          \
    }
#define TRUTH(comparison) from_bits(IS(comparison) & bits(splat(1)))  /* bools are 0 and 1 */

MAP(N(map_copy), ONE, a)
MAP(N(map_nonzero), ONE, TRUTH(a != 0))
MAP(N(map_neg), ONE, -a)
MAP(N(map_abs), ONE, N(abs)(a))
MAP(N(map_sign), ONE, TRUTH(a > 0) - TRUTH(a < 0))
MAP(N(map_square), ONE, a * a)
MAP(N(map_relu), ONE, choose(IS(a <= 0), splat(0), a))
MAP(N(map_sqrt), ONE, N(sqrt)(a))
MAP(N(map_floor), ONE, N(floor)(a))
MAP(N(map_round), ONE, N(round)(a))
MAP(N(map_exp), ONE, N(exp)(a))
MAP(N(map_log), ONE, N(log)(a))
MAP(N(map_log1p), ONE, N(log1p)(a))
MAP(N(map_tanh), ONE, N(tanh)(a))
MAP(N(map_sigmoid), ONE, N(sigmoid)(a))
#if BYTES == 4
MAP(N(map_erf), ONE, N(erf)(a))
#endif
MAP(N(map_add), TWO, a + b)
MAP(N(map_sub), TWO, a - b)
MAP(N(map_mul), TWO, a * b)
MAP(N(map_div), TWO, a / b)
MAP(N(map_maximum), TWO, N(maximum)(a, b))
MAP(N(map_minimum), TWO, N(minimum)(a, b))
MAP(N(map_eq), TWO, TRUTH(a == b))
MAP(N(map_ne), TWO, TRUTH(a != b))
MAP(N(map_lt), TWO, TRUTH(a < b))
MAP(N(map_le), TWO, TRUTH(a <= b))
MAP(N(map_where), THREE, choose(IS(a != 0), b, c))

static void N(scan)(void *h_data, const void *a_data, const void *b_data, mg_size steps,
                    mg_size width, mg_size stride) {
    for (mg_size t = 1; t < steps; t++) {
        T *h = (T *)h_data + t * stride;
        const T *a = (const T *)a_data + (t - 1) * stride, *b = (const T *)b_data + t * stride;
        mg_size i = 0, n = width % W;
        for (; i + W <= width; i += W)
            store(h + i, load(a + i) * load(h + i - stride) + load(b + i));
        if (n) {
            V kept = load_part(a + i, n), previous = load_part(h + i - stride, n);
            store_part(h + i, kept * previous + load_part(b + i, n), n);
        }
    }
}
