// Convolution, and the linear layer: a convolution whose window is the whole map.
#include "src/op.h"

enum { WEIGHT, BIAS };

static const grd_op linear_op;

static grd_conv geometry(const grd_call *call, grd_conv_pass pass) {
    const grd_tensor *node = call->node;
    grd_conv conv = {node->y,
                     node->x,
                     node->inputs[0]->shape.channels,
                     node->shape.channels,
                     call->batch,
                     call->max_batch,
                     call->narrow,
                     call->halved};
    // Reading the map as one long pixel is faster, and the weights are in the same order. The
    // input's gradient keeps its channels, because its sink works per channel.
    if (node->op == &linear_op && pass != GRD_INPUT_GRAD) {
        conv.in_channels *= conv.y.in * conv.x.in;
        conv.y = conv.x = (grd_axis){.in = 1, .out = 1, .size = 1, .stride = 1};
    }
    return conv;
}

// Of the backward pass: in one go if both gradients see the same geometry. Ends with GRD_FORWARD.
static const grd_conv_pass *backward_passes(const grd_tensor *node) {
    static const grd_conv_pass both[] = {GRD_BOTH_GRADS, GRD_FORWARD};
    static const grd_conv_pass each[] = {GRD_INPUT_GRAD, GRD_WEIGHT_GRAD, GRD_FORWARD};
    static const grd_conv_pass frozen[] = {GRD_INPUT_GRAD, GRD_FORWARD};
    const bool passes_on = node->inputs[0]->differentiable;
    if (node->params[WEIGHT]->frozen && (!node->params[BIAS] || node->params[BIAS]->frozen))
        return frozen + !passes_on;
    if (!passes_on) return each + 1;
    return node->op == &linear_op ? each : both;
}

static size_t pass_scratch(const grd_call *call, grd_conv_pass pass) {
    const grd_conv conv = geometry(call, pass);
    return grd_conv_scratch(call->device, &conv, pass);
}

static size_t scratch(const grd_call *call) {
    size_t floats = pass_scratch(call, GRD_FORWARD);
    for (const grd_conv_pass *pass = backward_passes(call->node); call->training && *pass; pass++)
        floats = grd_larger(floats, pass_scratch(call, *pass));
    return floats;
}

static bool can_halve(const grd_call *call) {
    const grd_conv conv = geometry(call, GRD_FORWARD);
    return !call->device->gpu && call->device->kernels->conv_halves(&conv);
}

// The winners of a halved output, as bytes.
static size_t saved(const grd_call *call) {
    const grd_conv conv = geometry(call, GRD_FORWARD);
    const size_t pixels = (size_t)call->max_batch * (conv.y.out / 2) * (conv.x.out / 2);
    return call->halved && call->training ? pixels * grd_winner_pitch(&conv) / sizeof(float) : 0;
}

static void run(const grd_call *call, grd_conv_pass pass, grd_sink sink) {
    grd_conv_job job = {.conv = geometry(call, pass),
                        .pass = pass,
                        .input = call->in[0],
                        .output_grad = call->out_grad,
                        .weights = call->node->params[WEIGHT]->value,
                        .sink = sink,
                        .weight_grad = call->param_grads[WEIGHT],
                        .bias_grad = call->param_grads[BIAS],
                        .scratch = call->scratch,
                        .winners = (uint8_t *)call->saved};
    job.input.channels = job.conv.in_channels;
    grd_conv_run(call->device, &job);
}

static void forward(const grd_call *call) {
    grd_sink sink = call->out;
    if (call->node->params[BIAS]) sink.bias = call->node->params[BIAS]->value;
    run(call, GRD_FORWARD, sink);
}

static void backward(const grd_call *call) {
    for (const grd_conv_pass *pass = backward_passes(call->node); *pass; pass++)
        run(call, *pass, call->in_grad[0]);
}

static const grd_op conv_op = {"conv",
                               GRD_REREADS,
                               .saved = saved,
                               .can_halve = can_halve,
                               .scratch = scratch,
                               .forward = forward,
                               .backward = backward};
static const grd_op linear_op = {"linear", GRD_REREADS | GRD_READS_STORED, .scratch = scratch,
                                 .forward = forward, .backward = backward};

static bool covers(grd_axis axis) {
    return axis.size >= axis.stride &&
           (axis.out - 1) * axis.stride - axis.padding + axis.size >= axis.in;
}

static grd_tensor *add(grd_tensor node, int height, int width, int stride, int padding) {
    const grd_tensor *x = node.inputs[0];
    const grd_param *weight = node.params[WEIGHT], *bias = node.params[BIAS];
    const int outs = node.shape.channels = weight->dims[0];
    if (weight->taps != height * width ||
        weight->size != (size_t)outs * (size_t)weight->taps * (size_t)x->shape.channels)
        return grd_graph_refuse(x->graph, "%s does not fit a %dx%dx%d input", weight->name,
                                x->shape.channels, x->shape.height, x->shape.width);
    if (bias && bias->size != (size_t)outs)
        return grd_graph_refuse(x->graph, "%s needs %d values", bias->name, outs);
    if (!grd_slide_window(&node, height, width, stride, padding)) return NULL;
    node.multiply_adds = (double)weight->size * node.y.out * node.x.out;
    node.reads_all = node.op == &conv_op && covers(node.y) && covers(node.x);
    return grd_graph_add(node);
}

grd_tensor *grd_conv2d(grd_tensor *x, grd_param *weight, grd_param *bias, int stride, int padding) {
    if (!grd_usable(x)) return NULL;
    const grd_tensor node = {.op = &conv_op, .inputs = {x}, .params = {weight, bias}};
    return add(node, weight->dims[2], weight->dims[3], stride, padding);
}

grd_tensor *grd_linear(grd_tensor *x, grd_param *weight, grd_param *bias) {
    if (!grd_usable(x)) return NULL;
    const grd_tensor node = {.op = &linear_op, .inputs = {x}, .params = {weight, bias}};
    return add(node, x->shape.height, x->shape.width, 1, 0);
}
