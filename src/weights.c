#include <gradus/weights.h>

#include "src/gpu.h"
#include "src/params.h"
#include "src/safetensors.h"

bool grd_weights_save(const grd_graph *graph, const char *path, const char *const *metadata,
                      grd_error *error) {
    const grd_gpu *gpu = grd_graph_flat(graph).gpu;
    return (!gpu || gpu->check(error)) &&
           grd_tensors_save(grd_graph_params(graph), path, metadata, false, error);
}

// A head that does not fit is cut off both the file and the list of parameters for a moment.
static bool load_body(grd_graph *graph, const grd_tensor_file *file, grd_error *error) {
    grd_param *first = grd_graph_params(graph), **link = &first;
    while (*link != grd_graph_head(graph)) link = &(*link)->next;
    grd_param *head = *link;
    for (const grd_param *param = head; param; param = param->next)
        json_object_del(file->header, param->name);
    *link = NULL;
    const bool loaded = grd_tensor_file_load(file, first, true, error);
    *link = head;
    return loaded;
}

bool grd_weights_adopt(grd_graph *graph, const char *path, int *other_classes, grd_error *error) {
    const grd_param *head = grd_graph_head(graph);
    grd_tensor_file file;
    bool loaded = grd_tensor_file_open(&file, path, error);
    const int classes = loaded && head && other_classes ? grd_tensor_file_rows(&file, head) : 0;
    const bool fresh = classes > 0 && classes != head->dims[0];
    if (other_classes) *other_classes = fresh ? classes : 0;
    loaded = loaded && (fresh ? load_body(graph, &file, error)
                              : grd_tensor_file_load(&file, grd_graph_params(graph), true, error));
    grd_tensor_file_close(&file);
    return loaded || GRD_FAIL(error, "cannot load weights from %s: %s", path, error->message);
}

bool grd_weights_load(grd_graph *graph, const char *path, grd_error *error) {
    return grd_weights_adopt(graph, path, NULL, error);
}
