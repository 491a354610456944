// Yuan, "OptEMA: Adaptive Exponential Moving Average for Stochastic Optimization with Zero-Noise
// Optimality". Norms run over the whole model, so a step measures first and updates second.
#include "optim/rules/moments.h"

enum { M, V, STATES };
enum { G_G, M_G, M_M, SUMS }; // inner products, with m as the last step left it
enum { GRAD_ENERGY, LARGEST_GRAD, MOMENT_ENERGY }; // the paper's S, G and M
enum { WHOLE, NUMERATOR };

typedef struct {
    weights first, second;
    float rate, eps;
} constants;

GRD_INLINE void multiply(const void *, grd_element *e) {
    e->terms[G_G] = e->g * e->g;
    e->terms[M_G] = e->state[M] * e->g;
    e->terms[M_M] = e->state[M] * e->state[M];
}
GRD_MEASURE(inner_products, multiply, constants, 1, SUMS);

GRD_INLINE void adapt(const void *context, grd_element *e) {
    const constants *k = (const constants *)context;
    const float m = average_in(k->first, &e->state[M], e->g);
    const float v = average_in(k->second, &e->state[V], e->g * e->g);
    e->change = k->rate * m / (k->eps + sqrtf(v));
}
GRD_UPDATE(update, adapt, constants, STATES);

#ifndef __CUDACC__
typedef struct {
    grd_totals products;
    double rho, damping; // damping = 1 + mu * G^4
} measures;

static measures measure(const grd_step *s) {
    const grd_totals products = grd_sweep_run(s, &inner_products, &(constants){.rate = 0});
    const double energy = s->scalars[GRAD_ENERGY] += products.sums[G_G];
    const double largest = s->scalars[LARGEST_GRAD] =
        fmax(s->scalars[LARGEST_GRAD], sqrt(products.sums[G_G]));
    const double below = grd_number(s->spec, "rho") == WHOLE ? sqrt(1 + energy) : 1 + energy;
    return (measures){products, sqrt(1 + grd_number(s->spec, "tau") * energy / s->t) / below,
                      1 + grd_number(s->spec, "mu") * pow(largest, 4)};
}

// |(1 - a) m + a g|^2, which spares a pass between the moment's update and the parameters'.
static double next_m_squared(const measures *x, double a) {
    const double *sums = x->products.sums;
    return (1 - a) * (1 - a) * sums[M_M] + 2 * a * (1 - a) * sums[M_G] + a * a * sums[G_G];
}

static void apply(const grd_step *s, double a, double b, double rho, double gamma) {
    if (s->trace) memcpy(s->trace, (double[]){rho, gamma}, 2 * sizeof(double));
    grd_sweep_run(s, &update,
                  &(constants){keeping(1 - a), keeping(1 - b), (float)(s->lr * gamma),
                               (float)grd_number(s->spec, "eps")});
}

static void step_m(const grd_step *s) {
    const measures x = measure(s);
    const double energy = s->scalars[MOMENT_ENERGY] += next_m_squared(&x, x.rho) / x.rho;
    apply(s, x.rho, grd_number(s->spec, "beta"), x.rho,
          fmin(x.rho / x.damping, 1 / sqrt(1 + energy)));
}

static void step_v(const grd_step *s) {
    const measures x = measure(s);
    const double alpha = grd_number(s->spec, "alpha");
    const double energy = s->scalars[MOMENT_ENERGY] += next_m_squared(&x, alpha);
    apply(s, alpha, x.rho, x.rho, 1 / sqrt(1 + energy) / x.damping);
}

// clang-format off
#define OPTEMA_OPTIONS \
    {"eps", GRD_REAL, "0.003", "(0, inf)", "keeps the denominator from zero"}, \
    {"mu", GRD_REAL, "1e-8", "[0, inf)", "how much the largest gradient so far damps the step"}, \
    {"tau", GRD_REAL, "1", "[0, 1]", "tempers the decay of rho; 0 is AdaGrad-Norm's"}, \
    {"rho", GRD_CHOICE, "whole", "whole|numerator", "what the root in rho covers"}
// clang-format on

static const grd_option m_options[] = {
    {"beta", GRD_REAL, "0.1", "(0, 1]", "the new value's weight in the second moment"},
    OPTEMA_OPTIONS,
    {}};
static const grd_option v_options[] = {
    {"alpha", GRD_REAL, "0.1", "(0, 1]", "the new value's weight in the first moment"},
    OPTEMA_OPTIONS,
    {}};

const grd_rule grd_optema_m = {
    {"optema-m", "OptEMA with an adaptive first moment (Yuan)", m_options, "lr=0.03"},
    STATES,
    step_m,
    .traces = {"rho", "gamma"}};
const grd_rule grd_optema_v = {
    {"optema-v", "OptEMA with an adaptive second moment (Yuan)", v_options, "lr=0.03"},
    STATES,
    step_v,
    .traces = {"rho", "gamma"}};
#endif
