// Checks that a model fits into memory, before any is taken.
#ifndef GRADUS_MEMORY_H
#define GRADUS_MEMORY_H

#include <gradus/plan.h>

typedef struct {
    const grd_device *device;
    const grd_tensor *output;
    grd_plan_options options; // with `training`, an evaluation plan counts too
    int per_parameter;        // floats: the value, its gradient, the optimizer's state and so on
    int copies;               // of all that, as for runs side by side
} grd_demand;

// The message gives a batch size that fits. The graph need not be finished.
bool grd_check_memory(grd_demand demand, grd_error *error);

#endif
