// The kernels' launchers, for the host code. All addresses here are the GPU's.
#ifndef GRADUS_CUDA_KERNELS_H
#define GRADUS_CUDA_KERNELS_H

#include "optim/driver.h"
#include "src/ops/batch_norm.h"

#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

// A tensor in bf16 is passed as its address plus one, so that sources and sinks serve as they are.
GRD_INLINE float *grd_as_narrow(const void *memory, bool narrow) {
    return (float *)((const char *)memory + narrow);
}
GRD_INLINE bool grd_is_narrow(const float *tensor) { return (uintptr_t)tensor & 1; }
GRD_INLINE void *grd_memory_of(const float *tensor) {
    return (char *)tensor - grd_is_narrow(tensor);
}

// How many parts the sums of a tensor have. They lie as [2][channels][parts].
GRD_INLINE int grd_parts_of(int pixels, int channels) {
    const int64_t work = (int64_t)pixels * grd_min(channels, 64) / 4096;
    const int most = grd_sum_parts(true, channels);
    return work < most ? grd_max((int)work, 1) : most;
}

typedef enum {
    GRD_MAP_COPY,
    GRD_MAP_SHORTCUT,
    GRD_MAP_AVG_POOL,
    GRD_MAP_MAX_POOL,
    GRD_MAP_DROPOUT,
    GRD_MAP_GELU,
} grd_map_kind;

// Computes each value of a sink from one or two sources. The sink's channel `to + c` follows from
// the sources' channel `from + c`, or is zero if they have none such.
typedef struct {
    grd_map_kind kind;
    bool backward;
    grd_source in; // the input, or the output's gradient
    grd_sink out;
    int from, to, channels, pixels;
    grd_axis y, x;
    grd_source reread; // the input, for a backward pass
    int *winners;      // of a max pool: [output pixels][channels], or NULL
    float rate;        // of dropout
    const grd_key *step_key;
    int node;
} grd_map;

void grd_launch_map(cudaStream_t stream, const grd_map *map);

// `result` is the losses, or given their gradients, that of the logits.
typedef struct {
    grd_source logits, labels, loss_grads;
    float smoothing;
    int batch;
    float *result;
} grd_loss_job;

void grd_launch_cross_entropy(cudaStream_t stream, const grd_loss_job *job);

void grd_launch_norm(cudaStream_t stream, const grd_norm *norm);

// The first sums of `count` channels.
void grd_launch_totals(cudaStream_t stream, const double *sums, int parts, int count,
                       float *totals);

// Between our weights, [taps][in][out], and cuDNN's filters, [padded out][taps][padded in].
typedef struct {
    float *weights, *filters;
    int taps, in, out, padded_in, padded_out;
} grd_filter_job;

void grd_launch_repack(cudaStream_t stream, const grd_filter_job *job, bool to_filters);

// One pass of a convolution by our own kernels. Both counts of channels are multiples of 8, or the
// input's in float of 4. The maps are stored in its precision, and the weights in float.
typedef struct {
    grd_conv conv;
    grd_conv_pass pass;
    int real_in_channels; // which the weights have; the rest are padding
    const float *input, *output_grad, *weights;
    grd_sink sink;
    float *weight_grad, *workspace;
} grd_tiled_job;

// They need a card of compute capability 9.0, and a build for `90a`.
bool grd_has_tiled_conv(void);
bool grd_tiled_conv_fuses(const grd_tiled_job *job); // whether they can write to its sink
void grd_launch_tiled_conv(cudaStream_t stream, const grd_tiled_job *job);

void grd_launch_images(cudaStream_t stream, const grd_image_job *job);

enum { GRD_SQUARE_PARTS = 512 };
void grd_launch_squares(cudaStream_t stream, const float *values, size_t count, double *parts);
void grd_launch_scale(cudaStream_t stream, float *to, float factor, const float *from, size_t count,
                      bool adding);
void grd_launch_add_to_diagonal(cudaStream_t stream, float *matrix, int side, float value);

// A job's stretches hold the host's addresses. These are the bytes from there to the GPU's.
typedef struct {
    ptrdiff_t values, grads, states;
} grd_distances;

// Returns how many sums it takes, or -1 if there is no such kernel.
int grd_launch_sweep(cudaStream_t stream, const char *label, const grd_sweep_job *job,
                     grd_distances distances, const void *constants);

#ifdef __cplusplus
}
#endif

#endif
