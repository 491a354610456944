// gradus train
#include "apps/command.h"
#include "apps/progress.h"
#include "train/timing.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool on_step(void *bar, const grd_run *run, const grd_progress *progress) {
    show_step(bar, run, progress);
    return !caught_signal();
}

static void on_epoch(void *bar, const grd_run *run, const grd_progress *progress) {
    show_epoch(bar, run, progress);
}

static void describe(const grd_run *run) {
    const grd_learner *learner = &run->learner;
    note_precision(learner->precision, run->config);
    print_notes(run->dataset);
    note_held_out(run->dataset);
    fprintf(stderr, "data       %s: %s training", grd_config_text(run->config, "data"),
            with_commas(run->train.count).text);
    if (run->validation.count)
        fprintf(stderr, ", %s validation", with_commas(run->validation.count).text);
    fprintf(stderr, " and %s test images, %s, %d classes\n", with_commas(run->test.count).text,
            grd_shape_text(run->dataset->train.shape).text, run->dataset->classes);
    fprintf(stderr, "model      %s: %s parameters%s\n", grd_config_text(run->config, "model"),
            with_commas((double)grd_graph_size(learner->graph)).text,
            grd_config_text(run->config, "freeze") ? " that are not frozen" : "");
    if (run->init_classes)
        fprintf(stderr, "           with a fresh head, since that of --init has %s classes\n",
                with_commas(run->init_classes).text);
    fprintf(
        stderr, "optimizer  %s: lr %g, weight decay %g, %s schedule, %s steps of %s images\n",
        learner->rules.spec.kind->name, grd_number(&learner->rules.spec, "lr"),
        grd_number(&learner->rules.spec, "weight-decay"), run->learner.schedule.spec.kind->name,
        with_commas((double)run->learner.schedule.steps).text,
        with_commas(fmin((double)learner->max_batch * learner->accumulate, run->train.count)).text);
    for (int i = 0; i < learner->rules.group_count; i++) {
        const grd_group *group = &learner->rules.groups[i];
        fprintf(stderr, "group      %s: %s, lr %g, weight decay %g\n", group->pattern,
                group->spec.kind->name, grd_number(&group->spec, "lr"),
                grd_number(&group->spec, "weight-decay"));
    }
    fprintf(stderr, "device     %s\n", as_device(learner).text);
}

static void dry_run(grd_run *run, bool json) {
    grd_learner *learner = &run->learner;
    const double seconds = grd_estimate_seconds(run, grd_time_pace(learner));
    const grd_dataset *data = run->dataset;
    const size_t bytes =
        grd_learner_bytes(learner) +
        grd_shape_size(data->train.shape) *
            ((size_t)data->train.count + data->validation.count + data->test.count);
    if (json) {
        json_t *result =
            json_pack("{sIsIsIso}", "parameters", (json_int_t)grd_graph_size(learner->graph),
                      "steps", (json_int_t)run->learner.schedule.steps, "memory_bytes",
                      (json_int_t)bytes, "estimated_seconds", grd_json_measure(seconds));
        print_json(result);
        json_decref(result);
        return;
    }
    print_layers(learner->graph);
    printf("\nmemory needed   %s MB\nestimated time  %s\n", with_commas((double)bytes / 1e6).text,
           as_duration(seconds).text);
}

// Takes over the summary.
static int report(const grd_run *run, json_t *summary, const char *folder, bool json) {
    const grd_run_status status = grd_summary_status(summary);
    const long long steps = json_integer_value(json_object_get(summary, "steps"));
    char plain[64] = "";
    if (json_object_get(summary, "test_accuracy_without_tta"))
        grd_append(plain, sizeof plain, " (%.2f%% without --tta)",
                   grd_json_number(summary, "test_accuracy_without_tta"));
    if (json)
        print_json(summary);
    else if (status == GRD_FINISHED)
        printf("test accuracy %.2f%%%s, loss %.4f; saved in %s\n",
               grd_json_number(summary, "test_accuracy"), plain,
               grd_json_number(summary, "test_loss"), folder);
    json_decref(summary);
    if (status == GRD_FINISHED) return EXIT_SUCCESS;
    if (status == GRD_DIVERGED) {
        fprintf(stderr,
                "gradus: diverged at step %lld: the loss or a weight is no longer finite. Try an "
                "--lr below %g, or a warm-up such as --schedule cosine:warmup=5%%\n",
                steps, grd_number(&run->learner.rules.spec, "lr"));
        return EXIT_DIVERGED;
    }
    fprintf(stderr, "gradus: interrupted after step %lld, and saved. To go on:\n  ", steps);
    json_t *config = grd_config_json(run->config, &(grd_error){});
    put_train_command(stderr, "--resume", folder, config, run->learner.device.gpu, put_plain);
    json_decref(config);
    return EXIT_SIGNALLED + caught_signal();
}

