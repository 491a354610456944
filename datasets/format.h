// What a dataset format is, and what its readers share.
#ifndef GRADUS_FORMAT_H
#define GRADUS_FORMAT_H

#include <gradus/data.h>

#include "src/base.h"
#include "src/files.h"

typedef struct {
    const char *files; // what a user should put in the folder
    // True if any of its files is there, so that `load` can name a missing one.
    bool (*recognises)(const char *folder);
    // Fills both parts. It may set the classes and their names; else they follow from the labels.
    bool (*load)(const char *folder, grd_dataset *dataset, grd_error *error);
} grd_format;

extern const grd_format grd_idx_format, grd_cifar10_format, grd_cifar100_format;

// Makes room for `count` images of images->shape, and keeps those already there.
bool grd_images_reserve(grd_images *images, size_t count, grd_error *error);

#endif
