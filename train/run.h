// One training run: set up from a config, trained, and recorded in a folder.
#ifndef GRADUS_RUN_H
#define GRADUS_RUN_H

#include <gradus/data.h>

#include "src/files.h"
#include "train/learner.h"

typedef struct {
    grd_config *config; // with every default resolved
    grd_dataset *dataset;
    grd_subset train, validation, test;
    grd_subset order; // the training images, as this epoch takes them
    grd_transform transform;
    grd_learner learner;
    grd_schedule schedule;
    int epochs; // the last may be partial
} grd_run;

// Loads the data and builds the model, but writes nothing. Start from {0}, and close the run even
// if this fails.
bool grd_run_open(grd_run *run, grd_config *config, grd_error *error);
void grd_run_close(grd_run *run);

// Takes the first weights from the config's `init`, if it has one.
bool grd_run_load_init(grd_run *run, grd_error *error);

// Images in a fixed order, from `first` on. As a grd_feed's context, it goes with grd_fill_from.
typedef struct {
    const grd_run *run;
    const grd_subset *images;
    int first;
    const grd_transform *transform;
} grd_queue;

void grd_fill_from(const void *queue, const grd_phase *phase, int first, int count);

// Sets the order of the training images and their augmentation.
void grd_run_shuffle(grd_run *run, int epoch);

typedef enum { GRD_RUNNING, GRD_FINISHED, GRD_DIVERGED, GRD_INTERRUPTED } grd_run_status;

typedef struct {
    grd_run_status status;
    int epoch; // from 1
    int64_t steps, images;
    double lr;                         // of the last step
    grd_score train, validation, test; // of this epoch; the last two once it has ended
    double epoch_seconds;              // with its evaluation
    double train_seconds;              // of all epochs, without evaluation
} grd_progress;

typedef struct {
    void *context;
    bool (*on_step)(void *context, const grd_run *run,
                    const grd_progress *progress); // false interrupts the run
    void (*on_epoch)(void *context, const grd_run *run, const grd_progress *progress);
} grd_observer;

typedef struct {
    grd_path path;
    FILE *metrics, *trace; // the second only with --trace
} grd_run_folder;

// Makes the config's `out`, or a new folder under runs/ that is named after the run.
bool grd_make_out_folder(grd_path *path, const grd_run *run, const char *prefix, grd_error *error);

// Claims the config's `out`, or a new folder under runs/, and writes config.json.
bool grd_folder_create(grd_run_folder *folder, const grd_run *run, grd_error *error);
bool grd_folder_add_step(const grd_run_folder *folder, const grd_run *run,
                         const grd_progress *progress, grd_error *error);
bool grd_folder_add_epoch(const grd_run_folder *folder, const grd_progress *progress,
                          grd_error *error);

// Writes the weights, unless they diverged, and the summary, which the caller then owns.
json_t *grd_folder_finish(const grd_run_folder *folder, const grd_run *run,
                          const grd_progress *progress, grd_error *error);
void grd_folder_close(grd_run_folder *folder);

// Fails only if the folder cannot be written; progress->status tells how the training ended.
bool grd_run_train(grd_run *run, const grd_run_folder *folder, const grd_observer *observer,
                   grd_progress *progress, grd_error *error);

// How Gradus prints JSON. Its numbers were typed by a user, or rounded to fewer digits.
enum { GRD_JSON_STYLE = JSON_INDENT(2) | JSON_REAL_PRECISION(15) };

// For grd_write_file.
void grd_write_json(FILE *file, const void *json);

// A measured number, with 7 significant digits; null unless it is finite.
json_t *grd_json_measure(double number);

#endif
