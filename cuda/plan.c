// Runs a plan's passes. Each is recorded once for each batch size, and replayed as a CUDA graph.
#include "cuda/context.h"
#include "src/params.h"

#include <stdlib.h>

enum { KEPT_RECORDINGS = 16 };

typedef struct {
    int batch; // 0 if unused
    bool backward, draws;
    cudaGraphExec_t graph;
} recording;

struct grd_recordings {
    recording kept[KEPT_RECORDINGS];
    int oldest;
    bool has_guests;       // such a plan cannot be recorded
    cudaEvent_t forwarded; // the end of the last forward pass
};

// A stage's copies name its node too, and they run here whatever the op is.
static bool is_guest(const grd_plan_step *step) {
    const grd_tensor *node = step->call.node;
    return node->op && !grd_cuda_has_op(node) &&
           (step->run == node->op->forward || step->run == node->op->backward);
}

static bool prepare(grd_plan *plan) {
    if (plan->recordings) return true;
    struct grd_recordings *r = plan->recordings = calloc(1, sizeof *r);
    if (!r) return grd_cuda_fail("out of memory");
    for (int i = 0; i < plan->step_count; i++) r->has_guests |= is_guest(&plan->steps[i]);
    return grd_cuda_ok(cudaEventCreateWithFlags(&r->forwarded, cudaEventDisableTiming));
}

static void issue(grd_plan *plan, bool backward) {
    grd_cuda.plan = plan;
    grd_cuda.draws = false;
    grd_cuda_follow(grd_cuda.side.stream, grd_cuda.main.stream);
    const int end = backward ? plan->step_count : plan->forward_steps;
    for (int i = backward ? plan->forward_steps : 0; i < end && !grd_cuda_failed(); i++) {
        grd_plan_step *step = &plan->steps[i];
        step->call.batch = plan->batch;
        step->call.key = grd_key_at(grd_step_key(plan), (uint64_t)step->call.node->id);
        if (is_guest(step))
            grd_guest_run(step, backward);
        else
            step->run(&step->call);
    }
    grd_cuda_join();
    grd_cuda.plan = NULL;
}

// Relaxed, because the libraries and the weights' companions allocate as they are first used.
static void record(grd_plan *plan, bool backward, recording *r) {
    cudaGraph_t graph = NULL;
    if (r->graph) grd_cuda_ok(cudaGraphExecDestroy(r->graph));
    *r = (recording){plan->batch, backward, false, NULL};
    if (!grd_cuda_ok(cudaStreamBeginCapture(grd_cuda.main.stream, cudaStreamCaptureModeRelaxed)))
        return;
    issue(plan, backward);
    r->draws = grd_cuda.draws;
    if (!grd_cuda_ok(cudaStreamEndCapture(grd_cuda.main.stream, &graph))) return;
    grd_cuda_ok(cudaGraphInstantiate(&r->graph, graph, cudaGraphInstantiateFlagUseNodePriority));
    grd_cuda_ok(cudaGraphDestroy(graph));
}

static const recording *recording_of(grd_plan *plan, bool backward) {
    struct grd_recordings *all = plan->recordings;
    for (int i = 0; i < KEPT_RECORDINGS; i++)
        if (all->kept[i].batch == plan->batch && all->kept[i].backward == backward)
            return &all->kept[i];
    recording *r = &all->kept[all->oldest];
    all->oldest = (all->oldest + 1) % KEPT_RECORDINGS;
    record(plan, backward, r);
    return r;
}

static void run(grd_plan *plan, bool backward) {
    const grd_flat flat = grd_graph_buffers(plan->graph);
    grd_on_gpu(flat.values);
    grd_on_gpu(flat.grads);
    const recording *r = plan->recordings->has_guests ? NULL : recording_of(plan, backward);
    const grd_key key = grd_step_key(plan);
    if (!r || r->draws)
        grd_cuda_ok(cudaMemcpyAsync(grd_cuda.step_key, &key, sizeof key, cudaMemcpyHostToDevice,
                                    grd_cuda.main.stream));
    if (!r)
        issue(plan, backward);
    else if (!grd_cuda_failed())
        grd_cuda_ok(cudaGraphLaunch(r->graph, grd_cuda.main.stream));
    if (!backward) grd_cuda_ok(cudaEventRecord(plan->recordings->forwarded, grd_cuda.main.stream));
}

void grd_cuda_run(grd_plan *plan, bool backward) {
    GRD_LOCKED {
        if (!grd_cuda_failed() && prepare(plan)) run(plan, backward);
    }
}

static void receive_results(const grd_plan *plan, bool backward) {
    for (int id = 0; id < plan->tensors; id++) {
        const grd_tensor *tensor = grd_graph_tensor(plan->graph, id);
        if (backward ? tensor->op || !tensor->differentiable
                     : !tensor->op || !plan->stages[id].kept)
            continue;
        float *values = (backward ? grd_plan_gradient : grd_plan_values)(plan, tensor);
        const size_t count = grd_shape_size(tensor->shape) * plan->batch;
        grd_cuda_receive(backward ? grd_cuda.main.stream : grd_cuda.outbound, values,
                         sizeof(float) * count);
        for (size_t i = 0; grd_cuda_failed() && i < count; i++) values[i] = NAN;
    }
}

// Other threads may give the GPU their work while this one waits.
void grd_cuda_await(grd_plan *plan, bool backward) {
    const cudaError_t status = !backward && plan->recordings
                                   ? cudaEventSynchronize(plan->recordings->forwarded)
                                   : cudaSuccess;
    GRD_LOCKED {
        grd_cuda_ok(status);
        receive_results(plan, backward);
    }
}

void grd_cuda_forget(grd_plan *plan) {
    struct grd_recordings *all = plan->recordings;
    GRD_LOCKED {
        for (int i = 0; i < KEPT_RECORDINGS; i++)
            if (all->kept[i].graph) grd_cuda_ok(cudaGraphExecDestroy(all->kept[i].graph));
        if (all->forwarded) grd_cuda_ok(cudaEventDestroy(all->forwarded));
    }
    free(all);
}
