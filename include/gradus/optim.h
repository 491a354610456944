// Optimizers and learning-rate schedules. To write an update rule, see rule.h.
#ifndef GRADUS_OPTIM_H
#define GRADUS_OPTIM_H

#include "graph.h"
#include "options.h"

GRD_BEGIN

extern const grd_registry grd_optimizers, grd_schedules;

enum { GRD_MAX_GROUPS = 8, GRD_MAX_TRACES = 4 };

// Parameters with a rule of their own.
typedef struct {
    char pattern[128]; // for grd_param_matches
    grd_spec spec;
} grd_group;

typedef struct {
    grd_spec spec; // for the parameters in no group; its clip and sam cover all
    int group_count;
    grd_group groups[GRD_MAX_GROUPS]; // a parameter joins the first that matches
    bool traced;                      // steps take longer, to measure themselves
} grd_optimizer_options;

typedef struct grd_optimizer grd_optimizer;

// The graph must be finished, and outlive the optimizer.
grd_optimizer *grd_optimizer_create(const grd_device *device, const grd_optimizer_options *options,
                                    grd_graph *graph, grd_error *error);
void grd_optimizer_free(grd_optimizer *optimizer);

// `differentiate` fills the gradients at the parameters' present values, and returns the loss.
typedef struct {
    double (*differentiate)(void *context);
    void *context;
} grd_objective;

// Takes the gradient, twice under SAM, and updates the parameters at `factor` times their rates.
// Without an objective it uses the gradients as they are. It may overwrite them.
void grd_optimizer_step(grd_optimizer *optimizer, double factor, const grd_objective *objective);

// From now on, one group follows this factor instead of the steps' own.
void grd_optimizer_set_factor(grd_optimizer *optimizer, int group, double factor);

// Some rules are evaluated at other weights than they train at. This puts those in place, and says
// whether there are any; batch-norm statistics then need refreshing. Ending restores everything.
bool grd_optimizer_begin_evaluation(grd_optimizer *optimizer);
void grd_optimizer_end_evaluation(grd_optimizer *optimizer);

// What the last step of a traced optimizer measured.
typedef struct {
    double loss, grad_norm, update_norm; // the gradient's before clipping and decay
    const char *const *names;            // of what the main rule declares; ends with NULL
    double values[GRD_MAX_TRACES];
} grd_trace;

const grd_trace *grd_optimizer_trace(const grd_optimizer *optimizer);

// All that the optimizer keeps between steps. To resume, copy it into one that was created alike.
// A state is laid out like its parameter; NULL past the last.
float *grd_optimizer_state(grd_optimizer *optimizer, const grd_param *param, int index);
double *grd_optimizer_scalars(grd_optimizer *optimizer, int *count);

typedef struct {
    grd_spec spec; // parsed against grd_schedules
    int64_t steps, steps_per_epoch;
    grd_unit unit; // of points that are written without one: GRD_EPOCHS or GRD_STEPS
} grd_schedule;

// Refuses points that cannot be meant for a run of this length.
bool grd_schedule_check(const grd_schedule *schedule, grd_error *error);

// The factor on the learning rate at a step, counted from 0.
double grd_schedule_factor(const grd_schedule *schedule, int64_t step);

GRD_END

#endif
