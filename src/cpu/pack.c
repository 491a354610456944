// Copies the right-hand side of a product into the order in which the micro-kernel reads it.
#include "src/cpu/gemm.h"

void pack_rows(float *packed, const float *from, offsets rows, int depth, int columns) {
    const int whole = columns / PANEL * PANEL;
    for (int k = 0; k < depth; k++) {
        const float *row = from + offset_at(rows, k);
        float *to = packed + (size_t)k * PANEL;
        for (int column = 0; column < whole; column += PANEL, to += (size_t)depth * PANEL) {
            UNROLL
            for (int j = 0; j < PANEL; j += LANES) store(to + j, load(row + column + j));
        }
        for (int column = whole; column < columns; column += LANES)
            store(packed + packed_at(depth, columns, k, column),
                  load_some(row + column, columns - column));
    }
}

typedef float quad __attribute__((vector_size(16), aligned(sizeof(float))));

INLINE void transpose_4x4(float *to, size_t to_stride, const float *from, size_t stride) {
    quad in[4];
    UNROLL
    for (int i = 0; i < 4; i++) in[i] = *(const quad *)(from + i * stride);
    const quad low[2] = {__builtin_shufflevector(in[0], in[1], 0, 4, 1, 5),
                         __builtin_shufflevector(in[2], in[3], 0, 4, 1, 5)};
    const quad high[2] = {__builtin_shufflevector(in[0], in[1], 2, 6, 3, 7),
                          __builtin_shufflevector(in[2], in[3], 2, 6, 3, 7)};
    *(quad *)to = __builtin_shufflevector(low[0], low[1], 0, 1, 4, 5);
    *(quad *)(to + to_stride) = __builtin_shufflevector(low[0], low[1], 2, 3, 6, 7);
    *(quad *)(to + 2 * to_stride) = __builtin_shufflevector(high[0], high[1], 0, 1, 4, 5);
    *(quad *)(to + 3 * to_stride) = __builtin_shufflevector(high[0], high[1], 2, 3, 6, 7);
}

void pack_columns(float *packed, const float *from, size_t stride, int depth, int columns) {
    for (int column = 0; column < grd_round_up(columns, LANES); column += 4) {
        float *to = packed + packed_at(depth, columns, 0, column);
        const size_t width = panel_width(columns);
        int k = 0;
        for (; column + 4 <= columns && k + 4 <= depth; k += 4)
            transpose_4x4(to + k * width, width, from + column * stride + k, stride);
        for (; k < depth; k++)
            for (int j = 0; j < 4; j++)
                to[k * width + j] = column + j < columns ? from[(column + j) * stride + k] : 0;
    }
}
