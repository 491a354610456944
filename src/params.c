// Finding parameters, and their values in PyTorch's order.
#include "src/params.h"

#include "src/gpu.h"

#include <fnmatch.h>
#include <math.h>
#include <string.h>

static grd_param *last_matrix(const grd_param *first) {
    const grd_param *last = NULL;
    for (; first; first = first->next)
        if (first->rank >= 2) last = first;
    return (grd_param *)last;
}

grd_param *grd_graph_head(const grd_graph *graph) { return last_matrix(grd_graph_params(graph)); }

grd_param *grd_graph_find(const grd_graph *graph, const char *name) {
    grd_param *param = grd_graph_params(graph);
    while (param && strcmp(param->name, name) != 0) param = param->next;
    return param;
}

grd_flat grd_graph_flat(const grd_graph *graph) {
    grd_graph_params(graph);
    return grd_graph_buffers(graph);
}

bool grd_graph_suits(const grd_graph *graph, const grd_device *device, grd_error *error) {
    return grd_graph_buffers(graph).gpu == device->gpu ||
           GRD_REFUSE(error, "the graph was finished for the %s, and this device is the %s",
                      device->gpu ? "CPU" : "GPU", device->gpu ? "GPU" : "CPU");
}

bool grd_graph_is_finite(const grd_graph *graph) {
    const grd_flat flat = grd_graph_buffers(graph);
    if (flat.gpu) return isfinite(flat.gpu->norm(flat.values, flat.all));
    int overflows = 0;
    for (const grd_param *param = grd_graph_params(graph); param; param = param->next)
        for (size_t i = 0; i < param->size; i++) overflows |= !isfinite(param->value[i]);
    return !overflows;
}

bool grd_param_matches(const grd_param *param, const char *patterns) {
    static const char *const roles[GRD_COUNTER + 1] = {"weights", "biases", "norms", "", ""};
    const char *place = last_matrix(param->next) ? "body" : "head";
    for (size_t length = 0; *patterns; patterns += length + (patterns[length] != '\0')) {
        char pattern[sizeof param->name] = "";
        length = strcspn(patterns, "/,");
        grd_append(pattern, sizeof pattern, "%.*s", (int)length, patterns);
        if (length > 0 && (strcmp(pattern, roles[param->role]) == 0 ||
                           strcmp(pattern, place) == 0 || fnmatch(pattern, param->name, 0) == 0))
            return true;
    }
    return false;
}

size_t grd_param_position(const grd_param *param, size_t index) {
    if (param->rank < 2) return index;
    const uint32_t outs = (uint32_t)param->dims[0], taps = (uint32_t)param->taps;
    const uint32_t per_out = (uint32_t)param->size / outs;
    const uint32_t out = (uint32_t)index / per_out, rest = (uint32_t)index % per_out;
    return (size_t)(rest % taps * (per_out / taps) + rest / taps) * outs + out;
}

void grd_param_read(const grd_param *param, const float *buffer, float *values) {
    for (size_t i = 0; i < param->size; i++) values[i] = buffer[grd_param_position(param, i)];
}

void grd_param_write(const grd_param *param, float *buffer, const float *values) {
    for (size_t i = 0; i < param->size; i++) buffer[grd_param_position(param, i)] = values[i];
}
