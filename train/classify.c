// From samples to logits, and from those to classes.
#include "datasets/loader.h"
#include "datasets/picture.h"
#include "train/classifier.h"

#include <math.h>
#include <stdlib.h>

grd_shape grd_classifier_input(const grd_classifier *classifier) { return classifier->shape; }
int grd_classifier_classes(const grd_classifier *classifier) { return classifier->classes; }

const char *grd_class_name(const grd_classifier *classifier, int index) {
    return json_string_value(json_array_get(classifier->class_names, index));
}

bool grd_classify(grd_classifier *classifier, grd_batch batch, float *logits, grd_error *error) {
    if (!grd_batch_check(batch, classifier->shape, 0, error)) return false;
    grd_views_predict(&classifier->views, batch, logits);
    return grd_device_check(&classifier->device, error);
}

bool grd_classify_file(grd_classifier *classifier, const char *path, float *logits,
                       grd_error *error) {
    const grd_shape shape = classifier->shape;
    const grd_images image = {shape, 1, .pixels = grd_alloc(grd_shape_size(shape), 1, error)};
    const grd_batch batch = grd_batch_of_images(&image);
    bool done = image.pixels && grd_batch_check(batch, shape, 0, error);
    const char *cause =
        done ? grd_picture_load(&(grd_tree){.count = 0}, &(grd_member){.path = (char *)path}, shape,
                                image.pixels)
             : NULL;
    if (cause) done = GRD_FAIL(error, "cannot read %s: %s", path, cause);
    done = done && grd_classify(classifier, batch, logits, error);
    free(image.pixels);
    return done;
}

int grd_best_class(const float *logits, int classes) {
    int best = 0;
    for (int c = 1; c < classes; c++)
        if (logits[c] > logits[best]) best = c;
    return best;
}

double grd_softmax(const float *logits, int classes, double *probabilities) {
    const double largest = logits[grd_best_class(logits, classes)];
    double sum = 0;
    for (int i = 0; i < classes; i++) sum += exp(logits[i] - largest);
    for (int i = 0; probabilities && i < classes; i++)
        probabilities[i] = exp(logits[i] - largest) / sum;
    return largest + log(sum);
}
