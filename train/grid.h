// A comparison: datasets by models by optimizers by seeds, as a list of jobs. Each job is the run
// that `train` would make, in a folder of its own. Its calls are for one thread at a time.
#ifndef GRADUS_GRID_H
#define GRADUS_GRID_H

#include "train/folder.h"
#include "train/timing.h"
#include "train/transport.h"
#include "train/tuning.h"

enum { GRD_MAX_JOBS = 20000 };

// Trials take the first seed plus this, so that their winner runs on fresh ones.
enum { GRD_TRIAL_SEED = 1000000 };

// One optimizer on one dataset and model.
typedef struct {
    int data, model, optimizer;
    int trials, trials_left;
    struct grd_job *jobs; // the trials, then the seeds
    int winner;           // among the candidates, once the trials have ended
    grd_pace pace;        // 0 if it has nothing left to run
} grd_cell;

typedef enum {
    GRD_JOB_WAITS,
    GRD_JOB_READY,
    GRD_JOB_RUNS,
    GRD_JOB_ENDED,
    GRD_JOB_FAILED
} grd_job_state;

typedef struct grd_job {
    grd_cell *cell;
    int index; // in its cell
    grd_job_state state;
    bool foreign;         // it is another shard's
    json_t *path;         // of its folder, within the comparison's; NULL while it waits
    json_t *summary;      // once it has ended
    double seconds, done; // its estimated time, and the part of that which is behind it
} grd_job;

static inline bool grd_is_trial(const grd_job *job) { return job->index < job->cell->trials; }

static inline double grd_seconds_left(const grd_job *job) { return job->seconds * (1 - job->done); }

typedef struct {
    grd_config *config;
    grd_path folder;             // "" until there is one
    json_t *data_names, *models; // without a model, one null
    grd_data *data;
    grd_candidates *optimizers;
    grd_cell *cells;
    grd_job *jobs;
    int optimizer_count, cell_count, job_count, seeds;
    int shard;               // from 1; 0 for the whole grid
    int ranks, neighbours;   // processes in all, and on this machine
    int workers, threads;    // of this process: runs side by side, and threads for each
    double cores;            // its share of the machine's
    grd_precision precision; // as the device gives it
} grd_grid;

// Lists the jobs. Start from {}, and close the grid even if this fails.
bool grd_grid_open(grd_grid *grid, grd_config *config, grd_place place, grd_error *error);
void grd_grid_close(grd_grid *grid);

// forecast.c: loads the data, checks every job against what the config's `out` holds, and times
// what is left. Writes nothing.
bool grd_grid_plan(grd_grid *grid, grd_error *error);

// job.c. Start from {}, and close it whatever fails.
typedef struct {
    grd_config config;
    grd_run run;
    bool resumes; // its folder holds the run's beginning
} grd_job_run;

// Resolves the job's run and examines its folder. If the run there has ended, the job gets its
// summary.
bool grd_job_open(grd_grid *grid, grd_job *job, grd_job_run *opened, grd_error *error);
void grd_job_close(grd_job_run *opened);

// Only loads the data, for a rank that is told what to train.
bool grd_grid_load(grd_grid *grid, grd_error *error);

// Notes that a job has its summary, or has failed. A cell's last trial frees its seeds.
void grd_job_end(grd_grid *grid, grd_job *job);

// shards.c: marks the jobs that the config's `shard` leaves to others.
bool grd_grid_divide(grd_grid *grid, grd_error *error);

// Learns the winners that other shards have found in this folder by now.
void grd_grid_survey(grd_grid *grid);

// The same for all shards of one grid.
json_t *grd_grid_identity(const grd_grid *grid);

// manifest.c: what comparison.json holds: the runs, and how to present them. For the caller to own.
json_t *grd_grid_manifest(const grd_grid *grid);

#endif
