// From bytes to a batch: each image is cropped, flipped, normalised and made channels-last at once.
#include <gradus/data.h>

#include "src/base.h"

enum { CROP_PADDING = 4, IMAGES_PER_TASK = 8 };
enum { DRAW_DOWN, DRAW_RIGHT, DRAW_FLIP };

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

static void make_images(const void *context, int task, int thread) {
    (void)thread;
    const batch_job *job = context;
    const size_t size = grd_shape_size(job->batch->images->shape);
    const int end = grd_min(job->batch->count, (task + 1) * IMAGES_PER_TASK);
    for (int i = task * IMAGES_PER_TASK; i < end; i++)
        make_image(job, job->batch->indices[i], job->pixels + size * i);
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
