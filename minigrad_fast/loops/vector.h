/* A vector V of W numbers, and the few operations on it that C's operators do not give.
 *
 * GCC and clang turn + - * / and comparisons on these types into the instructions of the target.
 * A comparison gives an integer vector I with all bits set where it holds.
 */
#undef W
#undef INT
#undef EACH
#define V N(vector)
#define I N(mask)
#define load N(load)
#define store N(store)
#define load_part N(load_part)
#define store_part N(store_part)
#define splat N(splat)
#define choose N(choose)
#define bits N(bits)
#define from_bits N(from_bits)

#if BYTES == 4
#define INT int32_t
#else
#define INT int64_t
#endif

#if VECTOR_BYTES
#define W (VECTOR_BYTES / BYTES)
typedef T V __attribute__((vector_size(VECTOR_BYTES)));
typedef INT I __attribute__((vector_size(VECTOR_BYTES)));
#define IS(comparison) ((I)(comparison))
#else
#define W 1
typedef T V;
typedef INT I;
#define IS(comparison) (-(I)(comparison))
#endif
enum { N(lanes) = W };

#if W == 16
#define EACH(f) f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7), \
                f(8), f(9), f(10), f(11), f(12), f(13), f(14), f(15)
#elif W == 8
#define EACH(f) f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7)
#elif W == 4
#define EACH(f) f(0), f(1), f(2), f(3)
#elif W == 2
#define EACH(f) f(0), f(1)
#else
#define EACH(f) f(0)
#endif

/* SHUFFLE(a, b, PATTERN): lane i is lane PATTERN(i) of a and b laid end to end. */
#define LANE(i) (i)
#define EVENS(i) (2 * (i))
#define ODDS(i) (2 * (i) + 1)
#define ZIP_LOW(i) ((i) / 2 + (i) % 2 * W)
#define ZIP_HIGH(i) (((i) + W) / 2 + ((i) + W) % 2 * W)
#if !VECTOR_BYTES
#define SHUFFLE(a, b, pattern) (pattern(0) ? (b) : (a))
#elif defined(__clang__)
#define SHUFFLE(a, b, pattern) __builtin_shufflevector(a, b, EACH(pattern))
#else
#define SHUFFLE(a, b, pattern) __builtin_shuffle(a, b, (I){EACH(pattern)})
#endif

INLINE V load(const T *p) { V v; memcpy(&v, p, sizeof v); return v; }
INLINE void store(T *p, V v) { memcpy(p, &v, sizeof v); }
INLINE I bits(V v) { I i; memcpy(&i, &v, sizeof i); return i; }
INLINE V from_bits(I i) { V v; memcpy(&v, &i, sizeof v); return v; }
INLINE V splat(T x) { V zero = {0}; return x - zero; }
INLINE V choose(I mask, V yes, V no) { return from_bits((mask & bits(yes)) | (~mask & bits(no))); }

INLINE I N(first_lanes)(mg_size n) { I lanes = {EACH(LANE)}; return IS(lanes < (INT)n); }

/* The first n lanes only, for 0 <= n <= W. Memory beyond them is not touched, and loads as 0. */
#if VECTOR_BYTES == 64 && BYTES == 4
INLINE V load_part(const T *p, mg_size n) { return _mm512_maskz_loadu_ps((1u << n) - 1, p); }
INLINE void store_part(T *p, V v, mg_size n) { _mm512_mask_storeu_ps(p, (1u << n) - 1, v); }
#elif VECTOR_BYTES == 64
INLINE V load_part(const T *p, mg_size n) { return _mm512_maskz_loadu_pd((1u << n) - 1, p); }
INLINE void store_part(T *p, V v, mg_size n) { _mm512_mask_storeu_pd(p, (1u << n) - 1, v); }
#elif VECTOR_BYTES == 32 && BYTES == 4
INLINE V load_part(const T *p, mg_size n) {
    return _mm256_maskload_ps(p, (__m256i)N(first_lanes)(n));
}
INLINE void store_part(T *p, V v, mg_size n) {
    _mm256_maskstore_ps(p, (__m256i)N(first_lanes)(n), v);
}
#elif VECTOR_BYTES == 32
INLINE V load_part(const T *p, mg_size n) {
    return _mm256_maskload_pd(p, (__m256i)N(first_lanes)(n));
}
INLINE void store_part(T *p, V v, mg_size n) {
    _mm256_maskstore_pd(p, (__m256i)N(first_lanes)(n), v);
}
#else
INLINE V load_part(const T *p, mg_size n) {
    T lanes[W];
    UNROLL for (int i = 0; i < W; i++) lanes[i] = i < n ? p[i] : 0;
    return load(lanes);
}
INLINE void store_part(T *p, V v, mg_size n) {
    T lanes[W];
    store(lanes, v);
    UNROLL for (int i = 0; i < W; i++) if (i < n) p[i] = lanes[i];
}
#endif

/* As NumPy's: NaN wins. */
INLINE V N(maximum)(V a, V b) { return choose(IS(a > b) | IS(a != a), a, b); }
INLINE V N(minimum)(V a, V b) { return choose(IS(a < b) | IS(a != a), a, b); }

INLINE V N(combine)(int how, V a, V b) {
    return how == MG_SUM ? a + b : how == MG_MAX ? N(maximum)(a, b) : N(minimum)(a, b);
}

/* Lane i of the result is the sum (max, min) of all lanes of v[i]. Destroys v. Reducing W vectors
 * together takes two shuffles for each, where one alone would take 2 log W. */
INLINE V N(across)(int how, V v[W]) {
    UNROLL for (int n = W / 2; n > 0; n /= 2)
        UNROLL for (int i = 0; i < n; i++)
            v[i] = N(combine)(how, SHUFFLE(v[2 * i], v[2 * i + 1], EVENS),
                              SHUFFLE(v[2 * i], v[2 * i + 1], ODDS));
    return v[0];
}
