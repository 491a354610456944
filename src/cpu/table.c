#include "src/cpu/cpu.h"
#include "src/cpu/gemm.h"

static double multiply_in_cache(bool narrow) {
    enum { ROWS = 4 * TILE_ROWS, DEPTH = 64, REPEATS = 2000 };
    alignas(64) static const float zeros[DEPTH * (ROWS > +PANEL ? ROWS : +PANEL)];
    alignas(64) float sums[ROWS * PANEL];
    lookahead ahead[2] = {};
    const product p = {ROWS,
                       DEPTH,
                       PANEL,
                       .a = zeros,
                       .a_rows.stride = 1,
                       .a_columns.stride = ROWS,
                       .b = zeros,
                       .c = sums,
                       .c_rows.stride = PANEL,
                       .ahead = ahead,
                       .a_units = zeros,
                       .b_units = zeros};
    for (int i = 0; i < REPEATS; i++) (narrow ? multiply_pairs : multiply)(&p);
    return (double)REPEATS * ROWS * DEPTH * PANEL * (narrow ? 2 : 1);
}

const grd_kernels PER_ISA(kernels) = {.read = read_span,
                                      .write = write_span,
                                      .conv_scratch = conv_scratch_floats,
                                      .conv = run_conv,
                                      .conv_halves = can_halve_conv,
                                      .max_pool_row = pool_row,
                                      .max_unpool_row = unpool_row,
                                      .gelu = gelu_values,
                                      .gelu_grad = gelu_grads,
                                      .multiply_in_cache = multiply_in_cache};
