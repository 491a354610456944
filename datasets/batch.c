// Views of samples, and their way into a plan's memory.
#include "datasets/loader.h"
#include "src/gpu.h"

#include <string.h>

enum { IMAGES_PER_TASK = 8 };

grd_batch grd_batch_of_images(const grd_images *images) {
    return (grd_batch){.count = images->count, .images = images, .labels = images->labels};
}

grd_batch grd_batch_of_subset(const grd_subset *subset) {
    return (grd_batch){0, subset->count, subset->images, subset->indices,
                       .labels = subset->images->labels};
}

grd_batch grd_batch_of_floats(const float *values, const int *labels, int count) {
    return (grd_batch){.count = count, .values = values, .labels = labels};
}

grd_batch grd_batch_part(grd_batch batch, int first, int count) {
    first = grd_clamp(first, 0, batch.count);
    batch.first += first;
    batch.count = grd_clamp(count, 0, batch.count - first);
    return batch;
}

static int index_at(const grd_batch *batch, int i) {
    return batch->indices ? batch->indices[batch->first + i] : batch->first + i;
}

int grd_batch_label(const grd_batch *batch, int i) {
    return batch->labels ? batch->labels[index_at(batch, i)] : 0;
}

bool grd_batch_check(grd_batch batch, grd_shape shape, int classes, grd_error *error) {
    if (batch.count < 1 || (!batch.images && !batch.values))
        return GRD_REFUSE(error, "the batch holds no samples");
    if (batch.images && memcmp(&batch.images->shape, &shape, sizeof shape) != 0)
        return GRD_REFUSE(error, "the batch's images are %s, and the network takes %s",
                          grd_shape_text(batch.images->shape).text, grd_shape_text(shape).text);
    if (batch.images && shape.channels > GRD_MAX_CHANNELS)
        return GRD_REFUSE(error, "images in bytes have at most %d channels; give floats instead",
                          GRD_MAX_CHANNELS);
    if (classes > 0 && !batch.labels) return GRD_REFUSE(error, "the batch has no labels");
    for (int i = 0; i < batch.count; i++) {
        const int index = index_at(&batch, i);
        if (batch.images && (index < 0 || index >= batch.images->count))
            return GRD_REFUSE(error, "the batch names image %d, and there are %d", index,
                              batch.images->count);
        if (classes > 0 && (batch.labels[index] < 0 || batch.labels[index] >= classes))
            return GRD_REFUSE(error, "sample %d has the label %d, and the classes are 0 to %d",
                              index, batch.labels[index], classes - 1);
    }
    return true;
}

typedef struct {
    grd_batch batch;
    grd_shape shape;
    float *values;
    grd_levels levels;
} fill_job;

static void interleave(const float *planes, grd_shape shape, float *values) {
    const size_t pixels = (size_t)shape.height * shape.width, channels = shape.channels;
    if (pixels == 1 || channels == 1) {
        memcpy(values, planes, sizeof(float) * pixels * channels);
        return;
    }
    for (size_t i = 0; i < pixels; i++)
        for (size_t c = 0; c < channels; c++) values[i * channels + c] = planes[c * pixels + i];
}

static grd_placement place(const grd_batch *batch, int i) {
    return grd_place_image(batch->augmentation, batch->images->shape, index_at(batch, i));
}

static void fill_some(const void *context, int task, int) {
    const fill_job *job = context;
    const grd_batch *batch = &job->batch;
    const size_t size = grd_shape_size(job->shape);
    const int end = grd_min(batch->count, (task + 1) * IMAGES_PER_TASK);
    for (int i = task * IMAGES_PER_TASK; i < end; i++)
        if (batch->images)
            grd_make_image(batch->images, place(batch, i), &job->levels, job->values + size * i);
        else
            interleave(batch->values + size * index_at(batch, i), job->shape,
                       job->values + size * i);
}

static void find_levels(const grd_normalisation *n, int channels, grd_levels *levels) {
    for (int c = 0; c < channels; c++)
        for (int byte = 0; byte <= UINT8_MAX; byte++)
            levels->of[c][byte] = (float)(((double)byte / UINT8_MAX - n->mean[c]) / n->std[c]);
}

static void fill_labels(const grd_batch *batch, float *labels) {
    for (int i = 0; labels && i < batch->count; i++) labels[i] = (float)grd_batch_label(batch, i);
}

void grd_batch_fill(const grd_device *device, grd_batch batch, grd_shape shape,
                    const grd_normalisation *normalisation, float *values, float *labels) {
    fill_job job = {batch, shape, .values = values};
    if (batch.images) find_levels(normalisation, shape.channels, &job.levels);
    grd_parallel(device, grd_ceil_div(batch.count, IMAGES_PER_TASK), fill_some, &job);
    fill_labels(&batch, labels);
}

// The GPU has the bytes, so only the draws travel.
static void make_on_gpu(const grd_gpu *gpu, grd_batch batch, const grd_normalisation *normalisation,
                        float *values) {
    const grd_shape shape = batch.images->shape;
    grd_levels levels;
    grd_placement places[GRD_GPU_IMAGES];
    find_levels(normalisation, shape.channels, &levels);
    for (int first = 0; first < batch.count; first += GRD_GPU_IMAGES) {
        const int count = grd_min(GRD_GPU_IMAGES, batch.count - first);
        for (int i = 0; i < count; i++) places[i] = place(&batch, first + i);
        gpu->make_images(&(grd_image_job){batch.images->pixels, shape.channels, shape.height,
                                          shape.width, levels.of[0], places, count,
                                          values + grd_shape_size(shape) * first});
    }
}

void grd_batch_send(const grd_device *device, grd_batch batch, grd_shape shape,
                    const grd_normalisation *normalisation, float *values, float *labels) {
    const grd_gpu *gpu = device->gpu;
    if (gpu && batch.images &&
        gpu->is_mirrored(batch.images->pixels, grd_shape_size(shape) * batch.images->count)) {
        make_on_gpu(gpu, batch, normalisation, values);
    } else {
        grd_batch_fill(device, batch, shape, normalisation, values, NULL);
        grd_send(device, values, grd_shape_size(shape) * batch.count);
    }
    fill_labels(&batch, labels);
    grd_send(device, labels, batch.count);
}
