// gradus probe
#include "apps/probe_files.h"
#include "apps/progress.h"

#include <math.h>
#include <stdlib.h>

enum { USUAL_BATCHES = 16, MOST_BATCHES = 4096, MOST_STEPS = 100000 };

static bool open_probe(arguments *args, grd_run *run, grd_probe *probe, grd_error *error) {
    grd_config *config = &args->config;
    if (!grd_config_set(config, "steps", "100", GRD_RECIPE, error) ||
        !grd_config_set(config, "schedule", "constant", GRD_RECIPE, error) ||
        !grd_run_resolve(run, config, error) || !grd_learner_build(&run->learner, error) ||
        !grd_run_load_init(run, error))
        return false;
    const int batches = grd_config_text(config, "train-size")
                            ? run->train.count / run->learner.max_batch
                            : USUAL_BATCHES;
    if (batches > MOST_BATCHES || run->learner.schedule.steps > MOST_STEPS)
        return GRD_REFUSE(error, "a probe takes at most %d batches and %d steps", MOST_BATCHES,
                          MOST_STEPS);
    const grd_probe_options options = {batches, (int)grd_number(&args->own, "replicas"),
                                       (int)grd_number(&args->own, "values"),
                                       grd_number(&args->own, "beta")};
    return grd_probe_open(probe, run, options, error);
}

// Stops before a step whose loss is not finite.
static void follow_path(probe_record *record) {
    const grd_probe *probe = record->probe;
    const int steps = (int)probe->run->learner.schedule.steps;
    progress_bar bar = start_bar();
    for (; record->steps < steps; record->steps++) {
        const grd_finding finding = grd_probe_step(probe, ridge_samples(record, record->steps));
        if (!isfinite(finding.loss + finding.true_squared)) break;
        record->findings[record->steps] = finding;
        char figures[32] = "";
        grd_append(figures, sizeof figures, "loss %.3f", finding.loss);
        show_bar(&bar, "probing", (record->steps + 1.0) / steps, figures);
    }
    clear_bar(&bar);
}

static void print_means(const probe_record *record) {
    printf("%-20s %10s %10s %10s\n", "estimator", "bias^2", "variance", "sum");
    for (int i = 0; i < GRD_ESTIMATORS; i++) {
        const grd_estimate_error mean = mean_error(record, (grd_estimator)i);
        printf("%-20s %10.2e %10.2e %10.2e\n", estimator_titles[i], mean.bias_squared,
               mean.variance, mean.bias_squared + mean.variance);
    }
    printf("\nMeans over %d steps, per gradient value. Tables and plots are in %s\n", record->steps,
           record->folder.text);
}

static int measure(const arguments *args, probe_record *record, grd_error *error) {
    const grd_probe *probe = record->probe;
    const grd_learner *learner = &probe->run->learner;
    note_precision(learner->precision, &args->config);
    print_notes(probe->run->dataset);
    fprintf(stderr, "path       %s under %s at lr %g, for %s steps\n",
            grd_config_text(&args->config, "model"), learner->rules.spec.kind->name,
            grd_number(&learner->rules.spec, "lr"),
            with_commas((double)probe->run->learner.schedule.steps).text);
    fprintf(stderr, "truth      the mean gradient of %d fixed batches of %d training images\n",
            probe->batches, learner->max_batch);
    fprintf(stderr, "estimates  %d replicas of each, on %s gradient values\n\n",
            probe->estimators.replicas, with_commas(probe->estimators.size).text);
    follow_path(record);
    if (!grd_device_check(&learner->device, error)) return EXIT_FAILURE;
    json_t *summary = record->steps > 0 ? write_probe_files(record, error) : NULL;
    if (summary && is_on(args, "json"))
        print_json(summary);
    else if (summary)
        print_means(record);
    json_decref(summary);
    if (record->steps == probe->run->learner.schedule.steps) return EXIT_SUCCESS;
    fprintf(stderr, "gradus: the path diverged at step %d; try a lower --lr\n", record->steps + 1);
    return EXIT_DIVERGED;
}

static int run_probe(arguments *args, grd_error *error) {
    grd_run run = {};
    grd_probe probe = {};
    probe_record record = {.probe = &probe, .beta = grd_number(&args->own, "beta")};
    int code = EXIT_SUCCESS;
    if (open_probe(args, &run, &probe, error) && open_record(&record, error))
        code = measure(args, &record, error);
    close_record(&record);
    grd_probe_close(&probe);
    grd_run_close(&run);
    return code;
}

static const grd_option options[] = {
    {"beta", GRD_REAL, "0.9", "[0, 1)", "the momentum of the estimators"},
    {"replicas", GRD_INTEGER, "64", "[2, 1024]", "independent streams of batches"},
    {"values", GRD_INTEGER, "32768", "[1, 1e6]", "how many of the gradient's values to follow"},
    {"json", GRD_SWITCH, "false", NULL, "print the summary as JSON"},
    {}};

const command probe_command = {
    .kind = {"probe", "measure the bias and variance of momentum and SGDF along a training path",
             .options = options},
    .usage = "--data NAME|PATH [OPTIONS]\n\nThe path takes 100 steps at a constant rate, on 16 "
             "batches, unless --steps,\n--schedule or --train-size say otherwise.",
    .examples =
        "  gradus probe --data mnist --model lenet\n"
        "  gradus probe --data cifar10 --model vgg11 --lr 0.02 --train-size 1024 --steps 50\n",
    .run_options =
        (const char *const[]){
            "data",       "data-dir",        "data-part",  "labels",    "row-shape",
            "image-size", "channels",        "mirror",     "model",     "optimizer",
            "lr",         "weight-decay",    "clip",       "group",     "schedule",
            "steps",      "batch-size",      "train-size", "augment",   "mean",
            "std",        "label-smoothing", "seed",       "precision", "init",
            "device",     "threads",         "out",        NULL},
    .run = run_probe};
