// What the library itself asks about a graph's parameters.
#ifndef GRADUS_PARAMS_H
#define GRADUS_PARAMS_H

#include <gradus/graph.h>

// The last matrix, which gives the classes; NULL without any.
grd_param *grd_graph_head(const grd_graph *graph);

// Of all its values. A ReLU or a vanishing scale can hide an overflow from the loss.
bool grd_graph_is_finite(const grd_graph *graph);

// The flat buffers: the trained parameters, then the others, with zeros between the views.
typedef struct {
    float *values, *grads;
    size_t trained, all; // in floats
} grd_flat;

grd_flat grd_graph_flat(const grd_graph *graph);

#endif
