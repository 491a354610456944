// From the calls of ops, other than convolution, to kernels. They come from within a pass.
#include "cuda/context.h"

// In the order of grd_map_kind.
static const char *const mapped_ops[] = {"", "shortcut", "avg-pool", "max-pool", "dropout", "gelu"};

// GRD_MAP_COPY if it has none.
static grd_map_kind map_of(const grd_op *op) {
    int kind = GRD_COUNT(mapped_ops) - 1;
    while (kind > GRD_MAP_COPY && strcmp(op->name, mapped_ops[kind]) != 0) kind--;
    return (grd_map_kind)kind;
}

static bool is_loss(const grd_op *op) { return strcmp(op->name, "cross-entropy") == 0; }

// Those that go neither row by row nor sample by sample call the table themselves.
bool grd_cuda_has_op(const grd_tensor *node) {
    return node->op->output_row ? map_of(node->op) != GRD_MAP_COPY || is_loss(node->op)
                                : !node->custom.name;
}

size_t grd_cuda_scratch(const grd_call *call, size_t on_cpu) {
    const grd_tensor *node = call->node;
    if (!grd_cuda_has_op(node)) return grd_guest_scratch(call, on_cpu);
    return is_loss(node->op) ? grd_shape_size(node->inputs[0]->shape) * call->max_batch : on_cpu;
}

void grd_cuda_pass_through(cudaStream_t stream, grd_source source, grd_sink sink, int pixels) {
    grd_launch_map(
        stream, &(grd_map){.in = source, .out = sink, .channels = sink.channels, .pixels = pixels});
}

void grd_cuda_copy(const grd_source *source, int from, const grd_sink *sink, int to, int pixels) {
    grd_launch_map(grd_cuda.main.stream,
                   &(grd_map){.in = grd_source_on_gpu(*source),
                              .out = grd_sink_on_gpu(*sink),
                              .from = from,
                              .to = to,
                              .channels = grd_min(source->channels - from, sink->channels - to),
                              .pixels = pixels});
}

static void take_loss(const grd_call *call, grd_sink sink) {
    const grd_loss_job job = {grd_source_on_gpu(call->in[0]),
                              grd_source_on_gpu(call->in[1]),
                              grd_source_on_gpu(call->out_grad),
                              call->node->settings[0],
                              call->batch,
                              grd_on_gpu(call->scratch)};
    if (job.loss_grads.data) grd_cuda_join(); // the side lane may be reading the scratch memory
    grd_launch_cross_entropy(grd_cuda.main.stream, &job);
    grd_cuda_pass_through(grd_cuda.main.stream, (grd_source){job.result, .channels = sink.channels},
                          sink, call->batch);
}

void grd_cuda_rows(const grd_call *call, bool backward) {
    const grd_tensor *node = call->node;
    const grd_shape input = node->inputs[0]->shape, shape = backward ? input : node->shape;
    grd_map map = {.kind = map_of(node->op),
                   .backward = backward,
                   .in = grd_source_on_gpu(backward ? call->out_grad : call->in[0]),
                   .out = grd_sink_on_gpu(backward ? call->in_grad[0] : call->out),
                   .channels = shape.channels,
                   .pixels = call->batch * shape.height * shape.width,
                   .y = node->y,
                   .x = node->x,
                   .reread = grd_source_on_gpu(call->in[0]),
                   .winners = grd_on_gpu(call->saved),
                   .rate = node->settings[0],
                   .step_key = grd_cuda.step_key,
                   .node = node->id};
    if (is_loss(node->op)) {
        take_loss(call, map.out);
        return;
    }
    if (!node->y.in) { // it has no window
        map.y = (grd_axis){.in = shape.height, .out = shape.height};
        map.x = (grd_axis){.in = shape.width, .out = shape.width};
    }
    if (map.kind == GRD_MAP_SHORTCUT)
        map.from = (node->shape.channels - input.channels) / (backward ? 2 : -2);
    if (map.kind == GRD_MAP_DROPOUT && !call->training) map.kind = GRD_MAP_COPY;
    grd_cuda.draws |= map.kind == GRD_MAP_DROPOUT;
    grd_launch_map(grd_cuda.main.stream, &map);
}

void grd_cuda_normalise(const grd_norm *norm) {
    grd_norm moved = *norm;
    moved.sums = grd_on_gpu(norm->sums);
    moved.weight = grd_on_gpu(norm->weight);
    moved.bias = grd_on_gpu(norm->bias);
    moved.running_mean = grd_on_gpu(norm->running_mean);
    moved.running_var = grd_on_gpu(norm->running_var);
    moved.batches_tracked = grd_on_gpu(norm->batches_tracked);
    moved.weight_grad = grd_on_gpu(norm->weight_grad);
    moved.bias_grad = grd_on_gpu(norm->bias_grad);
    moved.coefficients = grd_on_gpu(norm->coefficients);
    grd_launch_norm(grd_cuda.main.stream, &moved);
}
