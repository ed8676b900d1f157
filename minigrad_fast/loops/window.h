/* The inner loops of a convolution's weight gradient, and of max pooling. */
#define DOT_ROWS (REGISTERS == 32 ? 6 : 4)
#define DOT_TAPS (REGISTERS == 32 ? 4 : 3)

/* rows x DOT_TAPS dot products at once. Each keeps a vector of partial sums until the very end. */
INLINE void N(dots)(const int rows, mg_size taps, mg_size length, mg_size units, const T *g,
                    mg_size g_unit, const T *x, mg_size x_unit, const mg_size *offsets, T *w,
                    mg_size w_stride) {
    V sum[DOT_ROWS * DOT_TAPS];
    UNROLL for (int i = 0; i < rows; i++)
        UNROLL for (int j = 0; j < DOT_TAPS; j++) sum[i * DOT_TAPS + j] = splat(0);
    for (mg_size unit = 0; unit < units; unit++, g += g_unit, x += x_unit)
        for (mg_size p = 0; p < length; p += W) {
            V pixels[DOT_TAPS];
            UNROLL for (int j = 0; j < DOT_TAPS; j++) pixels[j] = load(x + offsets[j] + p);
            UNROLL for (int i = 0; i < rows; i++) {
                V gradient = load(g + i * length + p);
#if VECTOR_BYTES > 16
                __asm__("" : "+v"(gradient));  /* or the compiler loads it again for each tap */
#endif
                UNROLL for (int j = 0; j < DOT_TAPS; j++)
                    sum[i * DOT_TAPS + j] += gradient * pixels[j];
            }
        }
    T totals[DOT_ROWS * DOT_TAPS + W];
    UNROLL for (int first = 0; first < rows * DOT_TAPS; first += W) {
        V v[W];
        UNROLL for (int i = 0; i < W; i++)
            v[i] = first + i < rows * DOT_TAPS ? sum[first + i] : splat(0);
        store(totals + first, N(across)(MG_SUM, v));
    }
    UNROLL for (int i = 0; i < rows; i++)
        UNROLL for (int j = 0; j < DOT_TAPS; j++)
            if (j < taps) w[i * w_stride + j] += totals[i * DOT_TAPS + j];
}

#define DOT_CASE(rows)                                                                            \
    case rows:                                                                                    \
        if (rows > DOT_ROWS) break;                                                               \
        for (mg_size j = 0; j < k; j += DOT_TAPS)                                                 \
            N(dots)(rows, k - j, length, units, g, g_unit, (const T *)x, x_unit, offsets + j,     \
                    w + j, k);                                                                    \
        break;

static void N(correlate)(mg_size m, mg_size k, mg_size length, mg_size units, const void *g_data,
                         mg_size g_unit, const void *x, mg_size x_unit, const mg_size *offsets,
                         void *w_data) {
    const T *g = (const T *)g_data;
    T *w = (T *)w_data;
    while (m > 0) {
        int rows = m >= 2 * DOT_ROWS ? DOT_ROWS : m > DOT_ROWS ? (int)(m + 1) / 2 : (int)m;
        switch (rows) { DOT_CASE(1) DOT_CASE(2) DOT_CASE(3) DOT_CASE(4) DOT_CASE(5) DOT_CASE(6) }
        m -= rows, g += rows * length, w += rows * k;
    }
}

/* The four cells of n <= W neighbouring windows, in reading order, one window in each lane. */
INLINE void N(cells)(V cell[4], const T *x, mg_size width, mg_size n) {
    UNROLL for (int row = 0; row < 2; row++) {
        V low = N(fetch)(x + row * width, 2 * n < W ? 2 * n : W);
        V high = 2 * n > W ? N(fetch)(x + row * width + W, 2 * n - W) : low;
        cell[2 * row] = SHUFFLE(low, high, EVENS);
        cell[2 * row + 1] = SHUFFLE(low, high, ODDS);
    }
}

INLINE I N(beats)(V challenger, V best) {
    return IS(challenger > best) | IS(challenger != challenger);
}

