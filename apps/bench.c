// gradus bench
#include "apps/command.h"
#include "src/base.h"
#include "train/timing.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

static bool parse_shape(const char *text, grd_shape *shape, grd_error *error) {
    static const grd_option sizes = {"input", GRD_INTEGER | GRD_LIST, NULL, "[1, 4096]", ""};
    char list[128] = "";
    for (const char *c = text; *c; c++) grd_append(list, sizeof list, "%c", *c == 'x' ? '/' : *c);
    grd_value value;
    if (!grd_option_parse(&sizes, list, &value, error)) return false;
    *shape = (grd_shape){(int)value.numbers[0], (int)value.numbers[1], (int)value.numbers[2]};
    return value.count == 3 || GRD_REFUSE(error, "input: '%s' is not CxHxW, such as 3x32x32", text);
}

static double peak_memory_bytes(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (double)usage.ru_maxrss * 1024;
}

// Rates count the textbook algorithm's work, so Winograd layers can pass the limit.
static void print_profile(const grd_learner *learner, const grd_plan *plan, grd_timing timing) {
    static const char *const passes[] = {"forward", "input grad", "weight grad"};
    printf("%-22s %-13s %11s", "layer", "op", "output");
    for (int p = 0; p < GRD_COUNT(passes); p++) printf(" %14s ms GFLOP/s", passes[p]);
    putchar('\n');
    double totals[GRD_COUNT(passes)] = {0};
    grd_layer layer;
    for (int index = 0; grd_graph_layer(learner->graph, index, &layer); index++) {
        double seconds[GRD_COUNT(passes)] = {0};
        grd_plan_timing call;
        for (int i = 0; grd_plan_profile(plan, i, &call); i++)
            for (int p = 0; call.layer == index && p < GRD_COUNT(passes); p++)
                if (strcmp(call.pass, passes[p]) == 0)
                    seconds[p] += call.seconds / timing.all_steps;
        if (seconds[0] + seconds[1] + seconds[2] == 0) continue;
        printf("%-22s %-13s %11s", layer.name, layer.op, as_shape(layer.shape).text);
        for (int p = 0; p < GRD_COUNT(passes); p++) {
            const double gflops = 2e-9 * layer.multiply_adds * learner->max_batch / seconds[p];
            printf(" %17.3f %7s", 1e3 * seconds[p],
                   gflops > 0 && seconds[p] > 0 ? with_commas(gflops).text : "");
            totals[p] += seconds[p];
        }
        putchar('\n');
    }
    printf("%-48s", "total");
    for (int p = 0; p < GRD_COUNT(passes); p++) printf(" %17.3f %7s", 1e3 * totals[p], "");
    printf("\nthe rest, with the optimizer: %.3f ms\n\n",
           1e3 * (timing.all_seconds / timing.all_steps - totals[0] - totals[1] - totals[2]));
}

static void measure(const arguments *args, grd_learner *learner, grd_shape input) {
    const bool evaluating = is_on(args, "eval");
    const grd_phase *phase = evaluating ? &learner->evaluation : &learner->training;
    const grd_timing timing = grd_time_phase(learner, phase, (int)grd_number(&args->own, "steps"),
                                             grd_number(&args->own, "seconds"));
    const double rate = learner->max_batch / timing.median_seconds;
    const double gflops = rate * forward_flops(learner->graph) * (evaluating ? 1e-9 : 3e-9);
    const char *model = grd_config_text(&args->config, "model"),
               *isa = grd_isa_name(learner->device.isa);
    if (is_on(args, "json")) {
        json_t *result = json_pack(
            "{ss ss si so so so si sI ss si}", "model", model, "input", as_shape(input).text,
            "batch_size", learner->max_batch, "images_per_second", grd_json_measure(rate),
            "step_seconds", grd_json_measure(timing.median_seconds), "gflops",
            grd_json_measure(gflops), "steps", timing.steps, "peak_memory_bytes",
            (json_int_t)peak_memory_bytes(), "isa", isa, "threads", learner->device.threads);
        print_json(result);
        json_decref(result);
        return;
    }
    if (is_on(args, "profile")) print_profile(learner, phase->plan, timing);
    printf("%s, %s, batch %d, %s, %d thread%s\n", model, as_shape(input).text, learner->max_batch,
           isa, learner->device.threads, learner->device.threads > 1 ? "s" : "");
    printf("%s images/s in %s: %.2f ms a step (median of %d), %s GFLOP/s, %s MB\n",
           with_commas(rate).text, evaluating ? "evaluation" : "training",
           1e3 * timing.median_seconds, timing.steps, with_commas(gflops).text,
           with_commas(peak_memory_bytes() / 1e6).text);
}

static int bench(arguments *args, grd_error *error) {
    grd_config *config = &args->config;
    grd_learner learner = {0};
    grd_shape input;
    if (parse_shape(grd_spec_get(&args->own, "input")->text, &input, error) &&
        grd_config_set(config, "model", "resnet20", GRD_DEFAULT, error) &&
        grd_config_complete(config, error) &&
        grd_learner_open(&learner, config, input, (int)grd_number(&args->own, "classes"),
                         (int)grd_config_number(config, "batch-size"), error))
        measure(args, &learner, input);
    grd_learner_close(&learner);
    return EXIT_SUCCESS;
}

static const grd_option options[] = {
    {"input", GRD_TEXT, "3x32x32", "CxHxW", "the shape of one image"},
    {"classes", GRD_INTEGER, "10", "[1, 1e6]", "the number of classes"},
    {"seconds", GRD_REAL, "3", "[0, 3600]", "how long to measure"},
    {"steps", GRD_INTEGER, NULL, "[1, 10000]", "measure this many steps instead"},
    {"eval", GRD_SWITCH, "false", NULL, "time evaluation instead of training"},
    {"profile", GRD_SWITCH, "false", NULL, "show the time of each layer and pass"},
    {"json", GRD_SWITCH, "false", NULL, "print the result as JSON"},
    {0}};

const command bench_command = {
    .kind = {"bench", "time whole training steps on random data", .options = options},
    .usage = "[OPTIONS]",
    .examples = "  gradus bench --model resnet18 --input 3x32x32 --batch-size 128\n"
                "  gradus bench --model mlp --input 1x28x28 --optimizer adam --json\n"
                "  gradus bench --model vgg11-bn --profile\n",
    .run_options = (const char *const[]){"model", "optimizer", "lr", "weight-decay", "batch-size",
                                         "seed", "threads", NULL},
    .run = bench};
