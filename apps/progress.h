// Progress on standard error: a bar on a terminal, and a line per epoch everywhere.
#ifndef GRADUS_PROGRESS_H
#define GRADUS_PROGRESS_H

#include "train/loop.h"

typedef struct {
    bool terminal;
    double start, drawn_at;
    double done_before; // at the start, which a resumed run does not begin from
} progress_bar;

progress_bar start_bar(void);

bool bar_is_due(const progress_bar *bar);

// `done` runs from 0 to 1.
void show_bar(progress_bar *bar, const char *label, double done, const char *figures);
void clear_bar(const progress_bar *bar);

void show_step(progress_bar *bar, const grd_run *run, const grd_progress *progress);
void show_epoch(const progress_bar *bar, const grd_run *run, const grd_progress *progress);

// For a grd_config.
void show_download(void *context, const char *name, double done);

#endif
