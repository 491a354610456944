// The largest value of each window. Its gradient goes to the first position that holds it.
#include "src/op.h"

#include <math.h>

static size_t row_floats(const grd_tensor *node) {
    return (size_t)node->x.out * (size_t)grd_row_pitch(node);
}

// The winners: [batch][out height][out width][pitch].
static size_t saved(const grd_call *call) {
    if (!call->training) return 0;
    return (size_t)call->max_batch * (size_t)call->node->y.out * row_floats(call->node);
}

static float *winners(const grd_row *row, int out_y) {
    const grd_tensor *node = row->call->node;
    if (!row->call->saved) return row->spare[1];
    return row->call->saved + ((size_t)row->image * node->y.out + out_y) * row_floats(node);
}

static void forward_row(const grd_row *row) {
    const grd_call *call = row->call;
    const grd_axis y = call->node->y, x = call->node->x;
    grd_pool_row pool = {x, row->pitch, 0, row->spare[0], row->values, winners(row, row->y)};
    const size_t floats = row_floats(call->node);
    for (size_t i = 0; i < floats; i++) {
        pool.out[i] = -INFINITY;
        pool.winners[i] = 0;
    }
    for (int tap_y = 0; tap_y < y.size; tap_y++) {
        const int in_y = row->y * y.stride - y.padding + tap_y;
        if (in_y < 0 || in_y >= y.in) continue;
        grd_read_row(row, &call->in[0], call->node->inputs[0]->shape, in_y, pool.in);
        pool.tap = tap_y * x.size;
        call->device->kernels->max_pool_row(&pool);
    }
}

static void backward_row(const grd_row *row) {
    const grd_call *call = row->call;
    const grd_axis y = call->node->y, x = call->node->x;
    for (int tap_y = 0; tap_y < y.size; tap_y++) {
        const int start = row->y + y.padding - tap_y, out_y = start / y.stride;
        if (start < 0 || start % y.stride != 0 || out_y >= y.out) continue;
        grd_read_row(row, &call->out_grad, call->node->shape, out_y, row->spare[0]);
        call->device->kernels->max_unpool_row(&(grd_pool_row){
            x, row->pitch, tap_y * x.size, row->values, row->spare[0], winners(row, out_y)});
    }
}

static const grd_op op = {
    .name = "max-pool", .saved = saved, GRD_BY_ROWS(forward_row, backward_row)};

grd_tensor *grd_max_pool(grd_tensor *x, int size, int stride, int padding) {
    if (!grd_usable(x)) return NULL;
    if (padding > size / 2)
        return grd_graph_refuse(x->graph, "max-pool: the padding is over half the window");
    grd_tensor node = {.op = &op,
                       .inputs = {x},
                       .shape = x->shape,
                       .halves = size == 2 && stride == 2 && padding == 0};
    return grd_slide_window(&node, size, size, stride, padding) ? grd_graph_add(node) : NULL;
}
