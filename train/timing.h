// Times a learner on random data.
#ifndef GRADUS_TIMING_H
#define GRADUS_TIMING_H

#include "train/run.h"

typedef struct {
    int steps;             // that were timed
    double median_seconds; // of one step
} grd_timing;

enum { GRD_MAX_TIMED_STEPS = 10000 };

typedef enum { GRD_TIME_TRAINING, GRD_TIME_EVALUATION, GRD_TIME_UPDATE } grd_timed;

// Runs whole batches: a warm-up, then `steps` of them, or with steps = 0 as many as fit `seconds`.
// This changes the learner's weights.
grd_timing grd_time(grd_learner *learner, grd_timed what, int steps, double seconds);

// Seconds for a whole batch.
typedef struct {
    double training, evaluation;
} grd_pace;

grd_pace grd_time_pace(grd_learner *learner);

// Of the whole run.
double grd_estimate_seconds(const grd_run *run, grd_pace pace);

// The best rate that all the learner's threads reach together on products in cache, in FLOP/s.
double grd_time_limit(const grd_learner *learner);

#endif
