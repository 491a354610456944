// Turns stages into steps: the forward pass, then the backward pass by reverse-mode autograd.
//
// A stage's gradient buffer holds the gradient from before its ReLU. The last contribution to it
// applies the ReLU's gate, and takes the sums that a normalisation needs, through its sink.
#include "src/flat.h"
#include "src/planner.h"

#include <assert.h>

static grd_call call_for(const grd_plan *plan, const grd_tensor *node) {
    return (grd_call){.device = &plan->device,
                      .node = node,
                      .max_batch = plan->options.max_batch,
                      .training = plan->options.training,
                      .narrow =
                          grd_device_precision(&plan->device, plan->options.precision) == GRD_BF16,
                      .halved = plan->stages[node->id].halved,
                      .scratch = plan->scratch.data};
}

static size_t buffer_floats(const grd_plan *plan, const grd_tensor *tensor, grd_buffer_kind kind) {
    const grd_call call = call_for(plan, tensor);
    if (kind == GRD_SAVED) return tensor->op->saved(&call);
    if (kind == GRD_VALUE_SUMS || kind == GRD_GRADIENT_SUMS)
        return (size_t)tensor->shape.channels *
               grd_sum_parts(plan->device.gpu, tensor->shape.channels) * 2 * sizeof(double) /
               sizeof(float);
    if (kind != GRD_SPARE_GRADS) return grd_shape_size(tensor->shape) * (size_t)call.max_batch;
    size_t floats = 0;
    for (int i = 0; i < GRD_MAX_PARAMS; i++)
        if (tensor->params[i]) floats += tensor->params[i]->size;
    return floats;
}

// A buffer for the step that is being put together, which keeps it alive until then.
static float *use(grd_plan *plan, const grd_tensor *tensor, grd_buffer_kind kind) {
    static float unplaced; // stands in for every address until the arena exists
    grd_buffer *buffer = grd_buffer_of(plan, tensor, kind);
    if (plan->arena.data) return (float *)plan->arena.data + buffer->offset;
    if (!buffer->floats)
        *buffer = (grd_buffer){buffer_floats(plan, tensor, kind), plan->step_count, 0, 0};
    buffer->last = grd_max(buffer->last, plan->step_count);
    // A GPU takes the weights' gradients on the side, at any time before the backward pass ends.
    if (plan->device.gpu && plan->options.training && kind == GRD_VALUES)
        buffer->last = grd_max(buffer->last, INT_MAX - 1);
    return &unplaced;
}

// A buffer that the caller may touch at any time.
static void pin(grd_plan *plan, const grd_tensor *tensor, grd_buffer_kind kind) {
    use(plan, tensor, kind);
    grd_buffer_of(plan, tensor, kind)->first = 0;
    grd_buffer_of(plan, tensor, kind)->last = INT_MAX;
}

static double *use_sums(grd_plan *plan, const grd_tensor *tensor, grd_buffer_kind kind) {
    return (double *)(void *)use(plan, tensor, kind);
}

static const float *coefficients(grd_plan *plan, const grd_tensor *norm, grd_coefficient row) {
    float *saved = use(plan, norm, GRD_SAVED);
    return plan->arena.data ? grd_coefficients(saved, norm, row) : saved;
}

// The call of one of the op's own passes.
static grd_call op_call(grd_plan *plan, const grd_tensor *node) {
    grd_call call = call_for(plan, node);
    if (node->op->saved && node->op->saved(&call)) call.saved = use(plan, node, GRD_SAVED);
    size_t scratch = (node->op->scratch ? node->op->scratch : grd_rows_scratch)(&call);
    if (plan->device.gpu) scratch = plan->device.gpu->scratch(&call, scratch);
    plan->scratch_floats = grd_larger(plan->scratch_floats, scratch);
    return call;
}

static void emit(grd_plan *plan, grd_pass *run, const grd_call *call) {
    assert(plan->step_count < plan->tensors * GRD_STEPS_PER_TENSOR);
    plan->steps[plan->step_count++] = (grd_plan_step){run, *call, 0};
}

