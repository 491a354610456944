#include "optim/driver.h"

#include "src/gpu.h"

enum { DECAY_ALL, DECAY_WEIGHTS };
enum { SLICES_PER_TASK = 16 };

void grd_driver_add(grd_driver *driver, const grd_param *param, grd_selection kind, float *states) {
    for (int at = 0; at < (int)param->size; at += GRD_SLICE) {
        grd_stretch *s = &driver->stretches[driver->count++];
        *s = (grd_stretch){{.count = grd_min(GRD_SLICE, (int)param->size - at),
                            .values = param->value + at,
                            .grads = param->grad + at},
                           param,
                           kind,
                           param->role == GRD_WEIGHT};
        for (int i = 0; i < grd_rule_of(driver->spec)->states; i++)
            s->slice.states[i] = states + grd_whole_lines(param->size) * i + at;
    }
}

typedef struct {
    const grd_sweep_job *job;
    void (*loop)(const void *constants, grd_slice *slice);
    const void *constants;
} host_sweep;

static void sweep_slices(const void *context, int index, int) {
    const host_sweep *sweep = context;
    const int end = grd_min(sweep->job->count, (index + 1) * SLICES_PER_TASK);
    for (int i = index * SLICES_PER_TASK; i < end; i++) {
        grd_stretch *s = &sweep->job->stretches[i];
        if (!grd_sweep_takes(sweep->job, s, &s->slice)) continue;
        memset(s->slice.sums, 0, sizeof s->slice.sums);
        sweep->loop(sweep->constants, &s->slice);
    }
}

// Only these have kernels for a GPU. The sweeps of an older plug-in do not even have a label.
static bool is_built_in(const grd_spec *spec) {
    for (int i = 0; grd_optimizers.at(i); i++)
        if (grd_optimizers.at(i) == spec->kind) return true;
    return false;
}

// Otherwise, it brings all that the sweep needs to the host.
static bool ran_on_gpu(const grd_driver *driver, const grd_sweep *sweep, const grd_sweep_job *job,
                       const void *constants) {
    const grd_gpu *gpu = driver->device->gpu;
    if (!gpu || driver->count == 0) return false;
    if (is_built_in(driver->spec)) {
        gpu->sweep(sweep->label, job, constants);
        return true;
    }
    const grd_slice *first = &driver->stretches->slice;
    gpu->fetch(first->values);
    gpu->fetch(first->grads);
    if (first->states[0]) gpu->fetch(first->states[0]);
    return false;
}

grd_totals grd_sweep_run(const grd_step *step, const grd_sweep *sweep, const void *constants) {
    const grd_driver *driver = step->driver;
    const double decay = grd_number(step->spec, "weight-decay");
    const bool decoupled = grd_number(step->spec, "decoupled") != 0;
    const grd_sweep_job job = {driver->stretches,
                               driver->count,
                               step->selection,
                               step->plain ? 1 : driver->grad_scale,
                               decoupled || step->plain ? 0 : (float)decay,
                               decoupled ? (float)(step->lr * decay) : 0,
                               grd_number(step->spec, "decay-on") == DECAY_ALL};
    if (!ran_on_gpu(driver, sweep, &job, constants))
        grd_parallel(driver->device, grd_ceil_div(driver->count, SLICES_PER_TASK), sweep_slices,
                     &(host_sweep){&job, sweep->loops[driver->device->isa], constants});

    grd_totals totals = {.count = 0};
    for (const grd_stretch *s = driver->stretches; s < driver->stretches + driver->count; s++) {
        if (!(s->kind & step->selection)) continue;
        totals.count += s->slice.count;
        for (int j = 0; j < GRD_MAX_SUMS; j++) totals.sums[j] += s->slice.sums[j];
    }
    return totals;
}
