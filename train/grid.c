// From a config's lists to cells and jobs.
#include "train/grid.h"

#include "src/machine.h"

#include <math.h>
#include <omp.h>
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

// A number of threads that the user gives is each rank's own.
static bool share_threads(grd_grid *grid, grd_place place, grd_error *error) {
    grd_device device;
    if (!grd_config_device(grid->config, &device, &grid->precision, error)) return false;
    const bool given = grd_config_text(grid->config, "threads") || getenv("OMP_NUM_THREADS");
    grid->ranks = place.ranks;
    grid->neighbours = place.neighbours;
    grid->cores = given ? device.threads
                        : fmin((double)omp_get_num_procs() / place.sharers,
                               ceil(grd_cpu_quota()) / place.neighbours);
    grid->workers = grd_min((int)grd_config_number(grid->config, "jobs"), grid->job_count);
    grid->threads = grd_clamp((int)(grid->cores / grid->workers), 1, device.threads);
    return true;
}

bool grd_grid_open(grd_grid *grid, grd_config *config, grd_place place, grd_error *error) {
    grid->config = config;
    if (!grd_config_complete(config, error)) return false;
    const char *out = grd_config_text(config, "out");
    if (out) grd_append(grid->folder.text, sizeof grid->folder.text, "%s", out);
    grid->seeds = (int)grd_config_number(config, "seeds");
    return list_axes(grid, error) && list_jobs(grid, error) && grd_grid_divide(grid, error) &&
           share_threads(grid, place, error);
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
