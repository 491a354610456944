// SGD with a filter: Yao et al., "Dynamic Momentum Recalibration in Online Gradient Learning".
// A gain K weighs the gradient against the momentum, by how far each can be trusted. Three
// extensions hand the filtered gradient to another kind of step.
#include "optim/rules/moments.h"

enum { M, S, V }; // only Filter-Adam has a V

typedef struct {
    moments adam;
    float lr, c1, over_c1, s_correction, gamma;
} constants;

GRD_INLINE float gain(const constants *k, grd_element *e) {
    const float g = e->g, m = average_in(k->adam.first, &e->state[M], g);
    const float s = average_in(k->adam.second, &e->state[S], (g - m) * (g - m));
    const float m_hat = m * k->over_c1, s_hat = s * k->s_correction;
    return s_hat / (s_hat + (g - m_hat) * (g - m_hat) + k->adam.eps);
}

GRD_INLINE float filtered(const constants *k, grd_element *e, bool gamma_is_half) {
    const float K = gain(k, e), m_hat = e->state[M] * k->over_c1;
    return m_hat + (gamma_is_half ? sqrtf(K) : grd_pow(K, k->gamma)) * (e->g - m_hat);
}

// Sweeps that pass the filtered gradient to `use`: with any gamma, and with the usual 1/2, which is
// cheaper.
// clang-format off
#define FILTERING(SWEEP, name, use, states) \
    GRD_INLINE void name##_power(const void *k, grd_element *e) { \
        use((const constants *)k, e, filtered((const constants *)k, e, false)); \
    } \
    GRD_INLINE void name##_root(const void *k, grd_element *e) { \
        use((const constants *)k, e, filtered((const constants *)k, e, true)); \
    } \
    SWEEP(name##_by_power, name##_power, constants, states); \
    SWEEP(name##_by_root, name##_root, constants, states)
// clang-format on

GRD_INLINE void report_gain(const void *k, grd_element *e) {
    e->terms[0] = gain((const constants *)k, e);
}
GRD_MEASURE(gains, report_gain, constants, 2, 1);

GRD_INLINE void descend(const constants *k, grd_element *e, float g_hat) {
    e->change = k->lr * g_hat;
}

GRD_INLINE void follow_sign(const constants *k, grd_element *e, float g_hat) {
    e->change = k->lr * grd_sign(g_hat);
}

GRD_INLINE void replace(const constants *, grd_element *e, float g_hat) { e->g = g_hat; }

GRD_INLINE void adapt(const constants *k, grd_element *e, float g_hat) {
    const float v = average_in(k->adam.second, &e->state[V], e->g * e->g);
    e->change = adam_change(&k->adam, g_hat * k->c1, v);
}

FILTERING(GRD_UPDATE, update, descend, 2);
FILTERING(GRD_UPDATE, sign_update, follow_sign, 2);
FILTERING(GRD_FILTER, filter, replace, 2);
FILTERING(GRD_UPDATE, adam_update, adapt, 3);

#ifndef __CUDACC__
static constants begin(const grd_step *s) {
    const double b1 = grd_number(s->spec, "beta1"), b2 = grd_number(s->spec, "beta2");
    const constants k = {
        moments_of(s),
        (float)s->lr,
        (float)correction(b1, s->t),
        (float)(1 / correction(b1, s->t)),
        (float)((1 - b1) * correction(b1, 2 * s->t) / ((1 + b1) * correction(b2, s->t))),
        (float)grd_number(s->spec, "gamma")};

    if (s->trace) {
        const grd_totals totals = grd_sweep_run(s, &gains, &k);
        s->trace[0] = totals.sums[0] / totals.count;
    }
    return k;
}

static void run(const grd_step *s, const grd_sweep *root, const grd_sweep *power, constants k) {
    grd_sweep_run(s, k.gamma == 0.5F ? root : power, &k);
}
#define RUN(s, name, k) run(s, &name##_by_root, &name##_by_power, k)

static void sgdf_step(const grd_step *s) { RUN(s, update, begin(s)); }
static void sign_step(const grd_step *s) { RUN(s, sign_update, begin(s)); }
static void adam_step(const grd_step *s) { RUN(s, adam_update, begin(s)); }

static void muon_step(const grd_step *s) {
    const constants k = begin(s);
    grd_step matrices = *s, vectors = *s;
    matrices.selection = GRD_MATRICES;
    vectors.selection = GRD_VECTORS;
    RUN(&matrices, filter, k);
    grd_step_orthogonally(&matrices);
    RUN(&vectors, update, k);
}

// clang-format off
#define FILTER_OPTIONS \
    MOMENT_OPTIONS, {"gamma", GRD_REAL, "0.5", "[0, inf)", "the power of the gain"}
// clang-format on

static const grd_option options[] = {FILTER_OPTIONS, {}};
static const grd_option muon_options[] = {FILTER_OPTIONS, ORTHOGONAL_OPTIONS, {}};

const grd_rule grd_sgdf = {
    {"sgdf", "SGD with a filter on the gradient (Yao et al.)", options, "lr=0.5"},
    2,
    sgdf_step,
    .traces = {"mean_gain"}};
const grd_rule grd_sgdf_sign = {
    {"sgdf-sign", "the sign of SGDF's filtered gradient", options, "lr=0.003,lr-range=1e-4/1e-2"},
    2,
    sign_step,
    .traces = {"mean_gain"}};
const grd_rule grd_sgdf_muon = {
    {"sgdf-muon", "SGDF's filtered gradient, orthogonalised", muon_options, "lr=0.06"},
    2,
    muon_step,
    .traces = {"mean_gain"},
    .orthogonalises = true};
const grd_rule grd_filter_adam = {
    {"filter-adam", "Adam on SGDF's filtered gradient", options, "lr=0.003"},
    3,
    adam_step,
    .traces = {"mean_gain"}};
#endif
