// The optimizers' features, from the command line.
#include <gradus/optim.h>

#include "tests/support/program.h"

#include <jansson.h>

static void every_optimizer_learns(void **) {
    write_idx_samples("grey", true);
    for (int i = 0; grd_optimizers.at(i); i++) {
        gradus(0, "train --data grey --optimizer %s --batch-size 16 --epochs 8 --json",
               grd_optimizers.at(i)->name);
        if (printed("test_accuracy") < 98) FAIL("%s: %s", grd_optimizers.at(i)->name, out);
    }
}

static void accumulated_batches_act_as_one(void **) {
    write_idx_samples("grey", false);
    const char *common =
        "train --data grey --model lenet --epochs 3 --optimizer sgd:sam=0.1,clip=0.5 --json";
    gradus(0, "%s --batch-size 144", common);
    const double loss = printed("test_loss");
    gradus(0, "%s --batch-size 48 --accumulate 3", common); // the last step has 48 and 8 images
    assert_near(printed("steps"), 6, 0);
    assert_near(printed("test_loss"), loss, 1e-5);
}

// At a rate of zero, only the running statistics can change.
static void sam_leaves_the_statistics_to_its_first_pass(void **) {
    write_idx_samples("grey", false);
    gradus(0, "train --data grey --steps 3 --optimizer sgd:lr=0 --out plain");
    gradus(0, "train --data grey --steps 3 --optimizer sam:lr=0,sam=5 --out sam");
    assert_true(files_match("plain/model.safetensors", "sam/model.safetensors"));
}

// Evaluating every epoch must not disturb the path, and the saved weights are the evaluated ones.
static void schedule_free_saves_its_average(void **) {
    write_idx_samples("grey", false);
    gradus(0,
           "train --data grey --model mlp --optimizer schedule-free --epochs 3 --out free --json");
    const double loss = printed("test_loss");
    assert_file_contains("free/config.json", "\"schedule\": \"constant");
    gradus(0,
           "train --data grey --model mlp --lr 0 --steps 1 --init free/model.safetensors --json");
    assert_near(printed("test_loss"), loss, 0);
}

static void groups_are_recorded_and_repeat(void **) {
    write_idx_samples("grey", false);
    gradus(0, "train --data grey --steps 4 --group 'norms/biases:weight-decay=0,lr=0.2' --group "
              "'fc.*:lr=0.01,optimizer=AdamW' --out first");
    assert_file_contains(
        "first/config.json",
        "norms/biases:lr=0.2,weight-decay=0,fc.*:optimizer=adamw,lr=0.01,weight-decay=0.01,");
    gradus(0, "train --recipe first/config.json --out again");
    assert_true(files_match("first/model.safetensors", "again/model.safetensors"));
    assert_true(files_match("first/config.json", "again/config.json"));

    const char *const mistakes[][2] = {{"head.*:lr=1", "'head.*' matches no parameter"},
                                       {"biases", "write PATTERN:KEY=VALUE"},
                                       {"biases:beta1=0.5", "group biases: unknown option 'beta1'"},
                                       {"biases:clip=1", "clip covers the whole model"},
                                       {"biases:optimizer=sam", "sam covers the whole model"}};
    for (int i = 0; i < GRD_COUNT(mistakes); i++) {
        gradus(2, "train --data grey --group '%s'", mistakes[i][0]);
        assert_contains(err, mistakes[i][1]);
    }
}

static void a_trace_has_every_step_and_changes_nothing(void **) {
    write_idx_samples("grey", false);
    gradus(
        0,
        "train --data grey --steps 4 --optimizer optema-v --schedule linear --trace --out traced");
    gradus(0, "train --data grey --steps 4 --optimizer optema-v --schedule linear --out plain");
    assert_true(files_match("traced/model.safetensors", "plain/model.safetensors"));
    assert_file_contains("traced/trace.csv", "step,loss,lr,grad_norm,update_norm,rho,gamma\n1,");
    assert_int_equal(shell("cut -d, -f1,3 traced/trace.csv | tr '\\n' ' '"), 0);
    assert_string_equal(out, "step,lr 1,0.03 2,0.0225 3,0.015 4,0.0075 ");
}

static void a_plugin_loads_from_a_flag_and_never_from_a_file(void **) {
    write_idx_samples("grey", false);
    assert_int_equal(shell("cp '" BUILD_FOLDER "'/examples/*.so '" BUILD_FOLDER "'/tests/*.so ."),
                     0);
    gradus(0,
           "train --data grey --batch-size 16 --optimizer rmsprop.so:alpha=0.9 --out run --json");
    assert_true(printed("test_accuracy") >= 98);
    assert_file_contains("run/config.json", "\"rmsprop.so:lr=0.001,");
    gradus(2, "train --recipe run/config.json");
    assert_contains(err, "only from the command line");
    write_text("group.json", "{\"group\": \"biases:optimizer=./rmsprop.so\"}");
    gradus(2, "train --data grey --recipe group.json");
    assert_contains(err, "only from the command line");
    gradus(0, "train --data grey --steps 1 --group biases:optimizer=./rmsprop.so");

    gradus(1, "train --data grey --optimizer ./outdated.so");
    assert_contains(err, "built for version 2");
    gradus(1, "train --data grey --optimizer ./missing.so");
    assert_contains(err, "missing.so");
}

static void the_probe_finds_plain_sgd_unbiased(void **) {
    write_idx_samples("grey", false);
    gradus(
        0,
        "probe --data grey --batch-size 20 --steps 12 --values 2000 --replicas 256 --out p --json");
    json_t *json = json_loads(out, 0, NULL);
    double bias = 0, variance = 0, average_bias = 0, average_variance = 0;
    assert_int_equal(json_unpack(json, "{s{s{sFsF}s{sFsF}}}", "estimators", "sgd", "bias_squared",
                                 &bias, "variance", &variance, "moving-average", "bias_squared",
                                 &average_bias, "variance", &average_variance),
                     0);
    json_decref(json);
    assert_near(bias / variance, 0, 0.01);
    assert_true(average_variance < variance / 5 && average_bias > variance / 10);
    assert_near(printed("images"), 200, 0);
    assert_file_contains("p/probe.csv", "\n12,");
    assert_file_contains("p/ridges-sgdf.svg", "</svg>");
    gradus(1, "probe --data grey --batch-size 20 --out p");
    assert_contains(err, "already holds a probe");
    gradus(2, "probe --data grey");
    assert_contains(err, "fewer than two batches");
    gradus(3, "probe --data grey --model mlp --batch-size 20 --values 100 --lr 1e20");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_SCRATCH_FOLDER(every_optimizer_learns),
        IN_SCRATCH_FOLDER(accumulated_batches_act_as_one),
        IN_SCRATCH_FOLDER(sam_leaves_the_statistics_to_its_first_pass),
        IN_SCRATCH_FOLDER(schedule_free_saves_its_average),
        IN_SCRATCH_FOLDER(groups_are_recorded_and_repeat),
        IN_SCRATCH_FOLDER(a_trace_has_every_step_and_changes_nothing),
        IN_SCRATCH_FOLDER(a_plugin_loads_from_a_flag_and_never_from_a_file),
        IN_SCRATCH_FOLDER(the_probe_finds_plain_sgd_unbiased)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
