/* The matmul tile: a block of C stays in registers while k runs.
 *
 * Each step loads a few vectors from one row of B, and multiplies them by one number from each of
 * several rows of A. With 6 rows and 4 vectors that is 24 multiply-adds for 10 loads, which is
 * what keeps the arithmetic units busy. The sizes are constants in each copy of the loop.
 *
 * One core cannot both wait for memory and keep that pace. So each step also asks for half a cache
 * line of what the caller wishes to have next, which is about what the memory can deliver.
 */
#define FETCH_BYTES 32
#define TILE_VECTORS (REGISTERS / 8)
#define TILE_ROWS(vectors) ((vectors) == TILE_VECTORS ? 6 : 8)

INLINE void N(tile)(const int rows, const int vectors, const int by_offsets, mg_size last_lanes,
                    mg_size k, const T *a, mg_size a_row, mg_size a_step, const T *b,
                    mg_size b_stride, const mg_size *offsets, T *c, mg_size c_stride,
                    int accumulate, uintptr_t wish) {
    V sum[8][TILE_VECTORS];
    UNROLL for (int i = 0; i < rows; i++)
        UNROLL for (int j = 0; j < vectors; j++) {
            sum[i][j] = splat(0);
            if (!by_offsets && rows * vectors == 6 * TILE_VECTORS)
                mg_fetch(c + i * c_stride + j * W);
        }
    for (mg_size p = 0; p < k; p++, a += a_step) {
        if (wish) mg_fetch_far(wish + p * FETCH_BYTES);
        const T *row = by_offsets ? b + offsets[p] : b + p * b_stride;
        V loaded[TILE_VECTORS];
        UNROLL for (int j = 0; j < vectors; j++) loaded[j] = load(row + j * W);
        UNROLL for (int i = 0; i < rows; i++) {
            V factor = splat(a[i * a_row]);
            UNROLL for (int j = 0; j < vectors; j++) sum[i][j] += factor * loaded[j];
        }
    }
    UNROLL for (int i = 0; i < rows; i++)
        UNROLL for (int j = 0; j < vectors; j++) {
            T *to = c + i * c_stride + j * W;
            if (by_offsets)
                store(to, sum[i][j]);
            else if (j < vectors - 1 || last_lanes == W)
                store(to, accumulate ? sum[i][j] + load(to) : sum[i][j]);
            else
                store_part(to, accumulate ? sum[i][j] + load_part(to, last_lanes) : sum[i][j],
                           last_lanes);
        }
}

#define TILE_CASE(rows, vectors)                                                                   \
    case rows * 8 + vectors:                                                                       \
        if (vectors > TILE_VECTORS || rows > TILE_ROWS(vectors)) break;                            \
        if (offsets) N(tile)(rows, vectors, 1, W, k, a, a_row, 1, b, 0, offsets, c, c_stride, 0,   \
                             wish);                                                                \
        else N(tile)(rows, vectors, 0, last_lanes, k, a, a_row, a_step, b, b_stride, NULL, c,      \
                     c_stride, accumulate, wish);                                                  \
        break;
#define TILE_CASES(v)                                                   \
    TILE_CASE(1, v) TILE_CASE(2, v) TILE_CASE(3, v) TILE_CASE(4, v)     \
    TILE_CASE(5, v) TILE_CASE(6, v) TILE_CASE(7, v) TILE_CASE(8, v)

static void N(multiply_and_fetch)(mg_size m, mg_size n, mg_size k, const void *a_data,
                                  mg_size a_row, mg_size a_step, const void *b_data,
                                  mg_size b_stride, const mg_size *offsets, void *c_data,
                                  mg_size c_stride, int accumulate, mg_wishes *wishes) {
    const T *a = (const T *)a_data, *b = (const T *)b_data;
    T *c = (T *)c_data;
    const int vectors = (int)((n + W - 1) / W), most = TILE_ROWS(vectors);
    const mg_size last_lanes = n - (vectors - 1) * W;
    while (m > 0) {
        /* Two middling tiles at the end beat a full one and a thin one. */
        int rows = m >= 2 * most ? most : m > most ? (int)(m + 1) / 2 : (int)m;
        uintptr_t wish = 0;
        if (wishes && wishes->count) {
            const int last = wishes->count - 1;
            wish = wishes->at[last], wishes->at[last] += k * FETCH_BYTES;
            wishes->count -= wishes->at[last] >= wishes->end[last];
        }
        switch (rows * 8 + vectors) {
            TILE_CASES(1) TILE_CASES(2)
#if TILE_VECTORS == 4
            TILE_CASES(3) TILE_CASES(4)
#endif
        }
        m -= rows, a += rows * a_row, c += rows * c_stride;
    }
}

static void N(multiply)(mg_size m, mg_size n, mg_size k, const void *a, mg_size a_row,
                        mg_size a_step, const void *b, mg_size b_stride, const mg_size *offsets,
                        void *c, mg_size c_stride, int accumulate) {
    N(multiply_and_fetch)(m, n, k, a, a_row, a_step, b, b_stride, offsets, c, c_stride, accumulate,
                          NULL);
}
