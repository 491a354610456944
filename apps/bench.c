// gradus bench
#include "apps/command.h"
#include "src/base.h"
#include "train/timing.h"

#include <stdlib.h>
#include <sys/resource.h>

static bool parse_shape(const grd_setting *input, grd_shape *shape, grd_error *error) {
    const double *sizes = input->value.numbers;
    *shape = (grd_shape){(int)sizes[0], (int)sizes[1], (int)sizes[2]};
    return input->value.count == 3 ||
           GRD_REFUSE(error, "input: '%s' is not CxHxW, such as 3x32x32", input->text);
}

static double peak_memory_bytes(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (double)usage.ru_maxrss * 1024;
}

// The shortest time of each of a layer's calls, added up by pass.
static void layer_seconds(const grd_plan *plan, int layer, double seconds[2]) {
    grd_plan_timing call;
    for (int i = 0; grd_plan_profile(plan, i, &call); i++)
        if (call.layer == layer) seconds[call.backward] += call.seconds;
}

static void print_profile(const grd_learner *learner, const grd_plan *plan) {
    printf("%-22s %-13s %11s %12s %8s %12s %8s\n", "layer", "op", "output", "forward ms", "GFLOP/s",
           "backward ms", "GFLOP/s");
    double totals[2] = {};
    grd_layer layer;
    for (int index = 0, products = 1; grd_graph_layer(learner->graph, index, &layer); index++) {
        double seconds[2] = {};
        layer_seconds(plan, index, seconds);
        if (seconds[0] + seconds[1] == 0) continue;
        printf("%-22s %-13s %11s", layer.name, layer.op, grd_shape_text(layer.shape).text);
        for (int backward = 0; backward < 2; backward++) {
            const double work =
                2e-9 * layer.multiply_adds * learner->max_batch * (backward ? products : 1);
            printf(" %12.3f %8s", 1e3 * seconds[backward],
                   work * seconds[backward] > 0 ? with_commas(work / seconds[backward]).text : "");
            totals[backward] += seconds[backward];
        }
        putchar('\n');
        if (layer.params) products = 2; // only the first layer has no input gradient
    }
    printf("%-48s %12.3f %8s %12.3f\n", "total, of each call's best time", 1e3 * totals[0], "",
           1e3 * totals[1]);
    printf("\nThe measured limit is %s GFLOP/s. Rates count the textbook algorithm's work, so "
           "Winograd layers can pass it.\n\n",
           with_commas(grd_time_limit(learner) / 1e9).text);
}

static void measure(const arguments *args, grd_learner *learner, grd_shape input,
                    grd_error *error) {
    note_precision(learner->precision, &args->config);
    const bool evaluating = is_on(args, "eval"), updating = is_on(args, "update");
    const grd_phase *phase = evaluating ? &learner->evaluation : &learner->training;
    const grd_timing timing =
        grd_time(learner,
                 updating     ? GRD_TIME_UPDATE
                 : evaluating ? GRD_TIME_EVALUATION
                              : GRD_TIME_TRAINING,
                 (int)grd_number(&args->own, "steps"), grd_number(&args->own, "seconds"));
    if (!grd_device_check(&learner->device, error)) return;
    const double rate = learner->max_batch / timing.median_seconds;
    const double gflops = rate * forward_flops(learner->graph) *
                          (updating     ? 0
                           : evaluating ? 1e-9
                                        : 3e-9);
    const char *model = grd_config_text(&args->config, "model"),
               *isa = grd_isa_name(learner->device.isa);
    if (is_on(args, "json")) {
        json_t *result = json_pack(
            "{ss ss si so so so si sI ss ss si}", "model", model, "input",
            grd_shape_text(input).text, "batch_size", learner->max_batch, "images_per_second",
            grd_json_measure(rate), "step_seconds", grd_json_measure(timing.median_seconds),
            "gflops", grd_json_measure(gflops), "steps", timing.steps, "peak_memory_bytes",
            (json_int_t)peak_memory_bytes(), "isa", isa, "precision", grd_precision_name(learner),
            "threads", learner->device.threads);
        print_json(result);
        json_decref(result);
        return;
    }
    if (is_on(args, "profile")) print_profile(learner, phase->plan);
    printf("%s, %s, batch %d, %s\n", model, grd_shape_text(input).text, learner->max_batch,
           as_device(learner).text);
    if (updating)
        printf("%.3f ms an update of %s parameters by %s (median of %d)\n",
               1e3 * timing.median_seconds,
               with_commas((double)grd_graph_size(learner->graph)).text,
               learner->rules.spec.kind->name, timing.steps);
    else
        printf("%s images/s in %s: %.2f ms a step (median of %d), %s GFLOP/s, %s MB\n",
               with_commas(rate).text, evaluating ? "evaluation" : "training",
               1e3 * timing.median_seconds, timing.steps, with_commas(gflops).text,
               with_commas(peak_memory_bytes() / 1e6).text);
}

static int bench(arguments *args, grd_error *error) {
    grd_config *config = &args->config;
    grd_learner learner = {};
    grd_shape input;
    if (parse_shape(grd_spec_get(&args->own, "input"), &input, error) &&
        grd_config_set(config, "model", "resnet20", GRD_DEFAULT, error) &&
        grd_config_complete(config, error) && grd_config_optimizer(config, &learner.rules, error) &&
        grd_learner_configure(&learner, config, input, (int)grd_number(&args->own, "classes"),
                              (int)grd_config_number(config, "batch-size"), error) &&
        (!learner.device.gpu || !is_on(args, "profile") ||
         GRD_REFUSE(error, "profile: a GPU replays whole passes, so use NVIDIA's Nsight there")) &&
        grd_learner_build(&learner, error))
        measure(args, &learner, input, error);
    grd_learner_close(&learner);
    return EXIT_SUCCESS;
}

static const grd_option options[] = {
    {"input", GRD_INTEGER | GRD_LIST | GRD_SIZES, "3x32x32", "[1, 4096]",
     "the shape of one image, as CxHxW"},
    {"classes", GRD_INTEGER, "10", "[1, 1e6]", "the number of classes"},
    {"seconds", GRD_REAL, "3", "[0, 3600]", "how long to measure"},
    {"steps", GRD_INTEGER, NULL, "[1, 10000]", "measure this many steps instead"},
    {"eval", GRD_SWITCH, "false", NULL, "time evaluation instead of training"},
    {"update", GRD_SWITCH, "false", NULL, "time the optimizer's update alone"},
    {"profile", GRD_SWITCH, "false", NULL, "show the time of each layer and pass"},
    {"json", GRD_SWITCH, "false", NULL, "print the result as JSON"},
    {}};

const command bench_command = {
    .kind = {"bench", "time whole training steps on random data", .options = options},
    .usage = "[OPTIONS]",
    .examples = "  gradus bench --model resnet18 --input 3x32x32 --batch-size 128\n"
                "  gradus bench --model mlp --input 1x28x28 --optimizer adam --json\n"
                "  gradus bench --model vgg11-bn --profile\n",
    .run_options =
        (const char *const[]){"model", "optimizer", "lr", "weight-decay", "clip", "group",
                              "batch-size", "seed", "precision", "device", "threads", NULL},
    .run = bench};
