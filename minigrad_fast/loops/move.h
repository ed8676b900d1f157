/* Copying a strided matrix into rows: packing, broadcasting and transposing are all this. */

/* Up to W x W elements, transposed in registers: log W rounds of interleaving. */
INLINE void N(transpose)(T *y, mg_size y_stride, const T *x, mg_size x_stride, mg_size rows,
                         mg_size columns) {
    V v[W], next[W];
    UNROLL for (int i = 0; i < W; i++)
        v[i] = i >= columns ? splat(0)
               : rows == W  ? load(x + i * x_stride)
                            : load_part(x + i * x_stride, rows);
    UNROLL for (int round = 1; round < W; round *= 2) {
        UNROLL for (int i = 0; i < W / 2; i++) {
            next[2 * i] = SHUFFLE(v[i], v[i + W / 2], ZIP_LOW);
            next[2 * i + 1] = SHUFFLE(v[i], v[i + W / 2], ZIP_HIGH);
        }
        UNROLL for (int i = 0; i < W; i++) v[i] = next[i];
    }
    UNROLL for (int i = 0; i < W; i++) {
        if (i < rows && columns == W) store(y + i * y_stride, v[i]);
        else if (i < rows) store_part(y + i * y_stride, v[i], columns);
    }
}

static void N(copy)(void *y_data, mg_size y_stride, const void *x_data, mg_size rows,
                    mg_size columns, mg_size row_stride, mg_size column_stride) {
    T *y = (T *)y_data;
    const T *x = (const T *)x_data;
    const mg_size rest = columns % W, whole = columns - rest;
    if (columns < W && column_stride == 1) {
        for (mg_size r = 0; r < rows; r++)
            store_part(y + r * y_stride, load_part(x + r * row_stride, columns), columns);
    } else if (columns == W && column_stride == 1) {
        for (mg_size r = 0; r < rows; r++) store(y + r * y_stride, load(x + r * row_stride));
    } else if (columns <= 2 * W && column_stride == 1) {  /* short rows: no inner loop */
        for (mg_size r = 0; r < rows; r++, y += y_stride, x += row_stride) {
            V first = load(x), second = load(x + columns - W);
            store(y, first);
            store(y + columns - W, second);
        }
    } else if (column_stride == 1) {
        for (mg_size r = 0; r < rows; r++, y += y_stride, x += row_stride) {
            for (mg_size c = 0; c < whole; c += W) store(y + c, load(x + c));
            if (rest) store_part(y + whole, load_part(x + whole, rest), rest);
        }
    } else if (column_stride == 0) {
        for (mg_size r = 0; r < rows; r++, y += y_stride, x += row_stride) {
            T lanes[W];  /* copied as bits, since int64 comes this way too */
            UNROLL for (int i = 0; i < W; i++) memcpy(lanes + i, x, sizeof(T));
            V v = load(lanes);
            for (mg_size c = 0; c < whole; c += W) store(y + c, v);
            if (rest) store_part(y + whole, v, rest);
        }
    } else if (row_stride == 1 && rows > 1) {
        for (mg_size c = 0; c < columns; c += W)
            for (mg_size r = 0; r < rows; r += W) {
                T *to = y + r * y_stride + c;
                const T *from = x + c * column_stride + r;
                if (r + W <= rows && c < whole)
                    N(transpose)(to, y_stride, from, column_stride, W, W);
                else
                    N(transpose)(to, y_stride, from, column_stride, rows - r < W ? rows - r : W,
                                 c < whole ? W : rest);
            }
    } else {
        for (mg_size r = 0; r < rows; r++, y += y_stride, x += row_stride)
            for (mg_size c = 0; c < columns; c++) memcpy(y + c, x + c * column_stride, sizeof(T));
    }
}
