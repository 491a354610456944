// Datasets: labelled images, kept as bytes.
#ifndef GRADUS_DATA_H
#define GRADUS_DATA_H

#include "graph.h"
#include "options.h"

GRD_BEGIN

enum { GRD_MAX_CHANNELS = 4, GRD_MAX_IMAGES = 100000000, GRD_MAX_CLASSES = 32768 };

typedef struct {
    grd_shape shape;
    int count, capacity;
    uint8_t *pixels; // [count][channels][height][width]
    int *labels;     // [count]
} grd_images;

typedef struct {
    const char *name; // if it was opened by a known name, else NULL
    const char *format;
    grd_images train, validation, test; // most have no validation images
    bool held_out; // it had no test part, so a fifth of the training images became one
    int classes;
    char **class_names; // in UTF-8
    char notes[16384];  // lines that tell the user what was left out or decided
} grd_dataset;

extern const grd_registry grd_datasets;

// Zero is the default of each.
typedef struct {
    // Where names are looked for, instead of $GRADUS_DATA_DIR, the XDG cache and Debian's folder.
    const char *folder;
    const char *part;   // only files whose path contains this
    const char *labels; // "coarse" for CIFAR-100; a CSV column's name, "first" or "last"
    int row_shape[3];   // of flat rows: height and width, with any channels before or after them
    grd_shape shape;    // to bring the images to: their channels, or their size, or both
    int threads;

    bool fetches;       // a known name that is not on disk
    const char *mirror; // the address of a folder with its files, instead of $GRADUS_MIRROR
    // With the address and -1 as a download begins, then its file's name and 0 to 1.
    void (*on_download)(void *context, const char *name, double done);
    void *context;
} grd_data_options;

// `what` is a known name, or a folder, archive or file that is recognised by its content. `options`
// may be NULL.
grd_dataset *grd_dataset_open(const char *what, const grd_data_options *options, grd_error *error);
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

GRD_END

#endif
