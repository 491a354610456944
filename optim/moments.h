// Exponential moving averages, which most rules keep.
#ifndef GRADUS_MOMENTS_H
#define GRADUS_MOMENTS_H

#include <gradus/rule.h>

// clang-format off
#define MOMENT_OPTIONS \
    {"beta1", GRD_REAL, "0.9", "[0, 1)", "how much of the first moment a step keeps"}, \
    {"beta2", GRD_REAL, "0.999", "[0, 1)", "how much of the second moment a step keeps"}, \
    {"eps", GRD_REAL, "1e-8", "(0, inf)", "keeps the denominator from zero"}
// clang-format on

// Both weights are rounded from double: in float, 1 - 0.999 is wrong in its fifth digit.
typedef struct {
    float old, fresh;
} weights;

static inline weights keeping(double beta) { return (weights){(float)beta, (float)(1 - beta)}; }

static inline float average_in(weights w, float *average, float value) {
    return *average = w.old * *average + w.fresh * value;
}

// What an average of t values that began at zero must be divided by.
static inline double correction(double beta, double t) { return 1 - pow(beta, t); }

#endif
