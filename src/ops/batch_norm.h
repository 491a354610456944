// Batch normalisation of one channel, as PyTorch defines it: from sums to coefficients.
#ifndef GRADUS_BATCH_NORM_H
#define GRADUS_BATCH_NORM_H

#include "src/op.h"

#include <math.h>

typedef struct grd_norm {
    int channels, pixels; // the second of the whole batch
    double epsilon, momentum;
    const double *sums; // NULL outside training
    const float *weight, *bias;
    float *running_mean, *running_var, *batches_tracked;
    float *weight_grad, *bias_grad; // NULL in the forward pass
    float *coefficients;            // [GRD_COEFFICIENT_ROWS][channels]
} grd_norm;

GRD_INLINE float *grd_norm_at(const grd_norm *norm, grd_coefficient row, int c) {
    return norm->coefficients + (size_t)row * norm->channels + c;
}

GRD_INLINE void grd_norm_set(const grd_norm *norm, int c, double mean, double variance) {
    const double inverse = 1 / sqrt(variance + norm->epsilon), bias = norm->bias[c];
    const float scale = (float)(norm->weight[c] * inverse);
    *grd_norm_at(norm, GRD_MEAN, c) = (float)mean;
    *grd_norm_at(norm, GRD_INVERSE_DEVIATION, c) = (float)inverse;
    *grd_norm_at(norm, GRD_SCALE, c) = scale;
    *grd_norm_at(norm, GRD_SHIFT, c) = (float)(bias - mean * scale);
}

GRD_INLINE void grd_norm_forward(const grd_norm *norm, int c, double sum, double sum_of_squares) {
    const double n = norm->pixels, mean = sum / n;
    const double variance = fmax(sum_of_squares / n - mean * mean, 0.0);
    const float old_mean = norm->running_mean[c], old_var = norm->running_var[c];
    grd_norm_set(norm, c, mean, variance);
    norm->running_mean[c] = old_mean + (float)(norm->momentum * (mean - old_mean));
    if (n > 1) // one value says nothing about the spread
        norm->running_var[c] =
            old_var + (float)(norm->momentum * (variance * n / (n - 1) - old_var));
    if (c == 0) *norm->batches_tracked += 1;
}

// With g the output's gradient and z the normalised input, the input's gradient is
// scale * (g - mean(g) - z * mean(g * z)).
GRD_INLINE void grd_norm_backward(const grd_norm *norm, int c, double sum,
                                  double sum_against_input) {
    const double n = norm->pixels;
    const double mean = *grd_norm_at(norm, GRD_MEAN, c), scale = *grd_norm_at(norm, GRD_SCALE, c);
    const double inverse = *grd_norm_at(norm, GRD_INVERSE_DEVIATION, c);
    const double sum_against_z = (sum_against_input - mean * sum) * inverse;
    norm->weight_grad[c] = (float)sum_against_z;
    norm->bias_grad[c] = (float)sum;
    const float slope = (float)(-scale * inverse * sum_against_z / n);
    *grd_norm_at(norm, GRD_GRAD_SLOPE, c) = slope;
    *grd_norm_at(norm, GRD_GRAD_OFFSET, c) = (float)(-scale * sum / n - slope * mean);
}

// Whichever pass it is, given the totals of the channel's two sums.
GRD_INLINE void grd_norm_channel(const grd_norm *norm, int c, double first, double second) {
    if (!norm->sums)
        grd_norm_set(norm, c, norm->running_mean[c], norm->running_var[c]);
    else if (norm->weight_grad)
        grd_norm_backward(norm, c, first, second);
    else
        grd_norm_forward(norm, c, first, second);
}

#endif
