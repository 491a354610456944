// Zaheer et al., "Adaptive Methods for Nonconvex Optimization". Adam, with a second moment that
// moves by an amount that does not depend on itself.
#include "optim/rules/moments.h"

enum { M, V, STATES };

typedef struct {
    moments adam;
    float start; // of both moments, on the first step
} constants;

GRD_INLINE void adapt(const void *context, grd_element *e) {
    const constants *k = (const constants *)context;
    const float square = e->g * e->g, v = e->state[V] + k->start;
    e->state[M] = blend(k->adam.first, e->state[M] + k->start, e->g);
    e->state[V] = v - k->adam.second.fresh * grd_sign(v - square) * square;
    e->change = adam_change(&k->adam, e->state[M], e->state[V]);
}
GRD_UPDATE(update, adapt, constants, STATES);

#ifndef __CUDACC__
static void step(const grd_step *s) {
    grd_sweep_run(s, &update, &(constants){moments_of(s), s->t == 1 ? 1e-6F : 0});
}

const grd_rule grd_yogi = {{"yogi", "Adam with an additive second moment (Zaheer et al.)",
                            grd_moment_options, "lr=0.01,eps=0.001"},
                           STATES,
                           .step = step};
#endif
