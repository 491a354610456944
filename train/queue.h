// Which job goes next. Threads, ranks and the estimate of the time all ask this one queue.
#ifndef GRADUS_QUEUE_H
#define GRADUS_QUEUE_H

#include "train/workers.h"

// No two of these calls overlap, and the grid holds still during each.
typedef struct {
    void *context;
    bool (*on_step)(void *context, const grd_job *job); // false interrupts every job
    // `problem` is why the job failed, or a warning about one that has a summary; else NULL.
    void (*on_end)(void *context, const grd_job *job, const grd_error *problem);
} grd_grid_observer;

typedef struct {
    grd_dispatcher dispatcher;
    grd_grid *grid;
    grd_grid_observer observer;
    grd_job **order;  // of the jobs that are left to this process and its ranks
    int count, first; // those before the first have all been taken
    int running;
    bool interrupted;
} grd_queue;

// The grid has been planned. Start from {}, and close the queue even if this fails.
bool grd_queue_open(grd_queue *queue, grd_grid *grid, grd_error *error);
void grd_queue_close(grd_queue *queue);

// Until the last job would end, by their estimated times.
bool grd_queue_seconds(const grd_queue *queue, double *seconds, grd_error *error);

#endif
