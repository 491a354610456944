// Parameters and running statistics in safetensors files, under PyTorch's names, shapes and order.
#ifndef GRADUS_WEIGHTS_H
#define GRADUS_WEIGHTS_H

#include "graph.h"

// metadata: key, value, key, value ... NULL, all UTF-8. The file appears whole or not at all.
bool grd_weights_save(const grd_graph *graph, const char *path, const char *const *metadata,
                      grd_error *error);

// The file must hold exactly the graph's tensors; only counters may be missing. On failure the
// graph is unchanged.
bool grd_weights_load(grd_graph *graph, const char *path, grd_error *error);

#endif
