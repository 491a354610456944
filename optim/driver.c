#include "optim/driver.h"

enum { DECAY_ALL, DECAY_WEIGHTS };
enum { SLICES_PER_TASK = 16 };

void grd_driver_add(grd_driver *driver, const grd_param *param, grd_selection kind, float *states) {
    for (int at = 0; at < (int)param->size; at += GRD_SLICE) {
        grd_stretch *s = &driver->stretches[driver->count++];
        *s = (grd_stretch){{.count = grd_min(GRD_SLICE, (int)param->size - at),
                            .values = param->value + at,
                            .grads = param->grad + at},
                           param,
                           kind};
        for (int i = 0; i < grd_rule_of(driver->spec)->states; i++)
            s->slice.states[i] = states + grd_whole_lines(param->size) * i + at;
    }
}

typedef struct {
    const grd_step *step;
    const grd_sweep *sweep;
    const void *constants;
    float coupled, decoupled;
    bool all_decay;
} sweep_job;

static void sweep_slices(const void *context, int index, int thread) {
    (void)thread;
    const sweep_job *job = context;
    const grd_driver *driver = job->step->driver;
    const int end = grd_min(driver->count, (index + 1) * SLICES_PER_TASK);
    for (int i = index * SLICES_PER_TASK; i < end; i++) {
        grd_stretch *s = &driver->stretches[i];
        if (!(s->kind & job->step->selection)) continue;
        const bool decays = job->all_decay || s->param->role == GRD_WEIGHT;
        s->slice.scale = job->step->plain ? 1 : driver->grad_scale;
        s->slice.coupled = decays && !job->step->plain ? job->coupled : 0;
        s->slice.decoupled = decays ? job->decoupled : 0;
        memset(s->slice.sums, 0, sizeof s->slice.sums);
        job->sweep->loops[driver->device->isa](job->constants, &s->slice);
    }
}

grd_totals grd_sweep_run(const grd_step *step, const grd_sweep *sweep, const void *constants) {
    const grd_driver *driver = step->driver;
    const double decay = grd_number(step->spec, "weight-decay");
    const bool decoupled = grd_number(step->spec, "decoupled") != 0;
    const sweep_job job = {step,
                           sweep,
                           constants,
                           decoupled ? 0 : (float)decay,
                           decoupled ? (float)(step->lr * decay) : 0,
                           grd_number(step->spec, "decay-on") == DECAY_ALL};
    grd_parallel(driver->device, grd_ceil_div(driver->count, SLICES_PER_TASK), sweep_slices, &job);

    grd_totals totals = {.count = 0};
    for (const grd_stretch *s = driver->stretches; s < driver->stretches + driver->count; s++) {
        if (!(s->kind & step->selection)) continue;
        totals.count += s->slice.count;
        for (int j = 0; j < GRD_MAX_SUMS; j++) totals.sums[j] += s->slice.sums[j];
    }
    return totals;
}
