// Liu et al., "On the Variance of the Adaptive Learning Rate and Beyond". Until the second moment
// has seen enough gradients, the step is plain momentum; after that it is Adam's, damped.
#include "optim/rules/moments.h"

enum { M, V, STATES };

typedef struct {
    moments adam;
    float rectifier; // 0 while the second moment is not trusted
    float root_c2;
} constants;

GRD_INLINE void rectify(const void *context, grd_element *e) {
    const constants *k = (const constants *)context;
    const float m = average_in(k->adam.first, &e->state[M], e->g);
    const float v = average_in(k->adam.second, &e->state[V], e->g * e->g);
    const float adaptive = k->rectifier * k->root_c2 / (sqrtf(v) + k->adam.eps);
    e->change = k->adam.lr_over_c1 * m * (k->rectifier > 0 ? adaptive : 1);
}
GRD_UPDATE(update, rectify, constants, STATES);

#ifndef __CUDACC__
static void step(const grd_step *s) {
    const double b2 = grd_number(s->spec, "beta2"), c2 = correction(b2, s->t);
    const double limit = 2 / (1 - b2) - 1, r = limit - 2 * s->t * pow(b2, s->t) / c2;
    const double rectifier =
        r > 5 ? sqrt((r - 4) * (r - 2) * limit / ((limit - 4) * (limit - 2) * r)) : 0;
    grd_sweep_run(s, &update, &(constants){moments_of(s), (float)rectifier, (float)sqrt(c2)});
    if (s->trace) s->trace[0] = rectifier;
}

const grd_rule grd_radam = {{"radam", "Adam with its early variance rectified (Liu et al.)",
                             grd_moment_options, "lr=0.01,lr-range=5e-4/5e-2"},
                            STATES,
                            step,
                            .traces = {"rectifier"}};
#endif
