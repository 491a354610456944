#include "train/memory.h"

#include "src/gpu.h"
#include "src/machine.h"

enum { RESERVE = 32 << 20 }; // for stacks, buffers and rounding to huge pages

static bool bytes_for(const grd_demand *d, int batch, double *bytes, grd_error *error) {
    double floats = 0;
    for (const grd_param *param = grd_graph_params(grd_tensor_graph(d->output)); param;
         param = param->next)
        floats += (double)param->size * (grd_param_trains(param) ? d->per_parameter : 1);
    *bytes = RESERVE + sizeof(float) * floats;
    grd_plan_options options = d->options;
    options.max_batch = batch;
    for (int phase = 0; phase <= d->options.training; phase++) {
        options.training = phase;
        size_t plan = 0;
        if (!grd_plan_measure(d->device, &d->output, 1, options, &plan, error)) return false;
        *bytes += (double)plan;
    }
    *bytes *= d->copies;
    return true;
}

bool grd_check_memory(grd_demand demand, grd_error *error) {
    const grd_gpu *gpu = demand.device->gpu;
    const double room = (double)(gpu ? gpu->memory_available() : grd_memory_available());
    double needed = 0, bytes = 0;
    if (!bytes_for(&demand, demand.options.max_batch, &needed, error)) return false;
    if (needed <= room) return true;

    int batch = 1; // a power of two, with a margin for what else comes and goes
    while (2 * batch < demand.options.max_batch) batch *= 2;
    while (batch > 0 && bytes_for(&demand, batch, &bytes, error) && bytes > 0.9 * room) batch /= 2;
    char cure[128] = "";
    if (batch > 0)
        grd_append(cure, sizeof cure, "--batch-size %d fits%s", batch,
                   demand.options.training ? ", and --accumulate makes up the rest" : "");
    else
        grd_append(cure, sizeof cure, "no batch size fits, so try a smaller model or --image-size");
    return GRD_FAIL(
        error, "out of %smemory: batches of %d need %.0f MB%s, and %.0f MB are available; %s",
        gpu ? "GPU " : "", demand.options.max_batch, needed / 1e6,
        demand.copies > 1 ? " for all that train on this machine" : "", room / 1e6, cure);
}
