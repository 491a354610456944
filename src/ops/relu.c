// max(x, 0). Every sink can rectify and gate, so the op is a copy that asks for it.
#include "src/op.h"

static const grd_op op = {.name = "relu",
                          .traits = GRD_RECTIFIES,
                          .forward = grd_copy_forward,
                          .backward = grd_copy_backward};

grd_tensor *grd_relu(grd_tensor *x) {
    if (!grd_usable(x)) return NULL;
    return grd_graph_add((grd_tensor){.op = &op, .inputs = {x}, .shape = x->shape});
}
