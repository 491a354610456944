#include "src/op.h"
#include "src/params.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct grd_graph {
    grd_error error; // the first failure while building
    grd_tensor **tensors;
    int count;
    grd_param *params, **last_link;
    grd_pages values, grads;
    size_t trained, all;
};

grd_shape_name grd_shape_text(grd_shape shape) {
    grd_shape_name name;
    snprintf(name.text, sizeof name.text, "%dx%dx%d", shape.channels, shape.height, shape.width);
    return name;
}

grd_graph *grd_graph_create(grd_error *error) {
    grd_graph *graph = grd_alloc(1, sizeof *graph, error);
    if (graph) graph->last_link = &graph->params;
    return graph;
}

void grd_graph_free(grd_graph *graph) {
    if (!graph) return;
    for (int i = 0; i < graph->count; i++) free(graph->tensors[i]);
    for (grd_param *param = graph->params, *next = NULL; param; param = next) {
        next = param->next;
        free(param);
    }
    grd_pages_free(&graph->values);
    grd_pages_free(&graph->grads);
    free(graph->tensors);
    free(graph);
}

grd_tensor *grd_graph_refuse(grd_graph *graph, const char *format, ...) {
    if (graph->error.status != GRD_OK) return NULL;
    graph->error.status = GRD_BAD_USAGE;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(graph->error.message, sizeof graph->error.message, format, arguments);
    va_end(arguments);
    return NULL;
}

bool grd_usable(const grd_tensor *x) { return x && x->graph->error.status == GRD_OK; }

static const char *op_name(const grd_tensor *node) {
    return node->custom.name ? node->custom.name : node->op ? node->op->name : "input";
}

static grd_tensor *append(grd_graph *graph, grd_tensor node) {
    const grd_shape shape = node.shape;
    if (graph->error.status != GRD_OK) return NULL;
    if (shape.channels < 1 || shape.height < 1 || shape.width < 1 || shape.height > GRD_MAX_SIDE ||
        shape.width > GRD_MAX_SIDE || grd_shape_size(shape) > GRD_MAX_SAMPLE_SIZE)
        return grd_graph_refuse(graph,
                                "%s: a %dx%dx%d tensor is outside the limits of 1 to %d pixels a "
                                "side and %d values",
                                op_name(&node), shape.channels, shape.height, shape.width,
                                GRD_MAX_SIDE, GRD_MAX_SAMPLE_SIZE);

    grd_tensor **tensors = realloc(graph->tensors, (size_t)(graph->count + 1) * sizeof(void *));
    if (tensors) graph->tensors = tensors;
    grd_tensor *tensor = tensors ? malloc(sizeof *tensor) : NULL;
    if (!tensor) {
        grd_error_set(&graph->error, GRD_FAILED, "out of memory");
        return NULL;
    }
    *tensor = node;
    tensor->graph = graph;
    tensor->id = graph->count;
    return graph->tensors[graph->count++] = tensor;
}

grd_tensor *grd_input(grd_graph *graph, grd_shape shape, bool wants_gradient) {
    return append(graph, (grd_tensor){.shape = shape, .differentiable = wants_gradient});
}

static bool is_differentiable(const grd_tensor *node) {
    bool is = false;
    for (int i = 0; i < GRD_MAX_INPUTS; i++)
        is |= node->inputs[i] && node->inputs[i]->differentiable;
    for (int i = 0; i < GRD_MAX_PARAMS; i++)
        is |= node->params[i] && grd_param_trains(node->params[i]);
    return is;
}

grd_tensor *grd_graph_add(grd_tensor node) {
    grd_graph *graph = node.inputs[0]->graph;
    for (int i = 0; i < GRD_MAX_INPUTS && node.inputs[i]; i++) {
        if (node.inputs[i]->graph != graph)
            return grd_graph_refuse(graph, "%s: the inputs are of two graphs", node.op->name);
    }
    node.differentiable = is_differentiable(&node);
    if (node.params[0]) {
        const char *name = node.params[0]->name;
        memcpy(node.owner, name, (size_t)(strrchr(name, '.') - name));
    }
    return append(graph, node);
}

static grd_axis slide(int in, int size, int stride, int padding) {
    return (grd_axis){in, (in + 2 * padding - size) / stride + 1, size, stride, padding};
}

bool grd_slide_window(grd_tensor *node, int height, int width, int stride, int padding) {
    const grd_shape in = node->inputs[0]->shape;
    if (height < 1 || width < 1 || stride < 1 || stride > GRD_MAX_SIDE || padding < 0 ||
        padding > GRD_MAX_SIDE || height > in.height + 2 * padding ||
        width > in.width + 2 * padding) {
        grd_graph_refuse(
            node->inputs[0]->graph,
            "%s: a %dx%d window with stride %d and padding %d does not fit a %dx%d map",
            node->op->name, height, width, stride, padding, in.height, in.width);
        return false;
    }
    node->y = slide(in.height, height, stride, padding);
    node->x = slide(in.width, width, stride, padding);
    node->shape.height = node->y.out;
    node->shape.width = node->x.out;
    return true;
}

