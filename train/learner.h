// Inside a learner. The command line sets one up from its config, in the steps of setup.c.
#ifndef GRADUS_TRAIN_LEARNER_H
#define GRADUS_TRAIN_LEARNER_H

#include <gradus/classifier.h>
#include <gradus/learner.h>
#include <gradus/optim.h>
#include <gradus/plan.h>

#include "datasets/loader.h"
#include "src/base.h"
#include "train/views.h"

typedef struct {
    grd_plan *plan;
    grd_tensor *loss;
    float *images, *labels; // [batch][height][width][channels] and [batch]
} grd_phase;

// Start from {}, and close it whatever fails.
struct grd_learner {
    grd_config *config;
    grd_device device;
    grd_precision precision; // as the device gives it
    grd_spec model;          // no kind for a user's network
    grd_optimizer_options rules;
    grd_schedule schedule, group_schedules[GRD_MAX_GROUPS]; // no kind where a group has none
    double rate_scale;
    const grd_loader *loader; // or NULL
    grd_shape input;
    int classes;
    grd_normalisation normalisation;
    int max_batch, accumulate;
    int companions; // learners like it that must fit into memory beside it

    grd_graph *graph;
    grd_tensor *logits;
    const uint8_t *resident[3];     // pixels of the dataset's parts that the GPU holds
    grd_pages grad_sum;             // of a step's earlier batches
    grd_phase training, evaluation; // only the training loss is smoothed
    grd_views views;                // of the evaluation
    grd_optimizer *optimizer;
    int64_t steps;      // taken so far
    bool has_gradients; // that no update has used
    int evaluations;    // that have begun and not ended
};

static inline const char *grd_precision_name(const grd_learner *learner) {
    return learner->precision == GRD_BF16 ? "bf16" : "fp32";
}

// ---- setup.c, in this order, after grd_config_optimizer has filled the rules ----

// Takes the threads, model and precision from the config, at little cost.
bool grd_learner_configure(grd_learner *learner, grd_config *config, grd_shape input, int classes,
                           int max_batch, grd_error *error);

// The config's mean and std, which by default are as `measured`.
bool grd_learner_normalise(grd_learner *learner, grd_normalisation measured, grd_error *error);

bool grd_learner_schedule(grd_learner *learner, int64_t steps_per_epoch, grd_error *error);

// Makes the model, its plans and its optimizer.
bool grd_learner_build(grd_learner *learner, grd_error *error);
void grd_learner_close(grd_learner *learner);

// Weights, gradients, optimizer state and both plans.
size_t grd_learner_bytes(const grd_learner *learner);

// ---- learner.c: without the public calls' checks ----
// A batch with nothing but a count is in the phase's memory on the device already.

// Fills the gradients of the mean loss. `step` picks the dropout masks.
grd_score grd_learner_gradient(const grd_learner *learner, grd_batch batch, int64_t step);

// On the rates, at the next step.
double grd_learner_factor(const grd_learner *learner);

// One step of the optimizer, on the objective's gradients or on those that are there.
void grd_learner_apply(grd_learner *learner, double factor, const grd_objective *objective);

grd_score grd_learner_train(grd_learner *learner, grd_batch batch, double factor);

// Between these two, the graph holds the weights to judge and keep. Pairs may nest.
void grd_learner_begin_evaluation(grd_learner *learner);
void grd_learner_end_evaluation(grd_learner *learner);

grd_score grd_learner_score(const grd_learner *learner, grd_batch batch);

// Likewise under any test-time augmentation.
grd_score grd_learner_score_views(const grd_learner *learner, grd_batch batch);

static inline grd_score grd_score_of(const float *logits, int classes, int label) {
    return (grd_score){grd_softmax(logits, classes, NULL) - logits[label],
                       grd_best_class(logits, classes) == label, 1};
}

static inline void grd_score_add(grd_score *total, grd_score more) {
    if (!total) return;
    total->loss += more.loss;
    total->correct += more.correct;
    total->images += more.images;
}

#endif
