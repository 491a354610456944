// The planner's three phases: fuse ops into stages, list the stages' forward and backward
// steps, and place the steps' buffers.
#ifndef GRADUS_PLANNER_H
#define GRADUS_PLANNER_H

#include <gradus/plan.h>

#include "src/op.h"

#include <limits.h>

// How one tensor is produced:  relu(norm(pool(node(inputs))) + residual),  less the absent parts.
typedef struct {
    const grd_tensor *node; // NULL if the tensor is not needed, or is inside another's stage
    const grd_tensor *norm; // a normalisation folded in, outside training
    const grd_tensor *residual;
    bool relu;
    bool gelu;   // in the ReLU's place; only a lazy stage with one reader has it
    bool halved; // of the tensor's own node, in whichever stage that runs: it has the pool

    bool kept;                // an input or an output, which the caller reads or writes
    int readers;              // ops that read it
    const grd_tensor *reader; // the first of them
    bool summed;              // a normalisation needs its statistics
    bool lazy;                // never stored: its readers normalise the node's input as they go
    // The next stage, which then `stores_input`, computes it as it reads, and stores it for the
    // others.
    bool stored_by_reader, stores_input;
    // Its gradient is never stored: readers derive it from that of this tensor, its normalised
    // form.
    const grd_tensor *lazy_grad;

    // While scheduling the backward pass:
    int pending;                 // contributions to its gradient still to come
    const grd_tensor *partial;   // whose gradient equals the contributions so far
    const grd_tensor *same_grad; // whose buffer holds its whole gradient, if not its own
} grd_stage;

typedef enum {
    GRD_VALUES,
    GRD_GRADIENT,
    GRD_SEED, // the gradient that the caller supplies
    GRD_SAVED,
    GRD_VALUE_SUMS,
    GRD_GRADIENT_SUMS,
    GRD_SPARE_GRADS, // a node's share of the gradients of parameters that others use too
    GRD_BUFFER_KINDS,
} grd_buffer_kind;

typedef struct {
    size_t floats;   // 0 if unused
    int first, last; // the steps that it must live through
    size_t offset;   // in the arena, in floats
} grd_buffer;

typedef struct {
    grd_pass *run;
    grd_call call;
    double seconds;
} grd_plan_step;

struct grd_plan {
    grd_device device;
    grd_plan_options options;
    const grd_graph *graph;
    const grd_tensor *root; // where the backward pass starts

    int tensors;
    grd_stage *stages;   // [tensors]
    grd_buffer *buffers; // [tensors][GRD_BUFFER_KINDS]

    grd_plan_step *steps;
    int forward_steps, step_count;
    size_t scratch_floats;
    grd_pages arena, scratch;

    int batch;      // of the last forward pass
    bool forwarded; // and no backward pass has used that up
    uint64_t step;
    struct grd_recordings *recordings; // a GPU's
};

// Enough for a tensor's forward, copy, statistics and gradient steps.
enum { GRD_STEPS_PER_TENSOR = 8 };

static inline bool grd_has_trait(const grd_tensor *node, grd_trait trait) {
    return node && node->op && (node->op->traits & trait);
}

static inline grd_buffer *grd_buffer_of(const grd_plan *plan, const grd_tensor *tensor,
                                        grd_buffer_kind kind) {
    return &plan->buffers[(size_t)tensor->id * GRD_BUFFER_KINDS + kind];
}

// Whether the caller may touch it at any time.
static inline bool grd_is_pinned(const grd_buffer *buffer) { return buffer->last == INT_MAX; }

static inline grd_key grd_step_key(const grd_plan *plan) {
    return grd_key_at(grd_key_for(plan->options.seed, "ops"), plan->step);
}

// The two ends of grd_plan_forward, for inputs that are on the device already. A GPU can be given
// the backward pass in between, so that it never waits for the host.
void grd_plan_start(grd_plan *plan, int batch, uint64_t step);
void grd_plan_await(grd_plan *plan);

// Fills plan->stages, in which the outputs are already marked as kept.
void grd_fuse(grd_plan *plan);

// Fills plan->steps, and notes each buffer's size and lifetime. It runs twice: once to learn those,
// and again, once the arena exists, to point the steps into it.
void grd_list_steps(grd_plan *plan);

// Gives each buffer an offset, so that no two that live together overlap.
bool grd_place_buffers(grd_buffer *buffers, int count, size_t *total_floats, grd_error *error);

#endif
