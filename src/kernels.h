// The table of kernels that an instruction set supplies.
//
// Kernels never take a bare tensor. They read through a source and write through a sink, which
// apply the element-wise work of neighbouring ops while the data is in cache anyway. The planner
// decides what goes into them; a kernel only calls read and write.
#ifndef GRADUS_KERNELS_H
#define GRADUS_KERNELS_H

#include <gradus/device.h>

#include "src/base.h"

// Work that feeds a sum is cut into at most this many parts, by shape alone. Each part keeps its
// own sum, and the parts are added in order, so the thread count never changes a result.
enum { GRD_PARTS = 64 };

// Reads as  relu(data * scale + shift + relu(other * other_scale + other_shift)),  less the terms
// that are absent.
typedef struct {
    const float *data; // [pixels][channels]
    int channels;
    const float *scale, *shift;             // [channels]; both or neither. All below need them.
    const float *other;                     // [pixels][channels]
    const float *other_scale, *other_shift; // [channels]; a shift only with a scale
    bool other_relu, relu;
    bool gelu; // in the place of the outer relu; not with a copy, nor in an addend
    float
        *copy; // gets all that is read. Where two threads' reads overlap, both store the same bits.
} grd_source;

// Stores  v = relu((value + bias) * scale + shift + addend),  or 0 where the gate is not positive.
// A gate with GELU multiplies the value by its slope instead, and allows no other term.
typedef struct {
    float *data; // [pixels][channels]; NULL to take the sums alone
    int channels;
    const float *bias, *scale, *shift; // [channels]
    grd_source addend, gate;           // absent without data
    bool relu;
    double *sums;         // [GRD_PARTS][2][channels], gaining v and v * against
    const float *against; // [pixels][channels]; NULL for v itself
} grd_sink;

// Consecutive pixels of a tensor, and a range of their channels.
typedef struct {
    size_t pixel;
    int pixels, channel, channels;
} grd_span;

// A window sliding along one image axis.
typedef struct {
    int in, out, size, stride, padding;
} grd_axis;

// Weights are [y.size][x.size][in_channels][out_channels].
typedef struct {
    grd_axis y, x;
    int in_channels, out_channels;
    int batch, max_batch;
    bool narrow; // may multiply in 16 bits
    bool halved; // the output is max-pooled 2x2 before the sink, and so is its gradient's source
} grd_conv;

static inline size_t grd_winner_pitch(const grd_conv *conv) {
    return grd_whole_lines((size_t)conv->out_channels);
}

typedef enum {
    GRD_FORWARD,
    GRD_INPUT_GRAD,
    GRD_WEIGHT_GRAD,
    GRD_BOTH_GRADS = GRD_INPUT_GRAD | GRD_WEIGHT_GRAD,
} grd_conv_pass;

typedef struct {
    grd_conv conv;
    grd_conv_pass pass;
    grd_source input;               // not for GRD_INPUT_GRAD
    grd_source output_grad;         // not for GRD_FORWARD
    const float *weights;           // not for GRD_WEIGHT_GRAD
    grd_sink sink;                  // not for GRD_WEIGHT_GRAD
    float *weight_grad, *bias_grad; // with GRD_WEIGHT_GRAD; the bias is optional
    float *scratch;
    uint8_t *winners; // if halved, in training: [pooled pixels][grd_winner_pitch]
} grd_conv_job;

// One input row meeting one row of windows. Each row is [width][pitch], in whole cache lines.
typedef struct {
    grd_axis x;
    int pitch;
    int tap;        // the window position of this row's first column
    float *in;      // values, or gradients to add to
    float *out;     // largest values so far, or their gradients
    float *winners; // the window position of each largest value
} grd_pool_row;

struct grd_kernels {
    // `values` is the caller's own memory, [span.pixels][pitch].
    void (*read)(const grd_source *source, grd_span span, float *values, int pitch);
    void (*write)(const grd_sink *sink, int part, grd_span span, const float *values, int pitch);

    size_t (*conv_scratch)(const grd_device *device, const grd_conv *conv, grd_conv_pass pass);
    void (*conv)(const grd_device *device, const grd_conv_job *job);

    bool (*conv_halves)(const grd_conv *conv); // whether it can be `halved`

    void (*max_pool_row)(const grd_pool_row *row);
    void (*max_unpool_row)(const grd_pool_row *row);

    // In place, on whole cache lines: values = gelu(values), and grads *= its slope at the values.
    void (*gelu)(float *values, size_t count);
    void (*gelu_grad)(const float *values, float *grads, size_t count);

    // A few milliseconds of the fastest arithmetic that there is. Returns its multiply-adds.
    double (*multiply_in_cache)(bool narrow);
};

// NULL if this CPU cannot run the instruction set.
const grd_kernels *grd_isa_kernels(grd_isa isa);

#endif
