// Decides which ops run inside their neighbours, and which tensors are never stored.
#include "src/planner.h"

static grd_stage *stage_of(const grd_plan *plan, const grd_tensor *tensor) {
    return &plan->stages[tensor->id];
}

// Gives every tensor that the outputs depend on a stage of its own.
static void find_needed(grd_plan *plan) {
    for (int id = plan->tensors - 1; id >= 0; id--) {
        const grd_tensor *node = grd_graph_tensor(plan->graph, id);
        grd_stage *stage = &plan->stages[id];
        stage->kept |= !node->op;
        if (!stage->kept && stage->readers == 0) continue;
        stage->node = node;
        stage->relu = grd_has_trait(node, GRD_RECTIFIES);
        if (grd_has_trait(node, GRD_ADDS)) stage->residual = node->inputs[1];
        for (int i = 0; i < GRD_MAX_INPUTS && node->inputs[i]; i++) {
            stage_of(plan, node->inputs[i])->readers++;
            stage_of(plan, node->inputs[i])->reader = node;
        }
    }
}

static bool is_private(const grd_stage *stage) { return stage->readers == 1 && !stage->kept; }

static bool has_tail(const grd_stage *stage) { return stage->residual || stage->relu; }

// Moves the work of `producer` into `stage`, which is later, so all its inputs are ready by then.
static void absorb(grd_stage *stage, grd_stage *producer) {
    stage->node = producer->node;
    if (producer->norm) stage->norm = producer->norm;
    if (producer->residual) stage->residual = producer->residual;
    producer->node = NULL;
}

// A pool of a ReLU is the ReLU of a pool, so it can go in between.
static void merge_pool(grd_plan *plan, grd_stage *stage, grd_stage *producer) {
    const grd_tensor *node = producer->node;
    const grd_call call = {&plan->device, node, .max_batch = plan->options.max_batch};
    if (!is_private(producer) || producer->residual || producer->norm || !node->op ||
        !node->op->can_halve || stage_of(plan, node)->halved || !node->op->can_halve(&call))
        return;
    stage_of(plan, node)->halved = true;
    stage->relu = producer->relu;
    absorb(stage, producer);
}

// Whether a normalising stage and the GELU after it can both be left to the one op that reads that.
static bool softens_lazily(const grd_plan *plan, const grd_stage *stage) {
    if (!grd_has_trait(stage->node, GRD_NORMALISES) || !is_private(stage) || has_tail(stage) ||
        !grd_has_trait(stage->reader, GRD_SOFTENS))
        return false;
    const grd_stage *softened = stage_of(plan, stage->reader);
    return is_private(softened) && (softened->reader->op->traits & ~GRD_REREADS) == 0;
}

static void merge_with_producer(grd_plan *plan, grd_stage *stage) {
    const grd_tensor *node = stage->node;
    if (!node || !node->op) return;
    grd_stage *producer = stage_of(plan, node->inputs[0]);

    if (node->halves) {
        merge_pool(plan, stage, producer);
    } else if (softens_lazily(plan, producer)) {
        stage->gelu = true;
        absorb(stage, producer);
    } else if (grd_has_trait(node, GRD_RECTIFIES)) {
        if (is_private(producer)) absorb(stage, producer);
    } else if (grd_has_trait(node, GRD_ADDS)) {
        for (int i = 0; i < 2; i++) {
            producer = stage_of(plan, node->inputs[i]);
            if (!is_private(producer) || has_tail(producer)) continue;
            stage->residual = node->inputs[1 - i];
            absorb(stage, producer);
            return;
        }
    } else if (grd_has_trait(node, GRD_NORMALISES) && !plan->options.training) {
        if (!is_private(producer) || has_tail(producer) || producer->norm ||
            grd_has_trait(producer->node, GRD_NORMALISES) || softens_lazily(plan, stage))
            return;
        stage->norm = node;
        absorb(stage, producer);
    }
}

// A normalised tensor is one multiply-add away from its input, and so is that input's gradient from
// its own. Readers can redo that for less than a trip through memory costs.
static void choose_lazy(grd_plan *plan, int id) {
    grd_stage *stage = &plan->stages[id];
    const grd_tensor *node = stage->node;
    // A GPU multiplies only what is stored, and would have to store it again going backward.
    const bool multiplies_stored = plan->device.gpu && node && node->multiply_adds > 0 &&
                                   !stage_of(plan, node->inputs[0])->gelu;
    if (grd_has_trait(node, GRD_READS_STORED) || multiplies_stored)
        stage_of(plan, node->inputs[0])->lazy = false;
    if (!grd_has_trait(node, GRD_NORMALISES)) return;

    stage->lazy = !stage->residual && !stage->kept;
    grd_stage *input = stage_of(plan, node->inputs[0]);
    if (is_private(input) && !input->relu && !grd_has_trait(input->node, GRD_NORMALISES))
        input->lazy_grad = grd_graph_tensor(plan->graph, id);
}

// A normalised tensor with a residual must be stored. If the next stage reads all of it, that can
// be done on the way, which spares a pass of its own.
static void choose_stored_by_reader(grd_plan *plan, int id) {
    grd_stage *stage = &plan->stages[id];
    if (!grd_has_trait(stage->node, GRD_NORMALISES) || !stage->residual || stage->kept ||
        stage->summed)
        return;
    grd_stage *next = stage + 1;
    while (!next->node) next++; // a tensor that is not kept has a reader
    if (next->node->reads_all && next->node->inputs[0]->id == id &&
        next->residual != next->node->inputs[0])
        next->stores_input = stage->stored_by_reader = true;
}

void grd_fuse(grd_plan *plan) {
    find_needed(plan);
    if (!plan->options.unfused) {
        for (int id = 0; id < plan->tensors; id++) merge_with_producer(plan, &plan->stages[id]);
        for (int id = 0; id < plan->tensors; id++) choose_lazy(plan, id);
    }
    for (int id = 0; id < plan->tensors; id++) {
        const grd_tensor *node = plan->stages[id].node;
        if (plan->options.training && grd_has_trait(node, GRD_NORMALISES))
            stage_of(plan, node->inputs[0])->summed = true;
    }
    for (int id = 0; id < plan->tensors && !plan->device.gpu; id++)
        choose_stored_by_reader(plan, id);
}