grd_param *grd_graph_param(grd_graph *graph, const char *owner, const char *name, grd_param like) {
    if (like.rank < 0 || like.rank > GRD_COUNT(like.dims)) {
        grd_graph_refuse(graph, "%s.%s: a parameter has 0 to 4 dimensions", owner, name);
        return NULL;
    }
    double size = 1;
    for (int i = 0; i < like.rank; i++) size *= grd_max(like.dims[i], 0);
    if (size < 1 || size > GRD_MAX_PARAM_SIZE)
        grd_graph_refuse(graph, "%s.%s: %.0f values are outside the limits of 1 to %d", owner, name,
                         size, GRD_MAX_PARAM_SIZE);
    if (snprintf(like.name, sizeof like.name, "%s.%s", owner, name) >= (int)sizeof like.name)
        grd_graph_refuse(graph, "the name %s.%s is too long", owner, name);
    if (grd_graph_find(graph, like.name))
        grd_graph_refuse(graph, "two parameters are named %s", like.name);
    if (graph->error.status != GRD_OK) return NULL;

    grd_param *param = grd_alloc(1, sizeof *param, &graph->error);
    if (!param) return NULL;
    *param = like;
    param->size = (size_t)size;
    param->taps = like.rank == 4 ? like.dims[2] * like.dims[3] : grd_max(like.taps, 1);
    param->next = NULL;
    *graph->last_link = param;
    graph->last_link = &param->next;
    return param;
}

void grd_graph_freeze(grd_graph *graph, const char *patterns) {
    int frozen = 0;
    for (grd_param *param = graph->params; param; param = param->next)
        if (grd_param_trains(param) && grd_param_matches(param, patterns))
            frozen += param->frozen = true;
    for (int i = 0; i < graph->count; i++)
        if (graph->tensors[i]->op)
            graph->tensors[i]->differentiable = is_differentiable(graph->tensors[i]);
    if (frozen == 0 && graph->params)
        grd_graph_refuse(graph, "freeze: '%s' matches no parameter; their names are like %s",
                         patterns, graph->params->name);
    if (grd_graph_size(graph) == 0)
        grd_graph_refuse(graph, "freeze: '%s' leaves nothing to train", patterns);
}

typedef struct {
    const grd_param *param;
    grd_key key;
} draw_job;

static void draw_part(const void *context, int part, int) {
    const draw_job *job = context;
    const grd_init init = job->param->init;
    const int size = (int)job->param->size, end = grd_cut(size, GRD_PARTS, part + 1);
    for (int i = grd_cut(size, GRD_PARTS, part); i < end; i++)
        job->param->value[i] = init.scale * (init.draw ? init.draw(job->key, (uint64_t)i) : 1);
}

typedef enum { TRAINED, FROZEN, STATISTICS } section;

// Gives the section's parameters their places from `offset` on.
static size_t place(grd_graph *graph, section wanted, size_t offset) {
    for (grd_param *param = graph->params; param; param = param->next) {
        if ((grd_param_trains(param) ? TRAINED : param->frozen ? FROZEN : STATISTICS) != wanted)
            continue;
        param->offset = offset;
        offset += grd_whole_lines(param->size);
    }
    return offset;
}

bool grd_graph_check(const grd_graph *graph, grd_error *error) {
    if (graph->error.status != GRD_OK) *error = graph->error;
    return graph->error.status == GRD_OK;
}

bool grd_graph_finish(grd_graph *graph, const grd_device *device, uint64_t seed, grd_error *error) {
    if (!grd_graph_check(graph, error)) return false;
    graph->trained = place(graph, TRAINED, 0);
    const size_t with_grads = place(graph, FROZEN, graph->trained);
    graph->all = place(graph, STATISTICS, with_grads);
    if (!grd_pages_alloc_on(device->gpu, &graph->values, graph->all * sizeof(float), true,
                            "the parameters", error) ||
        !grd_pages_alloc_on(device->gpu, &graph->grads, with_grads * sizeof(float), true,
                            "the gradients", error))
        return false;
    for (grd_param *param = graph->params; param; param = param->next) {
        param->value = (float *)graph->values.data + param->offset;
        param->grad =
            param->offset < with_grads ? (float *)graph->grads.data + param->offset : NULL;
        grd_parallel(device, GRD_PARTS, draw_part,
                     &(draw_job){param, grd_key_for(seed, param->name)});
        if (param->init.arrange) param->init.arrange(param);
    }
    return true;
}

grd_param *grd_graph_params(const grd_graph *graph) {
    grd_pages_fetch(&graph->values);
    grd_pages_fetch(&graph->grads);
    return graph->params;
}

grd_flat grd_graph_buffers(const grd_graph *graph) {
    return (grd_flat){graph->values.data, graph->grads.data, graph->trained, graph->all,
                      graph->values.gpu};
}

size_t grd_graph_size(const grd_graph *graph) {
    size_t size = 0;
    for (const grd_param *param = graph->params; param; param = param->next)
        if (grd_param_trains(param)) size += param->size;
    return size;
}

grd_graph *grd_tensor_graph(const grd_tensor *tensor) { return tensor->graph; }
grd_shape grd_tensor_shape(const grd_tensor *tensor) { return tensor->shape; }
const grd_tensor *grd_graph_tensor(const grd_graph *graph, int id) { return graph->tensors[id]; }

bool grd_graph_layer(const grd_graph *graph, int index, grd_layer *layer) {
    if (index >= graph->count) return false;
    const grd_tensor *node = graph->tensors[index];
    *layer = (grd_layer){op_name(node), node->owner, node->shape, 0, node->multiply_adds};
    for (int i = 0; i < GRD_MAX_PARAMS; i++)
        if (node->params[i] && grd_param_trains(node->params[i]))
            layer->params += node->params[i]->size;
    return true;
}
