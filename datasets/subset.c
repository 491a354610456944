// Choosing images, and measuring them.
#include <gradus/data.h>

#include "src/base.h"

#include <math.h>
#include <stdlib.h>

static bool make_room(grd_subset *subset, const grd_images *images, int count, grd_error *error) {
    *subset = (grd_subset){images, grd_alloc((size_t)count, sizeof(int), error), count};
    return subset->indices != NULL;
}

bool grd_subset_all(grd_subset *subset, const grd_images *images, grd_error *error) {
    if (!make_room(subset, images, images->count, error)) return false;
    for (int i = 0; i < images->count; i++) subset->indices[i] = i;
    return true;
}

void grd_subset_free(grd_subset *subset) {
    free(subset->indices);
    *subset = (grd_subset){};
}

bool grd_subset_take(grd_subset *taken, grd_subset *rest, int count, grd_key key,
                     grd_error *error) {
    const int *labels = rest->images->labels, total = rest->count;
    if (count < 0 || count > total || total == 0)
        return GRD_REFUSE(error, "cannot take %d images from %d", count, total);
    if (!make_room(taken, rest->images, count, error)) return false;
    int *left = grd_alloc(GRD_MAX_CLASSES, 2 * sizeof(int), error);
    if (!left) return false;
    int *wanted = left + GRD_MAX_CLASSES;
    for (int i = 0; i < total; i++) left[labels[rest->indices[i]]]++;
    for (int c = 0, before = 0; c < GRD_MAX_CLASSES; before += left[c++])
        wanted[c] = grd_cut(count, total, before + left[c]) - grd_cut(count, total, before);

    // Knuth's selection sampling, within each class.
    taken->count = rest->count = 0;
    for (int i = 0; i < total; i++) {
        const int index = rest->indices[i], c = labels[index];
        const bool take = grd_random_below(key, (uint64_t)index, left[c]--) < wanted[c];
        grd_subset *to = take ? taken : rest;
        to->indices[to->count++] = index;
        wanted[c] -= take;
    }
    free(left);
    return true;
}

enum { PARTS = 64, RUN = 1 << 16 }; // the squares of a run of bytes fit 32 bits

typedef struct {
    uint64_t sum, squares;
} totals;

typedef struct {
    const grd_subset *subset;
    totals (*parts)[GRD_MAX_CHANNELS];
} measure_job;

static void add_bytes(totals *t, const uint8_t *bytes, int count) {
    for (int begin = 0; begin < count; begin += RUN) {
        uint32_t sum = 0, squares = 0;
        for (int i = begin, end = grd_min(begin + RUN, count); i < end; i++) {
            sum += bytes[i];
            squares += (uint16_t)(bytes[i] * bytes[i]);
        }
        t->sum += sum;
        t->squares += squares;
    }
}

static void measure_part(const void *context, int part, int) {
    const measure_job *job = context;
    const grd_subset *subset = job->subset;
    const grd_shape shape = subset->images->shape;
    const int plane = shape.height * shape.width, end = grd_cut(subset->count, PARTS, part + 1);
    for (int i = grd_cut(subset->count, PARTS, part); i < end; i++) {
        const uint8_t *pixels = subset->images->pixels + grd_shape_size(shape) * subset->indices[i];
        for (int c = 0; c < shape.channels; c++)
            add_bytes(&job->parts[part][c], pixels + (size_t)c * plane, plane);
    }
}

grd_normalisation grd_subset_measure(const grd_device *device, const grd_subset *subset) {
    totals parts[PARTS][GRD_MAX_CHANNELS] = {};
    grd_parallel(device, PARTS, measure_part, &(measure_job){subset, parts});
    const grd_shape shape = subset->images->shape;
    const double n = (double)subset->count * shape.height * shape.width;
    grd_normalisation result = {};
    for (int c = 0; c < shape.channels; c++) {
        double sum = 0, squares = 0;
        for (int part = 0; part < PARTS; part++) {
            sum += (double)parts[part][c].sum;
            squares += (double)parts[part][c].squares;
        }
        const double mean = sum / n, variance = squares / n - mean * mean;
        result.mean[c] = mean / UINT8_MAX;
        result.std[c] = variance > 0 ? sqrt(variance) / UINT8_MAX : 1;
    }
    return result;
}
