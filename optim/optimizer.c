// What surrounds the rules: parameter groups, clipping, SAM, tracing and evaluation weights.
#include "optim/optimizer.h"
#include "optim/driver.h"
#include "src/flat.h"
#include "src/gpu.h"
#include "src/params.h"

#include <assert.h>
#include <stdlib.h>

enum { STEPS_TAKEN, FIRST_OF_RULES }; // scalars

struct grd_optimizer {
    grd_device device;
    grd_optimizer_options options;
    grd_flat flat;
    int count;                              // of the drivers:
    grd_driver drivers[GRD_MAX_GROUPS + 1]; // the groups', then the main rule's
    double scalars[FIRST_OF_RULES + (GRD_MAX_GROUPS + 1) * GRD_MAX_SCALARS];
    grd_pages states, workspace;
    grd_pages kept;                     // a copy of all values, while the graph holds others
    double factors[GRD_MAX_GROUPS + 1]; // NaN for those that follow the step's
    bool evaluating;
    grd_trace trace;
};

static grd_driver *driver_for(grd_optimizer *o, const grd_param *param) {
    int i = 0;
    while (i < o->options.group_count && !grd_param_matches(param, o->options.groups[i].pattern))
        i++;
    return &o->drivers[i];
}

static grd_selection kind_of(const grd_param *param) {
    if (param->rank < 2) return GRD_VECTORS;
    return grd_param_matches(param, "head") ? GRD_OUTPUT_MATRIX : GRD_HIDDEN_MATRICES;
}

static size_t state_floats(const grd_driver *driver, const grd_param *param) {
    return grd_whole_lines(param->size) * grd_rule_of(driver->spec)->states;
}

static const grd_spec *spec_at(const grd_optimizer_options *options, int driver) {
    return driver < options->group_count ? &options->groups[driver].spec : &options->spec;
}

bool grd_evaluates_elsewhere(const grd_optimizer_options *options) {
    for (int i = 0; i <= options->group_count; i++)
        if (grd_rule_of(spec_at(options, i))->to_evaluation) return true;
    return false;
}

static bool keeps_values(const grd_optimizer_options *options) {
    return options->traced || grd_number(&options->spec, "sam") > 0 ||
           grd_evaluates_elsewhere(options);
}

int grd_optimizer_floats(const grd_optimizer_options *options) {
    int states = 0;
    for (int i = 0; i <= options->group_count; i++)
        states = grd_max(states, grd_rule_of(spec_at(options, i))->states);
    return states + keeps_values(options);
}

static bool allocate(grd_optimizer *o, const grd_graph *graph, grd_error *error) {
    const grd_gpu *gpu = o->device.gpu;
    const char *purpose = "the optimizer";
    size_t states = 0, workspace = 0, slices[GRD_MAX_GROUPS + 1] = {};
    for (const grd_param *param = grd_graph_params(graph); param; param = param->next) {
        if (!grd_param_trains(param)) continue;
        const grd_driver *driver = driver_for(o, param);
        states += state_floats(driver, param);
        slices[driver - o->drivers] += grd_ceil_div((int)param->size, GRD_SLICE);
        if (param->rank >= 2 && grd_rule_of(driver->spec)->orthogonalises)
            workspace = grd_larger(workspace, grd_orthogonalise_workspace(&o->device, param));
    }
    for (int i = 0; i < o->count; i++) {
        if (i < o->options.group_count && slices[i] == 0)
            return GRD_REFUSE(error,
                              "group: '%s' matches no parameter that is still free; their names "
                              "are like %s, and --dry-run lists the layers",
                              o->options.groups[i].pattern, grd_graph_params(graph)->name);

        grd_pages *pages = &o->drivers[i].pages;
        if (!grd_pages_alloc_on(gpu, pages, sizeof(grd_stretch) * slices[i], true, purpose, error))
            return false;
        o->drivers[i].stretches = pages->data;
    }
    const size_t kept = keeps_values(&o->options) ? o->flat.all : 0;
    return grd_pages_alloc_on(gpu, &o->states, sizeof(float) * states, false, purpose, error) &&
           grd_pages_alloc_on(gpu, &o->workspace, sizeof(float) * workspace, false, purpose,
                              error) &&
           grd_pages_alloc_on(gpu, &o->kept, sizeof(float) * kept, false, purpose, error);
}

grd_optimizer *grd_optimizer_create(const grd_device *device, const grd_optimizer_options *options,
                                    grd_graph *graph, grd_error *error) {
    if (!grd_graph_suits(graph, device, error)) return NULL;
    grd_optimizer *o = grd_alloc(1, sizeof *o, error);
    if (!o) return NULL;
    o->device = *device;
    o->options = *options;
    o->flat = grd_graph_buffers(graph);
    o->count = options->group_count + 1;
    o->trace.names = grd_rule_of(&options->spec)->traces;
    for (int i = 0; i < o->count; i++) {
        o->drivers[i] = (grd_driver){&o->device, .spec = spec_at(&o->options, i)};
        o->factors[i] = NAN;
    }
    if (!allocate(o, graph, error)) {
        grd_optimizer_free(o);
        return NULL;
    }
    float *states = o->states.data;
    for (const grd_param *param = grd_graph_params(graph); param; param = param->next) {
        if (!grd_param_trains(param)) continue;
        grd_driver *driver = driver_for(o, param);
        driver->workspace = o->workspace.data;
        grd_driver_add(driver, param, kind_of(param), states);
        states += state_floats(driver, param);
    }
    return o;
}

