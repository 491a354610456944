// Inference with stored weights, without the memory that training needs. A classifier is for one
// thread at a time.
#ifndef GRADUS_CLASSIFIER_H
#define GRADUS_CLASSIFIER_H

#include "batch.h"
#include "nn.h"

GRD_BEGIN

// Zero is the default of each. A file from Gradus knows its model, input and normalisation, but not
// a network of your own.
typedef struct {
    const char *model;
    grd_network *network;
    const void *context; // for `network`
    grd_shape input;
    const grd_normalisation *normalisation;

    const char *tta; // as after --tta; by default a run folder's own
    int batch_size;  // the most that pass through at once
    grd_precision precision;
    int threads;
    const char *device; // "cpu" or "cuda"
} grd_classifier_options;

typedef struct grd_classifier grd_classifier;

// `path` is a run folder or a weights file. `options` may be NULL.
grd_classifier *grd_classifier_open(const char *path, const grd_classifier_options *options,
                                    grd_error *error);
void grd_classifier_free(grd_classifier *classifier);

grd_shape grd_classifier_input(const grd_classifier *classifier);
int grd_classifier_classes(const grd_classifier *classifier);
const char *grd_class_name(const grd_classifier *classifier, int index); // in UTF-8

// For any number of samples. logits: [count][classes].
bool grd_classify(grd_classifier *classifier, grd_batch batch, float *logits, grd_error *error);

// For an image file, which is cropped and resized to fit. logits: [classes].
bool grd_classify_file(grd_classifier *classifier, const char *path, float *logits,
                       grd_error *error);

// The class with the largest logit. Ties go to the lower class.
int grd_best_class(const float *logits, int classes);

// Fills `probabilities`, unless that is NULL, and returns the log of the exponentials' sum.
double grd_softmax(const float *logits, int classes, double *probabilities);

GRD_END

#endif