static void emit_copy(grd_plan *plan, const grd_tensor *like, grd_source from, grd_sink to) {
    grd_call call = call_for(plan, like);
    call.in[0] = from;
    call.out = to;
    emit(plan, grd_copy_forward, &call);
}

static grd_source stored(grd_plan *plan, const grd_tensor *tensor, grd_buffer_kind kind) {
    return (grd_source){.data = use(plan, tensor, kind), .channels = tensor->shape.channels};
}

// ---- Forward ----

static grd_source normalised(grd_plan *plan, const grd_tensor *norm) {
    grd_source source = stored(plan, norm->inputs[0], GRD_VALUES);
    source.scale = coefficients(plan, norm, GRD_SCALE);
    source.shift = coefficients(plan, norm, GRD_SHIFT);
    return source;
}

// Of a normalising stage without a residual.
static grd_source lazy_source(grd_plan *plan, const grd_stage *stage) {
    grd_source source = normalised(plan, stage->node);
    source.relu = stage->relu;
    source.gelu = stage->gelu;
    return source;
}

static grd_source value_source(grd_plan *plan, const grd_tensor *tensor) {
    const grd_stage *stage = &plan->stages[tensor->id];
    return stage->lazy ? lazy_source(plan, stage) : stored(plan, tensor, GRD_VALUES);
}

static grd_source storing_source(grd_plan *plan, const grd_tensor *tensor) {
    const grd_stage *stage = &plan->stages[tensor->id];
    const grd_source residual = value_source(plan, stage->residual);
    grd_source source = normalised(plan, stage->node);
    source.other = residual.data;
    source.other_scale = residual.scale;
    source.other_shift = residual.shift;
    source.other_relu = residual.relu;
    source.relu = stage->relu;
    source.copy = use(plan, tensor, GRD_VALUES);
    return source;
}

static grd_sink value_sink(grd_plan *plan, const grd_tensor *tensor) {
    const grd_stage *stage = &plan->stages[tensor->id];
    grd_sink sink = {.data = use(plan, tensor, GRD_VALUES),
                     .channels = tensor->shape.channels,
                     .relu = stage->relu};
    if (stage->norm) {
        sink.scale = coefficients(plan, stage->norm, GRD_SCALE);
        sink.shift = coefficients(plan, stage->norm, GRD_SHIFT);
    }
    if (stage->residual) sink.addend = value_source(plan, stage->residual);
    if (stage->summed && !plan->options.unfused) sink.sums = use_sums(plan, tensor, GRD_VALUE_SUMS);
    return sink;
}

// An adding op's second input is its stage's residual, which is not the op's business.
static int inputs_of(const grd_tensor *node) {
    int count = 0;
    while (count < GRD_MAX_INPUTS && node->inputs[count]) count++;
    return grd_has_trait(node, GRD_ADDS) ? 1 : count;
}

static void read_inputs(grd_plan *plan, grd_call *call) {
    for (int i = 0; i < inputs_of(call->node); i++)
        call->in[i] = value_source(plan, call->node->inputs[i]);
}

static void emit_coefficients(grd_plan *plan, const grd_tensor *norm) {
    grd_call call = op_call(plan, norm);
    if (call.training) call.sums = use_sums(plan, norm->inputs[0], GRD_VALUE_SUMS);
    emit(plan, norm->op->forward, &call);
}

static void forward_stage(grd_plan *plan, const grd_tensor *tensor) {
    const grd_stage *stage = &plan->stages[tensor->id];
    const grd_tensor *node = stage->node;
    if (stage->norm) emit_coefficients(plan, stage->norm);

    if (grd_has_trait(node, GRD_NORMALISES)) {
        emit_coefficients(plan, node);
        if (!stage->lazy && !stage->stored_by_reader)
            emit_copy(plan, node, normalised(plan, node), value_sink(plan, tensor));
    } else if (node->op) {
        grd_call call = op_call(plan, node);
        read_inputs(plan, &call);
        if (stage->stores_input) call.in[0] = storing_source(plan, node->inputs[0]);
        call.out = value_sink(plan, tensor);
        emit(plan, node->op->forward, &call);
    }

    if (stage->summed && (!node->op || plan->options.unfused))
        emit_copy(plan, tensor, value_source(plan, tensor),
                  (grd_sink){.channels = tensor->shape.channels,
                             .sums = use_sums(plan, tensor, GRD_VALUE_SUMS)});
}

