// Test-time augmentation: the mean of a network's logits over mirrored and shifted views.
#ifndef GRADUS_VIEWS_H
#define GRADUS_VIEWS_H

#include <gradus/plan.h>

#include "train/config.h"

// Start from {0}, and close it whatever fails.
typedef struct {
    bool flip, shift;
    int count;
    grd_plan *plan;
    const grd_tensor *images, *logits;
    float *originals, *mean;
} grd_views;

// By the config's `tta`, for an evaluation plan of batches up to `max_batch`.
bool grd_views_open(grd_views *views, const grd_config *config, grd_plan *plan,
                    const grd_tensor *images, const grd_tensor *logits, int max_batch,
                    grd_error *error);
void grd_views_close(grd_views *views);

// How many the config asks for.
int grd_config_views(const grd_config *config);

// Runs the `count` samples that the plan's input holds, and returns [count][classes].
const float *grd_views_run(const grd_views *views, int count);

#endif
