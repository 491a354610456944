// Times a learner on random data.
#ifndef GRADUS_TIMING_H
#define GRADUS_TIMING_H

#include "train/learner.h"

typedef struct {
    int steps;             // that were timed
    double median_seconds; // of one step
} grd_timing;

enum { GRD_MAX_TIMED_STEPS = 10000 };

// Runs whole batches through one of the learner's phases: a warm-up, then `steps` of them, or with
// steps = 0 as many as fit `seconds`. Training changes the learner's weights.
grd_timing grd_time_phase(grd_learner *learner, const grd_phase *phase, int steps, double seconds);

// The best rate that all the learner's threads reach together on products in cache, in FLOP/s.
double grd_time_limit(const grd_learner *learner);

#endif
