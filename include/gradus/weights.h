// Parameters and running statistics in safetensors files, under PyTorch's names, shapes and order.
#ifndef GRADUS_WEIGHTS_H
#define GRADUS_WEIGHTS_H

#include "graph.h"

GRD_BEGIN

// metadata: key, value, key, value ... NULL, all UTF-8. The file appears whole or not at all.
bool grd_weights_save(const grd_graph *graph, const char *path, const char *const *metadata,
                      grd_error *error);

// The file must hold exactly the graph's tensors; only counters may be missing. It may have floats
// of 16, 32 or 64 bits. On failure the graph is unchanged.
bool grd_weights_load(grd_graph *graph, const char *path, grd_error *error);

// Likewise, to fine-tune: if the file's last layer has another number of classes, the graph keeps
// its own, and `other_classes` gets that number; else 0.
bool grd_weights_adopt(grd_graph *graph, const char *path, int *other_classes, grd_error *error);

GRD_END

#endif
