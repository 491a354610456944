// A user's op, run sample by sample in scratch memory.
#include "src/op.h"

#include <string.h>

enum { SUMMED_FLOATS = 1 << 22 }; // large parameters get fewer parts, so that their sums fit this

static size_t lines_of(const grd_tensor *tensor) {
    return tensor ? grd_whole_lines(grd_shape_size(tensor->shape)) : 0;
}

// The output or its gradient, and each input with its gradient.
static size_t thread_floats(const grd_tensor *node) {
    return lines_of(node) + 2 * (lines_of(node->inputs[0]) + lines_of(node->inputs[1]));
}

// Where a parameter's gradient lies among a part's. GRD_MAX_PARAMS gives their whole size.
static size_t grad_offset(const grd_tensor *node, int param) {
    size_t floats = 0;
    for (int i = 0; i < param && node->params[i]; i++)
        floats += grd_whole_lines(node->params[i]->size);
    return floats;
}

static int parts_of(const grd_tensor *node, int batch) {
    const size_t most = SUMMED_FLOATS / grd_larger(grad_offset(node, GRD_MAX_PARAMS), 1);
    return grd_min(grd_clamp((int)most, 8, GRD_PARTS), batch);
}

static size_t scratch(const grd_call *call) {
    const size_t parts = call->training ? parts_of(call->node, call->max_batch) : 0;
    return thread_floats(call->node) * call->device->threads +
           grad_offset(call->node, GRD_MAX_PARAMS) * parts;
}

// They follow the threads' memory.
static float *part_grads(const grd_call *call, int part, int param) {
    return call->scratch + thread_floats(call->node) * call->device->threads +
           grad_offset(call->node, GRD_MAX_PARAMS) * part + grad_offset(call->node, param);
}

static grd_span span_of(grd_shape shape, int image) {
    const int pixels = shape.height * shape.width;
    return (grd_span){(size_t)image * pixels, pixels, 0, shape.channels};
}

static float *cleared(float *values, size_t count) {
    return memset(values, 0, sizeof(float) * count);
}

// With its inputs read. The output, or its gradient, goes at the start of `memory`.
static grd_op_sample sample_at(const grd_call *call, int image, float *memory) {
    const grd_tensor *node = call->node;
    grd_op_sample s = {node->custom.context, call->training, grd_key_at(call->key, image),
                       .out_shape = node->shape};
    memory += lines_of(node);
    for (int i = 0; i < GRD_MAX_INPUTS && node->inputs[i]; i++) {
        const grd_shape shape = s.in_shapes[i] = node->inputs[i]->shape;
        call->device->kernels->read(&call->in[i], span_of(shape, image), memory, shape.channels);
        s.in[i] = memory;
        memory += lines_of(node->inputs[i]);
        if (call->out_grad.data) s.in_grads[i] = cleared(memory, grd_shape_size(shape));
        memory += lines_of(node->inputs[i]);
    }
    for (int i = 0; i < GRD_MAX_PARAMS && node->params[i]; i++)
        s.params[i] = node->params[i]->value;
    return s;
}

static void forward_part(const void *context, int part, int thread) {
    const grd_call *call = context;
    const grd_shape shape = call->node->shape;
    const int parts = parts_of(call->node, call->batch),
              end = grd_cut(call->batch, parts, part + 1);
    float *memory = call->scratch + thread_floats(call->node) * thread;
    for (int image = grd_cut(call->batch, parts, part); image < end; image++) {
        grd_op_sample s = sample_at(call, image, memory);
        s.out = cleared(memory, grd_shape_size(shape));
        call->node->custom.forward(&s);
        call->device->kernels->write(&call->out, part, span_of(shape, image), s.out,
                                     shape.channels);
    }
}

static void backward_part(const void *context, int part, int thread) {
    const grd_call *call = context;
    const grd_tensor *node = call->node;
    const grd_kernels *kernels = call->device->kernels;
    const int parts = parts_of(node, call->batch), end = grd_cut(call->batch, parts, part + 1);
    float *memory = call->scratch + thread_floats(node) * thread;
    cleared(part_grads(call, part, 0), grad_offset(node, GRD_MAX_PARAMS));
    for (int image = grd_cut(call->batch, parts, part); image < end; image++) {
        grd_op_sample s = sample_at(call, image, memory);
        kernels->read(&call->out_grad, span_of(node->shape, image), memory, node->shape.channels);
        s.out_grad = memory;
        for (int i = 0; i < GRD_MAX_PARAMS && node->params[i]; i++)
            s.param_grads[i] = part_grads(call, part, i);
        node->custom.backward(&s);
        for (int i = 0; i < GRD_MAX_INPUTS && node->inputs[i]; i++)
            if (node->inputs[i]->differentiable)
                kernels->write(&call->in_grad[i], part, span_of(s.in_shapes[i], image),
                               s.in_grads[i], s.in_shapes[i].channels);
    }
}

static void forward(const grd_call *call) {
    grd_parallel(call->device, parts_of(call->node, call->batch), forward_part, call);
}

static void backward(const grd_call *call) {
    const int parts = parts_of(call->node, call->batch);
    grd_parallel(call->device, parts, backward_part, call);
    for (int i = 0; i < GRD_MAX_PARAMS; i++) {
        if (!call->param_grads[i]) continue;
        const size_t size = call->node->params[i]->size;
        float *sum = cleared(call->param_grads[i], size);
        for (int part = 0; part < parts; part++) {
            const float *term = part_grads(call, part, i);
            for (size_t j = 0; j < size; j++) sum[j] += term[j];
        }
    }
}

static const grd_op custom_op = {"custom", GRD_REREADS, .scratch = scratch, .forward = forward,
                                 .backward = backward};

grd_tensor *grd_custom(grd_custom_op op) {
    if (!grd_usable(op.inputs[0])) return NULL;
    grd_graph *graph = op.inputs[0]->graph;
    if (!op.name || !op.forward || !op.backward)
        return grd_graph_refuse(graph, "a custom op needs a name, a forward and a backward pass");
    for (int i = 1; i < GRD_MAX_PARAMS; i++)
        for (int j = 0; op.params[i] && j < i; j++)
            if (!op.params[j] || op.params[j] == op.params[i])
                return grd_graph_refuse(graph, "%s: list each parameter once, and without gaps",
                                        op.name);
    grd_tensor node = {.op = &custom_op,
                       .shape = op.shape.channels ? op.shape : op.inputs[0]->shape,
                       .custom = {op.name, op.forward, op.backward, op.context}};
    memcpy(node.inputs, op.inputs, sizeof node.inputs);
    memcpy(node.params, op.params, sizeof node.params);
    return grd_graph_add(node);
}
