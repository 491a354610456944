// Zhuang et al., "AdaBelief Optimizer: Adapting Stepsizes by the Belief in Observed Gradients".
// Adam, with the second moment taken about the first.
#include "optim/rules/moments.h"

enum { M, V, STATES };

GRD_INLINE void adapt(const void *context, grd_element *e) {
    const moments *k = (const moments *)context;
    const float m = average_in(k->first, &e->state[M], e->g);
    e->state[V] = blend(k->second, e->state[V], (e->g - m) * (e->g - m)) + k->eps;
    e->change = adam_change(k, m, e->state[V]);
}
GRD_UPDATE(update, adapt, moments, STATES);

#ifndef __CUDACC__
static void step(const grd_step *s) {
    const moments k = moments_of(s);
    grd_sweep_run(s, &update, &k);
}

const grd_rule grd_adabelief = {{"adabelief", "Adam on the gradient's spread (Zhuang et al.)",
                                 grd_moment_options, "lr=0.001,lr-range=3e-4/3e-2"},
                                STATES,
                                .step = step};
#endif
