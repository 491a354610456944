// Products of matrices, by cuBLASLt. It counts by columns, so it sees each of ours transposed.
#include "cuda/context.h"

typedef struct {
    float *values;
    int64_t rows, columns; // as cuBLASLt sees it
    cublasOperation_t operation;
} matrix;

static matrix transposed(matrix m) {
    m.operation = CUBLAS_OP_T;
    return m;
}

static bool lay_out(cublasLtMatrixLayoutOpaque_t *layout, matrix m) {
    return grd_cublas_ok(cublasLtMatrixLayoutInit(
        layout, grd_is_narrow(m.values) ? CUDA_R_16BF : CUDA_R_32F, m.rows, m.columns, m.rows));
}

// Partial sums stay in float, and are added in a fixed order.
static bool prefer(cublasLtMatmulPreferenceOpaque_t *preference) {
    static const cublasLtMatmulPreferenceAttributes_t alignments[] = {
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES};
    const uint64_t workspace = GRD_WORKSPACE_BYTES;
    const uint32_t reduction = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE,
                   line = sizeof(float) * GRD_LINE;
    bool well =
        grd_cublas_ok(cublasLtMatmulPreferenceInit(preference)) &&
        grd_cublas_ok(cublasLtMatmulPreferenceSetAttribute(
            preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &workspace, sizeof workspace)) &&
        grd_cublas_ok(cublasLtMatmulPreferenceSetAttribute(
            preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, &reduction, sizeof reduction));
    for (int i = 0; well && i < GRD_COUNT(alignments); i++)
        well = grd_cublas_ok(
            cublasLtMatmulPreferenceSetAttribute(preference, alignments[i], &line, sizeof line));
    return well;
}

static void multiply(const grd_lane *lane, matrix a, matrix b, matrix result) {
    const float one = 1, zero = 0;
    cublasLtMatmulDescOpaque_t product;
    cublasLtMatrixLayoutOpaque_t layouts[3];
    cublasLtMatmulPreferenceOpaque_t preference;
    cublasLtMatmulHeuristicResult_t best;
    int found = 0;
    if (grd_cublas_ok(cublasLtMatmulDescInit(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F)) &&
        grd_cublas_ok(cublasLtMatmulDescSetAttribute(&product, CUBLASLT_MATMUL_DESC_TRANSA,
                                                     &a.operation, sizeof a.operation)) &&
        grd_cublas_ok(cublasLtMatmulDescSetAttribute(&product, CUBLASLT_MATMUL_DESC_TRANSB,
                                                     &b.operation, sizeof b.operation)) &&
        lay_out(&layouts[0], a) && lay_out(&layouts[1], b) && lay_out(&layouts[2], result) &&
        prefer(&preference) &&
        grd_cublas_ok(cublasLtMatmulAlgoGetHeuristic(grd_cuda.cublas, &product, &layouts[0],
                                                     &layouts[1], &layouts[2], &layouts[2],
                                                     &preference, 1, &best, &found)) &&
        (found > 0 || grd_cuda_fail("cuBLASLt has no kernel for a product of the model's")))
        grd_cublas_ok(cublasLtMatmul(grd_cuda.cublas, &product, &one, grd_memory_of(a.values),
                                     &layouts[0], grd_memory_of(b.values), &layouts[1], &zero,
                                     grd_memory_of(result.values), &layouts[2],
                                     grd_memory_of(result.values), &layouts[2], &best.algo,
                                     lane->workspace, GRD_WORKSPACE_BYTES, lane->stream));
}

void grd_cublas_conv(const grd_lane *lane, const grd_conv *conv, grd_conv_pass pass,
                     grd_operands operands) {
    const int64_t pixels = (int64_t)conv->batch * conv->y.out * conv->x.out;
    const int64_t depth = (int64_t)conv->y.size * conv->x.size * conv->in_channels;
    const matrix input = {operands.input, depth, pixels, CUBLAS_OP_N},
                 weights = {operands.weights, conv->out_channels, depth, CUBLAS_OP_N},
                 output = {operands.output, conv->out_channels, pixels, CUBLAS_OP_N};
    if (pass == GRD_FORWARD)
        multiply(lane, weights, input, output);
    else if (pass == GRD_INPUT_GRAD)
        multiply(lane, transposed(weights), output, input);
    else
        multiply(lane, output, transposed(input), weights);
}
