// A stored model, ready to classify images.
#ifndef GRADUS_CLASSIFIER_H
#define GRADUS_CLASSIFIER_H

#include <gradus/data.h>
#include <gradus/plan.h>

#include "train/config.h"

// Start from {0}, and close it whatever fails.
typedef struct {
    grd_device device;
    grd_precision precision;
    grd_shape shape;
    grd_transform transform;
    json_t *class_names;
    int classes, max_batch;
    grd_graph *graph;
    grd_plan *plan;
    float *images, *labels;
    int *indices;
    const float *logits;
    json_t *summary; // of its run, if it came from a run folder
} grd_classifier;

// `path` is a run folder or a weights file. The run's config.json fills in the config. For weights
// from elsewhere, the config must give the model, image size, mean and deviation.
bool grd_classifier_open(grd_classifier *c, const char *path, grd_config *config, grd_error *error);
void grd_classifier_close(grd_classifier *c);

// Returns the logits, [count][classes], of at most max_batch images from `first` on.
const float *grd_classify(const grd_classifier *c, const grd_images *images, int first, int count);

// Fills `probabilities`, unless that is NULL, and returns the log of the exponentials' sum.
double grd_softmax(const float *logits, int classes, double *probabilities);

#endif