static int train_into(const grd_run_folder *folder, grd_run *run, grd_progress *progress, bool json,
                      grd_error *error) {
    describe(run);
    fprintf(stderr, "folder     %s", folder->path.text);
    if (progress->steps)
        fprintf(stderr, ", from step %s", with_commas((double)progress->steps).text);
    fputs("\n\n", stderr);
    progress_bar bar = start_bar();
    json_t *summary =
        grd_run_train(run, folder, &(grd_observer){&bar, on_step, on_epoch}, progress, error);
    clear_bar(&bar);
    return summary ? report(run, summary, folder->path.text, json) : EXIT_FAILURE;
}

// A stored run's config.json is its recipe.
static bool aim_at_stored_run(grd_config *config, const char *path, grd_error *error) {
    const grd_path recipe = grd_run_path(path, GRD_CONFIG_FILE);
    const char *out = grd_config_text(config, "out");
    if (grd_config_text(config, "recipe") || (out && strcmp(out, path) != 0))
        return GRD_REFUSE(error, "--resume goes on in the run's own folder, with its own options; "
                                 "leave out --recipe and --out");
    if (!grd_exists(recipe.text))
        return GRD_FAIL(error,
                        "cannot resume %s: it is not a run folder, which has a config.json. A "
                        "comparison goes on when its command is repeated",
                        path);
    return grd_config_set(config, "recipe", recipe.text, GRD_FLAG, error) &&
           (!grd_exists(grd_run_path(path, GRD_TRACE_FILE).text) ||
            grd_config_set(config, "trace", "true", GRD_FLAG, error));
}

static int resume(const char *path, grd_run_folder *folder, grd_run *run, bool json,
                  grd_error *error) {
    json_t *summary = NULL;
    grd_progress progress;
    grd_error warning = {.status = GRD_OK};
    if (!grd_folder_examine(path, run, &summary, error)) {
        grd_error_set(error, error->status, "cannot resume %s: %s", path, error->message);
        return EXIT_FAILURE;
    }
    if (summary) return report(run, summary, path, json);
    if (!grd_learner_build(&run->learner, error) ||
        !grd_folder_resume(folder, path, run, &progress, &warning, error))
        return EXIT_FAILURE;
    if (warning.status != GRD_OK) fprintf(stderr, "gradus: %s\n", warning.message);
    return train_into(folder, run, &progress, json, error);
}

static int start(arguments *args, grd_run_folder *folder, grd_run *run, grd_error *error) {
    const char *stored = grd_config_text(&args->config, "resume");
    const bool json = is_on(args, "json"), dry = is_on(args, "dry-run");
    if ((stored && !aim_at_stored_run(&args->config, stored, error)) ||
        !grd_run_resolve(run, &args->config, error))
        return EXIT_FAILURE;
    grd_run_identify(run);
    if (!dry) catch_signals();
    if (stored && !dry) return resume(stored, folder, run, json, error);
    if (!grd_learner_build(&run->learner, error) || !grd_run_load_init(run, error))
        return EXIT_FAILURE;
    if (!dry)
        return grd_folder_create(folder, run, error)
                   ? train_into(folder, run, &(grd_progress){.steps = 0}, json, error)
                   : EXIT_FAILURE;
    describe(run);
    dry_run(run, json);
    return EXIT_SUCCESS;
}

static int train(arguments *args, grd_error *error) {
    grd_run run = {};
    grd_run_folder folder = {};
    const int code = start(args, &folder, &run, error);
    grd_folder_close(&folder);
    grd_run_close(&run);
    return code;
}

static const grd_option options[] = {
    {"json", GRD_SWITCH, "false", NULL, "print the summary as JSON"},
    {"dry-run", GRD_SWITCH, "false", NULL,
     "only show the layers, the memory needed and the estimated time"},
    {}};

const command train_command = {
    .kind = {"train", "train a model, and record the run in a folder", .options = options},
    .usage = "--data NAME|PATH [OPTIONS]",
    .examples =
        "  gradus train --data fashion-mnist\n"
        "  gradus train --data cifar10 --model resnet20 --optimizer sgdf\n"
        "  gradus train --data mnist --model mlp:hidden=256/128 --optimizer adam:lr=3e-4 --epochs "
        "3\n"
        "  gradus train --data cifar10 --schedule step:at=50%/75%,warmup=200steps --val-split 0.1\n"
        "  gradus train --resume runs/first\n"
        "  gradus train --recipe runs/first/config.json --seed 1\n",
    .run = train};
