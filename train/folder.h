// The folder that records a run. docs/formats.md describes its files.
#ifndef GRADUS_FOLDER_H
#define GRADUS_FOLDER_H

#include "src/files.h"
#include "train/run.h"

typedef enum {
    GRD_CONFIG_FILE,
    GRD_METRICS_FILE,
    GRD_TRACE_FILE,
    GRD_CHECKPOINT_FILE,
    GRD_PREVIOUS_CHECKPOINT_FILE,
    GRD_WEIGHTS_FILE,
    GRD_SUMMARY_FILE,
    GRD_RUN_FILES
} grd_run_file;

grd_path grd_run_path(const char *folder, grd_run_file file);

// Start from {}, and close it whatever fails. While it is open, no other run can write it.
typedef struct {
    grd_path path;
    FILE *metrics, *trace; // the second only with --trace
} grd_run_folder;

// Makes the config's `out`, or a new folder under runs/ that is named after the run.
bool grd_make_out_folder(grd_path *path, const grd_run *run, const char *prefix, grd_error *error);

// Claims such a folder for a new run, which has been built, and writes config.json.
bool grd_folder_create(grd_run_folder *folder, const grd_run *run, grd_error *error);

// Refuses a folder whose run is not this one. If that run has finished or diverged, `summary` gets
// its summary, which the caller then owns; else NULL.
bool grd_folder_examine(const char *path, const grd_run *run, json_t **summary, grd_error *error);

// Claims a folder that has been examined, and takes the run, which has been built, to its last
// checkpoint. `warning` is set if that is not the newest.
bool grd_folder_resume(grd_run_folder *folder, const char *path, grd_run *run,
                       grd_progress *progress, grd_error *warning, grd_error *error);

bool grd_folder_add_step(const grd_run_folder *folder, const grd_run *run,
                         const grd_progress *progress, grd_error *error);
bool grd_folder_add_epoch(const grd_run_folder *folder, const grd_progress *progress,
                          grd_error *error);
bool grd_folder_checkpoint(const grd_run_folder *folder, const grd_run *run,
                           const grd_progress *progress, grd_error *error);

// Writes the weights, unless they diverged, and the summary, which the caller then owns.
json_t *grd_folder_finish(const grd_run_folder *folder, grd_run *run, const grd_progress *progress,
                          grd_error *error);
void grd_folder_close(grd_run_folder *folder);

grd_run_status grd_summary_status(const json_t *summary);

#endif
