// The mean of each window. The windows slide, or adapt to give a fixed number of outputs.
#include "src/op.h"

typedef struct {
    int begin, end;
} window;

static window window_at(grd_axis axis, int out) {
    return (window){grd_window_begin(axis, out), grd_window_end(axis, out)};
}

// Between one input row and one row of windows, each `height` tall: from `in` to `out`, or back.
static void spread(const grd_row *row, int height, float *in, float *out, bool backward) {
    const grd_tensor *node = row->call->node;
    for (int out_x = 0; out_x < node->x.out; out_x++, out += row->pitch) {
        const window columns = window_at(node->x, out_x);
        const float share = 1 / (float)(height * (columns.end - columns.begin));
        for (int in_x = columns.begin; in_x < columns.end; in_x++) {
            float *pixel = in + (size_t)in_x * row->pitch;
            float *restrict to = backward ? pixel : out;
            const float *restrict from = backward ? out : pixel;
            for (int c = 0; c < node->shape.channels; c++) to[c] += share * from[c];
        }
    }
}

static void forward_row(const grd_row *row) {
    const grd_call *call = row->call;
    const window rows = window_at(call->node->y, row->y);
    for (int in_y = rows.begin; in_y < rows.end; in_y++) {
        grd_read_row(row, &call->in[0], call->node->inputs[0]->shape, in_y, row->spare[0]);
        spread(row, rows.end - rows.begin, row->spare[0], row->values, false);
    }
}

static void backward_row(const grd_row *row) {
    const grd_call *call = row->call;
    for (int out_y = 0; out_y < call->node->y.out; out_y++) {
        const window rows = window_at(call->node->y, out_y);
        if (row->y < rows.begin || row->y >= rows.end) continue;
        grd_read_row(row, &call->out_grad, call->node->shape, out_y, row->spare[0]);
        spread(row, rows.end - rows.begin, row->values, row->spare[0], true);
    }
}

static const grd_op op = {.name = "avg-pool", GRD_BY_ROWS(forward_row, backward_row)};

grd_tensor *grd_avg_pool(grd_tensor *x, int size, int stride) {
    if (!grd_usable(x)) return NULL;
    grd_tensor node = {.op = &op, .inputs = {x}, .shape = x->shape};
    return grd_slide_window(&node, size, size, stride, 0) ? grd_graph_add(node) : NULL;
}

grd_tensor *grd_adaptive_avg_pool(grd_tensor *x, int size) {
    if (!grd_usable(x)) return NULL;
    return grd_graph_add((grd_tensor){.op = &op,
                                      .inputs = {x},
                                      .shape = {x->shape.channels, size, size},
                                      .y = {.in = x->shape.height, .out = size},
                                      .x = {.in = x->shape.width, .out = size}});
}
