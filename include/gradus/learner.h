// A network with its loss, optimizer and schedule: what `gradus train` runs, for a loop of your
// own. A learner is for one thread at a time. Learners share nothing, so several may train at once.
#ifndef GRADUS_LEARNER_H
#define GRADUS_LEARNER_H

#include "batch.h"
#include "nn.h"

GRD_BEGIN

// Zero is the default of each. Texts are as after the flags of the same names.
typedef struct {
    // The network: one by name, such as "resnet20", or your own.
    const char *model;
    grd_network *network;
    const void *context; // for `network`

    // What it learns from. A loader gives the next four, and must outlive the learner.
    const grd_loader *loader;
    grd_shape input;
    int classes;
    int batch_size;                         // the most that pass through at once; 128
    const grd_normalisation *normalisation; // of bytes; without a loader, to the 0 to 1 scale

    const char *optimizer;       // such as "adam:lr=3e-4"; "sgd", or else `rule`
    const struct grd_rule *rule; // your own, which `optimizer` and `groups` can then name
    const char *groups;          // such as "biases:weight-decay=0"; line breaks part several
    const char *freeze;
    const char *schedule; // "cosine", or without a length "constant"
    int epochs;           // the length, in the loader's epochs
    int64_t steps;        // or in steps
    double label_smoothing;
    const char *tta; // for evaluating and predicting

    uint64_t seed; // for the first weights and dropout
    grd_precision precision;
    int threads;        // $OMP_NUM_THREADS, else all usable CPUs
    const char *device; // "cpu" or "cuda"
} grd_learner_options;

typedef struct grd_learner grd_learner;

grd_learner *grd_learner_create(const grd_learner_options *options, grd_error *error);
void grd_learner_free(grd_learner *learner);

// For its parameters, their gradients, and grd_weights_load. On a GPU, see grd_graph_params.
grd_graph *grd_learner_graph(const grd_learner *learner);

// Summed over samples. Start from zeros; the calls below add to it, unless it is NULL.
typedef struct {
    double loss; // cross-entropy; not finite once training has diverged
    int64_t correct, images;
} grd_score;

static inline double grd_mean_loss(grd_score s) { return s.loss / (double)s.images; }

// In percent.
static inline double grd_accuracy(grd_score s) {
    return 100.0 * (double)s.correct / (double)s.images;
}

// Forward, backward and update. A loader's batch that is over `batch_size` passes in pieces.
bool grd_learner_step(grd_learner *learner, grd_batch batch, grd_score *score, grd_error *error);

// The same in two halves, between which you may read or change the gradients of the mean loss. The
// update may overwrite them. SAM needs whole steps.
bool grd_learner_differentiate(grd_learner *learner, grd_batch batch, grd_score *score,
                               grd_error *error);
bool grd_learner_update(grd_learner *learner, grd_error *error);

// From now on, the rates are `factor` times what the schedule gives.
void grd_learner_scale_rates(grd_learner *learner, double factor);

// Without dropout, on running statistics, and for any number of samples. logits: [count][classes].
bool grd_learner_evaluate(grd_learner *learner, grd_batch batch, grd_score *score,
                          grd_error *error);
bool grd_learner_predict(grd_learner *learner, grd_batch batch, float *logits, grd_error *error);

// Writes a run's model.safetensors, for PyTorch, grd_classifier_open or --init. It refuses
// weights that have diverged.
bool grd_learner_save(grd_learner *learner, const char *path, grd_error *error);

GRD_END

#endif
