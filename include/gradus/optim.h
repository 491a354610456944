// Optimizers and learning-rate schedules. To write an update rule, see rule.h.
#ifndef GRADUS_OPTIM_H
#define GRADUS_OPTIM_H

#include "graph.h"
#include "options.h"

extern const grd_registry grd_optimizers, grd_schedules;

typedef struct grd_optimizer grd_optimizer;

// `spec` was parsed against grd_optimizers. The graph must be finished, and outlive the optimizer.
grd_optimizer *grd_optimizer_create(const grd_device *device, const grd_spec *spec,
                                    grd_graph *graph, grd_error *error);
void grd_optimizer_free(grd_optimizer *optimizer);

// Updates the parameters from their gradients, at the given learning rate.
void grd_optimizer_step(grd_optimizer *optimizer, double lr);

size_t grd_optimizer_bytes(const grd_optimizer *optimizer);

typedef struct {
    grd_spec spec; // parsed against grd_schedules
    int64_t steps, steps_per_epoch;
    grd_unit unit; // of points that are written without one: GRD_EPOCHS or GRD_STEPS
} grd_schedule;

// Refuses points that cannot be meant for a run of this length.
bool grd_schedule_check(const grd_schedule *schedule, grd_error *error);

// The factor on the learning rate at a step, counted from 0.
double grd_schedule_factor(const grd_schedule *schedule, int64_t step);

#endif
