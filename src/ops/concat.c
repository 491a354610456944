// The channels of one tensor, followed by those of another.
#include "src/op.h"

static int first_channel(const grd_call *call, int input) {
    return input ? call->node->inputs[0]->shape.channels : 0;
}

static void forward(const grd_call *call) {
    for (int i = 0; i < 2; i++)
        grd_copy_channels(call, &call->in[i], 0, &call->out, first_channel(call, i));
}

static void backward(const grd_call *call) {
    for (int i = 0; i < 2; i++)
        if (call->node->inputs[i]->differentiable)
            grd_copy_channels(call, &call->out_grad, first_channel(call, i), &call->in_grad[i], 0);
}

static const grd_op op = {.name = "concat", .forward = forward, .backward = backward};

grd_tensor *grd_concat(grd_tensor *a, grd_tensor *b) {
    if (!grd_usable(a) || !grd_usable(b)) return NULL;
    const grd_shape x = a->shape, y = b->shape;
    if (x.height != y.height || x.width != y.width)
        return grd_graph_refuse(a->graph, "concat: the maps are %dx%d and %dx%d", x.height, x.width,
                                y.height, y.width);
    return grd_graph_add((grd_tensor){
        .op = &op, .inputs = {a, b}, .shape = {x.channels + y.channels, x.height, x.width}});
}
