// a + b. Every sink can add a tensor, so the op is a copy that asks for it.
#include "src/op.h"

#include <string.h>

static const grd_op op = {
    .name = "add", .traits = GRD_ADDS, .forward = grd_copy_forward, .backward = grd_copy_backward};

grd_tensor *grd_add(grd_tensor *a, grd_tensor *b) {
    if (!grd_usable(a) || !grd_usable(b)) return NULL;
    if (memcmp(&a->shape, &b->shape, sizeof a->shape) != 0)
        return grd_graph_refuse(a->graph, "add: the shapes %dx%dx%d and %dx%dx%d differ",
                                a->shape.channels, a->shape.height, a->shape.width,
                                b->shape.channels, b->shape.height, b->shape.width);
    return grd_graph_add((grd_tensor){.op = &op, .inputs = {a, b}, .shape = a->shape});
}
