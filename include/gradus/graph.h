// A model: an acyclic graph of tensors, and the parameters that its ops read.
//
// Building never needs a check after each call. The first failure sticks to the graph, later calls
// return NULL, and grd_graph_finish reports it.
#ifndef GRADUS_GRAPH_H
#define GRADUS_GRAPH_H

#include "device.h"
#include "random.h"

#include <stddef.h>

GRD_BEGIN

// Limits on one sample of one tensor. They keep offsets within a sample in 32 bits.
enum { GRD_MAX_SIDE = 4096, GRD_MAX_SAMPLE_SIZE = 1 << 28, GRD_MAX_PARAM_SIZE = 1 << 30 };

// Of one sample. The batch is not part of a graph: a plan supplies it.
typedef struct {
    int channels, height, width;
} grd_shape;

static inline size_t grd_shape_size(grd_shape shape) {
    return (size_t)shape.channels * (size_t)shape.height * (size_t)shape.width;
}

typedef struct {
    char text[40];
} grd_shape_name;

grd_shape_name grd_shape_text(grd_shape shape); // as in 3x32x32

typedef enum {
    GRD_WEIGHT,    // a matrix or a bank of filters
    GRD_BIAS,      //
    GRD_NORM,      // a normalisation's scale or shift
    GRD_STATISTIC, // kept up by the forward pass; not trained
    GRD_COUNTER,   // a statistic that files hold as an integer
} grd_role;

// Some inputs, as a plan holds them: [count][height][width][channels].
typedef struct {
    const float *values;
    grd_shape shape;
    int count;
} grd_samples;

struct grd_param;

// Element i starts as scale * draw(key, i), or as `scale` itself without a draw.
typedef struct {
    float (*draw)(grd_key key, uint64_t index);
    float scale;
    // Optional. The first changes the drawn values. So does the second, which a learner with a
    // loader calls on some of its images.
    void (*arrange)(struct grd_param *param);
    bool (*adapt)(struct grd_param *param, const grd_samples *samples, grd_error *error);
} grd_init;

// A named view into the graph's flat buffers.
typedef struct grd_param {
    char name[96];
    grd_role role;
    bool frozen; // its gradient, where there is one, is ignored
    grd_init init;
    int rank, dims[4]; // as PyTorch has them: [out, in, height, width], [out, in], [out] or []
    int taps;          // pixels per input channel; memory holds [taps][in][out]
    size_t size;
    size_t offset;       // in floats, from the start of the flat buffers
    float *value, *grad; // set by grd_graph_finish; statistics have no gradient
    struct grd_param *next;
} grd_param;

static inline bool grd_param_trains(const grd_param *param) {
    return param->role < GRD_STATISTIC && !param->frozen;
}

// `patterns` lie between slashes. Each is a shell pattern of names; "weights", "biases" or "norms";
// "head" for the last layer, or "body" for all others.
bool grd_param_matches(const grd_param *param, const char *patterns);

// Where memory holds the element that PyTorch has at `index`.
size_t grd_param_position(const grd_param *param, size_t index);

// Between `buffer`, which is the parameter's value, gradient or optimizer state, and `values`,
// which are in PyTorch's order.
void grd_param_read(const grd_param *param, const float *buffer, float *values);
void grd_param_write(const grd_param *param, float *buffer, const float *values);

typedef struct grd_graph grd_graph;
typedef struct grd_tensor grd_tensor;

grd_graph *grd_graph_create(grd_error *error);
void grd_graph_free(grd_graph *graph);

grd_tensor *grd_input(grd_graph *graph, grd_shape shape, bool wants_gradient);

// Adds a parameter named `owner.name`. `like` gives its role, init, rank, dims and taps.
grd_param *grd_graph_param(grd_graph *graph, const char *owner, const char *name, grd_param like);

// Call it once the model is built. The backward pass then stops where nothing trains any more.
void grd_graph_freeze(grd_graph *graph, const char *patterns);

// Reports the first failure so far, as grd_graph_finish would.
bool grd_graph_check(const grd_graph *graph, grd_error *error);

// Allocates the parameters and draws their first values, which depend on seed and name alone.
bool grd_graph_finish(grd_graph *graph, const grd_device *device, uint64_t seed, grd_error *error);

// The first parameter; follow `next` for the others, in the order of their creation. On a GPU, this
// and grd_graph_find bring the values and gradients to the host, until the next pass or update.
grd_param *grd_graph_params(const grd_graph *graph);

// NULL if there is none of that name.
grd_param *grd_graph_find(const grd_graph *graph, const char *name);

// The number of trained values.
size_t grd_graph_size(const grd_graph *graph);

grd_graph *grd_tensor_graph(const grd_tensor *tensor);
grd_shape grd_tensor_shape(const grd_tensor *tensor);

// A row of the layer table.
typedef struct {
    const char *op;
    const char *name; // of its first parameter's owner, or ""
    grd_shape shape;
    size_t params;
    double multiply_adds; // per sample, in the forward pass of the textbook algorithm
} grd_layer;

// False past the last layer.
bool grd_graph_layer(const grd_graph *graph, int index, grd_layer *layer);

GRD_END

#endif
