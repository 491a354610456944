// Trains a grid's jobs, several side by side if it says so.
#ifndef GRADUS_WORKERS_H
#define GRADUS_WORKERS_H

#include "train/grid.h"

// No two of these calls overlap, and the grid holds still during each.
typedef struct {
    void *context;
    bool (*on_step)(void *context, const grd_job *job); // false interrupts every job
    // `problem` is why the job failed, or a warning about one that has a summary; else NULL.
    void (*on_end)(void *context, const grd_job *job, const grd_error *problem);
} grd_grid_observer;

// A job that fails does not stop the others.
void grd_grid_run(grd_grid *grid, const grd_grid_observer *observer);

#endif
