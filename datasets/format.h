// What a dataset format is, and what its readers share.
#ifndef GRADUS_FORMAT_H
#define GRADUS_FORMAT_H

#include <gradus/data.h>

#include "datasets/tree.h"

#include <jansson.h>

typedef struct {
    const grd_tree *tree;
    const grd_data_options *options;
    grd_dataset *dataset;
} grd_loading;

typedef struct {
    const char *name;
    const char *files; // what a user should put in the folder
    // Whether the file is one of its own. If so, `set` gets what it shares with the rest of its
    // dataset alone, such as their folder. One is enough, so that `load` can name a missing one.
    bool (*claims)(const grd_member *member, grd_path *set);
    // Fills the training part, and any others. It may set the classes and their names; else they
    // follow from the labels. `first` is the first file of the set.
    bool (*load)(const grd_loading *loading, const grd_member *first, grd_error *error);
    bool loose; // its files have no fixed names, so it yields to the other formats
    bool has_label_choice;
} grd_format;

extern const grd_format grd_idx_format, grd_cifar_format, grd_numpy_format, grd_folders_format,
    grd_csv_format;

// `path` is for messages.
grd_dataset *grd_dataset_of_tree(const grd_tree *tree, const char *path,
                                 const grd_data_options *options, grd_error *error);

grd_path grd_folder_of(const grd_member *member);

// parts.c

typedef enum { GRD_TRAIN, GRD_VALIDATION, GRD_TEST, GRD_NO_PART } grd_part;

// By the words in a name, such as seg_train or "Test Set".
grd_part grd_part_named(const char *name, size_t length);
grd_images *grd_part_of(grd_dataset *dataset, grd_part part);

// Makes room for `count` images of images->shape, and keeps those already there.
bool grd_images_reserve(grd_images *images, size_t count, grd_error *error);
void grd_images_free(grd_images *images);

// Makes room for one more, and more as they come.
bool grd_images_grow(grd_images *images, grd_error *error);

// Sees to it that there is a test part, and that all parts have one shape.
bool grd_settle_parts(grd_dataset *dataset, grd_error *error);

// For the user: one line.
void grd_dataset_note(grd_dataset *dataset, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

// classes.c

// Counts the class too. A name that is not UTF-8 has its high bytes spelled %XX.
bool grd_name_class(grd_dataset *dataset, int index, const char *name, size_t length,
                    grd_error *error);

// Sets their number, and takes their names from a file's lines unless the member is NULL.
bool grd_read_class_names(const grd_loading *loading, const grd_member *member, int classes,
                          grd_error *error);

// Labels that are text: number them as they come, with grd_class_number, and then by sorted name.
// With `keeps_numbers`, names that are all small whole numbers become the labels themselves.
int grd_class_number(json_t *seen, const char *name, size_t length, grd_error *error);
bool grd_sort_classes(grd_dataset *dataset, json_t *seen, bool keeps_numbers, grd_error *error);

// Counts the classes, and gives their numbers as names to those without.
bool grd_settle_classes(grd_dataset *dataset, grd_error *error);

// emnist.c: EMNIST, under any name that says so, is transposed, and counts its letters from 1.
bool grd_adapt_emnist(const grd_loading *loading, const grd_member *first, grd_error *error);

// rows.c: images as rows of numbers

// The factor that takes values between these to bytes.
bool grd_pixel_scale(double least, double most, double *scale, grd_error *error);

// Gives a shape to images that were read as 1 x 1 x N, in every part.
bool grd_shape_rows(const grd_loading *loading, grd_error *error);

// fit.c

// Crops the middle to the target's proportions, and resizes it. Grey and colour convert both ways.
bool grd_fit_image(const uint8_t *pixels, grd_shape shape, uint8_t *fitted, grd_shape target);

// Refuses more images than memory holds. If their shape is a `choice`, it gives one that would fit.
bool grd_check_room(size_t count, grd_shape shape, bool choice, grd_error *error);

// To the size and channels that the options ask for.
bool grd_fit_dataset(grd_dataset *dataset, const grd_data_options *options, grd_error *error);

#endif
