// From bytes to floats: an image is cropped, flipped, normalised and made channels-last at once.
#include "datasets/loader.h"
#include "src/base.h"

#include <string.h>

typedef struct {
    const uint8_t *bytes;
    grd_shape shape;
    const grd_levels *levels;
    grd_placement place;
} image;

static void make_shifted(const image *im, float *pixels) {
    const int height = im->shape.height, width = im->shape.width;
    const int down = im->place.down, right = im->place.right;
    const ptrdiff_t channels = im->shape.channels, step = im->place.flip ? -channels : channels;
    const bool reflects = im->place.reflects;
    const uint8_t *plane = im->bytes;
    for (int c = 0; c < channels; c++, plane += (size_t)height * width)
        for (int y = 0; y < height; y++) {
            const float *levels = im->levels->of[c];
            float *to =
                pixels + ((ptrdiff_t)y * width + (im->place.flip ? width - 1 : 0)) * channels + c;
            const bool inside = reflects || (y + down >= 0 && y + down < height);
            const int begin = grd_clamp(-right, 0, width),
                      end = inside ? grd_min(width - right, width) : 0;
            const uint8_t *row = plane + (ptrdiff_t)grd_reflect(y + down, height) * width;
            int x = 0;
            for (; x < begin; x++)
                to[x * step] = levels[reflects ? row[grd_reflect(x + right, width)] : 0];
            for (; x < end; x++) to[x * step] = levels[row[x + right]];
            for (; x < width; x++)
                to[x * step] = levels[reflects ? row[grd_reflect(x + right, width)] : 0];
        }
}

static void make_resized(const image *im, float *pixels) {
    const grd_shape shape = im->shape;
    const grd_window w = im->place.part;
    grd_between columns[GRD_MAX_SIDE];
    for (int x = 0; x < shape.width; x++)
        columns[x] =
            grd_locate(im->place.flip ? shape.width - 1 - x : x, shape.width, w.left, w.width);
    const uint8_t *plane = im->bytes;
    for (int c = 0; c < shape.channels; c++, plane += (size_t)shape.height * shape.width)
        for (int y = 0; y < shape.height; y++) {
            const grd_between row = grd_locate(y, shape.height, w.top, w.height);
            float *to = pixels + (size_t)y * shape.width * shape.channels + c;
            for (int x = 0; x < shape.width; x++, to += shape.channels)
                *to = grd_interpolate(plane, shape.width, im->levels->of[c], row, columns[x]);
        }
}

void grd_make_image(const grd_images *images, grd_placement place, const grd_levels *levels,
                    float *pixels) {
    const grd_shape shape = images->shape;
    const image im = {images->pixels + grd_shape_size(shape) * place.index, shape, levels, place};
    (place.part.height ? make_resized : make_shifted)(&im, pixels);
    for (int row = place.hole.top; row < place.hole.top + place.hole.height; row++)
        memset(pixels + ((size_t)row * shape.width + place.hole.left) * shape.channels, 0,
               sizeof(float) * place.hole.width * shape.channels);
}
