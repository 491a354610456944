// How to write an update rule: scalar code that runs once a step, and inline functions of one
// element. The driver supplies the rest: threads, a loop per instruction set, weight decay, and
// sums in a fixed order.
#ifndef GRADUS_RULE_H
#define GRADUS_RULE_H

#include "optim.h"

#include <math.h>
#include <string.h>

GRD_BEGIN

enum { GRD_MAX_STATES = 4, GRD_MAX_SUMS = 3, GRD_MAX_SCALARS = 8, GRD_SLICE = 2048 };

// The matrices are the weights of linear layers and convolutions; the last is the output's.
typedef enum {
    GRD_VECTORS = 1,
    GRD_HIDDEN_MATRICES = 2,
    GRD_OUTPUT_MATRIX = 4,
    GRD_MATRICES = GRD_HIDDEN_MATRICES | GRD_OUTPUT_MATRIX,
    GRD_EVERYTHING = GRD_VECTORS | GRD_MATRICES,
} grd_selection;

// To treat some parameters apart, run sweeps on a copy with another `selection`, `lr` or `plain`.
typedef struct {
    const grd_spec *spec;
    double factor, lr; // the schedule's, and the rate that it gives; decoupled decay follows `lr`
    double t;          // from 1
    double *scalars;   // [GRD_MAX_SCALARS], kept between steps; they start at zero
    double *trace;     // for the values that the rule declares, or NULL if nobody wants them
    double loss;       // NaN without an objective
    const grd_objective *objective; // for another gradient on the same batch, or NULL
    grd_selection selection;
    bool plain; // take the gradient as a GRD_FILTER left it, without clipping or decay again
    const struct grd_driver *driver;
} grd_step;

typedef struct grd_rule {
    grd_kind kind; // its `defaults` must give the rule's lr
    int states;    // values kept per parameter; they start at zero
    void (*step)(const grd_step *step);
    // Optional:
    const char *traces[GRD_MAX_TRACES + 1];
    void (*to_evaluation)(const grd_step *step); // moves the parameters to where they are judged
    bool orthogonalises;                         // calls grd_orthogonalise
} grd_rule;

// One parameter value, as an element function sees it.
typedef struct {
    float p, g;                  // the gradient is clipped, and has any coupled decay
    float state[GRD_MAX_STATES]; //
    float terms[GRD_MAX_SUMS];   // to be summed over the parameters
    float change, decay;         // p -= change + decay; any decoupled decay is filled in
} grd_element;

typedef void grd_element_function(const void *constants, grd_element *e);

// At most GRD_SLICE consecutive values of one parameter.
typedef struct {
    int count;
    float *values, *grads, *states[GRD_MAX_STATES];
    float scale, coupled, decoupled; // g = scale * g + coupled * p; decay = decoupled * p
    double sums[GRD_MAX_SUMS];
} grd_slice;

// A pass over the parameters. The macros below define one.
typedef struct {
    void (*loops[GRD_ISA_COUNT])(const void *constants, grd_slice *slice);
    const char *label; // names its kernel on a GPU, if the rule ships with Gradus
} grd_sweep;

typedef struct {
    double sums[GRD_MAX_SUMS]; // of the terms
    double count;              // of the values
} grd_totals;

grd_totals grd_sweep_run(const grd_step *step, const grd_sweep *sweep, const void *constants);

// Each defines the sweep `name`. It applies `function` to elements with `states` states, sums their
// first `sums` terms, and takes constants of the given type. An update stores the states and moves
// p. A filter stores the states and g, for a later sweep. A measure stores nothing.
#define GRD_UPDATE(name, function, type, states) GRD_SUMMING_UPDATE(name, function, type, states, 0)
#define GRD_SUMMING_UPDATE(name, function, type, states, sums)                                     \
    GRD_SWEEP(name, function, type, states, sums, GRD_STORES_VALUE)
#define GRD_FILTER(name, function, type, states)                                                   \
    GRD_SWEEP(name, function, type, states, 0, GRD_STORES_GRADIENT)
#define GRD_MEASURE(name, function, type, states, sums)                                            \
    GRD_SWEEP(name, function, type, states, sums, GRD_STORES_NOTHING)

// Brings the singular values of each selected matrix's gradient near 1, by Newton-Schulz steps.
void grd_orthogonalise(const grd_step *step, int iterations);

// Scales each selected matrix itself to a norm of sqrt(outputs).
void grd_rescale(const grd_step *step);

