// Inside a loader, and how it changes images.
#ifndef GRADUS_LOADER_H
#define GRADUS_LOADER_H

#include <gradus/batch.h>

#include "datasets/placement.h"

// In the order of the switches below.
#define GRD_AUGMENTATIONS "none|crop|flip|resized-crop|cutout|reflected-crop|alternating-flip"

typedef struct grd_augmentation {
    bool crop;             // shift by up to 4 pixels each way, with black coming in
    bool flip;             // mirror half of the images
    bool resized_crop;     // enlarge a random part, of 8% to all of the area
    bool cutout;           // last, set a square of half the side to the mean
    bool reflected_crop;   // shift by up to 2 pixels each way, with the edges reflected
    bool alternating_flip; // mirror half of the images, and in the next epoch the others
    grd_key key;           // of the epoch; with the image's index, decides them
    grd_key flip_key;      // of the run
    int epoch;
} grd_augmentation;

struct grd_loader {
    const grd_dataset *dataset;
    grd_subset source, order; // the second as this epoch takes the first
    grd_augmentation augmentation;
    int batch_size; // at most all of the images
    bool in_order;
    uint64_t seed;
    int epoch, done; // images; -1 once the epoch's end has been told
};

// All of the present epoch.
grd_batch grd_loader_epoch(const grd_loader *loader);

// Of its sample number `i`; 0 if it has no labels.
int grd_batch_label(const grd_batch *batch, int i);

// Refuses a batch that is empty or of another shape, and unless `classes` is 0, wrong labels.
bool grd_batch_check(grd_batch batch, grd_shape shape, int classes, grd_error *error);

// As grd_batch_fill, for memory that the device's GPU mirrors. Only the labels reach the host too.
void grd_batch_send(const grd_device *device, grd_batch batch, grd_shape shape,
                    const grd_normalisation *normalisation, float *values, float *labels);

// placement.c. `a` may be NULL.
grd_placement grd_place_image(const grd_augmentation *a, grd_shape shape, int index);

// image.c: one image of a batch, from bytes to channels-last floats.
typedef struct {
    float of[GRD_MAX_CHANNELS][UINT8_MAX + 1]; // each byte, normalised
} grd_levels;

void grd_make_image(const grd_images *images, grd_placement place, const grd_levels *levels,
                    float *pixels);

#endif
