// Images that come as rows of numbers: their scale, their shape and the order of their channels.
#include "datasets/format.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

bool grd_pixel_scale(double least, double most, double *scale, grd_error *error) {
    *scale = most <= 1 ? UINT8_MAX : 1;
    return (least >= 0 && most <= UINT8_MAX) ||
           GRD_FAIL(error,
                    "its pixels run from %g to %g; store them from 0 to 255 or from 0 to 1, since "
                    "Gradus does the normalising",
                    least, most);
}

// From [height][width][channels] to [channels][height][width], in place.
static bool make_planar(grd_images *images, grd_error *error) {
    const size_t size = grd_shape_size(images->shape), channels = images->shape.channels,
                 plane = size / channels;
    uint8_t *copy = grd_alloc(size, 1, error);
    for (size_t i = 0; copy && channels > 1 && i < (size_t)images->count; i++) {
        uint8_t *image = images->pixels + size * i;
        memcpy(copy, image, size);
        for (size_t c = 0; c < channels; c++)
            for (size_t at = 0; at < plane; at++) image[c * plane + at] = copy[at * channels + c];
    }
    free(copy);
    return copy != NULL;
}

static int whole_root(int number) {
    const int root = (int)lround(sqrt(number));
    return root * root == number ? root : 0;
}

// How much values differ from those `distance` further on.
static double roughness(const grd_images *images, size_t distance) {
    const size_t count = grd_shape_size(images->shape) * grd_min(images->count, 200);
    double sum = 0;
    for (size_t i = distance; i < count; i++)
        sum += abs(images->pixels[i] - images->pixels[i - distance]);
    return sum;
}

// A pixel is like the one below it, which lies a side further on in a plane, and three between
// interleaved channels.
static bool guess_shape(const grd_images *images, grd_shape *shape, bool *interleaved,
                        grd_error *error) {
    const int values = images->shape.width, grey = whole_root(values),
              side = values % 3 ? 0 : whole_root(values / 3);
    *shape = grey ? (grd_shape){1, grey, grey} : (grd_shape){3, side, side};
    if (grey) return true;
    if (!side)
        return GRD_REFUSE(
            error, "%d values make no square image; give --row-shape, as in 28x32 or 3x28x32",
            values);
    const double planes = roughness(images, side), pixels = roughness(images, (size_t)3 * side);
    *interleaved = pixels < planes;
    return fmin(planes, pixels) < 0.9 * fmax(planes, pixels) ||
           GRD_REFUSE(error,
                      "its rows may hold colour planes or whole pixels; give --row-shape 3x%dx%d "
                      "or %dx%dx3",
                      side, side, side, side);
}

static bool given_shape(const int sizes[3], int values, grd_shape *shape, bool *interleaved,
                        grd_error *error) {
    *interleaved = sizes[2] && sizes[0] > GRD_MAX_CHANNELS;
    *shape = !sizes[2]      ? (grd_shape){1, sizes[0], sizes[1]}
             : *interleaved ? (grd_shape){sizes[2], sizes[0], sizes[1]}
                            : (grd_shape){sizes[0], sizes[1], sizes[2]};
    return (shape->channels <= GRD_MAX_CHANNELS && grd_shape_size(*shape) == (size_t)values) ||
           GRD_REFUSE(
               error,
               "row-shape: its rows have %d values, which are not %s with at most %d channels",
               values, grd_shape_text(*shape).text, GRD_MAX_CHANNELS);
}

bool grd_shape_rows(const grd_loading *loading, grd_error *error) {
    const grd_images *train = &loading->dataset->train;
    const int values = train->shape.width, *sizes = loading->options->row_shape;
    grd_shape shape;
    bool interleaved = false;
    if (train->count == 0) return true;
    if (sizes[0] ? !given_shape(sizes, values, &shape, &interleaved, error)
                 : !guess_shape(train, &shape, &interleaved, error))
        return false;
    for (int part = 0; part < GRD_NO_PART; part++) {
        grd_images *images = grd_part_of(loading->dataset, (grd_part)part);
        if (images->shape.height != 1 || images->shape.width != values) continue;
        images->shape = shape;
        if (interleaved && !make_planar(images, error)) return false;
    }
    return true;
}
