#include "apps/watch.h"

#include "apps/command.h"

#include <math.h>

tally count_jobs(const grd_grid *grid) {
    tally t = {};
    for (const grd_job *job = grid->jobs; job < grid->jobs + grid->job_count; job++) {
        if (job->foreign) continue;
        t.all++;
        t.ended += job->state == GRD_JOB_ENDED;
        t.failed += job->state == GRD_JOB_FAILED;
        t.trials += grd_is_trial(job);
        t.seconds_left += grd_seconds_left(job);
    }
    return t;
}

void describe_grid(FILE *to, const grd_grid *grid, double seconds) {
    const tally t = count_jobs(grid);
    fprintf(to, "grid       %zu x %zu x %d x %d (datasets, models, optimizers, seeds)\n",
            json_array_size(grid->data_names), json_array_size(grid->models), grid->optimizer_count,
            grid->seeds);
    if (grid->shard) fprintf(to, "shard      %s\n", grd_config_text(grid->config, "shard"));
    fprintf(to, "runs       %d", t.all - t.trials);
    if (t.trials) fprintf(to, ", after %d tuning trials", t.trials);
    if (t.ended) fprintf(to, "; %d done already", t.ended);
    fputs("\ndevice     ", to);
    if (grid->ranks > 1) fprintf(to, "%d ranks, each ", grid->ranks);
    fprintf(to, "%d at a time, on %d thread%s\n", grid->workers, grid->threads,
            grid->threads > 1 ? "s" : "");
    fprintf(to, "time       about %s\n", as_duration(seconds).text);
}

void print_counts(const grd_grid *grid, double seconds) {
    const tally t = count_jobs(grid);
    json_t *result =
        json_pack("{sisisisiso}", "runs", t.all - t.trials, "trials", t.trials, "done", t.ended,
                  "ranks", grid->ranks, "estimated_seconds", grd_json_measure(seconds));
    print_json(result);
    json_decref(result);
}

static bool on_step(void *context, const grd_job *job) {
    watcher *w = context;
    if (!bar_is_due(&w->bar)) return !caught_signal();
    const tally t = count_jobs(w->grid);
    char label[64] = "";
    grd_append(label, sizeof label, "%d/%d done", t.ended, t.all);
    show_bar(&w->bar, label, 1 - t.seconds_left / w->seconds_at_start,
             json_string_value(job->path));
    return !caught_signal();
}

static void on_end(void *context, const grd_job *job, const grd_error *problem) {
    const watcher *w = context;
    const tally t = count_jobs(w->grid);
    clear_bar(&w->bar);
    if (problem) fprintf(stderr, "gradus: %s\n", problem->message);
    fprintf(stderr, "%*d/%d  %s  ", snprintf(NULL, 0, "%d", t.all), t.ended + t.failed, t.all,
            job->path ? json_string_value(job->path) : "");
    if (grd_summary_status(job->summary) != GRD_FINISHED)
        fputs(job->summary ? "diverged" : "failed", stderr);
    else if (grd_is_trial(job))
        fprintf(stderr, "validation %.2f%%", grd_json_number(job->summary, "val_accuracy"));
    else
        fprintf(stderr, "test %.2f%%", grd_json_number(job->summary, "test_accuracy"));
    const double left =
        (grd_seconds() - w->start) * t.seconds_left / (w->seconds_at_start - t.seconds_left);
    if (t.ended + t.failed < t.all && isfinite(left))
        fprintf(stderr, "  %s left", as_duration(left).text);
    fputc('\n', stderr);
}

grd_grid_observer watch_grid(watcher *w, const grd_grid *grid) {
    *w = (watcher){grid, start_bar(), grd_seconds(), count_jobs(grid).seconds_left};
    return (grd_grid_observer){w, on_step, on_end};
}
