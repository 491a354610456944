// SGD with a filter: Yao et al., "Dynamic Momentum Recalibration in Online Gradient Learning".
// A gain K weighs the gradient against the momentum, by how far each can be trusted.
#include "optim/moments.h"

enum { M, S, STATES };

typedef struct {
    weights first, second;
    float over_c1, s_correction, eps, gamma, lr;
} constants;

static inline float filter(const constants *k, grd_element *e, bool gamma_is_half) {
    const float g = e->g, m = average_in(k->first, &e->state[M], g);
    const float s = average_in(k->second, &e->state[S], (g - m) * (g - m));
    const float m_hat = m * k->over_c1, s_hat = s * k->s_correction;
    const float gain = s_hat / (s_hat + (g - m_hat) * (g - m_hat) + k->eps);
    return m_hat + (gamma_is_half ? sqrtf(gain) : grd_pow(gain, k->gamma)) * (g - m_hat);
}

static inline void with_root(const void *context, grd_element *e) {
    const constants *k = context;
    e->change = k->lr * filter(k, e, true);
}
GRD_UPDATE(update_with_root, with_root, constants, STATES);

static inline void with_power(const void *context, grd_element *e) {
    const constants *k = context;
    e->change = k->lr * filter(k, e, false);
}
GRD_UPDATE(update_with_power, with_power, constants, STATES);

static void step(const grd_step *s) {
    const double b1 = grd_number(s->spec, "beta1"), b2 = grd_number(s->spec, "beta2");
    const constants k = {.first = keeping(b1),
                         .second = keeping(b2),
                         .over_c1 = (float)(1 / correction(b1, s->t)),
                         .s_correction = (float)((1 - b1) * correction(b1, 2 * s->t) /
                                                 ((1 + b1) * correction(b2, s->t))),
                         .eps = (float)grd_number(s->spec, "eps"),
                         .gamma = (float)grd_number(s->spec, "gamma"),
                         .lr = (float)s->lr};
    grd_sweep_run(s, k.gamma == 0.5F ? &update_with_root : &update_with_power, &k);
}

static const grd_option options[] = {
    MOMENT_OPTIONS, {"gamma", GRD_REAL, "0.5", "[0, inf)", "the power of the gain"}, {0}};

const grd_rule grd_sgdf = {
    {"sgdf", "SGD with a filter on the gradient (Yao et al.)", options, "lr=0.5"}, STATES, step};
