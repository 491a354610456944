// The driver: holds a rule's state, and runs its sweeps over the parameters slice by slice.
#include <gradus/rule.h>

#include "src/base.h"

#include <stdlib.h>

enum { DECAY_ALL, DECAY_WEIGHTS };
enum { SLICES_PER_TASK = 16 };

typedef struct {
    grd_slice slice;
    bool decays;
} entry;

struct grd_optimizer {
    grd_device device;
    grd_spec spec;
    double t, scalars[GRD_MAX_SCALARS];
    grd_pages states; // each laid out like the parameters
    entry *entries;
    int count;
};

static const grd_rule *rule_of(const grd_spec *spec) { return (const grd_rule *)spec->kind; }

static bool cut_slices(grd_optimizer *optimizer, const grd_graph *graph, grd_error *error) {
    size_t floats = 0, slices = 0;
    for (const grd_param *param = grd_graph_params(graph); param; param = param->next) {
        if (!grd_param_trains(param)) continue;
        floats = param->offset + grd_whole_lines(param->size);
        slices += grd_ceil_div((int)param->size, GRD_SLICE);
    }
    const int states = rule_of(&optimizer->spec)->states;
    optimizer->entries = grd_alloc(slices, sizeof(entry), error);
    if (!optimizer->entries || !grd_pages_alloc(&optimizer->states, sizeof(float) * floats * states,
                                                "the optimizer's state", error))
        return false;

    const bool all_decay = grd_number(&optimizer->spec, "decay-on") == DECAY_ALL;
    for (const grd_param *param = grd_graph_params(graph); param; param = param->next)
        for (int at = 0; grd_param_trains(param) && at < (int)param->size; at += GRD_SLICE) {
            entry *e = &optimizer->entries[optimizer->count++];
            e->decays = all_decay || param->role == GRD_WEIGHT;
            e->slice = (grd_slice){.count = grd_min(GRD_SLICE, (int)param->size - at),
                                   .values = param->value + at,
                                   .grads = param->grad + at};
            for (int i = 0; i < states; i++)
                e->slice.states[i] =
                    (float *)optimizer->states.data + floats * i + param->offset + at;
        }
    return true;
}

grd_optimizer *grd_optimizer_create(const grd_device *device, const grd_spec *spec,
                                    grd_graph *graph, grd_error *error) {
    grd_optimizer *optimizer = grd_alloc(1, sizeof *optimizer, error);
    if (!optimizer) return NULL;
    optimizer->device = *device;
    optimizer->spec = *spec;
    if (cut_slices(optimizer, graph, error)) return optimizer;
    grd_optimizer_free(optimizer);
    return NULL;
}

void grd_optimizer_free(grd_optimizer *optimizer) {
    if (!optimizer) return;
    grd_pages_free(&optimizer->states);
    free(optimizer->entries);
    free(optimizer);
}

size_t grd_optimizer_bytes(const grd_optimizer *optimizer) { return optimizer->states.bytes; }

void grd_optimizer_step(grd_optimizer *optimizer, double lr) {
    const grd_step step = {&optimizer->spec, lr, ++optimizer->t, optimizer->scalars, optimizer};
    rule_of(&optimizer->spec)->step(&step);
}

typedef struct {
    grd_optimizer *optimizer;
    const grd_sweep *sweep;
    const void *constants;
    float decay, shrink;
} sweep_job;

static void sweep_slices(const void *context, int index, int thread) {
    (void)thread;
    const sweep_job *job = context;
    const grd_optimizer *optimizer = job->optimizer;
    const int end = grd_min(optimizer->count, (index + 1) * SLICES_PER_TASK);
    for (int i = index * SLICES_PER_TASK; i < end; i++) {
        entry *e = &optimizer->entries[i];
        e->slice.decay = e->decays ? job->decay : 0;
        e->slice.shrink = e->decays ? job->shrink : 1;
        memset(e->slice.sums, 0, sizeof e->slice.sums);
        job->sweep->loops[optimizer->device.isa](job->constants, &e->slice);
    }
}

grd_totals grd_sweep_run(const grd_step *step, const grd_sweep *sweep, const void *constants) {
    grd_optimizer *optimizer = step->optimizer;
    const double decay = grd_number(step->spec, "weight-decay");
    const bool decoupled = grd_number(step->spec, "decoupled") != 0;
    const sweep_job job = {optimizer, sweep, constants, decoupled ? 0 : (float)decay,
                           decoupled ? (float)(1 - step->lr * decay) : 1};
    grd_parallel(&optimizer->device, grd_ceil_div(optimizer->count, SLICES_PER_TASK), sweep_slices,
                 &job);

    grd_totals totals = {{0}};
    for (int i = 0; i < optimizer->count; i++)
        for (int j = 0; j < GRD_MAX_SUMS; j++)
            totals.sums[j] += optimizer->entries[i].slice.sums[j];
    return totals;
}
