// The settings that a comparison tries for one optimizer.
#ifndef GRADUS_TUNING_H
#define GRADUS_TUNING_H

#include "train/config.h"

enum { GRD_MAX_TRIALS = 1000 };

typedef struct {
    json_t *texts;   // of each setting, as an optimizer; with only one, there is nothing to tune
    json_t *label;   // the optimizer, with the options that do not vary
    bool sets_rates; // they come from --tune
} grd_candidates;

// `text` is an item of the config's optimizers. Every combination of its values between slashes is
// a candidate. If it has none, the config's `tune` spreads rates evenly on a log scale.
bool grd_candidates_make(grd_candidates *candidates, const char *text, const grd_config *config,
                         grd_error *error);
void grd_candidates_free(grd_candidates *candidates);

// Appends the names of the options in which the winner has the least or greatest number tried.
void grd_candidates_edges(const grd_candidates *candidates, int winner, char *names,
                          size_t capacity);

#endif
