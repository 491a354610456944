#include "train/results.h"

#include <dirent.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { DEEPEST = 16 };

static bool is_run(const char *path) {
    return grd_exists(grd_run_path(path, GRD_CONFIG_FILE).text) &&
           grd_exists(grd_run_path(path, GRD_METRICS_FILE).text);
}

// Whether this is the first time, by whatever name.
static bool visit(grd_results *results, const char *path, grd_path *real) {
    if (!realpath(path, real->text) || json_object_get(results->visited, real->text)) return false;
    json_object_set_new_nocheck(results->visited, real->text, json_true());
    return true;
}

static bool check_run(const grd_result *run, const char *path, grd_error *error) {
    if (!*grd_json_text(run->config, "data") || !*grd_json_text(run->config, "model") ||
        !*grd_json_text(run->config, "optimizer"))
        return GRD_FAIL(
            error, "%s is not a run of Gradus: its config.json lacks the data, model or optimizer",
            path);
    const grd_log *log = &run->metrics;
    const double last_step =
        log->rows ? grd_log_value(log, log->rows - 1, grd_log_column(log, "step")) : NAN;
    if (run->status != GRD_FINISHED || (last_step == grd_json_number(run->summary, "steps") &&
                                        grd_log_column(log, "test_accuracy") >= 0))
        return true;
    return GRD_FAIL(error,
                    "%s: metrics.csv does not reach the end of the run that summary.json tells of",
                    path);
}

static bool add_run(grd_results *results, const char *path, const json_t *role, int64_t place,
                    grd_error *error) {
    if (results->count == GRD_MAX_RESULTS)
        return GRD_REFUSE(error, "a report takes at most %d runs", GRD_MAX_RESULTS);
    if (results->count % 256 == 0) {
        grd_result *runs = realloc(results->runs, sizeof *runs * (results->count + 256));
        if (!runs) return GRD_FAIL(error, "out of memory");
        results->runs = runs;
    }
    grd_result *run = &results->runs[results->count++];
    *run = (grd_result){json_string_nocheck(path),
                        grd_read_json_file(grd_run_path(path, GRD_CONFIG_FILE).text, error),
                        .role = role, .place = place};
    const grd_path summary = grd_run_path(path, GRD_SUMMARY_FILE);
    if (!run->config ||
        (grd_exists(summary.text) && !(run->summary = grd_read_json_file(summary.text, error))))
        return false;
    run->status = grd_summary_status(run->summary);
    return grd_log_read(&run->metrics, grd_run_path(path, GRD_METRICS_FILE).text, INT_MAX, error) &&
           check_run(run, path, error);
}

// Each shard lists the whole grid, and a run is missing only if none of them has it.
static json_t *grid_of(grd_results *results, const char *path, const json_t *manifest) {
    const char *shared = grd_json_text(manifest, "shard_of"), *name = *shared ? shared : path;
    const int runs = (int)json_array_size(json_object_get(manifest, "runs"));
    if (json_object_get(results->grids, name)) return json_object_get(results->grids, name);
    json_object_set_new_nocheck(results->grids, name,
                                json_pack("{sI}", "first", (json_int_t)results->places));
    results->places += runs;
    results->missing += runs;
    return json_object_get(results->grids, name);
}

static bool add_comparison(grd_results *results, const char *path, grd_error *error) {
    json_t *manifest = grd_read_json_file(grd_path_join(path, GRD_MANIFEST).text, error),
           *role = NULL;
    if (!manifest) return false;
    if (json_array_append_new(results->manifests, manifest) != 0)
        return GRD_FAIL(error, "out of memory");
    if (grd_json_number(manifest, "gradus_comparison") != 1)
        return GRD_FAIL(error, "%s/" GRD_MANIFEST " is not of format 1, which this release reads",
                        path);
    json_t *grid = grid_of(results, path, manifest);
    if (!grid) return GRD_FAIL(error, "out of memory");
    size_t i = 0;
    json_array_foreach(json_object_get(manifest, "runs"), i, role) {
        grd_path run = grd_path_join(path, grd_json_text(role, "run")), real;
        if (!is_run(run.text)) continue;
        char index[32] = "";
        grd_append(index, sizeof index, "%zu", i);
        results->missing -= !json_object_get(grid, index);
        json_object_set_new(grid, index, json_true());
        const int64_t place = json_integer_value(json_object_get(grid, "first")) + (int64_t)i;
        if (visit(results, run.text, &real) && !add_run(results, real.text, role, place, error))
            return false;
    }
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than DEEPEST
static bool add_folder(grd_results *results, const char *path, int depth, grd_error *error) {
    grd_path real;
    if (!grd_is_folder(path) || !visit(results, path, &real)) return true;
    if (is_run(path)) return add_run(results, real.text, NULL, results->places++, error);
    if (grd_exists(grd_path_join(path, GRD_MANIFEST).text))
        return add_comparison(results, path, error);
    if (depth == DEEPEST) return true;
    struct dirent **entries = NULL;
    const int count = scandir(path, &entries, NULL, versionsort);
    bool added = count >= 0 || GRD_FAIL(error, "cannot read %s: %s", path, strerror(errno));
    for (int i = 0; i < count; i++) {
        if (added && entries[i]->d_name[0] != '.')
            added =
                add_folder(results, grd_path_join(path, entries[i]->d_name).text, depth + 1, error);
        free(entries[i]);
    }
    free(entries);
    return added;
}

bool grd_results_add(grd_results *results, const char *path, grd_error *error) {
    if (!results->visited) results->visited = json_object();
    if (!results->grids) results->grids = json_object();
    if (!results->manifests) results->manifests = json_array();
    if (!grd_exists(path)) return GRD_FAIL(error, "cannot read %s: %s", path, strerror(errno));
    return add_folder(results, path, 0, error);
}

static int by_place(const void *first, const void *second) {
    const grd_result *a = first, *b = second;
    return (a->place > b->place) - (a->place < b->place);
}

void grd_results_sort(grd_results *results) {
    if (results->runs)
        qsort(results->runs, (size_t)results->count, sizeof *results->runs, by_place);
}

void grd_results_free(grd_results *results) {
    for (grd_result *run = results->runs; run && run < results->runs + results->count; run++) {
        json_decref(run->path);
        json_decref(run->config);
        json_decref(run->summary);
        grd_log_free(&run->metrics);
    }
    free(results->runs);
    json_decref(results->manifests);
    json_decref(results->grids);
    json_decref(results->visited);
}
