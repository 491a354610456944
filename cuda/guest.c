// An op that has no kernel here, such as a user's own, runs on the host. It reads and writes plain
// copies of its tensors, which lie at the end of the plan's scratch memory.
#include "cuda/context.h"

static size_t floats_of(const grd_call *call, const grd_tensor *tensor) {
    return tensor ? grd_whole_lines(grd_shape_size(tensor->shape) * call->max_batch) : 0;
}

// The output or its gradient, and each input with its gradient.
static size_t copies_floats(const grd_call *call) {
    size_t floats = floats_of(call, call->node);
    for (int i = 0; i < GRD_MAX_INPUTS; i++) floats += 2 * floats_of(call, call->node->inputs[i]);
    return floats;
}

size_t grd_guest_scratch(const grd_call *call, size_t on_cpu) {
    return grd_whole_lines(on_cpu) + copies_floats(call);
}

typedef struct {
    const grd_call *call;
    float *unused; // of the copies' memory
} visit;

static grd_sink plain_sink(visit *v, const grd_tensor *tensor) {
    const grd_sink sink = {v->unused, .channels = tensor->shape.channels};
    v->unused += floats_of(v->call, tensor);
    return sink;
}

static int pixels_of(const visit *v, const grd_tensor *tensor) {
    return v->call->batch * tensor->shape.height * tensor->shape.width;
}

static grd_source bring(visit *v, grd_source source, const grd_tensor *tensor) {
    if (!source.data) return source;
    const grd_sink copy = plain_sink(v, tensor);
    grd_cuda_copy(&source, 0, &copy, 0, pixels_of(v, tensor));
    grd_cuda_receive(grd_cuda.main.stream, copy.data,
                     sizeof(float) * pixels_of(v, tensor) * copy.channels);
    return (grd_source){copy.data, .channels = copy.channels};
}

static void deliver(const visit *v, grd_sink copy, const grd_sink *sink, const grd_tensor *tensor) {
    if (!copy.data) return;
    grd_cuda_send(copy.data, sizeof(float) * pixels_of(v, tensor) * copy.channels);
    grd_cuda_copy(&(grd_source){copy.data, .channels = copy.channels}, 0, sink, 0,
                  pixels_of(v, tensor));
}

void grd_guest_run(const grd_plan_step *step, bool backward) {
    const grd_call *call = &step->call;
    const grd_tensor *node = call->node;
    const size_t before_copies = grd_cuda.plan->scratch_floats - copies_floats(call);
    visit v = {call, call->scratch + before_copies / GRD_LINE * GRD_LINE};
    grd_device cpu = *call->device;
    cpu.gpu = NULL;
    grd_call on_host = *call;
    on_host.device = &cpu;

    grd_cuda_join();
    if (backward)
        on_host.out_grad = bring(&v, call->out_grad, node);
    else
        on_host.out = plain_sink(&v, node);
    for (int i = 0; i < GRD_MAX_INPUTS && node->inputs[i]; i++) {
        on_host.in[i] = bring(&v, call->in[i], node->inputs[i]);
        if (call->in_grad[i].data) on_host.in_grad[i] = plain_sink(&v, node->inputs[i]);
    }
    for (int i = 0; i < GRD_MAX_PARAMS && node->params[i]; i++)
        grd_cuda_receive(grd_cuda.main.stream, node->params[i]->value,
                         sizeof(float) * node->params[i]->size);

    step->run(&on_host);

    deliver(&v, on_host.out, &call->out, node);
    for (int i = 0; i < GRD_MAX_INPUTS && node->inputs[i]; i++)
        deliver(&v, on_host.in_grad[i], &call->in_grad[i], node->inputs[i]);
    for (int i = 0; i < GRD_MAX_PARAMS && node->params[i]; i++)
        if (call->param_grads[i])
            grd_cuda_send(call->param_grads[i], sizeof(float) * node->params[i]->size);
}
