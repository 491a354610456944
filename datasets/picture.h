// One image file, decoded by stb_image and turned upright.
#ifndef GRADUS_PICTURE_H
#define GRADUS_PICTURE_H

#include <gradus/graph.h>

#include "datasets/tree.h"

enum { GRD_MAX_PICTURE_PIXELS = 200000000 };

// Whether the name is that of an image, even of a kind that cannot be read, or may be one's.
bool grd_is_picture_name(const char *path);
bool grd_may_be_picture(const char *path);

extern const char grd_no_memory[]; // a cause that is not the file's fault

// These give the cause of a failure, or NULL. Any thread may call them.

// Upright, from the header. It has 1 channel or 3.
const char *grd_picture_measure(const grd_tree *tree, const grd_member *member, grd_shape *shape);

// Fills [channels][height][width], as grd_fit_image does. What is transparent becomes white.
const char *grd_picture_load(const grd_tree *tree, const grd_member *member, grd_shape shape,
                             uint8_t *pixels);

// From 1 to 8, as the EXIF data in a JPEG or PNG file numbers them.
int grd_picture_orientation(const uint8_t *bytes, size_t size);

#endif
