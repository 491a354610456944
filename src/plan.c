// Makes a plan, and runs its steps.
#include "src/params.h"
#include "src/planner.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

// Kernels count the pixels of a batch in 32 bits.
static bool check_batch(const grd_plan *plan, grd_error *error) {
    const int batch = plan->options.max_batch;
    for (int id = 0; id < plan->tensors; id++) {
        const grd_shape shape = grd_graph_tensor(plan->graph, id)->shape;
        const int most = INT_MAX / 2 / (shape.height * shape.width);
        if (batch < 1 || batch > most)
            return GRD_REFUSE(error, "a batch of %dx%d maps holds 1 to %d of them, not %d",
                              shape.height, shape.width, most, batch);
    }
    return true;
}

static bool lay_out(grd_plan *plan, const grd_tensor *const *outputs, int count, size_t *floats,
                    grd_error *error) {
    for (int i = 0; i < count; i++) plan->tensors = grd_max(plan->tensors, outputs[i]->id + 1);
    const size_t tensors = (size_t)plan->tensors;
    plan->stages = grd_alloc(tensors, sizeof *plan->stages, error);
    plan->buffers = grd_alloc(tensors * GRD_BUFFER_KINDS, sizeof *plan->buffers, error);
    plan->steps = grd_alloc(tensors * GRD_STEPS_PER_TENSOR, sizeof *plan->steps, error);
    if (!plan->stages || !plan->buffers || !plan->steps || !check_batch(plan, error)) return false;

    for (int i = 0; i < count; i++) plan->stages[outputs[i]->id].kept = true;
    grd_fuse(plan);
    grd_list_steps(plan);
    return grd_place_buffers(plan->buffers, plan->tensors * GRD_BUFFER_KINDS, floats, error);
}

// Without its memory. `floats` gets the size of its arena.
static grd_plan *draft(const grd_device *device, const grd_tensor *const *outputs, int count,
                       grd_plan_options options, size_t *floats, grd_error *error) {
    grd_plan *plan = grd_alloc(1, sizeof *plan, error);
    if (!plan) return NULL;
    *plan = (grd_plan){
        .device = *device, .options = options, .graph = outputs[0]->graph, .root = outputs[0]};
    if (lay_out(plan, outputs, count, floats, error)) return plan;
    grd_plan_free(plan);
    return NULL;
}

bool grd_plan_measure(const grd_device *device, const grd_tensor *const *outputs, int count,
                      grd_plan_options options, size_t *bytes, grd_error *error) {
    size_t floats = 0;
    grd_plan *plan = draft(device, outputs, count, options, &floats, error);
    if (!plan) return false;
    *bytes = sizeof(float) * (floats + plan->scratch_floats);
    grd_plan_free(plan);
    return true;
}

grd_plan *grd_plan_create(const grd_device *device, const grd_tensor *const *outputs, int count,
                          grd_plan_options options, grd_error *error) {
    size_t floats = 0;
    if (!grd_graph_suits(outputs[0]->graph, device, error)) return NULL;
    grd_plan *plan = draft(device, outputs, count, options, &floats, error);
    if (plan &&
        grd_pages_alloc_on(device->gpu, &plan->arena, floats * sizeof(float), false,
                           "the activations; try a smaller batch", error) &&
        grd_pages_alloc_on(device->gpu, &plan->scratch, plan->scratch_floats * sizeof(float), false,
                           "the kernels' scratch space", error)) {
        grd_list_steps(plan);
        return plan;
    }
    grd_plan_free(plan);
    return NULL;
}

void grd_plan_free(grd_plan *plan) {
    if (!plan) return;
    if (plan->recordings) plan->device.gpu->forget(plan);
    grd_pages_free(&plan->arena);
    grd_pages_free(&plan->scratch);
    free(plan->stages);
    free(plan->buffers);
    free(plan->steps);
    free(plan);
}

static float *pinned(const grd_plan *plan, const grd_tensor *tensor, grd_buffer_kind kind) {
    assert(tensor->id < plan->tensors);
    const grd_buffer *buffer = grd_buffer_of(plan, tensor, kind);
    assert(grd_is_pinned(buffer));
    return (float *)plan->arena.data + buffer->offset;
}

float *grd_plan_values(const grd_plan *plan, const grd_tensor *tensor) {
    return pinned(plan, tensor, GRD_VALUES);
}

float *grd_plan_gradient(const grd_plan *plan, const grd_tensor *tensor) {
    return pinned(plan, tensor, tensor == plan->root ? GRD_SEED : GRD_GRADIENT);
}

static void clear_sums(const grd_sink *sink) {
    if (sink->sums) memset(sink->sums, 0, sizeof(double) * GRD_PARTS * 2 * (size_t)sink->channels);
}

static void run(grd_plan *plan, bool backward) {
    if (plan->device.gpu) {
        plan->device.gpu->run(plan, backward);
        return;
    }
    const int first = backward ? plan->forward_steps : 0,
              end = backward ? plan->step_count : plan->forward_steps;
    const grd_key key = grd_step_key(plan);
    double start = grd_seconds();
    for (grd_plan_step *step = plan->steps + first; step < plan->steps + end; step++) {
        grd_call *call = &step->call;
        call->batch = plan->batch;
        call->key = grd_key_at(key, (uint64_t)call->node->id);
        clear_sums(&call->out);
        for (int i = 0; i < GRD_MAX_INPUTS; i++) clear_sums(&call->in_grad[i]);
        step->run(call);

        const double now = grd_seconds();
        if (step->seconds == 0 || now - start < step->seconds) step->seconds = now - start;
        start = now;
    }
}

void grd_plan_start(grd_plan *plan, int batch, uint64_t step) {
    assert(batch >= 1 && batch <= plan->options.max_batch);
    plan->batch = batch;
    plan->step = step;
    plan->forwarded = true;
    run(plan, false);
}

void grd_plan_await(grd_plan *plan) {
    if (plan->device.gpu) plan->device.gpu->await(plan, false);
}

void grd_plan_forward(grd_plan *plan, int batch, uint64_t step) {
    for (int id = 0; id < plan->tensors; id++) {
        const grd_tensor *tensor = grd_graph_tensor(plan->graph, id);
        if (!tensor->op)
            grd_send(&plan->device, grd_plan_values(plan, tensor),
                     grd_shape_size(tensor->shape) * batch);
    }
    grd_plan_start(plan, batch, step);
    grd_plan_await(plan);
}

void grd_plan_backward(grd_plan *plan) {
    assert(plan->options.training && plan->forwarded);
    grd_send(&plan->device, grd_plan_gradient(plan, plan->root),
             grd_shape_size(plan->root->shape) * plan->batch);
    run(plan, true);
    if (plan->device.gpu) plan->device.gpu->await(plan, true);
    plan->forwarded = false;
}

size_t grd_plan_bytes(const grd_plan *plan) { return plan->arena.bytes + plan->scratch.bytes; }

bool grd_plan_profile(const grd_plan *plan, int index, grd_plan_timing *timing) {
    if (index >= plan->step_count) return false;
    const grd_plan_step *step = &plan->steps[index];
    *timing = (grd_plan_timing){step->call.node->id, index >= plan->forward_steps, step->seconds};
    return true;
}
