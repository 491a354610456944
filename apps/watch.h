// A comparison's plan and progress, as the user sees them.
#ifndef GRADUS_WATCH_H
#define GRADUS_WATCH_H

#include "apps/progress.h"
#include "train/queue.h"

// Of the jobs of this shard.
typedef struct {
    int all, ended, failed, trials;
    double seconds_left; // on one worker
} tally;

tally count_jobs(const grd_grid *grid);

// What is to be trained, where, and in about how many seconds.
void describe_grid(FILE *to, const grd_grid *grid, double seconds);
void print_counts(const grd_grid *grid, double seconds); // as JSON

typedef struct {
    const grd_grid *grid;
    progress_bar bar;
    double start, seconds_at_start; // that were left
} watcher;

// A bar, and a line for each job that ends. A signal interrupts the grid.
grd_grid_observer watch_grid(watcher *w, const grd_grid *grid);

#endif
