// From a config's lists to cells and jobs.
#include "train/grid.h"

#include "train/results.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// The items of a list option, or one null without a value.
static json_t *items_of(const grd_config *config, const char *name, grd_error *error) {
    const char *text = grd_config_text(config, name);
    if (!text) return json_pack("[n]");
    char *copy = strdup(text), *rest = copy;
    json_t *items = json_array();
    int failed = !copy;
    for (const char *item = NULL; (item = grd_spec_list_next(&rest));)
        failed |= json_array_append_new(items, json_string(item));
    free(copy);
    if (!failed) return items;
    json_decref(items);
    grd_error_set(error, GRD_BAD_USAGE, "%s: a name is not UTF-8", name);
    return NULL;
}

// Where tuned options are all that tells two optimizers apart, their labels keep them.
static bool add_optimizer(grd_grid *grid, json_t *text, grd_error *error) {
    grd_candidates *added = &grid->optimizers[grid->optimizer_count++];
    if (!grd_candidates_make(added, json_string_value(text), grid->config, error)) return false;
    for (const grd_candidates *other = grid->optimizers; other < added; other++) {
        if (json_equal(other->texts, added->texts))
            return GRD_REFUSE(error, "the optimizer %s is named twice", json_string_value(text));
        if (!json_equal(other->label, added->label)) continue;
        json_decref(added->label);
        added->label = json_sprintf("%s%s", json_string_value(text),
                                    json_equal(text, other->label) ? " (2)" : "");
    }
    return true;
}

static bool list_axes(grd_grid *grid, grd_error *error) {
    json_t *texts = items_of(grid->config, "optimizer", error);
    grid->data_names = items_of(grid->config, "data", error);
    grid->models = items_of(grid->config, "model", error);
    grid->data = grd_alloc(json_array_size(grid->data_names), sizeof *grid->data, error);
    grid->optimizers = grd_alloc(json_array_size(texts), sizeof *grid->optimizers, error);
    bool listed = texts && grid->data_names && grid->models && grid->data && grid->optimizers;
    for (size_t i = 0; listed && i < json_array_size(texts); i++)
        listed = add_optimizer(grid, json_array_get(texts, i), error);
    json_decref(texts);
    return listed;
}

static int trials_of(const grd_grid *grid, int optimizer) {
    const int candidates = (int)json_array_size(grid->optimizers[optimizer].texts);
    return candidates > 1 ? candidates : 0;
}

static bool list_jobs(grd_grid *grid, grd_error *error) {
    const int models = (int)json_array_size(grid->models), optimizers = grid->optimizer_count;
    const double columns = (double)json_array_size(grid->data_names) * models;
    double jobs = 0;
    for (int i = 0; i < optimizers; i++) jobs += columns * (trials_of(grid, i) + grid->seeds);
    if (jobs > GRD_MAX_JOBS)
        return GRD_REFUSE(error, "%.0f runs are over the limit of %d", jobs, GRD_MAX_JOBS);
    grid->cells = grd_alloc((size_t)columns * optimizers, sizeof *grid->cells, error);
    grid->jobs = grd_alloc((size_t)jobs, sizeof *grid->jobs, error);
    if (!grid->cells || !grid->jobs) return false;
    for (int i = 0; i < columns * optimizers; i++) {
        grd_cell *cell = &grid->cells[grid->cell_count++];
        const int trials = trials_of(grid, i % optimizers);
        *cell = (grd_cell){i / optimizers / models,
                           i / optimizers % models,
                           i % optimizers,
                           trials,
                           trials,
                           .jobs = &grid->jobs[grid->job_count]};
        for (int j = 0; j < trials + grid->seeds; j++)
            grid->jobs[grid->job_count++] =
                (grd_job){cell, j, .state = trials && j >= trials ? GRD_JOB_WAITS : GRD_JOB_READY};
    }
    return true;
}

