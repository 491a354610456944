// Chen et al., "Closing the Generalization Gap of Adaptive Gradient Methods in Training Deep Neural
// Networks". It divides by a small power of the largest second moment so far.
#include "optim/rules/moments.h"

enum { M, V, W, STATES };

typedef struct {
    moments adam;
    float rate, power;
} constants;

GRD_INLINE void adapt(const void *context, grd_element *e) {
    const constants *k = (const constants *)context;
    const float m = average_in(k->adam.first, &e->state[M], e->g);
    const float v = average_in(k->adam.second, &e->state[V], e->g * e->g);
    const float w = e->state[W] = v > e->state[W] ? v : e->state[W];
    e->change = k->rate * m / grd_pow(sqrtf(w) + k->adam.eps, k->power);
}
GRD_UPDATE(update, adapt, constants, STATES);

#ifndef __CUDACC__
static void step(const grd_step *s) {
    const moments adam = moments_of(s);
    grd_sweep_run(s, &update,
                  &(constants){adam, adam.lr_over_c1 / sqrtf(adam.over_c2),
                               2 * (float)grd_number(s->spec, "partial")});
}

static const grd_option options[] = {
    MOMENT_OPTIONS,
    {"partial", GRD_REAL, "0.125", "[0, 0.5]", "from SGD at 0 to AMSGrad at 0.5"},
    {}};

const grd_rule grd_padam = {
    {"padam", "partially adaptive Adam (Chen et al.)", options, "lr=0.1"}, STATES, .step = step};
#endif
