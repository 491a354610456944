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
    const grd_gpu *gpu;  // that mirrors them, or NULL
} grd_flat;

// The first is for the host to read and write. The second leaves them on their device.
grd_flat grd_graph_flat(const grd_graph *graph);
grd_flat grd_graph_buffers(const grd_graph *graph);

// Refuses a device that has a GPU unless the graph was finished for one, and the reverse.
bool grd_graph_suits(const grd_graph *graph, const grd_device *device, grd_error *error);

#endif