static bool share_threads(grd_grid *grid, grd_error *error) {
    grd_device device;
    if (!grd_config_device(grid->config, &device, &grid->precision, error)) return false;
    grid->workers = grd_min((int)grd_config_number(grid->config, "jobs"), grid->job_count);
    grid->cores = device.threads;
    grid->threads = grd_max(device.threads / grid->workers, 1);
    return true;
}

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
                 INT_MAX, &(grd_error){0});
    grd_log_free(&log);
    return (double)grd_min(log.rows, run->epochs - 1) / run->epochs;
}

static bool plan_job(grd_grid *grid, grd_job *job, json_t *paths, timed_model *last,
                     grd_error *error) {
    grd_job_run opened = {0};
    bool planned = grd_job_open(grid, job, &opened, error);
    const char *path = json_string_value(job->path);
    if (planned && path && json_object_get(paths, path))
        planned = GRD_REFUSE(
            error,
            "two runs would share the folder %s; is a dataset, model or setting named twice?",
            path);
    if (planned && path) json_object_set_new(paths, path, json_true());
    if (planned && !job->summary && job->cell->pace.training == 0) {
        opened.run.learner.companions = grid->workers - 1;
        planned = time_cell(job->cell, &opened.run, last, error);
    }
    if (planned) job->seconds = grd_estimate_seconds(&opened.run, job->cell->pace);
    if (planned && opened.resumes && !job->summary) job->done = part_done(&opened.run);
    if (planned && job->summary) grd_job_end(grid, job);
    grd_job_close(&opened);
    return planned;
}

bool grd_grid_open(grd_grid *grid, grd_config *config, grd_error *error) {
    grid->config = config;
    if (!grd_config_complete(config, error)) return false;
    const char *out = grd_config_text(config, "out");
    if (out) grd_append(grid->folder.text, sizeof grid->folder.text, "%s", out);
    grid->seeds = (int)grd_config_number(config, "seeds");
    bool opened = list_axes(grid, error) && list_jobs(grid, error) && share_threads(grid, error);
    json_t *paths = json_object();
    timed_model last = {0};
    for (int i = 0; opened && i < grid->job_count; i++)
        opened = plan_job(grid, &grid->jobs[i], paths, &last, error);
    json_decref(paths);
    return opened;
}

void grd_grid_close(grd_grid *grid) {
    for (int i = 0; i < grid->job_count; i++) {
        json_decref(grid->jobs[i].path);
        json_decref(grid->jobs[i].summary);
    }
    for (int i = 0; i < grid->optimizer_count; i++) grd_candidates_free(&grid->optimizers[i]);
    for (size_t i = 0; grid->data && i < json_array_size(grid->data_names); i++)
        grd_dataset_free(grid->data[i].dataset);
    json_decref(grid->data_names);
    json_decref(grid->models);
    free(grid->data);
    free(grid->optimizers);
    free(grid->cells);
    free(grid->jobs);
}

static json_t *describe(const grd_grid *grid, const grd_job *job) {
    const grd_cell *cell = job->cell;
    const grd_candidates *candidates = &grid->optimizers[cell->optimizer];
    json_t *entry = json_pack("{sO? sO}", "run", job->path, "optimizer", candidates->label);
    if (grd_is_trial(job)) json_object_set_new(entry, "trial", json_true());
    if (grd_is_trial(job) || !cell->trials || !job->path) return entry;
    char edges[GRD_NAME_LENGTH] = "";
    grd_candidates_edges(candidates, cell->winner, edges, sizeof edges);
    json_object_set_new(
        entry, "tuned",
        json_pack("{si sO ss sb}", "trials", cell->trials, "winner",
                  json_array_get(candidates->texts, cell->winner), "at_edge", edges, "all_diverged",
                  grd_summary_status(cell->jobs[cell->winner].summary) != GRD_FINISHED));
    return entry;
}

json_t *grd_grid_manifest(const grd_grid *grid) {
    const grd_config *config = grid->config;
    json_t *runs = json_array();
    for (int i = 0; i < grid->job_count; i++)
        json_array_append_new(runs, describe(grid, &grid->jobs[i]));
    return json_pack(
        "{si ss* ss* ss* sO* so}", "gradus_comparison", 1, "select",
        grd_config_text(config, "select"), "baseline", grd_config_text(config, "baseline"),
        "target", grd_config_text(config, "target"), "published", config->published, "runs", runs);
}
