// gradus compare
#include "apps/command.h"
#include "apps/escape.h"
#include "apps/progress.h"
#include "apps/report/report.h"
#include "train/workers.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    int ended, failed, trials;
    double seconds_left; // on one worker
} tally;

static tally count_jobs(const grd_grid *grid) {
    tally t = {0};
    for (const grd_job *job = grid->jobs; job < grid->jobs + grid->job_count; job++) {
        t.ended += job->state == GRD_JOB_ENDED;
        t.failed += job->state == GRD_JOB_FAILED;
        t.trials += grd_is_trial(job);

        t.seconds_left += job->seconds * (1 - job->done);
    }
    return t;
}

static double estimated_seconds(const grd_grid *grid) {
    double longest = 0;
    for (int i = 0; i < grid->job_count; i++)
        longest = fmax(longest, grid->jobs[i].seconds * (1 - grid->jobs[i].done));
    return fmax(longest, count_jobs(grid).seconds_left / fmin(grid->workers, grid->cores));
}

static void describe(FILE *to, const grd_grid *grid) {
    const tally t = count_jobs(grid);
    fprintf(to, "grid       %zu x %zu x %d x %d (datasets, models, optimizers, seeds)\n",
            json_array_size(grid->data_names), json_array_size(grid->models), grid->optimizer_count,
            grid->seeds);
    fprintf(to, "runs       %d", grid->job_count - t.trials);
    if (t.trials) fprintf(to, ", after %d tuning trials", t.trials);
    if (t.ended) fprintf(to, "; %d done already", t.ended);
    fprintf(to, "\ndevice     %d at a time, on %d thread%s\n", grid->workers, grid->threads,
            grid->threads > 1 ? "s" : "");
    fprintf(to, "time       about %s\n", as_duration(estimated_seconds(grid)).text);
}

static void dry_run(const grd_grid *grid, bool json) {
    const tally t = count_jobs(grid);
    json_t *result =
        json_pack("{sisisiso}", "runs", grid->job_count - t.trials, "trials", t.trials, "done",
                  t.ended, "estimated_seconds", grd_json_measure(estimated_seconds(grid)));
    if (json)
        print_json(result);
    else
        describe(stdout, grid);
    json_decref(result);
}

typedef struct {
    const grd_grid *grid;
    progress_bar bar;
    double start, seconds_at_start; // that were left
} watcher;

static bool on_step(void *context, const grd_job *job) {
    watcher *w = context;
    if (!bar_is_due(&w->bar)) return !caught_signal();
    const tally t = count_jobs(w->grid);
    char label[64] = "";
    grd_append(label, sizeof label, "%d/%d done", t.ended, w->grid->job_count);
    show_bar(&w->bar, label, 1 - t.seconds_left / w->seconds_at_start,
             json_string_value(job->path));
    return !caught_signal();
}

static void on_end(void *context, const grd_job *job, const grd_error *problem) {
    const watcher *w = context;
    const tally t = count_jobs(w->grid);
    const int all = w->grid->job_count;
    clear_bar(&w->bar);
    if (problem) fprintf(stderr, "gradus: %s\n", problem->message);
    fprintf(stderr, "%*d/%d  %s  ", snprintf(NULL, 0, "%d", all), t.ended + t.failed, all,
            job->path ? json_string_value(job->path) : "");
    if (grd_summary_status(job->summary) != GRD_FINISHED)
        fputs(job->summary ? "diverged" : "failed", stderr);
    else if (grd_is_trial(job))
        fprintf(stderr, "validation %.2f%%", grd_json_number(job->summary, "val_accuracy"));
    else
        fprintf(stderr, "test %.2f%%", grd_json_number(job->summary, "test_accuracy"));
    const double left =
        (grd_seconds() - w->start) * t.seconds_left / (w->seconds_at_start - t.seconds_left);
    if (t.ended + t.failed < all && isfinite(left))
        fprintf(stderr, "  %s left", as_duration(left).text);
    fputc('\n', stderr);
}

// With the folder, if that was left to Gradus.
static json_t *command_words(const arguments *args, const grd_grid *grid) {
    json_t *words = json_pack("[s]", "gradus");
    for (char **word = args->argv; *word; word++) json_array_append_new(words, json_string(*word));
    if (grd_config_text(&args->config, "out")) return words;
    json_array_append_new(words, json_string("--out"));
    json_array_append_new(words, json_string(grid->folder.text));
    return words;
}

