// What an op is: a node's record in the graph, and the functions that the planner calls for it.
#ifndef GRADUS_OP_H
#define GRADUS_OP_H

#include <gradus/custom.h>
#include <gradus/ops.h>

#include "src/base.h"
#include "src/gpu.h"

typedef struct grd_op grd_op;

// A tensor, and the node that computes it.
struct grd_tensor {
    const grd_op *op; // NULL for an input
    grd_tensor *inputs[GRD_MAX_INPUTS];
    grd_param *params[GRD_MAX_PARAMS];
    grd_shape shape;
    grd_axis y, x;     // the window of an op that has one
    float settings[2]; // the op's own constants
    double multiply_adds;
    bool reads_all; // its forward pass reads every value of its first input, as it is shaped

    bool halves; // it is a max pool over 2x2 pixels, side by side

    struct {
        const char *name;
        grd_op_pass *forward, *backward;
        const void *context;
    } custom; // of a user's op

    // Filled by grd_graph_add:
    grd_graph *graph;
    int id;              // inputs come before the tensors that read them
    bool differentiable; // depends on a parameter, or on an input that wants its gradient
    char owner[96];
};

// Everything that one pass of one op may touch.
typedef struct grd_call {
    const grd_device *device;
    const grd_tensor *node;
    int batch, max_batch;
    bool training;
    bool narrow; // may multiply in 16 bits
    bool halved; // it does the max pool that follows it, and `out` and `out_grad` are that pool's
    grd_key key; // differs by seed, step and node

    grd_source in[GRD_MAX_INPUTS];
    grd_sink out;
    grd_source out_grad;
    grd_sink in_grad[GRD_MAX_INPUTS]; // no data where no gradient is wanted; write them in order
    float *param_grads[GRD_MAX_PARAMS];

    const double *sums; // for GRD_NORMALISES
    float *saved;       // lives from the forward pass to the backward pass
    float *scratch;
} grd_call;

typedef enum {
    // The planner, not the op, adds the second input or rectifies. The op itself is a copy.
    GRD_ADDS = 1 << 0,
    GRD_RECTIFIES = 1 << 1,
    // The op touches no activations. From the sums of its input, or of its gradient against its
    // input, it puts per-channel coefficients into `saved`, and the planner applies them.
    GRD_NORMALISES = 1 << 2,
    // The sources of its inputs must be plain memory.
    GRD_READS_STORED = 1 << 3,
    // Its backward pass reads the inputs again.
    GRD_REREADS = 1 << 4,
    // It is GELU, which a source can apply to what it has normalised.
    GRD_SOFTENS = 1 << 5,
} grd_trait;

// The rows of a normalising op's `saved`, each [channels].
typedef enum {
    GRD_SCALE, // out = in * scale + shift
    GRD_SHIFT,
    GRD_GRAD_SLOPE, // in_grad = out_grad * scale + in * slope + offset
    GRD_GRAD_OFFSET,
    GRD_MEAN,
    GRD_INVERSE_DEVIATION,
    GRD_COEFFICIENT_ROWS,
} grd_coefficient;

static inline float *grd_coefficients(float *saved, const grd_tensor *node, grd_coefficient row) {
    return saved + (size_t)row * (size_t)node->shape.channels;
}

typedef void grd_pass(const grd_call *call);

// An op that needs no kernel of its own computes one image row at a time, in scratch memory.
typedef struct {
    const grd_call *call;
    int image, y;
    int pitch;     // floats between pixels, in all three rows
    float *values; // [width][pitch]: the row to compute; starts as zeros
    float *spare[2];
} grd_row;

typedef void grd_row_pass(const grd_row *row);

struct grd_op {
    const char *name;
    unsigned traits;
    // In floats; they may read the call's device, node, max_batch and training. Without `scratch`
    // an op gets its three rows.
    size_t (*saved)(const grd_call *call);
    size_t (*scratch)(const grd_call *call);
    bool (*can_halve)(const grd_call *call); // optional
    grd_pass *forward, *backward;
    grd_row_pass *output_row, *input_grad_row; // see GRD_BY_ROWS
};

// Adds a copy of `node` to the graph of its first input, after checking its size.
grd_tensor *grd_graph_add(grd_tensor node);

// Fails the graph, for `return grd_graph_refuse(...)`.
grd_tensor *grd_graph_refuse(grd_graph *graph, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

// A tensor or parameter can be NULL only after its graph has failed, so an op checks just this.
bool grd_usable(const grd_tensor *x);

const grd_tensor *grd_graph_tensor(const grd_graph *graph, int id);

// Sets node->y, node->x and the height and width of its shape, for windows over its first input.
// False, with the graph failed, if the window does not fit.
bool grd_slide_window(grd_tensor *node, int height, int width, int stride, int padding);

// The inputs that an average pool's output covers. An adaptive axis has no window size.
GRD_INLINE int grd_window_begin(grd_axis axis, int out) {
    return axis.size ? out * axis.stride : out * axis.in / axis.out;
}
GRD_INLINE int grd_window_end(grd_axis axis, int out) {
    return axis.size ? out * axis.stride + axis.size : grd_ceil_div((out + 1) * axis.in, axis.out);
}

// What dropout multiplies a sample's value by.
GRD_INLINE float grd_dropout_gain(grd_key sample, uint64_t index, float rate) {
    return 1 / (1 - rate) * (float)(grd_random_uniform(sample, index) >= rate);
}

// The passes of an op that gives a row of its output, and a row of its first input's gradient.
#define GRD_BY_ROWS(output, input_grad)                                                            \
    .forward = grd_rows_forward, .backward = grd_rows_backward, .output_row = (output),            \
    .input_grad_row = (input_grad)

void grd_rows_forward(const grd_call *call);
void grd_rows_backward(const grd_call *call);

// Reads row y of the same image from `source`, a tensor of the given shape.
void grd_read_row(const grd_row *row, const grd_source *source, grd_shape shape, int y,
                  float *values);

int grd_row_pitch(const grd_tensor *node);
size_t grd_rows_scratch(const grd_call *call);

// Copies as many channels as both have from the given ones on. The maps are the node's size.
void grd_copy_channels(const grd_call *call, const grd_source *source, int from,
                       const grd_sink *sink, int to);

// in[0] to out, and out_grad to in_grad[0], for a node shaped like its input.
void grd_copy_forward(const grd_call *call);
void grd_copy_backward(const grd_call *call);

#endif
