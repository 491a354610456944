// Batch normalisation. Per channel it is an affine map in both directions,
// so this file only turns sums into coefficients.
#include "src/ops/batch_norm.h"

enum { WEIGHT, BIAS, RUNNING_MEAN, RUNNING_VAR, BATCHES_TRACKED };
enum { EPSILON, MOMENTUM };

static float *param(const grd_call *call, int which) { return call->node->params[which]->value; }

// Adds up the parts of a sink's sums, into scratch memory: [2][channels].
static const double *totals(const grd_call *call) {
    const int count = 2 * call->node->shape.channels;
    double *total = (double *)(void *)call->scratch;
    for (int i = 0; i < count; i++) total[i] = call->sums[i];
    for (size_t part = 1; part < GRD_PARTS; part++)
        for (int i = 0; i < count; i++) total[i] += call->sums[part * count + i];
    return total;
}

static void either_pass(const grd_call *call) {
    const grd_shape shape = call->node->shape;
    const grd_norm norm = {.channels = shape.channels,
                           .pixels = call->batch * shape.height * shape.width,
                           .epsilon = call->node->settings[EPSILON],
                           .momentum = call->node->settings[MOMENTUM],
                           .sums = call->sums,
                           .weight = param(call, WEIGHT),
                           .bias = param(call, BIAS),
                           .running_mean = param(call, RUNNING_MEAN),
                           .running_var = param(call, RUNNING_VAR),
                           .batches_tracked = param(call, BATCHES_TRACKED),
                           .weight_grad = call->param_grads[WEIGHT],
                           .bias_grad = call->param_grads[BIAS],
                           .coefficients = call->saved};
    if (call->device->gpu) {
        call->device->gpu->normalise(&norm);
        return;
    }
    const double *total = call->sums ? totals(call) : NULL;
    for (int c = 0; c < shape.channels; c++)
        grd_norm_channel(&norm, c, total ? total[c] : 0, total ? total[shape.channels + c] : 0);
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
                          .forward = either_pass,
                          .backward = either_pass};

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
