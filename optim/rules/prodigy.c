// Mishchenko and Defazio, "Prodigy: An Expeditiously Adaptive Parameter-Free Learner", in its Adam
// form. The rate is d, a growing lower bound on the distance from the first weights to a solution.
// A step uses the d of the step before, so one pass both updates and measures.
#include "optim/rules/moments.h"

enum { M, V, S, TRAVELLED, STATES }; // the last is the first p less this one
enum { PROGRESS, S_NORM, SUMS };
enum { D, R };

typedef struct {
    moments adam;
    float d, rate, root_b2, weight; // rate = lr * d; weight = lr * d^2
} constants;

GRD_INLINE void adapt(const void *context, grd_element *e) {
    const constants *k = (const constants *)context;
    const float scaled = k->d * e->g;
    const float m = average_in(k->adam.first, &e->state[M], scaled);
    const float v = average_in(k->adam.second, &e->state[V], scaled * scaled);
    e->state[S] = k->root_b2 * e->state[S] + k->weight * e->g;
    e->terms[S_NORM] = fabsf(e->state[S]);
    e->terms[PROGRESS] = e->g * e->state[TRAVELLED];
    e->change = k->rate * m / (sqrtf(v) + k->adam.eps);
    e->state[TRAVELLED] += e->change + e->decay;
}
GRD_SUMMING_UPDATE(update, adapt, constants, STATES, SUMS);

#ifndef __CUDACC__
static void step(const grd_step *s) {
    const double d = fmax(s->scalars[D], grd_number(s->spec, "d0"));
    const double root_b2 = sqrt(grd_number(s->spec, "beta2")), weight = s->lr * d * d;
    grd_step scaled = *s;
    scaled.lr *= d;
    constants k = {moments_of(s), (float)d, (float)scaled.lr, (float)root_b2, (float)weight};
    k.adam.eps = eps_of(s, d);
    const grd_totals totals = grd_sweep_run(&scaled, &update, &k);

    const double r = s->scalars[R] = root_b2 * s->scalars[R] + weight * totals.sums[PROGRESS];
    s->scalars[D] = totals.sums[S_NORM] > 0 ? fmax(d, r / totals.sums[S_NORM]) : d;
    if (s->trace) s->trace[0] = d;
}

static const grd_option options[] = {
    MOMENT_OPTIONS, {"d0", GRD_REAL, "1e-6", "[1e-10, inf)", "the first estimate of d"}, {}};

const grd_rule grd_prodigy = {{"prodigy", "Adam that finds its own rate (Mishchenko and Defazio)",
                               options, "lr=1,weight-decay=0,decoupled=true"},
                              STATES,
                              step,
                              .traces = {"d"}};
#endif
