// Runs, sorted into a table: a row for each optimizer, and a column for each task. A task is a
// dataset, a model and every other setting that could sway the result, so only like meets like.
#ifndef GRADUS_STANDINGS_H
#define GRADUS_STANDINGS_H

#include "train/results.h"
#include "train/statistics.h"

enum { MAX_ROWS = 2000, MAX_COLUMNS = 200 };

// A run, in its place.
typedef struct {
    const grd_result *run;
    int row, column; // -1 for a trial of an optimizer that has no runs yet
    bool trial;
    double seed;
    int epoch;       // the chosen row of its metrics; -1 unless it has finished
    double accuracy; // there, on the test set
    bool near_chance;
} entrant;

typedef struct {
    const entrant *seeds, *trials; // the first are in the order of their seeds
    int seed_count, trial_count;
    int diverged, unfinished, near_chance;
    grd_sample accuracy;
    grd_sample lead; // over the baseline, seed by seed
    bool best;
} cell;

// Each is NULL to take the first comparison's choice, or else the default.
typedef struct {
    const char *select, *baseline, *target;
} presentation;

typedef struct {
    const grd_results *results;
    entrant *entrants; // by column, row and seed
    int count;         // of those: the runs, less any that repeat another
    json_t *row_labels, *column_labels;
    int rows, columns, baseline;
    cell *cells; // [columns][rows]
    grd_epoch_choice choice;
    double target; // NaN to suit each column
} standings;

// Start from {}, and free them even if this fails.
bool rank_runs(standings *s, const grd_results *results, presentation asked, grd_error *error);
void free_standings(standings *s);

static inline const cell *cell_at(const standings *s, int row, int column) {
    return &s->cells[(size_t)column * s->rows + row];
}

static inline const char *text_at(const json_t *texts, int index) {
    const char *text = json_string_value(json_array_get(texts, index));
    return text ? text : "";
}

// The row that `name` means among these labels: one of them, or the name of a rule. Else -1.
int find_baseline(const json_t *labels, const char *name, grd_error *error);

// places.c: gives the entrants their rows and columns, and labels those.
bool place_entrants(standings *s, grd_error *error);

// labels.c: a run's settings, as tables show them.
typedef struct {
    char text[GRD_SPEC_LENGTH];
} label;

label data_label(const grd_result *run);
label model_label(const grd_result *run);
label optimizer_label(const grd_result *run);
label schedule_label(const grd_result *run);
label rate_label(const grd_result *run);
label decay_label(const grd_result *run);
label name_in(const char *spec); // without the options

#endif
