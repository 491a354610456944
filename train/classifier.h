// Inside a classifier.
#ifndef GRADUS_TRAIN_CLASSIFIER_H
#define GRADUS_TRAIN_CLASSIFIER_H

#include <gradus/classifier.h>
#include <gradus/plan.h>

#include "train/views.h"

// Start from {}, or with a `shape` in place of the file's. Close it whatever fails.
struct grd_classifier {
    grd_device device;
    grd_precision precision;
    grd_shape shape;
    grd_normalisation normalisation;
    json_t *class_names;
    int classes, max_batch;
    grd_graph *graph;
    grd_plan *plan;
    grd_views views;
    json_t *summary; // of its run, if it came from a run folder
};

// `path` is a run folder or a weights file. The run's config.json fills in the config. For weights
// from elsewhere, the config must give the model, image size, mean and deviation.
bool grd_classifier_load(grd_classifier *c, const char *path, grd_config *config, grd_error *error);
void grd_classifier_close(grd_classifier *c);

#endif
