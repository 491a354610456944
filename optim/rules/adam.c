// Kingma and Ba, "Adam: A Method for Stochastic Optimization". With decoupled decay it is the AdamW
// of Loshchilov and Hutter, "Decoupled Weight Decay Regularization".
#include "optim/rules/moments.h"

enum { M, V, STATES };

GRD_INLINE void adapt(const void *context, grd_element *e) {
    const moments *k = (const moments *)context;
    const float m = average_in(k->first, &e->state[M], e->g);
    const float v = average_in(k->second, &e->state[V], e->g * e->g);
    e->change = adam_change(k, m, v);
}
GRD_UPDATE(update, adapt, moments, STATES);

#ifndef __CUDACC__
void grd_adam_step(const grd_step *s) {
    const moments k = moments_of(s);
    grd_sweep_run(s, &update, &k);
}

const grd_option grd_moment_options[] = {MOMENT_OPTIONS, {}};

const grd_rule grd_adam = {{"adam", "adaptive moment estimation (Kingma and Ba)",
                            grd_moment_options, "lr=0.001,lr-range=3e-4/3e-2"},
                           STATES,
                           .step = grd_adam_step};
const grd_rule grd_adamw = {{"adamw", "Adam with decoupled decay (Loshchilov and Hutter)",
                             grd_moment_options,
                             "lr=0.001,lr-range=3e-4/3e-2,weight-decay=0.01,decoupled=true"},
                            STATES,
                            .step = grd_adam_step};
#endif
