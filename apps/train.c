// gradus train
#include "apps/command.h"
#include "apps/progress.h"
#include "train/timing.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>

static volatile sig_atomic_t caught_signal;

static void note_signal(int number) { caught_signal = number; }

// The first signal ends the run after its step, and a second one at once. A reader of the progress
// lines that goes away costs nothing.
static void catch_signals(void) {
    const struct sigaction action = {.sa_handler = note_signal,
                                     .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
}

static bool on_step(void *bar, const grd_run *run, const grd_progress *progress) {
    show_step(bar, run, progress);
    return !caught_signal;
}

static void on_epoch(void *bar, const grd_run *run, const grd_progress *progress) {
    show_epoch(bar, run, progress);
}

static void describe(const grd_run *run) {
    const grd_learner *learner = &run->learner;
    note_precision(learner, run->config);
    fprintf(stderr, "data       %s: %s training", grd_config_text(run->config, "data"),
            with_commas(run->train.count).text);
    if (run->validation.count)
        fprintf(stderr, ", %s validation", with_commas(run->validation.count).text);
    fprintf(stderr, " and %s test images, %s, %d classes\n", with_commas(run->test.count).text,
            as_shape(run->dataset->train.shape).text, run->dataset->classes);
    fprintf(stderr, "model      %s: %s parameters\n", grd_config_text(run->config, "model"),
            with_commas((double)grd_graph_size(learner->graph)).text);
    fprintf(
        stderr, "optimizer  %s: lr %g, weight decay %g, %s schedule, %s steps of %s images\n",
        learner->rules.spec.kind->name, grd_number(&learner->rules.spec, "lr"),
        grd_number(&learner->rules.spec, "weight-decay"), run->schedule.spec.kind->name,
        with_commas((double)run->schedule.steps).text,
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
    const double step = grd_time(learner, GRD_TIME_TRAINING, 0, 0.3).median_seconds;
    const double batch = grd_time(learner, GRD_TIME_EVALUATION, 0, 0.1).median_seconds;
    const double evaluated = (double)run->epochs * (run->validation.count + run->test.count);
    const double batches = (double)run->schedule.steps / (double)run->schedule.steps_per_epoch *
                           grd_ceil_div(run->train.count, learner->max_batch);
    const double seconds = step * batches + batch * evaluated / learner->max_batch;
    const grd_dataset *data = run->dataset;
    const size_t bytes =
        grd_learner_bytes(learner) +
        grd_shape_size(data->train.shape) * ((size_t)data->train.count + data->test.count);
    if (json) {
        json_t *result =
            json_pack("{sIsIsIso}", "parameters", (json_int_t)grd_graph_size(learner->graph),
                      "steps", (json_int_t)run->schedule.steps, "memory_bytes", (json_int_t)bytes,
                      "estimated_seconds", grd_json_measure(seconds));
        print_json(result);
        json_decref(result);
        return;
    }
    print_layers(learner->graph);
    printf("\nmemory needed   %s MB\nestimated time  %s\n", with_commas((double)bytes / 1e6).text,
           as_duration(seconds).text);
}

static int report(const grd_run *run, const grd_progress *p, const char *folder, bool json) {
    if (p->status == GRD_DIVERGED) {
        fprintf(stderr,
                "gradus: diverged at step %lld: the loss or a weight is no longer finite. Try an "
                "--lr below %g, or a "
                "warm-up such as --schedule cosine:warmup=5%%\n",
                (long long)p->steps, grd_number(&run->learner.rules.spec, "lr"));
        return EXIT_DIVERGED;
    }
    if (p->status == GRD_INTERRUPTED) {
        fprintf(stderr, "gradus: interrupted after step %lld; the weights so far are in %s\n",
                (long long)p->steps, folder);
        return EXIT_SIGNALLED + caught_signal;
    }
    if (!json)
        printf("test accuracy %.2f%%, loss %.4f; saved in %s\n", grd_accuracy(p->test),
               grd_mean_loss(p->test), folder);
    return EXIT_SUCCESS;
}

static int train_into(const grd_run_folder *folder, grd_run *run, bool json, grd_error *error) {
    fprintf(stderr, "folder     %s\n\n", folder->path.text);
    progress_bar bar = start_bar();
    grd_progress progress;
    const bool recorded =
        grd_run_train(run, folder, &(grd_observer){&bar, on_step, on_epoch}, &progress, error);
    clear_bar(&bar);
    json_t *summary = recorded ? grd_folder_finish(folder, run, &progress, error) : NULL;
    if (!summary) return EXIT_FAILURE;
    if (json) print_json(summary);
    json_decref(summary);
    return report(run, &progress, folder->path.text, json);
}

static int train(arguments *args, grd_error *error) {
    grd_run run = {0};
    grd_run_folder folder = {0};
    int code = EXIT_SUCCESS;
    const bool dry = is_on(args, "dry-run"),
               opened = grd_run_open(&run, &args->config, error) && grd_run_load_init(&run, error);
    if (opened && !dry) catch_signals();
    if (opened && (dry || grd_folder_create(&folder, &run, error))) {
        describe(&run);
        if (dry)
            dry_run(&run, is_on(args, "json"));
        else
            code = train_into(&folder, &run, is_on(args, "json"), error);
    }
    grd_folder_close(&folder);
    grd_run_close(&run);
    return code;
}

static const grd_option options[] = {
    {"json", GRD_SWITCH, "false", NULL, "print the summary as JSON"},
    {"dry-run", GRD_SWITCH, "false", NULL,
     "only show the layers, the memory needed and the estimated time"},
    {0}};

const command train_command = {
    .kind = {"train", "train a model, and record the run in a folder", .options = options},
    .usage = "--data NAME|PATH [OPTIONS]",
    .examples =
        "  gradus train --data fashion-mnist\n"
        "  gradus train --data cifar10 --model resnet20 --optimizer sgdf\n"
        "  gradus train --data mnist --model mlp:hidden=256/128 --optimizer adam:lr=3e-4 --epochs "
        "3\n"
        "  gradus train --data cifar10 --schedule step:at=50%/75%,warmup=200steps --val-split 0.1\n"
        "  gradus train --recipe runs/first/config.json --seed 1\n",
    .run = train};
