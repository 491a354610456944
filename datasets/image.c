// From bytes to floats: an image is cropped, flipped, normalised and made channels-last at once.
#include "datasets/loader.h"
#include "src/base.h"

#include <math.h>
#include <string.h>

enum { CROP_PADDING = 4, REFLECTED_PADDING = 2 };
enum { DRAW_DOWN, DRAW_RIGHT, DRAW_FLIP, DRAW_HOLE_Y, DRAW_HOLE_X, DRAW_WINDOWS };

typedef struct {
    const uint8_t *bytes;
    grd_shape shape;
    const grd_augmentation *augmentation;
    const grd_levels *levels;
    grd_key key; // of its own draws
    bool flip;
} image;

static int shift(const image *im, int draw) {
    const int most = im->augmentation->crop             ? CROP_PADDING
                     : im->augmentation->reflected_crop ? REFLECTED_PADDING
                                                        : 0;
    return most ? grd_random_below(im->key, draw, 2 * most + 1) - most : 0;
}

static void make_shifted(const image *im, float *pixels) {
    const int height = im->shape.height, width = im->shape.width;
    const int down = shift(im, DRAW_DOWN), right = shift(im, DRAW_RIGHT);
    const ptrdiff_t channels = im->shape.channels, step = im->flip ? -channels : channels;
    const bool reflects = im->augmentation->reflected_crop;
    const uint8_t *plane = im->bytes;
    for (int c = 0; c < channels; c++, plane += (size_t)height * width)
        for (int y = 0; y < height; y++) {
            const float *levels = im->levels->of[c];
            float *to = pixels + ((ptrdiff_t)y * width + (im->flip ? width - 1 : 0)) * channels + c;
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

typedef struct {
    int top, left, height, width;
} window;

// As Szegedy et al. draw it: any area from 8%, and proportions from 3:4 to 4:3. A window that does
// not fit is drawn again, and at last the whole image is taken.
static window draw_window(grd_key key, grd_shape shape) {
    for (uint64_t draw = DRAW_WINDOWS; draw < DRAW_WINDOWS + 40; draw += 4) {
        const double area =
            (0.08 + 0.92 * grd_random_uniform(key, draw)) * shape.height * shape.width;
        const double ratio = pow(4.0 / 3, 2 * grd_random_uniform(key, draw + 1) - 1);
        const int height = (int)lround(sqrt(area / ratio)), width = (int)lround(sqrt(area * ratio));
        if (height >= 1 && height <= shape.height && width >= 1 && width <= shape.width)
            return (window){grd_random_below(key, draw + 2, shape.height - height + 1),
                            grd_random_below(key, draw + 3, shape.width - width + 1), height,
                            width};
    }
    return (window){0, 0, shape.height, shape.width};
}

// Between two neighbouring pixels.
typedef struct {
    int first, second;
    float share; // of the second
} between;

static between locate(int at, int size, int begin, int length) {
    const float place = fmaxf(((float)at + 0.5F) * (float)length / (float)size - 0.5F, 0);
    return (between){begin + (int)place, begin + grd_min((int)place + 1, length - 1),
                     place - (float)(int)place};
}

static float mix(float first, float second, float share) {
    return first + share * (second - first);
}

// Bilinear, since a window is only ever enlarged.
static void make_resized(const image *im, float *pixels) {
    const grd_shape shape = im->shape;
    const window w = draw_window(im->key, shape);
    between columns[GRD_MAX_SIDE];
    for (int x = 0; x < shape.width; x++)
        columns[x] = locate(im->flip ? shape.width - 1 - x : x, shape.width, w.left, w.width);
    const uint8_t *plane = im->bytes;
    for (int c = 0; c < shape.channels; c++, plane += (size_t)shape.height * shape.width)
        for (int y = 0; y < shape.height; y++) {
            const between row = locate(y, shape.height, w.top, w.height);
            const uint8_t *above = plane + (size_t)row.first * shape.width,
                          *below = plane + (size_t)row.second * shape.width;
            const float *levels = im->levels->of[c];
            float *to = pixels + (size_t)y * shape.width * shape.channels + c;
            for (const between *x = columns; x < columns + shape.width; x++, to += shape.channels)
                *to = mix(mix(levels[above[x->first]], levels[above[x->second]], x->share),
                          mix(levels[below[x->first]], levels[below[x->second]], x->share),
                          row.share);
        }
}

// DeVries and Taylor's: the square's middle is anywhere in the image.
static void cut_out(grd_key key, grd_shape shape, float *pixels) {
    const int reach = grd_min(shape.height, shape.width) / 4;
    const int y = grd_random_below(key, DRAW_HOLE_Y, shape.height),
              x = grd_random_below(key, DRAW_HOLE_X, shape.width);
    const int left = grd_max(x - reach, 0), width = grd_min(x + reach, shape.width) - left;
    for (int row = grd_max(y - reach, 0); row < grd_min(y + reach, shape.height); row++)
        memset(pixels + ((size_t)row * shape.width + left) * shape.channels, 0,
               sizeof(float) * width * shape.channels);
}

static bool is_mirrored(const grd_augmentation *a, int index, grd_key key) {
    if (a->alternating_flip) return (grd_random_below(a->flip_key, index, 2) + a->epoch) % 2;
    return a->flip && grd_random_below(key, DRAW_FLIP, 2);
}

void grd_make_image(const grd_images *images, int index, const grd_augmentation *augmentation,
                    const grd_levels *levels, float *pixels) {
    const grd_key key = grd_key_at(augmentation->key, (uint64_t)index);
    const image im = {images->pixels + grd_shape_size(images->shape) * index,
                      images->shape,
                      augmentation,
                      levels,
                      key,
                      is_mirrored(augmentation, index, key)};
    (augmentation->resized_crop ? make_resized : make_shifted)(&im, pixels);
    if (augmentation->cutout) cut_out(key, im.shape, pixels);
}
