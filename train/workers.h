// Trains a grid's jobs, several side by side if it says so.
#ifndef GRADUS_WORKERS_H
#define GRADUS_WORKERS_H

#include "train/grid.h"

// Where workers get their jobs and tell of them: the queue, or the rank that has it. It is the
// first member of either. No two of its calls overlap.
typedef struct grd_dispatcher {
    // Without a job, `later` says whether there may yet be one.
    grd_job *(*take)(struct grd_dispatcher *self, bool *later);
    bool (*step)(struct grd_dispatcher *self, grd_job *job); // false interrupts the job
    // The job has its summary, or has failed. `problem` is the cause, a warning, or NULL.
    void (*end)(struct grd_dispatcher *self, grd_job *job, const grd_error *problem);
} grd_dispatcher;

// Called every few milliseconds beside the workers, and never during a call of their dispatcher,
// until it returns false.
typedef struct {
    bool (*serve)(void *context);
    void *context;
} grd_server;

// A job that fails does not stop the others. `server` may be NULL.
void grd_workers_run(grd_grid *grid, grd_dispatcher *dispatcher, const grd_server *server);

// A few milliseconds, for those who poll.
void grd_pause(void);

#endif