static bool save_manifest(const grd_grid *grid, json_t *command, grd_error *error) {
    json_t *manifest = grd_grid_manifest(grid);
    const bool saved = json_object_set(manifest, "command", command) == 0
                           ? grd_write_file(grd_path_join(grid->folder.text, GRD_MANIFEST).text,
                                            grd_write_json, manifest, error)
                           : GRD_FAIL(error, "cannot write " GRD_MANIFEST
                                             ": out of memory, or an option is not UTF-8");
    json_decref(manifest);
    return saved;
}

static bool check_baseline(const grd_grid *grid, grd_error *error) {
    const char *baseline = grd_config_text(grid->config, "baseline");
    json_t *labels = json_array();
    for (int i = 0; i < grid->optimizer_count; i++)
        json_array_append(labels, grid->optimizers[i].label);
    const bool found = !baseline || find_baseline(labels, baseline, error) >= 0;
    json_decref(labels);
    return found;
}

static bool claim_folder(grd_grid *grid, grd_error *error) {
    const char *folder = grid->folder.text;
    if (!*folder) return grd_make_new_folder(&grid->folder, "compare", error);
    if (grd_exists(grd_run_path(folder, GRD_METRICS_FILE).text))
        return GRD_FAIL(error, "%s holds a single run; give --out another folder", folder);
    return check_report_folder(folder, error) && grd_make_folders(folder, error);
}

static int run_grid(const arguments *args, grd_grid *grid, json_t *command, grd_error *error) {
    if (!save_manifest(grid, command, error)) return EXIT_FAILURE;
    describe(stderr, grid);
    fprintf(stderr, "folder     %s\n\n", grid->folder.text);
    watcher w = {grid, start_bar(), grd_seconds(), count_jobs(grid).seconds_left};
    catch_signals();
    grd_grid_run(grid, &(grd_grid_observer){&w, on_step, on_end});
    clear_bar(&w.bar);
    if (!save_manifest(grid, command, error)) return EXIT_FAILURE;

    const tally t = count_jobs(grid);
    if (t.ended + t.failed < grid->job_count) {
        fputs("gradus: interrupted, and saved. To go on:\n  ", stderr);
        put_command(stderr, command, put_plain);
        return EXIT_SIGNALLED + caught_signal();
    }
    if (w.seconds_at_start > 0) fputc('\n', stderr);
    const char *const path = grid->folder.text;
    if (!make_report(&path, 1, &grid->folder, (presentation){0}, is_on(args, "json"), error))
        return EXIT_FAILURE;
    if (t.failed)
        grd_error_set(error, GRD_FAILED,
                      "%d of the runs failed, as told above; repeat the command to try them again",
                      t.failed);
    return EXIT_SUCCESS;
}

static int compare(arguments *args, grd_error *error) {
    grd_grid grid = {0};
    int code = EXIT_SUCCESS;
    const bool opened = grd_grid_open(&grid, &args->config, error) && check_baseline(&grid, error);
    if (opened) note_precision(grid.precision, &args->config);
    for (size_t i = 0; opened && i < json_array_size(grid.data_names); i++) {
        print_notes(grid.data[i].dataset);
        note_held_out(grid.data[i].dataset);
    }
    if (opened && is_on(args, "dry-run")) {
        dry_run(&grid, is_on(args, "json"));
    } else if (opened && claim_folder(&grid, error)) {
        json_t *command = command_words(args, &grid);
        code = run_grid(args, &grid, command, error);
        json_decref(command);
    }
    grd_grid_close(&grid);
    return code;
}

static const grd_option options[] = {
    {"json", GRD_SWITCH, "false", NULL, "print the table as JSON"},
    {"dry-run", GRD_SWITCH, "false", NULL, "only count the runs, and estimate their time"},
    {0}};

const command compare_command = {
    .kind = {"compare",
             "train every optimizer on every model, dataset and seed, and make the table",
             .options = options},
    .usage = "--data NAME,... [--model NAME,...] --optimizer NAME,... [OPTIONS]\n\n"
             "Values between slashes, as in sgd:lr=0.03/0.1/0.3, are tuned on a validation split. "
             "Repeating\n"
             "the command with the same --out runs only what is missing.",
    .examples = "  gradus compare --data cifar10 --model resnet20 --optimizer "
                "sgd,adam,sgdf,optema-m,optema-v\n"
                "  gradus compare --data mnist --model mlp,lenet --optimizer sgd,lion --tune 5 "
                "--out runs/tuned\n"
                "  gradus compare --recipe sgdf-cifar10 --model vgg11 --optimizer sgdf --dry-run\n",
    .takes_grid = true,
    .run = compare};
