// The training loop.
#ifndef GRADUS_LOOP_H
#define GRADUS_LOOP_H

#include "train/folder.h"

typedef struct {
    void *context;
    // False interrupts the run.
    bool (*on_step)(void *context, const grd_run *run, const grd_progress *progress);
    void (*on_epoch)(void *context, const grd_run *run, const grd_progress *progress); // or NULL
} grd_observer;

// Trains from `progress` on, and finishes the folder. Returns the summary, which the caller then
// owns, however the training ended; NULL only if the folder cannot be written.
json_t *grd_run_train(grd_run *run, const grd_run_folder *folder, const grd_observer *observer,
                      grd_progress *progress, grd_error *error);

#endif
