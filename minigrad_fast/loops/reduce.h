/* Sums, maxima and minima. Long runs are halved again and again, so that the rounding error of a
 * sum grows with the logarithm of its length, and the order of additions depends on it alone. */
#define LEAF 32

INLINE V N(neutral)(int how) {
    return splat(how == MG_SUM ? 0 : how == MG_MAX ? -INFINITY : INFINITY);
}

INLINE V N(fetch)(const T *x, mg_size lanes) { return lanes == W ? load(x) : load_part(x, lanes); }

/* `count` vectors of `lanes` elements, `stride` apart, combined lane by lane in four chains. */
INLINE V N(leaf)(int how, const T *x, mg_size count, mg_size stride, mg_size lanes) {
    V chain[4];
    mg_size i = 0;
    UNROLL for (int j = 0; j < 4; j++) chain[j] = N(neutral)(how);
    for (; i + 4 <= count; i += 4)
        UNROLL for (int j = 0; j < 4; j++)
            chain[j] = N(combine)(how, chain[j], N(fetch)(x + (i + j) * stride, lanes));
    for (; i < count; i++) chain[0] = N(combine)(how, chain[0], N(fetch)(x + i * stride, lanes));
    if (count < 4) return chain[0];
    return N(combine)(how, N(combine)(how, chain[0], chain[1]),
                      N(combine)(how, chain[2], chain[3]));
}

static V N(fold)(int how, const T *x, mg_size count, mg_size stride, mg_size lanes) {
    if (count > LEAF) {
        mg_size half = (count / 2 + LEAF - 1) / LEAF * LEAF;
        return N(combine)(how, N(fold)(how, x, half, stride, lanes),
                          N(fold)(how, x + half * stride, count - half, stride, lanes));
    }
    if (how != MG_SUM) return N(leaf)(how, x, count, stride, lanes);
    return lanes == W ? N(leaf)(MG_SUM, x, count, stride, W)
                      : N(leaf)(MG_SUM, x, count, stride, lanes);
}

INLINE void N(rows)(const int how, T *y, const T *x, mg_size rows, mg_size columns) {
    const mg_size count = columns / W, rest = columns % W;
    for (mg_size r = 0; r < rows; r += W) {
        const mg_size n = rows - r < W ? rows - r : W;
        V v[W];
        for (int i = 0; i < W; i++) {
            const T *row = x + (r + (i < n ? i : 0)) * columns;
            V total = N(neutral)(how);
            if (rest) total = choose(N(first_lanes)(rest), load_part(row + count * W, rest), total);
            if (count && i < n)
                total = N(combine)(how, total, count > LEAF ? N(fold)(how, row, count, W, W)
                                                            : N(leaf)(how, row, count, W, W));
            v[i] = total;
        }
        store_part(y + r, N(across)(how, v), n);
    }
}

static void N(reduce_rows)(int how, void *y, const void *x, mg_size rows, mg_size columns) {
    if (how == MG_SUM) N(rows)(MG_SUM, (T *)y, (const T *)x, rows, columns);
    else if (how == MG_MAX) N(rows)(MG_MAX, (T *)y, (const T *)x, rows, columns);
    else N(rows)(MG_MIN, (T *)y, (const T *)x, rows, columns);
}

static void N(reduce_columns)(int how, void *y, const void *x, mg_size rows, mg_size columns,
                              mg_size stride) {
    for (mg_size c = 0; c < columns; c += W) {
        mg_size lanes = columns - c < W ? columns - c : W;
        store_part((T *)y + c, N(fold)(how, (const T *)x + c, rows, stride, lanes), lanes);
    }
}
