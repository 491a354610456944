#include <gradus/weights.h>

#include "src/safetensors.h"

bool grd_weights_save(const grd_graph *graph, const char *path, const char *const *metadata,
                      grd_error *error) {
    return grd_tensors_save(grd_graph_params(graph), path, metadata, false, error);
}

bool grd_weights_load(grd_graph *graph, const char *path, grd_error *error) {
    grd_tensor_file file;
    const bool loaded = grd_tensor_file_open(&file, path, error) &&
                        grd_tensor_file_load(&file, grd_graph_params(graph), true, error);
    grd_tensor_file_close(&file);
    return loaded || GRD_FAIL(error, "cannot load weights from %s: %s", path, error->message);
}
