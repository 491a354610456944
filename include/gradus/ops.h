// The differentiable operations. Each returns NULL once its graph has failed.
#ifndef GRADUS_OPS_H
#define GRADUS_OPS_H

#include "graph.h"

GRD_BEGIN

// weight: [out, in, height, width]. bias: [out] or NULL.
grd_tensor *grd_conv2d(grd_tensor *x, grd_param *weight, grd_param *bias, int stride, int padding);

// Flattens x. weight: [out, channels * height * width], with taps = height * width.
grd_tensor *grd_linear(grd_tensor *x, grd_param *weight, grd_param *bias);

typedef struct {
    grd_param *weight, *bias, *running_mean, *running_var; // each [channels]
    grd_param *batches_tracked;                            // []
    float epsilon, momentum;
} grd_norm_params;

grd_tensor *grd_batch_norm(grd_tensor *x, grd_norm_params params);

grd_tensor *grd_relu(grd_tensor *x);
grd_tensor *grd_gelu(grd_tensor *x);
grd_tensor *grd_add(grd_tensor *a, grd_tensor *b);

// The channels of a, then those of b.
grd_tensor *grd_concat(grd_tensor *a, grd_tensor *b);

grd_tensor *grd_max_pool(grd_tensor *x, int size, int stride, int padding);
grd_tensor *grd_avg_pool(grd_tensor *x, int size, int stride);

// Averages down (or repeats up) to size x size, as PyTorch does. Size 1 is the global average.
grd_tensor *grd_adaptive_avg_pool(grd_tensor *x, int size);

// In training, zeroes each value with probability `rate` and scales the rest to keep the mean.
grd_tensor *grd_dropout(grd_tensor *x, float rate);

// He et al.'s shortcut: every stride-th pixel, with zero channels added equally on both sides.
grd_tensor *grd_shortcut(grd_tensor *x, int channels, int stride);

// The loss of each sample. `labels` is a 1x1x1 input that holds the class's number.
grd_tensor *grd_cross_entropy(grd_tensor *logits, grd_tensor *labels, float smoothing);

GRD_END

#endif
