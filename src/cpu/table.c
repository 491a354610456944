#include "src/cpu/cpu.h"

const grd_kernels PER_ISA(kernels) = {.read = read_span,
                                      .write = write_span,
                                      .conv_scratch = conv_scratch_floats,
                                      .conv = run_conv,
                                      .max_pool_row = pool_row,
                                      .max_unpool_row = unpool_row};
