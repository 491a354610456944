// Batches, and the loader that deals them from a dataset.
#ifndef GRADUS_BATCH_H
#define GRADUS_BATCH_H

#include "data.h"

GRD_BEGIN

// Any number of samples. It only points at them, so copy it freely. The calls below make one.
typedef struct {
    int first, count;
    const grd_images *images; // either these, to be augmented and normalised when they are used,
    const int *indices;       // in this order, or with NULL in their own,
    const struct grd_augmentation *augmentation;
    const float *values; // or these, as they are
    const int *labels;
} grd_batch;

grd_batch grd_batch_of_images(const grd_images *images);
grd_batch grd_batch_of_subset(const grd_subset *subset);

// values: [count][channels][height][width]. labels: [count], or NULL where they are not scored.
grd_batch grd_batch_of_floats(const float *values, const int *labels, int count);

// At most `count` samples, from `first` on.
grd_batch grd_batch_part(grd_batch batch, int first, int count);

// For a plan of your own: fills values [count][height][width][channels], and labels [count] unless
// that is NULL. `shape` is that of a sample.
void grd_batch_fill(const grd_device *device, grd_batch batch, grd_shape shape,
                    const grd_normalisation *normalisation, float *values, float *labels);

// Zero is the default of each.
typedef struct {
    int batch_size;           // 128
    const char *augment;      // as after --augment, such as "crop,flip"; none by default
    bool in_order;            // do not shuffle
    uint64_t seed;            // with the epoch, decides the order and the augmentation
    const grd_subset *subset; // of the dataset's images; by default its training part
} grd_loader_options;

typedef struct grd_loader grd_loader;

// The dataset must outlive the loader. `options` may be NULL.
grd_loader *grd_loader_create(const grd_dataset *dataset, const grd_loader_options *options,
                              grd_error *error);
void grd_loader_free(grd_loader *loader);

// False at the end of an epoch, whose last batch may be smaller. The call after that begins the
// next, and the old epoch's batches are then void.
bool grd_loader_next(grd_loader *loader, grd_batch *batch);

// Goes to an epoch, counted from 1, with its first `done` images dealt already.
void grd_loader_seek(grd_loader *loader, int epoch, int done);

GRD_END

#endif
