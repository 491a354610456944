// A loaded dataset that runs can share, with what has been measured of it.
#ifndef GRADUS_TRAIN_DATA_H
#define GRADUS_TRAIN_DATA_H

#include <gradus/data.h>

enum { GRD_REMEMBERED_SUBSETS = 64 };

// Start from {}. The calls below are for one thread at a time.
typedef struct {
    grd_dataset *dataset;
    bool has_fingerprint;
    uint32_t fingerprint;
    struct {
        uint64_t subset; // a hash of its indices
        grd_normalisation normalisation;
    } measured[GRD_REMEMBERED_SUBSETS];
    int measurements;
} grd_data;

uint32_t grd_data_fingerprint(grd_data *data);

// Of some of the training images.
grd_normalisation grd_data_measure(grd_data *data, const grd_device *device,
                                   const grd_subset *subset);

#endif