// ---- Backward ----

static grd_source stored_gradient(grd_plan *plan, const grd_tensor *tensor) {
    const grd_tensor *same = plan->stages[tensor->id].same_grad;
    return stored(plan, same ? same : tensor, GRD_GRADIENT);
}

// The gradient that flows from `output`, a normalising stage, into that stage's input.
static grd_source unnormalised(grd_plan *plan, const grd_tensor *output) {
    const grd_tensor *norm = plan->stages[output->id].node;
    grd_source source = stored_gradient(plan, output);
    source.scale = coefficients(plan, norm, GRD_SCALE);
    source.shift = coefficients(plan, norm, GRD_GRAD_OFFSET);
    source.other = use(plan, norm->inputs[0], GRD_VALUES);
    source.other_scale = coefficients(plan, norm, GRD_GRAD_SLOPE);
    return source;
}

static grd_source gradient_source(grd_plan *plan, const grd_tensor *tensor) {
    const grd_tensor *output = plan->stages[tensor->id].lazy_grad;
    return output ? unnormalised(plan, output) : stored_gradient(plan, tensor);
}

// Takes the next contribution to the tensor's gradient.
static grd_sink gradient_sink(grd_plan *plan, const grd_tensor *tensor) {
    grd_stage *stage = &plan->stages[tensor->id];
    grd_sink sink = {.channels = tensor->shape.channels};
    if (!stage->same_grad) sink.data = use(plan, tensor, GRD_GRADIENT);
    if (stage->partial) sink.addend = gradient_source(plan, stage->partial);
    stage->partial = tensor;
    if (--stage->pending > 0) return sink;

    // The sums read a normalisation's input anyway, so the gate can come from that too.
    const bool normalises = grd_has_trait(stage->node, GRD_NORMALISES);
    if (stage->relu || stage->gelu)
        sink.gate =
            normalises && !stage->residual ? lazy_source(plan, stage) : value_source(plan, tensor);
    if (normalises) {
        sink.sums = use_sums(plan, tensor, GRD_GRADIENT_SUMS);
        sink.against = use(plan, stage->node->inputs[0], GRD_VALUES);
    }
    return sink;
}

// A residual gets its stage's gradient unchanged. The next contribution can read that from where it
// is, and if there is no other, so can everyone.
static void pass_to_residual(grd_plan *plan, const grd_tensor *tensor, const grd_tensor *residual) {
    grd_stage *stage = &plan->stages[residual->id];
    const grd_stage *giver = &plan->stages[tensor->id];
    const bool first = !plan->options.unfused && !stage->partial;
    if (first && stage->pending > 1) {
        stage->pending--;
        stage->partial = tensor;
        return;
    }
    if (first && residual->op && !stage->relu && !giver->lazy_grad)
        stage->same_grad = giver->same_grad ? giver->same_grad : tensor;
    const grd_sink sink = gradient_sink(plan, residual);
    if (sink.data || sink.sums) emit_copy(plan, tensor, gradient_source(plan, tensor), sink);
}

static bool has_gradient_already(const grd_plan *plan, const grd_param *param) {
    for (int s = plan->forward_steps; s < plan->step_count; s++)
        for (int i = 0; i < GRD_MAX_PARAMS; i++)
            if (plan->steps[s].call.param_grads[i] == param->grad) return true;
    return false;
}

static void add_spare_grads(const grd_call *call) {
    for (int i = 0; i < GRD_MAX_PARAMS; i++) {
        const grd_param *param = call->node->params[i];
        if (!param || call->param_grads[i] == param->grad) continue;
        grd_flat_add(call->device, param->grad, 1, call->param_grads[i], param->size);
    }
}

