// Stored runs, read back from their folders.
#ifndef GRADUS_RESULTS_H
#define GRADUS_RESULTS_H

#include "train/folder.h"

#define GRD_MANIFEST "comparison.json"

enum { GRD_MAX_LOG_COLUMNS = 16, GRD_MAX_RESULTS = 100000 };

// The numbers of metrics.csv or trace.csv. An empty field is NaN.
typedef struct {
    json_t *names;
    int rows, columns;
    double *values; // [rows][columns]
} grd_log;

// A file of more than `most_rows` is thinned to half as many or more. Free the log even if it
// fails.
bool grd_log_read(grd_log *log, const char *path, int most_rows, grd_error *error);
void grd_log_free(grd_log *log);
int grd_log_column(const grd_log *log, const char *name); // or -1

// NaN for a column of -1.
double grd_log_value(const grd_log *log, int row, int column);

typedef struct {
    json_t *path;             // absolute
    json_t *config, *summary; // no summary before the run's first end
    const json_t *role;       // its entry in a comparison's manifest, or NULL
    int64_t place;            // in the report; shards keep that of their whole grid
    grd_run_status status;
    grd_log metrics;
} grd_result;

// Start from {}.
typedef struct {
    grd_result *runs;
    int count;
    int missing;       // runs of a manifest that have not begun
    json_t *manifests; // as grd_grid_manifest makes them
    json_t *grids; // for each, or for all shards of one: its first place, and which runs were found
    int64_t places;
    json_t *visited; // folders
} grd_results;

// Adds a run, the runs that a comparison names, or else all of both kinds under a folder.
bool grd_results_add(grd_results *results, const char *path, grd_error *error);
// Call it after the last, to put them in their places.
void grd_results_sort(grd_results *results);
void grd_results_free(grd_results *results);

#endif
