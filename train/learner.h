// A classifier with its loss, its optimizer and its two plans. Training and benchmarks share it.
#ifndef GRADUS_LEARNER_H
#define GRADUS_LEARNER_H

#include <gradus/optim.h>
#include <gradus/plan.h>

#include "src/base.h"
#include "train/config.h"

typedef struct {
    grd_plan *plan;
    grd_tensor *loss;
    float *images, *labels; // for the caller to fill: [batch][height][width][channels] and [batch]
} grd_phase;

typedef struct {
    grd_device device;
    grd_precision precision; // as the device gives it
    grd_spec model;
    grd_optimizer_options rules;
    grd_graph *graph;
    grd_tensor *logits;
    int max_batch, accumulate;
    int companions;                 // learners like it that must fit into memory beside it
    grd_pages grad_sum;             // of a step's earlier batches
    grd_phase training, evaluation; // only the training loss is smoothed
    grd_optimizer *optimizer;
    int64_t steps; // taken so far
} grd_learner;

static inline const char *grd_precision_name(const grd_learner *learner) {
    return learner->precision == GRD_BF16 ? "bf16" : "fp32";
}

// Summed over images.
typedef struct {
    double loss;
    int64_t correct, images;
} grd_score;

static inline double grd_mean_loss(grd_score s) { return s.loss / (double)s.images; }
static inline double grd_accuracy(grd_score s) {
    return 100.0 * (double)s.correct / (double)s.images;
}

// Takes the threads, model and precision from the config, at little cost. Start from {0} and the
// `rules`.
bool grd_learner_configure(grd_learner *learner, grd_config *config, int max_batch,
                           grd_error *error);

// Makes the model, its plans and its optimizer. Close the learner even if this fails.
bool grd_learner_build(grd_learner *learner, const grd_config *config, grd_shape input, int classes,
                       grd_error *error);
void grd_learner_close(grd_learner *learner);

// The images of one step: at most `accumulate` batches.
typedef struct {
    int images;
    // Puts `count` of them, from `first` on, into the phase. NULL if they are there already.
    void (*fill)(const void *context, const grd_phase *phase, int first, int count);
    const void *context;
} grd_feed;

// Fills the gradients of the mean loss, and returns the score. `step` picks the dropout masks.
grd_score grd_learner_differentiate(const grd_learner *learner, const grd_feed *feed, int64_t step);

// Forward, backward and update, at `factor` times the rates. Adds to the score.
void grd_learner_train(grd_learner *learner, const grd_feed *feed, double factor, grd_score *score);

// Runs the training phase's batch forward, for the sake of the running statistics.
void grd_learner_observe(const grd_learner *learner, int batch);

void grd_learner_evaluate(const grd_learner *learner, int batch, grd_score *score);

// The class with the largest logit. Ties go to the lower class.
static inline int grd_best_class(const float *logits, int classes) {
    int best = 0;
    for (int c = 1; c < classes; c++)
        if (logits[c] > logits[best]) best = c;
    return best;
}

// Weights, gradients, optimizer state and both plans.
size_t grd_learner_bytes(const grd_learner *learner);

#endif
