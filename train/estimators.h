// The bias and variance of four ways to estimate a gradient from noisy ones.
//
// Both are expectations over the noise. So each estimator runs as many replicas, which follow the
// same true gradients and draw their noise independently. The estimators are the optimizers' own
// rules: an estimate is the step that one takes at a rate of 1.
#ifndef GRADUS_ESTIMATORS_H
#define GRADUS_ESTIMATORS_H

#include <gradus/optim.h>

typedef enum {
    GRD_PLAIN_SGD,
    GRD_MOVING_AVERAGE,
    GRD_CLASSICAL_MOMENTUM,
    GRD_SGDF_FILTER,
    GRD_ESTIMATORS
} grd_estimator;

typedef struct {
    int size, replicas;
    float *gradients; // [replicas][size], for the caller to fill before each step
    grd_graph *graph;
    grd_optimizer *rules[GRD_ESTIMATORS];
} grd_estimators;

// Needs two replicas or more. Start from {}, and close it even if this fails.
bool grd_estimators_open(grd_estimators *e, const grd_device *device, int size, int replicas,
                         double beta, grd_error *error);
void grd_estimators_close(grd_estimators *e);

// Means over the values. Both are unbiased, so a small bias_squared can come out below zero.
typedef struct {
    double bias_squared, variance;
} grd_estimate_error;

// Advances one estimator, and measures it against the true gradient. `sample`, unless it is NULL,
// gets the first replica's estimate.
grd_estimate_error grd_estimators_step(const grd_estimators *e, grd_estimator which,
                                       const float *truth, float *sample);

#endif
