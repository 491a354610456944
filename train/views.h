// Test-time augmentation: the mean of a network's logits over mirrored and shifted views.
#ifndef GRADUS_VIEWS_H
#define GRADUS_VIEWS_H

#include <gradus/batch.h>
#include <gradus/plan.h>

#include "train/config.h"

// A network that judges samples. Fill in its first part, open it, and close it whatever fails.
typedef struct {
    const grd_device *device;
    const grd_normalisation *normalisation;
    grd_plan *plan; // for evaluation
    const grd_tensor *images, *logits;
    int max_batch;

    bool flip, shift;
    int count;
    float *originals, *mean;
} grd_views;

// By the config's `tta`.
bool grd_views_open(grd_views *views, const grd_config *config, grd_error *error);
void grd_views_close(grd_views *views);

// How many the config asks for.
int grd_config_views(const grd_config *config);

// Returns the logits, [count][classes], of at most max_batch samples.
const float *grd_views_run(const grd_views *views, grd_batch batch);

// Fills those of any number.
void grd_views_predict(const grd_views *views, grd_batch batch, float *logits);

#endif
