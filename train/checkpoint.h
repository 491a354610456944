// All that a run needs to go on: weights, statistics, optimizer state and progress. The random
// numbers need no state, since they follow from the seed and the progress.
#ifndef GRADUS_CHECKPOINT_H
#define GRADUS_CHECKPOINT_H

#include "train/run.h"

bool grd_checkpoint_save(const char *path, const grd_run *run, const grd_progress *progress,
                         grd_error *error);

// A damaged file gives GRD_DAMAGED. A whole one of another run, or of a later format, is refused.
bool grd_checkpoint_load(const char *path, grd_run *run, grd_progress *progress, grd_error *error);

// Those of the file's run; NULL if it is missing or damaged.
bool grd_checkpoint_fingerprints(const char *path, json_t **fingerprints, grd_error *error);

#endif
