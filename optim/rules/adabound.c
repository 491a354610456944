// Luo et al., "Adaptive Gradient Methods with Dynamic Bound of Learning Rate". Adam's rate for each
// value is kept within bounds that close in on SGD's.
#include "optim/rules/moments.h"

enum { M, V, STATES };

typedef struct {
    moments adam;
    float rate, lower, upper;
} constants;

GRD_INLINE void bound(const void *context, grd_element *e) {
    const constants *k = (const constants *)context;
    const float m = average_in(k->adam.first, &e->state[M], e->g);
    const float v = average_in(k->adam.second, &e->state[V], e->g * e->g);
    e->change = m * grd_clip(k->rate / (sqrtf(v) + k->adam.eps), k->lower, k->upper);
}
GRD_UPDATE(update, bound, constants, STATES);

#ifndef __CUDACC__
static void step(const grd_step *s) {
    const moments adam = moments_of(s);
    const double final = s->lr > 0 ? grd_number(s->spec, "final-lr") * s->factor : 0;
    const double age = grd_number(s->spec, "gamma") * s->t;
    grd_sweep_run(s, &update,
                  &(constants){adam, adam.lr_over_c1 / sqrtf(adam.over_c2),
                               (float)(final * (1 - 1 / (age + 1))),
                               (float)(final * (1 + 1 / age))});
}

static const grd_option options[] = {
    MOMENT_OPTIONS,
    {"final-lr", GRD_REAL, "0.1", "(0, inf)", "where the bounds meet, before the schedule"},
    {"gamma", GRD_REAL, "0.001", "(0, 1)", "how fast they close in"},
    {}};

const grd_rule grd_adabound = {
    {"adabound", "Adam that turns into SGD (Luo et al.)", options, "lr=0.001,lr-range=3e-4/3e-2"},
    STATES,
    .step = step};
#endif