void grd_optimizer_free(grd_optimizer *optimizer) {
    if (!optimizer) return;
    grd_pages_free(&optimizer->states);
    grd_pages_free(&optimizer->workspace);
    grd_pages_free(&optimizer->kept);
    for (int i = 0; i < optimizer->count; i++) grd_pages_free(&optimizer->drivers[i].pages);
    free(optimizer);
}

size_t grd_optimizer_bytes(const grd_optimizer *optimizer) {
    return optimizer->states.bytes + optimizer->workspace.bytes + optimizer->kept.bytes;
}

float *grd_optimizer_state(grd_optimizer *optimizer, const grd_param *param, int index) {
    if (!grd_param_trains(param) || index >= GRD_MAX_STATES) return NULL;
    grd_pages_fetch(&optimizer->states);
    const grd_stretch *first = driver_for(optimizer, param)->stretches;
    while (first->param != param) first += grd_ceil_div((int)first->param->size, GRD_SLICE);
    return first->slice.states[index];
}

double *grd_optimizer_scalars(grd_optimizer *optimizer, int *count) {
    *count = FIRST_OF_RULES + optimizer->count * GRD_MAX_SCALARS;
    return optimizer->scalars;
}

const grd_trace *grd_optimizer_trace(const grd_optimizer *optimizer) { return &optimizer->trace; }

static void keep_values(const grd_optimizer *o) {
    grd_flat_copy(&o->device, o->kept.data, o->flat.values, o->flat.all);
}

static void restore_values(const grd_optimizer *o) {
    grd_flat_copy(&o->device, o->flat.values, o->kept.data, o->flat.all);
}

static double grad_norm(const grd_optimizer *o) {
    return grd_flat_norm(&o->device, o->flat.grads, o->flat.trained);
}

// Foret et al., "Sharpness-Aware Minimization": the gradient is taken again, a little uphill. The
// running statistics stay those of the first pass.
static void differentiate_uphill(const grd_optimizer *o, double radius,
                                 const grd_objective *objective) {
    assert(objective);
    keep_values(o);
    grd_flat_add(&o->device, o->flat.values, (float)(radius / (grad_norm(o) + 1e-12)),
                 o->flat.grads, o->flat.trained);
    objective->differentiate(objective->context);
    restore_values(o);
}

static grd_step step_of(grd_optimizer *o, int driver, double factor) {
    const grd_spec *spec = o->drivers[driver].spec;
    return (grd_step){spec,
                      factor,
                      factor * grd_number(spec, "lr"),
                      o->scalars[STEPS_TAKEN],
                      &o->scalars[FIRST_OF_RULES + driver * GRD_MAX_SCALARS],
                      .selection = GRD_EVERYTHING,
                      .driver = &o->drivers[driver]};
}

void grd_optimizer_step(grd_optimizer *optimizer, double factor, const grd_objective *objective) {
    grd_optimizer *o = optimizer;
    assert(!o->evaluating);
    const bool traced = o->options.traced;
    const double radius = grd_number(&o->options.spec, "sam"),
                 most = grd_number(&o->options.spec, "clip");
    o->trace.loss = objective ? objective->differentiate(objective->context) : NAN;
    if (radius > 0) differentiate_uphill(o, radius, objective);
    if (traced || most > 0) o->trace.grad_norm = grad_norm(o);
    if (traced) keep_values(o);

    o->scalars[STEPS_TAKEN]++;
    for (int i = 0; i < o->count; i++) {
        o->drivers[i].grad_scale = most > 0 ? (float)fmin(1, most / o->trace.grad_norm) : 1;
        grd_step step = step_of(o, i, isnan(o->factors[i]) ? factor : o->factors[i]);
        step.trace = traced && i == o->count - 1 ? o->trace.values : NULL;
        step.loss = o->trace.loss;
        step.objective = objective;
        grd_rule_of(step.spec)->step(&step);
    }
    if (!traced) return;
    grd_flat_add(&o->device, o->kept.data, -1, o->flat.values, o->flat.trained);
    o->trace.update_norm = grd_flat_norm(&o->device, o->kept.data, o->flat.trained);
}

void grd_optimizer_set_factor(grd_optimizer *optimizer, int group, double factor) {
    assert(group >= 0 && group < optimizer->options.group_count);
    optimizer->factors[group] = factor;
}

bool grd_optimizer_begin_evaluation(grd_optimizer *optimizer) {
    assert(!optimizer->evaluating);
    for (int i = 0; i < optimizer->count; i++) {
        const grd_step step = step_of(optimizer, i, 0); // a rate of 0 stops decay
        if (!grd_rule_of(step.spec)->to_evaluation) continue;
        if (!optimizer->evaluating) keep_values(optimizer);
        optimizer->evaluating = true;
        grd_rule_of(step.spec)->to_evaluation(&step);
    }
    return optimizer->evaluating;
}

void grd_optimizer_end_evaluation(grd_optimizer *optimizer) {
    if (optimizer->evaluating) restore_values(optimizer);
    optimizer->evaluating = false;
}