INLINE void N(pool_windows)(T *y, const T *t_at, const T *x_at, mg_size width, mg_size n) {
    V x[4], t[4];
    N(cells)(x, x_at, width, n);
    if (t_at == x_at) {
        UNROLL for (int i = 1; i < 4; i++) x[0] = choose(N(beats)(x[i], x[0]), x[i], x[0]);
        t[0] = x[0];
    } else {
        N(cells)(t, t_at, width, n);
        UNROLL for (int i = 1; i < 4; i++) {
            I wins = N(beats)(x[i], x[0]);
            x[0] = choose(wins, x[i], x[0]), t[0] = choose(wins, t[i], t[0]);
        }
    }
    store_part(y, t[0], n);
}

INLINE void N(unpool_windows)(T *y, const T *g, const T *x_at, mg_size width, mg_size n) {
    V x[4], share[4], left = load_part(g, n);
    I wins[4];
    N(cells)(x, x_at, width, n);
    UNROLL for (int i = 1; i < 4; i++) {
        wins[i] = N(beats)(x[i], x[0]);
        x[0] = choose(wins[i], x[i], x[0]);
    }
    UNROLL for (int i = 3; i > 0; i--) {  /* the last cell to take the lead is the winner */
        share[i] = choose(wins[i], left, splat(0));
        left = choose(wins[i], splat(0), left);
    }
    share[0] = left;
    UNROLL for (int row = 0; row < 2; row++, y += width) {
        const V even = share[2 * row], odd = share[2 * row + 1];
        store_part(y, SHUFFLE(even, odd, ZIP_LOW), 2 * n < W ? 2 * n : W);
        if (2 * n > W) store_part(y + W, SHUFFLE(even, odd, ZIP_HIGH), 2 * n - W);
    }
}

/* The whole vectors of each row, and then the ends of all rows, whose masks are all the same. */
#define EACH_VECTOR(windows, y_at, t_at)                                                     \
    const mg_size half = width / 2, whole = half - half % W;                                 \
    mg_size r, c;                                                                            \
    for (r = 0; r < rows; r++)                                                               \
        for (c = 0; c < whole; c += W)                                                       \
            windows((T *)y + y_at, (const T *)t + t_at, (const T *)x + IN_IMAGE, width, W);  \
    for (r = 0, c = whole; r < rows && c < half; r++)                                        \
        windows((T *)y + y_at, (const T *)t + t_at, (const T *)x + IN_IMAGE, width, half - c);
#define IN_IMAGE (2 * (r * width + c))
#define IN_POOLED (r * half + c)

static void N(pool)(void *y, const void *t, const void *x, mg_size rows, mg_size width) {
    EACH_VECTOR(N(pool_windows), IN_POOLED, IN_IMAGE)
}

static void N(unpool)(void *y, const void *t, const void *x, mg_size rows, mg_size width) {
    EACH_VECTOR(N(unpool_windows), IN_IMAGE, IN_POOLED)
}

static void N(pool_lanes)(void *y_data, const void *t_data, const void *x_data, mg_size rows,
                          mg_size columns, mg_size row_step, mg_size column_step, int spread) {
    T *y = (T *)y_data;
    const T *t = (const T *)t_data, *x = (const T *)x_data;
    V best = load(x), found = load(t);
    I winner = bits(splat(0));
#define EACH_CELL(at)                  \
    for (mg_size i = 0; i < rows; i++) \
        for (mg_size j = 0, at = i * row_step * W; j < columns; j++, at += column_step * W)
    EACH_CELL(at) {
        const I wins = N(beats)(load(x + at), best);
        best = choose(wins, load(x + at), best);
        if (spread) winner = (wins & (INT)at) | (~wins & winner);
        else found = choose(wins, load(t + at), found);
    }
    if (!spread) store(y, found);
    else EACH_CELL(at) store(y + at, load(y + at) + choose(IS(winner == (INT)at), found, splat(0)));
}
