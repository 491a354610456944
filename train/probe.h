// Follows a training path, and at each step measures the estimators against the true gradient.
//
// The problem is the mean loss of some fixed batches, each with its own crops and dropout masks.
// Its true gradient is then known exactly, even under batch norm, and a batch drawn at random gives
// an unbiased one. The path trains on the first replica's draws.
#ifndef GRADUS_PROBE_H
#define GRADUS_PROBE_H

#include "train/estimators.h"
#include "train/run.h"

typedef struct {
    grd_run *run;
    int batches;
    grd_estimators estimators;
    size_t *positions; // of the watched values, in the flat gradient
    float *gradients;  // [batches][watched]
    float *truth;      // [watched]
} grd_probe;

typedef struct {
    int batches, replicas;
    int watched; // the most gradient values to follow; they are drawn evenly from the whole model
    double beta;
} grd_probe_options;

// Start from {}, and close it even if this fails.
bool grd_probe_open(grd_probe *probe, grd_run *run, grd_probe_options options, grd_error *error);
void grd_probe_close(grd_probe *probe);

typedef struct {
    double loss, true_squared; // the second is the true gradient's mean square
    grd_estimate_error errors[GRD_ESTIMATORS];
} grd_finding;

// `samples`, unless it is NULL, gets one estimate of each kind: [GRD_ESTIMATORS][watched].
grd_finding grd_probe_step(const grd_probe *probe, float *samples);

#endif
