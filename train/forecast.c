// What is left of a grid, and how long each of its jobs will take.
#include "train/grid.h"
#include "train/results.h"

#include <math.h>

// A model is timed once in full, and each optimizer's update on a small batch. Building it also
// shows now what would fail later.
typedef struct {
    int data, model;
    grd_pace pace; // without the update
} timed_model;

static bool time_cell(grd_cell *cell, grd_run *run, timed_model *last, grd_error *error) {
    grd_learner *learner = &run->learner;
    const bool is_new =
        last->pace.training == 0 || last->data != cell->data || last->model != cell->model;
    const int batch = learner->max_batch;
    if (!is_new) learner->max_batch = grd_min(batch, 2);
    if (!grd_learner_build(learner, error) || !grd_run_load_init(run, error)) return false;
    const double passes = grd_number(&learner->rules.spec, "sam") > 0 ? 2 : 1;
    const double update = grd_time(learner, GRD_TIME_UPDATE, 0, 0).median_seconds;
    if (is_new) {
        *last = (timed_model){cell->data, cell->model, grd_time_pace(learner)};
        last->pace.training = fmax(last->pace.training - update, 1e-6) / passes;
    }
    learner->max_batch = batch;
    cell->pace = (grd_pace){passes * last->pace.training + update / learner->accumulate,
                            last->pace.evaluation};
    return true;
}

// By the epochs in its log.
static double part_done(const grd_run *run) {
    grd_log log;
    grd_log_read(&log, grd_run_path(grd_config_text(run->config, "out"), GRD_METRICS_FILE).text,
                 INT_MAX, &(grd_error){});
    grd_log_free(&log);
    return (double)grd_min(log.rows, run->epochs - 1) / run->epochs;
}

static bool plan_job(grd_grid *grid, grd_job *job, json_t *paths, timed_model *last,
                     grd_error *error) {
    grd_job_run opened = {};
    bool planned = grd_job_open(grid, job, &opened, error);
    const char *path = json_string_value(job->path);
    if (planned && path && json_object_get(paths, path))
        planned = GRD_REFUSE(
            error,
            "two runs would share the folder %s; is a dataset, model or setting named twice?",
            path);
    if (planned && path) json_object_set_new(paths, path, json_true());
    if (planned && !job->summary && !job->foreign && job->cell->pace.training == 0) {
        opened.run.learner.companions = grid->workers * grid->neighbours - 1;
        planned = time_cell(job->cell, &opened.run, last, error);
    }
    if (planned) job->seconds = grd_estimate_seconds(&opened.run, job->cell->pace);
    if (planned && opened.resumes && !job->summary && !job->foreign)
        job->done = part_done(&opened.run);
    if (planned && job->summary) grd_job_end(grid, job);
    grd_job_close(&opened);
    return planned;
}

bool grd_grid_plan(grd_grid *grid, grd_error *error) {
    json_t *paths = json_object();
    timed_model last = {};
    bool planned = true;
    for (int i = 0; planned && i < grid->job_count; i++)
        planned = plan_job(grid, &grid->jobs[i], paths, &last, error);
    json_decref(paths);
    return planned;
}
