// An optimizer as a plug-in: RMSProp. From the top of the source tree:
//
//     cc -O3 -fno-math-errno -shared -fPIC -Iinclude examples/rmsprop.c -o rmsprop.so
//     gradus train --data mnist --model mlp --optimizer ./rmsprop.so:alpha=0.9
#include <gradus/rule.h>

enum { MEAN_SQUARE, STATES }; // what it keeps for each parameter value

typedef struct {
    float lr, alpha, eps;
} constants;

// For one value. Gradus adds the decay, and runs it on every thread and vector lane.
static inline void normalise(const void *context, grd_element *e) {
    const constants *k = context;
    e->state[MEAN_SQUARE] = k->alpha * e->state[MEAN_SQUARE] + (1 - k->alpha) * e->g * e->g;
    e->change = k->lr * e->g / (sqrtf(e->state[MEAN_SQUARE]) + k->eps);
}
GRD_UPDATE(update, normalise, constants, STATES);

// Once a step. s->lr follows the schedule.
static void step(const grd_step *s) {
    const constants k = {(float)s->lr, (float)grd_number(s->spec, "alpha"),
                         (float)grd_number(s->spec, "eps")};
    grd_sweep_run(s, &update, &k);
}

static const grd_option options[] = {
    {"alpha", GRD_REAL, "0.99", "[0, 1)", "how much of the mean square a step keeps"},
    {"eps", GRD_REAL, "1e-8", "(0, inf)", "keeps the denominator from zero"},
    {0}};

static const grd_rule rmsprop = {
    .kind = {"rmsprop", "divides by the gradient's root mean square", options, "lr=0.001"},
    .states = STATES,
    .step = step};

GRD_PLUGIN(rmsprop);
