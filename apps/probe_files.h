// What a probe found, and the tables and plots that are made of it.
#ifndef GRADUS_PROBE_FILES_H
#define GRADUS_PROBE_FILES_H

#include "apps/command.h"
#include "train/probe.h"

extern const char *const estimator_titles[GRD_ESTIMATORS];

typedef struct {
    const grd_probe *probe;
    double beta;
    grd_path folder;
    int steps;             // so far
    grd_finding *findings; // [steps]
    float *samples;        // [ridges][GRD_ESTIMATORS][watched]
} probe_record;

// Claims the folder. Start from the probe and beta, and close the record even if this fails.
bool open_record(probe_record *record, grd_error *error);
void close_record(probe_record *record);

// Where a step's estimates go, if it is one of those that get a ridge; else NULL.
float *ridge_samples(const probe_record *record, int step);

grd_estimate_error mean_error(const probe_record *record, grd_estimator which);

// Returns the summary, which the caller then owns.
json_t *write_probe_files(const probe_record *record, grd_error *error);

#endif
