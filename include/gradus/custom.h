// An op of your own. You write both passes for one sample. Gradus shares the samples among its
// threads, and sums the parameters' gradients in a fixed order.
#ifndef GRADUS_CUSTOM_H
#define GRADUS_CUSTOM_H

#include "graph.h"

GRD_BEGIN

enum { GRD_MAX_INPUTS = 2, GRD_MAX_PARAMS = 5 };

// Tensors are [height][width][channels]. Parameters are laid out as grd_param says.
typedef struct {
    const void *context;
    bool training;
    grd_key key; // for random numbers: the same in both passes, and new for each sample and step
    grd_shape in_shapes[GRD_MAX_INPUTS], out_shape;
    const float *in[GRD_MAX_INPUTS];
    const float *params[GRD_MAX_PARAMS];

    float *out; // forward; starts as zeros

    const float *out_grad;              // backward
    float *in_grads[GRD_MAX_INPUTS];    // start as zeros
    float *param_grads[GRD_MAX_PARAMS]; // add to these
} grd_op_sample;

// Several threads run a pass at once, so it must write nothing but its sample.
typedef void grd_op_pass(const grd_op_sample *sample);

typedef struct {
    const char *name;
    grd_op_pass *forward, *backward;
    const void *context;                // it and the name must outlive the graph
    grd_tensor *inputs[GRD_MAX_INPUTS]; // one or two
    grd_param *params[GRD_MAX_PARAMS];  // from grd_graph_param; any number
    grd_shape shape;                    // of the output; by default that of the first input
} grd_custom_op;

// Returns NULL once the graph has failed.
grd_tensor *grd_custom(grd_custom_op op);

GRD_END

#endif