// A plug-in is a shared object that says GRD_PLUGIN(its_rule). The ABI's number changes with any
// type that a rule sees.
enum { GRD_RULE_ABI = 1 };

typedef struct {
    int abi;
    const grd_rule *rule;
} grd_plugin;

extern const grd_plugin grd_plugin_entry;
#define GRD_PLUGIN(rule) const grd_plugin grd_plugin_entry = {GRD_RULE_ABI, &(rule)}

// A NaN stays one.
GRD_INLINE float grd_sign(float x) { return x > 0 ? 1 : x < 0 ? -1 : x; }

GRD_INLINE float grd_clip(float x, float low, float high) {
    return x < low ? low : x > high ? high : x;
}

// powf for x >= 0 and y >= 0, to about 1e-6, in a form that compilers vectorise.
GRD_INLINE float grd_pow(float x, float y) {
    int32_t bits = 0;
    memcpy(&bits, &x, sizeof bits);
    const int32_t exponent = (bits - 0x3f3504f3) >> 23; // leaves a mantissa within sqrt(2) of 1
    bits -= exponent * (1 << 23);
    float mantissa = 0;
    memcpy(&mantissa, &bits, sizeof bits);
    const float s = (mantissa - 1) / (mantissa + 1), s2 = s * s;
    const float log = 2 * s * (1 + s2 * (1 / 3.F + s2 * (1 / 5.F + s2 * (1 / 7.F))));

    float power = y * ((float)exponent + log * 1.44269504F); // of two
    power = grd_clip(power, -126, 127);
    const int32_t whole = (int32_t)(power + 126.5F) - 126;
    const float r = (power - (float)whole) * 0.69314718F;
    const float tail = 1 / 6.F + r * (1 / 24.F + r * (1 / 120.F + r * (1 / 720.F)));
    bits = (whole + 127) << 23;
    float scale = 0;
    memcpy(&scale, &bits, sizeof bits);
    return x == 0 && y > 0 ? 0 : scale * (1 + r * (1 + r * (0.5F + r * tail)));
}

// ---- What the macros expand to ----

typedef enum { GRD_STORES_NOTHING, GRD_STORES_GRADIENT, GRD_STORES_VALUE } grd_stores;

__attribute__((always_inline)) GRD_INLINE grd_element
grd_sweep_value(grd_element_function *function, const void *constants, const grd_slice *s, int i,
                int states, grd_stores stores) {
    const float p = s->values[i];
    grd_element e = {p, s->scale * s->grads[i] + s->coupled * p, {0}, {0}, 0, s->decoupled * p};
    for (int j = 0; j < states; j++) e.state[j] = s->states[j][i];
    function(constants, &e);
    for (int j = 0; stores != GRD_STORES_NOTHING && j < states; j++) s->states[j][i] = e.state[j];
    if (stores == GRD_STORES_GRADIENT) s->grads[i] = e.g;
    if (stores == GRD_STORES_VALUE) s->values[i] = p - (e.change + e.decay);
    return e;
}

#ifndef __CUDACC__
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
                                                                  int sums, grd_stores stores) {
    const grd_slice s = *slice;
    float terms[GRD_MAX_SUMS][GRD_SLICE];
    GRD_INDEPENDENT
    for (int i = 0; i < s.count; i++) {
        const grd_element e = grd_sweep_value(function, constants, &s, i, states, stores);
        for (int j = 0; j < sums; j++) terms[j][i] = e.terms[j];
    }
    for (int j = 0; j < sums; j++) slice->sums[j] = grd_sum_terms(terms[j], s.count);
}

#ifdef __x86_64__
#define GRD_TARGET(isa) __attribute__((target(isa)))
#else
#define GRD_TARGET(isa)
#endif

#define GRD_LOOP(name, function, type, ...)                                                        \
    static void name(const void *context, grd_slice *slice) {                                      \
        const type local = *(const type *)context;                                                 \
        grd_sweep_slice(function, &local, slice, __VA_ARGS__);                                     \
    }

// clang-format off
#define GRD_SWEEP(name, ...) \
    GRD_LOOP(name##_portable, __VA_ARGS__) \
    GRD_TARGET("avx2") GRD_LOOP(name##_avx2, __VA_ARGS__) \
    GRD_TARGET("avx512f") GRD_LOOP(name##_avx512, __VA_ARGS__) \
    static const grd_sweep name = {{name##_portable, name##_avx2, name##_avx512}, __FILE__ ":" #name}
// clang-format on
#endif

GRD_END

#endif
