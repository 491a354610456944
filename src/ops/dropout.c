// Dropout. The mask is a function of the call's key, so the backward pass draws it again.
#include "src/op.h"

enum { RATE };

static void drop_row(const grd_row *row, const grd_source *source) {
    const grd_shape shape = row->call->node->shape;
    grd_read_row(row, source, shape, row->y, row->values);
    if (!row->call->training) return;

    const float rate = row->call->node->settings[RATE];
    const grd_key key = grd_key_at(row->call->key, (uint64_t)row->image);
    uint64_t index = (uint64_t)row->y * shape.width * shape.channels;
    for (size_t x = 0; x < (size_t)shape.width; x++)
        for (int c = 0; c < shape.channels; c++)
            row->values[x * row->pitch + c] *= grd_dropout_gain(key, index++, rate);
}

static void forward_row(const grd_row *row) { drop_row(row, &row->call->in[0]); }
static void backward_row(const grd_row *row) { drop_row(row, &row->call->out_grad); }

static const grd_op op = {.name = "dropout", GRD_BY_ROWS(forward_row, backward_row)};

grd_tensor *grd_dropout(grd_tensor *x, float rate) {
    if (!grd_usable(x)) return NULL;
    if (!(rate >= 0 && rate < 1))
        return grd_graph_refuse(x->graph, "dropout: the rate %g is outside [0, 1)", rate);
    return grd_graph_add(
        (grd_tensor){.op = &op, .inputs = {x}, .shape = x->shape, .settings = {rate}});
}
