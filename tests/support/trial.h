// A seeded random graph, with its reference result, to hold plans against.
#ifndef GRADUS_TEST_TRIAL_H
#define GRADUS_TEST_TRIAL_H

#include <gradus/nn.h>
#include <gradus/plan.h>

#include "tests/support/reference.h"
#include "tests/support/support.h"

typedef struct {
    const char *name;
    // Returns the output. It may change the batch, which starts between 2 and 5.
    grd_tensor *(*build)(grd_graph *graph, dice *d, int *batch);
    int seeds;
    grd_precision precision;
} graph_family;

// For every seed, in training and evaluation:
// - the reference's gradients match finite differences;
// - on every instruction set, fused and unfused plans match the reference within 2e-5 (bf16: 1e-2);
// - one thread and three give the same bits.
// A cmocka test whose state is a graph_family.
void check_family(void **state);

#define FAMILY(build, seeds) FAMILY_IN(#build, build, seeds, GRD_FP32)
#define BF16_FAMILY(build, seeds) FAMILY_IN(#build "_bf16", build, seeds, GRD_BF16)
#define FAMILY_IN(name, ...)                                                                       \
    {                                                                                              \
        name, check_family, NULL, NULL, &(graph_family) { name, __VA_ARGS__ }                      \
    }

// Channel counts below, at and above each vector and panel width.
int roll_channels(dice *d);

// A custom op: a * b, times a weight for each channel.
grd_tensor *weighted_product(grd_tensor *a, grd_tensor *b);

#endif
