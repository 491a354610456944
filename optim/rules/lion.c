// Chen et al., "Symbolic Discovery of Optimization Algorithms". With equal betas, Lion is the
// Signum of Bernstein et al., "signSGD: Compressed Optimisation for Non-Convex Problems".
#include "optim/rules/moments.h"

enum { M, STATES };

typedef struct {
    weights direction, memory;
    float lr;
} constants;

GRD_INLINE void follow_sign(const void *context, grd_element *e) {
    const constants *k = (const constants *)context;
    e->change = k->lr * grd_sign(blend(k->direction, e->state[M], e->g));
    average_in(k->memory, &e->state[M], e->g);
}
GRD_UPDATE(update, follow_sign, constants, STATES);

#ifndef __CUDACC__
static void step_with(const grd_step *s, const char *direction, const char *memory) {
    grd_sweep_run(s, &update,
                  &(constants){keeping(grd_number(s->spec, direction)),
                               keeping(grd_number(s->spec, memory)), (float)s->lr});
}

static void lion_step(const grd_step *s) { step_with(s, "beta1", "beta2"); }
static void signum_step(const grd_step *s) { step_with(s, "momentum", "momentum"); }

static const grd_option lion_options[] = {
    {"beta1", GRD_REAL, "0.9", "[0, 1)", "the momentum's weight in the direction"},
    {"beta2", GRD_REAL, "0.99", "[0, 1)", "how much of the momentum a step keeps"},
    {}};
static const grd_option signum_options[] = {
    {"momentum", GRD_REAL, "0.9", "[0, 1)", "how much of the average a step keeps; 0 is signSGD"},
    {}};

const grd_rule grd_lion = {{"lion", "the sign of an interpolated momentum (Chen et al.)",
                            lion_options,
                            "lr=0.001,lr-range=3e-5/3e-3,weight-decay=0.1,decoupled=true"},
                           STATES,
                           .step = lion_step};
const grd_rule grd_signum = {{"signum", "the sign of the momentum (Bernstein et al.)",
                              signum_options, "lr=0.003,lr-range=1e-4/1e-2"},
                             STATES,
                             .step = signum_step};
#endif
