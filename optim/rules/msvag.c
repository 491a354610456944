// Balles and Hennig, "Dissecting Adam: The Sign, Magnitude and Variance of Stochastic Gradients".
// Momentum, shortened where its estimated variance is large.
#include "optim/rules/moments.h"

enum { M, V, STATES };

typedef struct {
    weights both;
    float over_c, lr;
    float odds; // r / (1 - r), where r is the average's variance over one gradient's
} constants;

GRD_INLINE void shorten(const void *context, grd_element *e) {
    const constants *k = (const constants *)context;
    const float m = average_in(k->both, &e->state[M], e->g) * k->over_c;
    const float v = average_in(k->both, &e->state[V], e->g * e->g) * k->over_c;
    const float signal = m * m, noise = k->odds * (v - signal);
    e->change = k->lr * m * (noise > 0 ? signal / (signal + noise) : 1);
}
GRD_UPDATE(update, shorten, constants, STATES);

#ifndef __CUDACC__
static void step(const grd_step *s) {
    const double b = grd_number(s->spec, "beta"), c = correction(b, s->t);
    const double r = fmin((1 - b) * (2 - c) / ((1 + b) * c), 0.9999);
    // One gradient has no spread, so all that the odds would magnify is rounding.
    const double odds = s->t == 1 || b == 0 ? 0 : r / (1 - r);
    grd_sweep_run(s, &update, &(constants){keeping(b), (float)(1 / c), (float)s->lr, (float)odds});
}

static const grd_option options[] = {
    {"beta", GRD_REAL, "0.9", "[0, 1)", "how much of both moments a step keeps"}, {}};

const grd_rule grd_msvag = {{"msvag", "momentum adapted to its variance (Balles and Hennig)",
                             options, "lr=1,lr-range=0.05/5"},
                            STATES,
                            .step = step};
#endif
