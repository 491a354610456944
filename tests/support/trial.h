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
} graph_family;

// For every seed, in training and evaluation:
// - the reference's gradients match finite differences;
// - on every instruction set, fused and unfused plans match the reference within 2e-5;
// - one thread and three give the same bits.
// A cmocka test whose state is a graph_family.
void check_family(void **state);

#define FAMILY(build, seeds)                                                                       \
    {                                                                                              \
#build, check_family, NULL, NULL, &(graph_family) { #build, build, seeds }                 \
    }

// Channel counts below, at and above each vector and panel width.
int roll_channels(dice *d);

#endif
