#include "src/flat.h"

#include "src/gpu.h"

#include <math.h>
#include <string.h>

enum { PART_FLOATS = 16384, WAYS = 8 };

typedef struct {
    const float *from;
    size_t count;
    float *to, factor;
    double *squares; // of each part
} flat_job;

static int parts_of(size_t count) {
    return count / PART_FLOATS < GRD_PARTS ? (int)(count / PART_FLOATS) + 1 : GRD_PARTS;
}

static size_t start_of(const flat_job *job, int part) {
    return job->count * part / parts_of(job->count);
}

static void set_part(const void *context, int part, int) {
    const flat_job job = *(const flat_job *)context;
    for (size_t i = start_of(&job, part), end = start_of(&job, part + 1); i < end; i++)
        job.to[i] = job.factor * job.from[i];
}

static void add_part(const void *context, int part, int) {
    const flat_job job = *(const flat_job *)context;
    for (size_t i = start_of(&job, part), end = start_of(&job, part + 1); i < end; i++)
        job.to[i] += job.factor * job.from[i];
}

static void square_part(const void *context, int part, int) {
    const flat_job job = *(const flat_job *)context;
    const float *x = job.from + start_of(&job, part), *const end =
                                                          job.from + start_of(&job, part + 1);
    double ways[WAYS] = {}, sum = 0;
    for (; end - x >= WAYS; x += WAYS)
        for (int j = 0; j < WAYS; j++) ways[j] += (double)x[j] * x[j];
    for (; x < end; x++) sum += (double)*x * *x;
    for (int j = 0; j < WAYS; j++) sum += ways[j];
    job.squares[part] = sum;
}

void grd_flat_set(const grd_device *device, float *to, float factor, const float *from,
                  size_t count) {
    if (device->gpu)
        device->gpu->scale(to, factor, from, count, false);
    else
        grd_parallel(device, parts_of(count), set_part, &(flat_job){from, count, to, factor, NULL});
}

void grd_flat_add(const grd_device *device, float *to, float factor, const float *from,
                  size_t count) {
    if (device->gpu)
        device->gpu->scale(to, factor, from, count, true);
    else
        grd_parallel(device, parts_of(count), add_part, &(flat_job){from, count, to, factor, NULL});
}

void grd_flat_copy(const grd_device *device, float *to, const float *from, size_t count) {
    if (device->gpu)
        device->gpu->scale(to, 1, from, count, false);
    else
        memcpy(to, from, sizeof(float) * count);
}

void grd_add_to_diagonal(const grd_device *device, float *matrix, int side, float value) {
    if (device->gpu)
        device->gpu->add_to_diagonal(matrix, side, value);
    else
        for (size_t i = 0; i < (size_t)side; i++) matrix[i * side + i] += value;
}

double grd_flat_norm(const grd_device *device, const float *values, size_t count) {
    if (device->gpu) return device->gpu->norm(values, count);
    double squares[GRD_PARTS] = {}, sum = 0;
    grd_parallel(device, parts_of(count), square_part,
                 &(flat_job){values, count, .squares = squares});
    for (int part = 0; part < GRD_PARTS; part++) sum += squares[part];
    return sqrt(sum);
}
