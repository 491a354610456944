// One training run, set up from a config.
#ifndef GRADUS_RUN_H
#define GRADUS_RUN_H

#include "train/data.h"
#include "train/learner.h"

// Start from {}, or with a `data` that other runs share, or `needs_validation`. Close it whatever
// fails.
typedef struct {
    grd_data *data, own_data;
    const grd_dataset *dataset; // the data's
    grd_config *config;         // with every default resolved
    json_t *fingerprints;       // see grd_run_identify
    grd_subset train, validation, test;
    grd_loader *loader; // of the training images
    grd_learner learner;

    int epochs;            // the last may be partial
    bool needs_validation; // a tenth is held out if there is none otherwise
    int init_classes; // of the head in `init`, if that did not fit and a fresh one took its place
} grd_run;

// Loads the data and settles every option. The learner is then ready to be built.
bool grd_run_resolve(grd_run *run, grd_config *config, grd_error *error);

// Takes the fingerprints of what the config can only name: the data, `init` and any plug-ins.
void grd_run_identify(grd_run *run);

// Refuses an earlier run that is not this one, and says what differs. Paths may differ where there
// are fingerprints, which may be NULL.
bool grd_run_matches(const grd_run *run, const json_t *config, const json_t *fingerprints,
                     grd_error *error);

// Takes the first weights from the config's `init`, if it has one.
bool grd_run_load_init(grd_run *run, grd_error *error);

void grd_run_close(grd_run *run);

typedef enum { GRD_RUNNING, GRD_FINISHED, GRD_DIVERGED, GRD_INTERRUPTED } grd_run_status;

extern const char *const grd_status_names[]; // ends with NULL

// Start from {}.
typedef struct {
    grd_run_status status;
    int epoch, epochs_done; // the first counts from 1
    int64_t steps, images;
    double lr;                         // of the last step
    grd_score train, validation, test; // of this epoch; the last two once it has ended
    double epoch_seconds;              // with its evaluation
    double train_seconds;              // of all epochs, without evaluation
} grd_progress;

#endif
