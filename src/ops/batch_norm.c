// Batch normalisation, as PyTorch defines it. Per channel it is an affine map in both directions,
// so this file only turns sums into coefficients.
#include "src/op.h"

#include <math.h>

enum { WEIGHT, BIAS, RUNNING_MEAN, RUNNING_VAR, BATCHES_TRACKED };
enum { EPSILON, MOMENTUM };

static float *row(const grd_call *call, grd_coefficient which) {
    return grd_coefficients(call->saved, call->node, which);
}

static float *param(const grd_call *call, int which) { return call->node->params[which]->value; }

static double values_per_channel(const grd_call *call) {
    return (double)call->batch * call->node->shape.height * call->node->shape.width;
}

// Adds up the parts of a sink's sums, into scratch memory: [2][channels].
static const double *totals(const grd_call *call) {
    const int count = 2 * call->node->shape.channels;
    double *total = (double *)(void *)call->scratch;
    for (int i = 0; i < count; i++) total[i] = call->sums[i];
    for (size_t part = 1; part < GRD_PARTS; part++)
        for (int i = 0; i < count; i++) total[i] += call->sums[part * count + i];
    return total;
}

static void set_coefficients(const grd_call *call, int c, double mean, double variance) {
    const double inverse = 1 / sqrt(variance + call->node->settings[EPSILON]);
    const float scale = (float)(param(call, WEIGHT)[c] * inverse);
    row(call, GRD_MEAN)[c] = (float)mean;
    row(call, GRD_INVERSE_DEVIATION)[c] = (float)inverse;
    row(call, GRD_SCALE)[c] = scale;
    row(call, GRD_SHIFT)[c] = (float)(param(call, BIAS)[c] - mean * scale);
}

static void forward(const grd_call *call) {
    const int channels = call->node->shape.channels;
    float *running_mean = param(call, RUNNING_MEAN), *running_var = param(call, RUNNING_VAR);
    if (!call->training) {
        for (int c = 0; c < channels; c++)
            set_coefficients(call, c, running_mean[c], running_var[c]);
        return;
    }
    const double n = values_per_channel(call), momentum = call->node->settings[MOMENTUM];
    const double *sum = totals(call), *sum_of_squares = sum + channels;
    for (int c = 0; c < channels; c++) {
        const double mean = sum[c] / n, variance = fmax(sum_of_squares[c] / n - mean * mean, 0);
        set_coefficients(call, c, mean, variance);
        running_mean[c] += (float)(momentum * (mean - running_mean[c]));
        if (n > 1) // one value says nothing about the spread
            running_var[c] += (float)(momentum * (variance * n / (n - 1) - running_var[c]));
    }
    *param(call, BATCHES_TRACKED) += 1;
}

// With g the output's gradient and z the normalised input, the input's gradient is
// scale * (g - mean(g) - z * mean(g * z)).
static void backward(const grd_call *call) {
    const int channels = call->node->shape.channels;
    const double n = values_per_channel(call);
    const double *sum = totals(call), *sum_against_input = sum + channels;
    for (int c = 0; c < channels; c++) {
        const double mean = row(call, GRD_MEAN)[c], scale = row(call, GRD_SCALE)[c];
        const double inverse = row(call, GRD_INVERSE_DEVIATION)[c];
        const double sum_against_z = (sum_against_input[c] - mean * sum[c]) * inverse;
        call->param_grads[WEIGHT][c] = (float)sum_against_z;
        call->param_grads[BIAS][c] = (float)sum[c];
        const float slope = (float)(-scale * inverse * sum_against_z / n);
        row(call, GRD_GRAD_SLOPE)[c] = slope;
        row(call, GRD_GRAD_OFFSET)[c] = (float)(-scale * sum[c] / n - slope * mean);
    }
}

static size_t saved(const grd_call *call) {
    return GRD_COEFFICIENT_ROWS * (size_t)call->node->shape.channels;
}

static size_t scratch(const grd_call *call) {
    return 2 * (size_t)call->node->shape.channels * sizeof(double) / sizeof(float);
}

static const grd_op op = {.name = "batch-norm",
                          .traits = GRD_NORMALISES | GRD_READS_STORED,
                          .saved = saved,
                          .scratch = scratch,
                          .forward = forward,
                          .backward = backward};

grd_tensor *grd_batch_norm(grd_tensor *x, grd_norm_params params) {
    if (!grd_usable(x)) return NULL;
    const grd_tensor node = {.op = &op,
                             .inputs = {x},
                             .params = {params.weight, params.bias, params.running_mean,
                                        params.running_var, params.batches_tracked},
                             .shape = x->shape,
                             .settings = {params.epsilon, params.momentum}};
    for (int i = 0; i < BATCHES_TRACKED; i++)
        if (node.params[i]->size != (size_t)x->shape.channels)
            return grd_graph_refuse(x->graph, "%s needs %d values", node.params[i]->name,
                                    x->shape.channels);
    return grd_graph_add(node);
}
