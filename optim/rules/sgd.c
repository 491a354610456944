// Stochastic gradient descent with momentum.
#include <gradus/rule.h>

enum { M, STATES };

typedef struct {
    float lr, momentum, gain;
    float of_g, of_m; // the direction is of_g * g + of_m * m
} constants;

GRD_INLINE void descend(const void *context, grd_element *e) {
    const constants *k = (const constants *)context;
    const float m = e->state[M] = k->momentum * e->state[M] + k->gain * e->g;
    e->change = k->lr * (k->of_g * e->g + k->of_m * m);
}
GRD_UPDATE(update, descend, constants, STATES);

#ifndef __CUDACC__
static void step(const grd_step *s) {
    const float momentum = (float)grd_number(s->spec, "momentum");
    const float gain = (float)grd_number(s->spec, "gain");
    const bool nesterov = grd_number(s->spec, "nesterov") != 0;
    grd_sweep_run(
        s, &update,
        &(constants){(float)s->lr, momentum, gain, nesterov ? gain : 0, nesterov ? momentum : 1});
}

static const grd_option options[] = {
    {"momentum", GRD_REAL, "0.9", "[0, 1)", "how much of the velocity a step keeps"},
    {"gain", GRD_REAL, "1", "(0, inf)",
     "the gradient's weight; 1 - momentum makes a moving average"},
    {"nesterov", GRD_SWITCH, "false", NULL, "step along the velocity one update ahead"},
    {}};

const grd_rule grd_sgd = {
    {"sgd", "gradient descent with momentum", options, "lr=0.1"}, STATES, .step = step};
const grd_rule grd_sam = {{"sam",
                           "sharpness-aware SGD (Foret et al.); any other rule takes sam= too",
                           options, "lr=0.1,sam=0.05"},
                          STATES,
                          .step = step};
#endif
