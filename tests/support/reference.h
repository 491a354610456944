// A slow, obvious float64 run of a graph. It shares no arithmetic with the library.
#ifndef GRADUS_TEST_REFERENCE_H
#define GRADUS_TEST_REFERENCE_H

#include "src/op.h"

typedef struct {
    size_t count;
    double *values, *grads;
} reference_array;

enum { MAX_REFERENCE_TENSORS = 64 };

typedef struct {
    const grd_tensor *output;
    int batch;
    bool training;
    grd_key key;                                    // of the step, for dropout
    reference_array tensors[MAX_REFERENCE_TENSORS]; // by id: [batch][height][width][channels]
    reference_array params;                         // laid out like the graph's
} reference;

// Copies the graph's parameters. The caller fills the inputs' values and the output's gradient.
reference reference_create(const grd_tensor *output, int batch, bool training, grd_key key);
void reference_free(reference *r);

// In training, this moves the running statistics.
void reference_forward(reference *r);
void reference_backward(reference *r);

#endif
