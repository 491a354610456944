// One job of a grid: its run, its folder, and what its end means for its cell.
#include "train/grid.h"

#include <math.h>
#include <string.h>

// An item takes its list's place, and keeps its origin.
static bool pick(grd_config *config, const char *name, const json_t *items, int index,
                 grd_error *error) {
    return grd_config_set(config, name, json_string_value(json_array_get(items, index)),
                          grd_config_get(config, name)->origin, error);
}

static int candidate_of(const grd_job *job) {
    return grd_is_trial(job) ? job->index : job->cell->winner;
}

static bool configure(const grd_grid *grid, const grd_job *job, grd_config *config,
                      grd_error *error) {
    const grd_cell *cell = job->cell;
    const grd_candidates *candidates = &grid->optimizers[cell->optimizer];
    const char *epochs = grd_config_text(grid->config, "tune-epochs");
    const double seed = grd_config_number(grid->config, "seed") +
                        (grd_is_trial(job) ? GRD_TRIAL_SEED : job->index - cell->trials);
    return grd_config_copy(config, grid->config, error) &&
           pick(config, "data", grid->data_names, cell->data, error) &&
           pick(config, "model", grid->models, cell->model, error) &&
           pick(config, "optimizer", candidates->texts, candidate_of(job), error) &&
           (!candidates->sets_rates || grd_config_set(config, "lr", NULL, GRD_RESOLVED, error)) &&
           grd_config_set_number(config, "seed", seed, GRD_RESOLVED, error) &&
           grd_config_set_number(config, "threads", grid->threads, GRD_RESOLVED, error) &&
           (!grd_is_trial(job) || !epochs ||
            grd_config_set(config, "epochs", epochs, GRD_RESOLVED, error));
}

// DATA/MODEL/OPTIMIZER/seed-N, where a tuned optimizer has a folder for each of its settings.
static json_t *path_for(const grd_grid *grid, const grd_job *job, const grd_run *run) {
    const grd_candidates *candidates = &grid->optimizers[job->cell->optimizer];
    const char *setting = json_string_value(json_array_get(candidates->texts, candidate_of(job)));
    char model[GRD_SPEC_LENGTH];
    grd_spec_format(&run->learner.model, false, model);
    return json_sprintf(
        "%s/%s/%s%s%s/%s-%s", grd_file_name(basename(grd_config_text(run->config, "data"))).text,
        grd_file_name(model).text,
        job->cell->trials ? grd_file_name(json_string_value(candidates->label)).text : "",
        job->cell->trials ? "/" : "", grd_file_name(setting).text,
        grd_is_trial(job) ? "trial" : "seed", grd_config_text(run->config, "seed"));
}

bool grd_job_open(grd_grid *grid, grd_job *job, grd_job_run *opened, grd_error *error) {
    grd_run *run = &opened->run;
    run->needs_validation =
        grd_is_trial(job) || grd_config_number(grid->config, "select") == GRD_BEST_VALIDATION;
    run->data = &grid->data[job->cell->data];
    if (!configure(grid, job, &opened->config, error) ||
        !grd_run_resolve(run, &opened->config, error))
        return false;
    if (job->state == GRD_JOB_WAITS) return true;
    grd_run_identify(run);
    if (!job->path) job->path = path_for(grid, job, run);
    if (!job->path) return GRD_FAIL(error, "out of memory");
    if (!grid->folder.text[0]) return true;
    const grd_path folder = grd_path_join(grid->folder.text, json_string_value(job->path));
    if (!grd_config_set(&opened->config, "out", folder.text, GRD_RESOLVED, error)) return false;
    opened->resumes = grd_exists(grd_run_path(folder.text, GRD_CONFIG_FILE).text);
    // Another shard's checkpoints may be changing.
    if (job->foreign && !grd_exists(grd_run_path(folder.text, GRD_SUMMARY_FILE).text)) return true;
    if (!opened->resumes || grd_folder_examine(folder.text, run, &job->summary, error)) return true;
    grd_error_set(error, error->status,
                  "%s cannot be reused: %s. Give --out another folder, or delete that run",
                  folder.text, error->message);
    return false;
}

bool grd_grid_load(grd_grid *grid, grd_error *error) {
    bool loaded = true;
    for (grd_cell *cell = grid->cells; loaded && cell < grid->cells + grid->cell_count; cell++) {
        if (grid->data[cell->data].dataset) continue;
        grd_job_run opened = {};
        loaded = grd_job_open(grid, &(grd_job){cell, .state = GRD_JOB_WAITS}, &opened, error);
        grd_job_close(&opened);
    }
    return loaded;
}

void grd_job_close(grd_job_run *opened) {
    grd_run_close(&opened->run);
    grd_config_free(&opened->config);
}

// By the last epoch's validation accuracy, then its loss. A diverged trial has neither.
static bool beats(const json_t *summary, const json_t *best) {
    if (grd_summary_status(summary) != GRD_FINISHED) return false;
    if (grd_summary_status(best) != GRD_FINISHED) return true;
    const double lead =
        grd_json_number(summary, "val_accuracy") - grd_json_number(best, "val_accuracy");
    return lead > 0 ||
           (lead == 0 && grd_json_number(summary, "val_loss") < grd_json_number(best, "val_loss"));
}

void grd_job_end(grd_grid *grid, grd_job *job) {
    grd_cell *cell = job->cell;
    job->state = job->summary ? GRD_JOB_ENDED : GRD_JOB_FAILED;
    job->done = 1;
    if (!grd_is_trial(job) || --cell->trials_left > 0) return;
    bool all_ended = true;
    for (int i = 0; i < cell->trials; i++) {
        all_ended &= cell->jobs[i].state == GRD_JOB_ENDED;
        if (beats(cell->jobs[i].summary, cell->jobs[cell->winner].summary)) cell->winner = i;
    }
    for (grd_job *seed = cell->jobs + cell->trials; seed < cell->jobs + cell->trials + grid->seeds;
         seed++) {
        seed->state = all_ended ? GRD_JOB_READY : GRD_JOB_FAILED;
        seed->done = !all_ended;
    }
}
