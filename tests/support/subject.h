// Parameters under an optimizer, without a network.
#ifndef GRADUS_TEST_SUBJECT_H
#define GRADUS_TEST_SUBJECT_H

#include <gradus/rule.h>

#include "tests/support/support.h"

// hidden.weight [rows][columns], hidden.bias [rows] and out.weight [1][rows]. Tests address them as
// one vector, in PyTorch's order.
typedef struct {
    grd_graph *graph;
    grd_optimizer_options options;
    grd_optimizer *optimizer;
    int size;
} subject;

// `text` may name a plug-in. `more` may add groups or tracing.
subject make_subject(const grd_device *device, const char *text, int rows, int columns,
                     const grd_optimizer_options *more);
void free_subject(const subject *s);

float *value_at(const subject *s, size_t i);
float *grad_at(const subject *s, size_t i);

// The gradient of the first `count` values is fixed[i] + curvature * p[i], and of the rest zero.
void step_on(const subject *s, double factor, const double *fixed, int count, double curvature);

// Within a part in 10^5 of the change so far, and the rounding of t float parameters.
void assert_tracks(const subject *s, int count, const double *start, const double *expected, int t);

#endif
