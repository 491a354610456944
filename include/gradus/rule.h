// How to write an update rule: scalar code that runs once a step, and inline functions of one
// element. The driver supplies the rest: threads, a loop per instruction set, weight decay, and
// sums in a fixed order.
#ifndef GRADUS_RULE_H
#define GRADUS_RULE_H

#include "optim.h"

#include <math.h>
#include <string.h>

enum { GRD_MAX_STATES = 3, GRD_MAX_SUMS = 3, GRD_MAX_SCALARS = 8, GRD_SLICE = 2048 };

typedef struct {
    const grd_spec *spec;
    double lr;       // as scheduled
    double t;        // from 1
    double *scalars; // [GRD_MAX_SCALARS], kept between steps; they start at zero
    grd_optimizer *optimizer;
} grd_step;

typedef struct {
    grd_kind kind; // its `defaults` give the rule's lr
    int states;    // values kept per parameter; they start at zero
    void (*step)(const grd_step *step);
} grd_rule;

// One parameter value, as an element function sees it.
typedef struct {
    float g;                     // with any coupled decay
    float state[GRD_MAX_STATES]; // an update may change them
    float terms[GRD_MAX_SUMS];   // a measure sets them
    float change;                // an update sets it: p -= change
} grd_element;

typedef void grd_element_function(const void *constants, grd_element *e);

// At most GRD_SLICE consecutive values of one parameter.
typedef struct {
    int count;
    float *values, *states[GRD_MAX_STATES];
    const float *grads;
    float decay, shrink; // g += decay * p; p *= shrink
    double sums[GRD_MAX_SUMS];
} grd_slice;

// A pass over all parameters. GRD_UPDATE and GRD_MEASURE define one.
typedef struct {
    void (*loops[GRD_ISA_COUNT])(const void *constants, grd_slice *slice);
} grd_sweep;

typedef struct {
    double sums[GRD_MAX_SUMS]; // of a measure's terms, over the whole model
} grd_totals;

grd_totals grd_sweep_run(const grd_step *step, const grd_sweep *sweep, const void *constants);

// Defines the sweep `name`, which applies `function` to elements with `states` states, and takes
// constants of the given type. An update writes states and parameters; a measure only sums terms.
#define GRD_UPDATE(name, function, type, states) GRD_SWEEP(name, function, type, states, 0)
#define GRD_MEASURE(name, function, type, states, sums)                                            \
    GRD_SWEEP(name, function, type, states, sums)

// powf for x >= 0 and y >= 0, to about 1e-6, in a form that compilers vectorise.
static inline float grd_pow(float x, float y) {
    int32_t bits = 0;
    memcpy(&bits, &x, sizeof bits);
    const int32_t exponent = (bits - 0x3f3504f3) >> 23; // leaves a mantissa within sqrt(2) of 1
    bits -= exponent * (1 << 23);
    float mantissa = 0;
    memcpy(&mantissa, &bits, sizeof bits);
    const float s = (mantissa - 1) / (mantissa + 1), s2 = s * s;
    const float log = 2 * s * (1 + s2 * (1 / 3.F + s2 * (1 / 5.F + s2 * (1 / 7.F))));

    float power = y * ((float)exponent + log * 1.44269504F); // of two
    power = power < -126 ? -126 : power > 127 ? 127 : power;
    const int32_t whole = (int32_t)(power + 126.5F) - 126;
    const float r = (power - (float)whole) * 0.69314718F;
    const float tail = 1 / 6.F + r * (1 / 24.F + r * (1 / 120.F + r * (1 / 720.F)));
    bits = (whole + 127) << 23;
    float scale = 0;
    memcpy(&scale, &bits, sizeof bits);
    return x == 0 && y > 0 ? 0 : scale * (1 + r * (1 + r * (0.5F + r * tail)));
}

// ---- What the macros expand to ----

#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed" // a sanitizer keeps the loop scalar
#define GRD_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define GRD_INDEPENDENT _Pragma("GCC ivdep")
#endif

__attribute__((always_inline)) static inline double grd_sum_terms(float *terms, int count) {
    enum { WAYS = 32 }; // the order is the same on every instruction set
    for (; count % WAYS; count++) terms[count] = 0;
    double ways[WAYS] = {0}, sum = 0;
    for (int i = 0; i < count; i += WAYS)
        for (int j = 0; j < WAYS; j++) ways[j] += terms[i + j];
    for (int j = 0; j < WAYS; j++) sum += ways[j];
    return sum;
}

__attribute__((always_inline)) static inline void grd_sweep_slice(grd_element_function *function,
                                                                  const void *constants,
                                                                  grd_slice *slice, int states,
                                                                  int sums) {
    const grd_slice s = *slice;
    float terms[GRD_MAX_SUMS][GRD_SLICE];
    GRD_INDEPENDENT
    for (int i = 0; i < s.count; i++) {
        grd_element e = {.g = s.grads[i] + s.decay * s.values[i]};
        for (int j = 0; j < states; j++) e.state[j] = s.states[j][i];
        function(constants, &e);
        for (int j = 0; j < sums; j++) terms[j][i] = e.terms[j];
        if (sums > 0) continue;
        for (int j = 0; j < states; j++) s.states[j][i] = e.state[j];
        s.values[i] = s.values[i] * s.shrink - e.change;
    }
    for (int j = 0; j < sums; j++) slice->sums[j] = grd_sum_terms(terms[j], s.count);
}

#ifdef __x86_64__
#define GRD_TARGET(isa) __attribute__((target(isa)))
#else
#define GRD_TARGET(isa)
#endif

#define GRD_LOOP(name, function, type, states, sums)                                               \
    static void name(const void *context, grd_slice *slice) {                                      \
        const type local = *(const type *)context;                                                 \
        grd_sweep_slice(function, &local, slice, states, sums);                                    \
    }

// clang-format off
#define GRD_SWEEP(name, ...) \
    GRD_LOOP(name##_portable, __VA_ARGS__) \
    GRD_TARGET("avx2") GRD_LOOP(name##_avx2, __VA_ARGS__) \
    GRD_TARGET("avx512f") GRD_LOOP(name##_avx512, __VA_ARGS__) \
    static const grd_sweep name = {{name##_portable, name##_avx2, name##_avx512}}
// clang-format on

#endif
