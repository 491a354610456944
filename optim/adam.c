// Kingma and Ba, "Adam: A Method for Stochastic Optimization".
#include "optim/moments.h"

enum { M, V, STATES };

typedef struct {
    weights first, second;
    float lr_over_c1, over_c2, eps;
} constants;

static inline void adapt(const void *context, grd_element *e) {
    const constants *k = context;
    const float m = average_in(k->first, &e->state[M], e->g);
    const float v = average_in(k->second, &e->state[V], e->g * e->g);
    e->change = k->lr_over_c1 * m / (sqrtf(v * k->over_c2) + k->eps);
}
GRD_UPDATE(update, adapt, constants, STATES);

static void step(const grd_step *s) {
    const double b1 = grd_number(s->spec, "beta1"), b2 = grd_number(s->spec, "beta2");
    grd_sweep_run(s, &update,
                  &(constants){keeping(b1), keeping(b2), (float)(s->lr / correction(b1, s->t)),
                               (float)(1 / correction(b2, s->t)),
                               (float)grd_number(s->spec, "eps")});
}

static const grd_option options[] = {MOMENT_OPTIONS, {0}};

const grd_rule grd_adam = {
    {"adam", "adaptive moment estimation (Kingma and Ba)", options, "lr=0.001"}, STATES, step};
