// The parameter-free shortcut of He et al.'s CIFAR ResNets.
#include "src/op.h"

#include <string.h>

// Between every stride-th pixel of `in` and the middle channels of `out`.
static void carry(const grd_row *row, float *in, float *out, bool backward) {
    const grd_tensor *node = row->call->node;
    const int channels = node->inputs[0]->shape.channels;
    out += (node->shape.channels - channels) / 2;
    for (size_t x = 0; x < (size_t)node->x.out; x++) {
        float *in_pixel = in + x * node->x.stride * row->pitch, *out_pixel = out + x * row->pitch;
        memcpy(backward ? in_pixel : out_pixel, backward ? out_pixel : in_pixel,
               sizeof(float) * (size_t)channels);
    }
}

static void forward_row(const grd_row *row) {
    const grd_tensor *node = row->call->node;
    grd_read_row(row, &row->call->in[0], node->inputs[0]->shape, row->y * node->y.stride,
                 row->spare[0]);
    carry(row, row->spare[0], row->values, false);
}

static void backward_row(const grd_row *row) {
    const grd_tensor *node = row->call->node;
    if (row->y % node->y.stride != 0) return;
    grd_read_row(row, &row->call->out_grad, node->shape, row->y / node->y.stride, row->spare[0]);
    carry(row, row->values, row->spare[0], true);
}

static const grd_op op = {.name = "shortcut", GRD_BY_ROWS(forward_row, backward_row)};

grd_tensor *grd_shortcut(grd_tensor *x, int channels, int stride) {
    if (!grd_usable(x)) return NULL;
    if (channels < x->shape.channels)
        return grd_graph_refuse(x->graph, "shortcut: cannot narrow %d channels to %d",
                                x->shape.channels, channels);
    grd_tensor node = {.op = &op, .inputs = {x}, .shape.channels = channels};
    return grd_slide_window(&node, 1, 1, stride, 0) ? grd_graph_add(node) : NULL;
}
