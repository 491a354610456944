// Exponential moving averages, which most rules keep, and the step that Adam makes of them.
#ifndef GRADUS_MOMENTS_H
#define GRADUS_MOMENTS_H

#include <gradus/rule.h>

// clang-format off
#define SECOND_MOMENT_OPTIONS \
    {"beta2", GRD_REAL, "0.999", "[0, 1)", "how much of the second moment a step keeps"}, \
    {"eps", GRD_REAL, "1e-8", "[0, inf)", "keeps the denominator from zero"}
#define MOMENT_OPTIONS \
    {"beta1", GRD_REAL, "0.9", "[0, 1)", "how much of the first moment a step keeps"}, \
    SECOND_MOMENT_OPTIONS
// clang-format on

extern const grd_option grd_moment_options[]; // those alone

// Both weights are rounded from double: in float, 1 - 0.999 is wrong in its fifth digit.
typedef struct {
    float old, fresh;
} weights;

GRD_INLINE float blend(weights w, float average, float value) {
    return w.old * average + w.fresh * value;
}

GRD_INLINE float average_in(weights w, float *average, float value) {
    return *average = blend(w, *average, value);
}

typedef struct {
    weights first, second;
    float lr_over_c1, over_c2, eps;
} moments;

// lr * (m / c1) / (sqrt(v / c2) + eps)
GRD_INLINE float adam_change(const moments *k, float m, float v) {
    return k->lr_over_c1 * m / (sqrtf(v * k->over_c2) + k->eps);
}

#ifndef __CUDACC__
static inline weights keeping(double beta) { return (weights){(float)beta, (float)(1 - beta)}; }

// What an average of t values that began at zero must be divided by.
static inline double correction(double beta, double t) { return 1 - pow(beta, t); }

// A denominator of zero would turn a gradient of zero into NaN.
static inline float eps_of(const grd_step *s, double scale) {
    return (float)fmax(scale * grd_number(s->spec, "eps"), 1e-37);
}

static inline moments moments_of(const grd_step *s) {
    const double b1 = grd_number(s->spec, "beta1"), b2 = grd_number(s->spec, "beta2");
    return (moments){keeping(b1), keeping(b2), (float)(s->lr / correction(b1, s->t)),
                     (float)(1 / correction(b2, s->t)), eps_of(s, 1)};
}

#endif

// Uses the first two states, and MOMENT_OPTIONS.
void grd_adam_step(const grd_step *s);

// The end of a step whose filter left its direction in the gradients of the selected matrices.
void grd_step_orthogonally(const grd_step *s);

// clang-format off
#define ORTHOGONAL_OPTIONS \
    {"iterations", GRD_INTEGER, "5", "[1, 100]", "Newton-Schulz steps for each matrix"}
// clang-format on

#endif
