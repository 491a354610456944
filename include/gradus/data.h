// Labelled images, kept as bytes, and the batches made from them.
#ifndef GRADUS_DATA_H
#define GRADUS_DATA_H

#include "graph.h"
#include "options.h"

enum { GRD_MAX_CHANNELS = 4, GRD_MAX_IMAGES = 100000000, GRD_MAX_CLASSES = 256 };

typedef struct {
    grd_shape shape;
    int count;
    uint8_t *pixels; // [count][channels][height][width]
    int *labels;     // [count]
} grd_images;

typedef struct {
    const char *name; // if it was opened by a known name, else NULL
    grd_images train, test;
    int classes;
    char class_names[GRD_MAX_CLASSES][64];
} grd_dataset;

extern const grd_registry grd_datasets;

// `what` is a known name, or a folder that is recognised by its files. Names are looked for in
// `folder`; if that is NULL, in $GRADUS_DATA_DIR, the XDG cache and Debian's dataset folder.
grd_dataset *grd_dataset_open(const char *what, const char *folder, grd_error *error);
void grd_dataset_free(grd_dataset *dataset);

// The CRC-32 of all pixels and labels.
uint32_t grd_dataset_fingerprint(const grd_dataset *dataset);

// Some of the images, in some order.
typedef struct {
    const grd_images *images;
    int *indices;
    int count;
} grd_subset;

bool grd_subset_all(grd_subset *subset, const grd_images *images, grd_error *error);
void grd_subset_free(grd_subset *subset);

// Moves `count` images from `rest` to `taken`, at random but with each class in proportion. Both
// keep their order.
bool grd_subset_take(grd_subset *taken, grd_subset *rest, int count, grd_key key, grd_error *error);

// Per channel, on the 0 to 1 scale.
typedef struct {
    double mean[GRD_MAX_CHANNELS], std[GRD_MAX_CHANNELS];
} grd_normalisation;

// A constant channel gets a deviation of 1.
grd_normalisation grd_subset_measure(const grd_device *device, const grd_subset *subset);

typedef struct {
    grd_normalisation normalisation;
    bool crop;   // shift by up to 4 pixels each way, with black coming in
    bool flip;   // mirror half of the images
    grd_key key; // with the image's index, decides both
} grd_transform;

// Fills pixels [count][height][width][channels] and labels [count] from the subset's images.
void grd_make_batch(const grd_device *device, const grd_subset *batch,
                    const grd_transform *transform, float *pixels, float *labels);

#endif
