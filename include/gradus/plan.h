// A graph made ready to run: ops fused, the backward pass derived, every buffer placed. A plan is
// made for a largest batch and runs any smaller one. Running it allocates nothing.
#ifndef GRADUS_PLAN_H
#define GRADUS_PLAN_H

#include "graph.h"

GRD_BEGIN

typedef struct {
    int max_batch;
    bool training; // batch statistics, dropout and a backward pass
    bool unfused;  // store every tensor and run every op alone, to check the planner against
    uint64_t seed; // for dropout
    grd_precision precision;
} grd_plan_options;

typedef struct grd_plan grd_plan;

// Computes the `count` tensors in `outputs`. The backward pass starts from the first of them. The
// graph must be finished, and must outlive the plan; several plans may share it.
grd_plan *grd_plan_create(const grd_device *device, const grd_tensor *const *outputs, int count,
                          grd_plan_options options, grd_error *error);
void grd_plan_free(grd_plan *plan);

// The bytes that such a plan would take. The graph need not be finished.
bool grd_plan_measure(const grd_device *device, const grd_tensor *const *outputs, int count,
                      grd_plan_options options, size_t *bytes, grd_error *error);

// The memory of an input or an output: [batch][height][width][channels].
float *grd_plan_values(const grd_plan *plan, const grd_tensor *tensor);

// Likewise: the first output's gradient, to be filled before the backward pass, or that of an input
// which wants one, to be read after it.
float *grd_plan_gradient(const grd_plan *plan, const grd_tensor *tensor);

// `step` picks the random numbers.
void grd_plan_forward(grd_plan *plan, int batch, uint64_t step);

// Overwrites the parameters' gradients. It uses up what the last forward pass saved.
void grd_plan_backward(grd_plan *plan);

size_t grd_plan_bytes(const grd_plan *plan);

// One kernel call of the plan, and the shortest time that it has taken.
typedef struct {
    int layer; // for grd_graph_layer
    bool backward;
    double seconds;
} grd_plan_timing;

// False past the last call.
bool grd_plan_profile(const grd_plan *plan, int index, grd_plan_timing *timing);

GRD_END

#endif
