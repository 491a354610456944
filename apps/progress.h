// A run's progress on standard error: a bar on a terminal, and a line per epoch everywhere.
#ifndef GRADUS_PROGRESS_H
#define GRADUS_PROGRESS_H

#include "train/run.h"

typedef struct {
    const grd_run *run;
    bool terminal;
    double start, drawn_at;
} progress_display;

progress_display start_display(const grd_run *run);
void show_step(progress_display *display, const grd_progress *progress);
void show_epoch(const progress_display *display, const grd_progress *progress);
void clear_bar(const progress_display *display);

#endif
