// From bytes to a batch: each image is cropped, flipped, normalised and made channels-last at once.
#include <gradus/data.h>

#include "src/base.h"

#include <math.h>
#include <string.h>

enum { CROP_PADDING = 4, IMAGES_PER_TASK = 8 };
enum { DRAW_DOWN, DRAW_RIGHT, DRAW_FLIP, DRAW_HOLE_Y, DRAW_HOLE_X, DRAW_WINDOWS };

typedef struct {
    const grd_subset *batch;
    const grd_transform *transform;
    float *pixels;
    float levels[GRD_MAX_CHANNELS][UINT8_MAX + 1]; // each byte, normalised
} batch_job;

static int shift(const grd_transform *transform, grd_key key, int draw) {
    return transform->crop ? grd_random_below(key, draw, 2 * CROP_PADDING + 1) - CROP_PADDING : 0;
}

static void make_image(const batch_job *job, int index, float *pixels) {
    const grd_images *images = job->batch->images;
    const int height = images->shape.height, width = images->shape.width;
    const ptrdiff_t channels = images->shape.channels;
    const grd_key key = grd_key_at(job->transform->key, (uint64_t)index);
    const int down = shift(job->transform, key, DRAW_DOWN),
              right = shift(job->transform, key, DRAW_RIGHT);
    const bool flip = job->transform->flip && grd_random_below(key, DRAW_FLIP, 2);
    const ptrdiff_t step = flip ? -channels : channels;

    const uint8_t *plane = images->pixels + grd_shape_size(images->shape) * index;
    for (int c = 0; c < channels; c++, plane += (size_t)height * width)
        for (int y = 0; y < height; y++) {
            const float *levels = job->levels[c];
            float *to = pixels + ((ptrdiff_t)y * width + (flip ? width - 1 : 0)) * channels + c;
            const bool inside = y + down >= 0 && y + down < height;
            const int begin = grd_clamp(-right, 0, width),
                      end = inside ? grd_min(width - right, width) : 0;
            const ptrdiff_t from = (ptrdiff_t)(y + down) * width + right;
            int x = 0;
            for (; x < begin; x++) to[x * step] = levels[0];
            for (; x < end; x++) to[x * step] = levels[plane[from + x]];
            for (; x < width; x++) to[x * step] = levels[0];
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
static void make_resized_image(const batch_job *job, int index, float *pixels) {
    const grd_images *images = job->batch->images;
    const grd_shape shape = images->shape;
    const grd_key key = grd_key_at(job->transform->key, (uint64_t)index);
    const window w = draw_window(key, shape);
    const bool flip = job->transform->flip && grd_random_below(key, DRAW_FLIP, 2);
    between columns[GRD_MAX_SIDE];
    for (int x = 0; x < shape.width; x++)
        columns[x] = locate(flip ? shape.width - 1 - x : x, shape.width, w.left, w.width);
    const uint8_t *plane = images->pixels + grd_shape_size(shape) * index;
    for (int c = 0; c < shape.channels; c++, plane += (size_t)shape.height * shape.width)
        for (int y = 0; y < shape.height; y++) {
            const between row = locate(y, shape.height, w.top, w.height);
            const uint8_t *above = plane + (size_t)row.first * shape.width,
                          *below = plane + (size_t)row.second * shape.width;
            const float *levels = job->levels[c];
            float *to = pixels + (size_t)y * shape.width * shape.channels + c;
            for (const between *x = columns; x < columns + shape.width; x++, to += shape.channels)
                *to = mix(mix(levels[above[x->first]], levels[above[x->second]], x->share),
                          mix(levels[below[x->first]], levels[below[x->second]], x->share),
                          row.share);
        }
}

// DeVries and Taylor's: the square's middle is anywhere in the image.
static void cut_out(const batch_job *job, int index, float *pixels) {
    const grd_shape shape = job->batch->images->shape;
    const grd_key key = grd_key_at(job->transform->key, (uint64_t)index);
    const int reach = grd_min(shape.height, shape.width) / 4;
    const int y = grd_random_below(key, DRAW_HOLE_Y, shape.height),
              x = grd_random_below(key, DRAW_HOLE_X, shape.width);
    const int left = grd_max(x - reach, 0), width = grd_min(x + reach, shape.width) - left;
    for (int row = grd_max(y - reach, 0); row < grd_min(y + reach, shape.height); row++)
        memset(pixels + ((size_t)row * shape.width + left) * shape.channels, 0,
               sizeof(float) * width * shape.channels);
}

static void make_images(const void *context, int task, int thread) {
    (void)thread;
    const batch_job *job = context;
    const size_t size = grd_shape_size(job->batch->images->shape);
    const int end = grd_min(job->batch->count, (task + 1) * IMAGES_PER_TASK);
    for (int i = task * IMAGES_PER_TASK; i < end; i++) {
        (job->transform->resized_crop ? make_resized_image : make_image)(
            job, job->batch->indices[i], job->pixels + size * i);
        if (job->transform->cutout) cut_out(job, job->batch->indices[i], job->pixels + size * i);
    }
}

void grd_make_batch(const grd_device *device, const grd_subset *batch,
                    const grd_transform *transform, float *pixels, float *labels) {
    batch_job job = {batch, transform, .pixels = pixels};
    const grd_normalisation *n = &transform->normalisation;
    for (int c = 0; c < batch->images->shape.channels; c++)
        for (int byte = 0; byte <= UINT8_MAX; byte++)
            job.levels[c][byte] = (float)(((double)byte / UINT8_MAX - n->mean[c]) / n->std[c]);
    grd_parallel(device, grd_ceil_div(batch->count, IMAGES_PER_TASK), make_images, &job);
    for (int i = 0; i < batch->count; i++)
        labels[i] = (float)batch->images->labels[batch->indices[i]];
}
