// The table of kernels that a GPU supplies, and the rules for its memory.
//
// The core only ever holds the host's addresses. Pages that a GPU works on are mirrored there, and
// one side at a time owns them: `fetch` gives them to the host, and the next kernel that needs them
// takes them back. Calls may return before their work is done, and keep their order.
#ifndef GRADUS_GPU_H
#define GRADUS_GPU_H

#include <gradus/random.h>

#include "src/kernels.h"

struct grd_call;
struct grd_norm;
struct grd_placement;
struct grd_plan;
struct grd_sweep_job;

// Images that the GPU makes from bytes that it has.
typedef struct {
    const uint8_t *pixels; // [any][channels][height][width]
    int channels, height, width;
    const float *levels; // [channels][256]
    const struct grd_placement *placements;
    int count;     // at most GRD_GPU_IMAGES
    float *values; // [count][height][width][channels]
} grd_image_job;

enum { GRD_GPU_IMAGES = 512 };

struct grd_gpu {
    const char *name; // of the card

    // The first failure sticks. From then on, outputs and norms are NaN.
    bool (*check)(grd_error *error);
    void (*finish)(void);

    // Memory. A mirror starts as zeros, or if `filled` with what the host will have put there.
    size_t (*memory_available)(void);
    bool (*mirror)(const void *host, size_t bytes, bool filled); // false if it does not fit
    void (*unmirror)(const void *host);
    bool (*is_mirrored)(const void *host, size_t bytes);
    void (*fetch)(const void *within);
    void (*send)(const void *host, size_t bytes); // a part of what the GPU owns

    // Plans. `await` brings the outputs, or the inputs' gradients, of a pass that `run` has begun.
    size_t (*scratch)(const struct grd_call *call, size_t on_cpu);
    void (*run)(struct grd_plan *plan, bool backward);
    void (*await)(struct grd_plan *plan, bool backward);
    void (*forget)(struct grd_plan *plan);

    // What the ops' passes call.
    size_t (*conv_scratch)(const grd_conv *conv);
    void (*conv)(const grd_conv_job *job);
    void (*rows)(const struct grd_call *call, bool backward);
    void (*copy)(const grd_source *source, int from, const grd_sink *sink, int to, int pixels);
    void (*normalise)(const struct grd_norm *norm);

    // As in flat.h.
    void (*scale)(float *to, float factor, const float *from, size_t count, bool adding);
    void (*add_to_diagonal)(float *matrix, int side, float value);
    double (*norm)(const float *values, size_t count);

    void (*sweep)(const char *label, const struct grd_sweep_job *job, const void *constants);
    void (*make_images)(const grd_image_job *job);
};

// The most parts that a sink's sums have. A GPU needs many, and lays them out in its own way.
GRD_INLINE int grd_sum_parts(bool on_gpu, int channels) {
    return on_gpu ? grd_clamp(32768 / channels, 1, 512) : GRD_PARTS;
}

// These suit any device.

// As grd_pages_alloc, with a mirror on a GPU. The host owns `filled` pages at first.
bool grd_pages_alloc_on(const grd_gpu *gpu, grd_pages *pages, size_t bytes, bool filled,
                        const char *purpose, grd_error *error);

static inline void grd_pages_fetch(const grd_pages *pages) {
    if (pages->gpu) pages->gpu->fetch(pages->data);
}

static inline void grd_send(const grd_device *device, const float *values, size_t count) {
    if (device->gpu) device->gpu->send(values, sizeof(float) * count);
}

static inline size_t grd_conv_scratch(const grd_device *device, const grd_conv *conv,
                                      grd_conv_pass pass) {
    return device->gpu ? device->gpu->conv_scratch(conv)
                       : device->kernels->conv_scratch(device, conv, pass);
}

static inline void grd_conv_run(const grd_device *device, const grd_conv_job *job) {
    if (device->gpu)
        device->gpu->conv(job);
    else
        device->kernels->conv(device, job);
}

// cuda/device.c, in a build with CUDA.
const grd_gpu *grd_cuda_open(grd_error *error);

#endif