// Ops overwrite their parameters' gradients, so later users of a shared one write to spare memory.
static void emit_backward(grd_plan *plan, grd_call *call) {
    size_t spare = 0;
    for (int i = 0; i < GRD_MAX_PARAMS; i++) {
        const grd_param *param = call->node->params[i];
        if (!param || !param->grad) continue;
        call->param_grads[i] = param->grad;
        if (!has_gradient_already(plan, param)) continue;
        call->param_grads[i] = use(plan, call->node, GRD_SPARE_GRADS);
        if (plan->arena.data) call->param_grads[i] += spare;
        spare += param->size;
    }
    emit(plan, call->node->op->backward, call);
    if (spare == 0) return;
    use(plan, call->node, GRD_SPARE_GRADS);
    emit(plan, add_spare_grads, call);
}

static void backward_norm(grd_plan *plan, const grd_tensor *tensor, const grd_tensor *norm) {
    grd_call call = op_call(plan, norm);
    call.sums = use_sums(plan, tensor, GRD_GRADIENT_SUMS);
    emit_backward(plan, &call);
    const grd_tensor *input = norm->inputs[0];
    if (input->differentiable && !plan->stages[input->id].lazy_grad)
        emit_copy(plan, norm, unnormalised(plan, tensor), gradient_sink(plan, input));
}

static void backward_op(grd_plan *plan, const grd_tensor *tensor, const grd_tensor *node) {
    bool wanted = node->params[0] != NULL;
    for (int i = 0; i < inputs_of(node); i++) wanted |= node->inputs[i]->differentiable;
    if (!wanted) return;

    grd_call call = op_call(plan, node);
    call.out_grad = gradient_source(plan, tensor);
    if (grd_has_trait(node, GRD_REREADS)) read_inputs(plan, &call);
    for (int i = 0; i < inputs_of(node); i++)
        if (node->inputs[i]->differentiable) call.in_grad[i] = gradient_sink(plan, node->inputs[i]);
    emit_backward(plan, &call);
}

// Counts the contributions that each gradient will get. Those that get none have no backward steps.
static void count_contributions(grd_plan *plan) {
    for (int id = 0; id < plan->tensors; id++) {
        plan->stages[id].pending = id == plan->root->id;
        plan->stages[id].partial = plan->stages[id].same_grad = NULL;
    }
    for (int id = plan->tensors - 1; id >= 0; id--) {
        const grd_stage *stage = &plan->stages[id];
        if (!stage->pending) continue;
        const grd_tensor *residual = stage->residual;
        grd_tensor *const *inputs = stage->node->inputs;
        if (residual) plan->stages[residual->id].pending += residual->differentiable;
        for (int i = 0; i < inputs_of(stage->node); i++)
            plan->stages[inputs[i]->id].pending += inputs[i]->differentiable;
    }
}

static void schedule_backward(grd_plan *plan) {
    count_contributions(plan);
    pin(plan, plan->root, GRD_SEED);
    emit_copy(plan, plan->root, stored(plan, plan->root, GRD_SEED),
              gradient_sink(plan, plan->root));

    for (int id = plan->tensors - 1; id >= 0; id--) {
        const grd_tensor *tensor = grd_graph_tensor(plan->graph, id);
        const grd_stage *stage = &plan->stages[id];
        if (!tensor->op && tensor->differentiable) pin(plan, tensor, GRD_GRADIENT);
        if (!tensor->op || !(stage->partial || (stage->lazy_grad && stage->pending))) continue;

        if (stage->residual && stage->residual->differentiable)
            pass_to_residual(plan, tensor, stage->residual);
        if (grd_has_trait(stage->node, GRD_NORMALISES))
            backward_norm(plan, tensor, stage->node);
        else
            backward_op(plan, tensor, stage->node);
    }
}

void grd_list_steps(grd_plan *plan) {
    plan->step_count = 0;
    for (int id = 0; id < plan->tensors; id++) {
        const grd_tensor *tensor = grd_graph_tensor(plan->graph, id);
        if (plan->stages[id].kept) pin(plan, tensor, GRD_VALUES);
        if (plan->stages[id].node) forward_stage(plan, tensor);
    }
    plan->forward_steps = plan->step_count;
    if (plan->options.training) schedule_backward(plan);
}
