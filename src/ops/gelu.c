// Hendrycks and Gimpel's GELU, in its exact form: x times the normal distribution at x.
#include "src/op.h"

static size_t floats_of(const grd_row *row) {
    return (size_t)row->call->node->shape.width * row->pitch;
}

static void forward_row(const grd_row *row) {
    const grd_call *call = row->call;
    grd_read_row(row, &call->in[0], call->node->shape, row->y, row->values);
    call->device->kernels->gelu(row->values, floats_of(row));
}

static void backward_row(const grd_row *row) {
    const grd_call *call = row->call;
    grd_read_row(row, &call->in[0], call->node->shape, row->y, row->spare[0]);
    grd_read_row(row, &call->out_grad, call->node->shape, row->y, row->values);
    call->device->kernels->gelu_grad(row->spare[0], row->values, floats_of(row));
}

static const grd_op op = {
    .name = "gelu", .traits = GRD_REREADS | GRD_SOFTENS, GRD_BY_ROWS(forward_row, backward_row)};

grd_tensor *grd_gelu(grd_tensor *x) {
    if (!grd_usable(x)) return NULL;
    return grd_graph_add((grd_tensor){.op = &op, .inputs = {x}, .shape = x->shape});
}
