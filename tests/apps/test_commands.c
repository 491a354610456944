// The program, as a user runs it.

#include "tests/support/program.h"

#include <signal.h>

static void a_run_fills_its_folder(void **) {
    write_idx_samples("grey", false);
    gradus(0, "train --data grey --model mlp --steps 7 --batch-size 32 --val-split 0.1 --schedule "
              "linear --lr 0.07 --out 'a b/c' --json");
    assert_true(files_match(".out", "a b/c/summary.json"));
    assert_contains(out, "\"status\": \"finished\"");
    assert_near(printed("steps"), 7, 0);
    assert_contains(err, "180 training, 20 validation and 50 test images");
    assert_contains(err, "epoch 2/2");
    assert_null(strchr(err, '\r'));
    assert_file_contains("a b/c/metrics.csv",
                         "epoch,step,lr,train_loss,train_accuracy,val_loss,val_accuracy,test_loss,"
                         "test_accuracy,seconds\n1,6,0.02,");
    assert_file_contains("a b/c/metrics.csv", "\n2,7,0.01,");

    gradus(1, "train --data grey --out 'a b/c'");
    assert_contains(err, "already holds a run");
    assert_file_contains("a b/c/summary.json", "\"steps\": 7");
    for (int i = 0; i < 2; i++) gradus(0, "train --data grey --model lenet --steps 1");
    assert_contains(out, "runs/grey-lenet-sgd-2");
}

static void config_json_repeats_a_run_on_any_number_of_threads(void **) {
    write_cifar_samples("colour", 10);
    const char *const precisions[] = {"fp32", "bf16"};
    for (int i = 0; i < GRD_COUNT(precisions); i++) {
        assert_int_equal(shell("rm -rf first again other"), 0);
        gradus(0,
               "train --data colour --model resnet8 --optimizer optema-v --epochs 2 --batch-size "
               "48 --train-size 97 "
               "--label-smoothing 0.1 --seed 5 --precision %s --threads 1 --out first",
               precisions[i]);
        assert_int_equal(
            shell("cd first && \"$gradus\" train --recipe config.json --threads 3 --out ../again"),
            0);
        assert_true(files_match("first/model.safetensors", "again/model.safetensors"));
        assert_true(files_match("first/config.json", "again/config.json"));
        gradus(0, "train --recipe first/config.json --seed 6 --out other");
        assert_false(files_match("first/model.safetensors", "other/model.safetensors"));
    }
}

static void init_starts_from_saved_weights(void **) {
    write_idx_samples("grey", false);
    gradus(0, "train --data grey --model lenet --steps 20 --out first --json");
    const double loss = printed("test_loss");
    gradus(0, "train --data grey --model lenet --steps 1 --lr 0 --seed 9 --init "
              "first/model.safetensors --json");
    assert_near(printed("test_loss"), loss, 0);
    gradus(1, "train --data grey --model mlp --init first/model.safetensors --out never");
    assert_contains(err, "first/model.safetensors");
    assert_false(grd_exists("never"));
}

static void a_run_of_format_1_still_opens(void **) {
    write_idx_samples("grey", false);
    const char *stored = TESTS_FOLDER "/data/run-format-1";
    gradus(0, "train --recipe '%s/config.json' --init '%s/model.safetensors' --lr 0 --json", stored,
           stored);
    assert_near(printed("test_loss"), 0.02004616, 1e-6);
}

static void divergence_and_interruption_are_recorded(void **) {
    write_idx_samples("grey", false);
    gradus(3, "train --data grey --model mlp --lr 1e20 --out wild");
    assert_contains(err, "diverged at step");
    assert_file_contains("wild/summary.json",
                         "\"status\": \"diverged\",\n  \"test_accuracy\": null");
    assert_false(grd_exists("wild/model.safetensors"));

    assert_int_equal(
        shell(
            "\"$gradus\" train --data grey --epochs 100000 --out long & "
            "until [ -e long/config.json ] || ! kill -0 $!; do sleep 0.01; done; kill $!; wait $!"),
        128 + SIGTERM);
    assert_file_contains("long/summary.json", "\"status\": \"interrupted\"");
    gradus(0, "train --data grey --steps 1 --init long/model.safetensors");
}

static void wrong_usage_exits_with_2_and_writes_nothing(void **) {
    const char *const cases[][2] = {
        {"", "Usage:"},
        {"trian", "did you mean 'train'?"},
        {"train", "--data is missing"},
        {"train --data", "--data needs a value"},
        {"train --out --json", "--out needs a value"},
        {"train --json=1", "--json takes no value"},
        {"train --optimiser sgd", "did you mean 'optimizer'?"},
        {"train --batch_size 3", "did you mean '--batch-size'?"},
        {"train mnist", "unexpected argument 'mnist'"},
        {"train --epochs 0", "epochs: 0 is outside the range"},
        {"train --data mnist --model resnet21", "did you mean 'resnet20'?"},
        {"bench --input 32x32", "CxHxW"},
        {"list modles", "did you mean 'models'?"}};
    for (int i = 0; i < GRD_COUNT(cases); i++) {
        gradus(2, "%s", cases[i][0]);
        assert_contains(err, cases[i][1]);
        assert_string_equal(out, "");
    }
    assert_int_equal(shell("GRADUS_ISA=avx3 \"$gradus\" bench"), 2);
    gradus(1, "train --data ./nowhere");
    assert_contains(err, "./nowhere: No such file");
    assert_false(grd_exists("runs"));
}

static void bench_list_help_and_dry_run_report(void **) {
    gradus(0, "bench --model lenet --input 1x20x24 --batch-size 5 --steps 3 --json");
    assert_near(printed("images_per_second") * printed("step_seconds"), 5, 1e-4);
    assert_int_equal(shell("GRADUS_ISA=portable \"$gradus\" bench --model lenet --steps 1 "
                           "--precision bf16 --eval --profile"),
                     0);
    assert_contains(err, "using fp32");
    assert_contains(out, "conv2");
    gradus(0, "list optimizers");
    assert_contains(out, "rho=whole|numerator");
    gradus(0, "train --help");
    assert_contains(out, "Examples:\n  gradus train");

    write_idx_samples("grey", false);
    gradus(0, "train --data grey --model mlp:hidden=10 --dry-run");
    assert_contains(out, "1,134");
    assert_false(grd_exists("runs"));
}

int main(void) {
    const struct CMUnitTest tests[] = {

        IN_SCRATCH_FOLDER(a_run_fills_its_folder),
        IN_SCRATCH_FOLDER(config_json_repeats_a_run_on_any_number_of_threads),
        IN_SCRATCH_FOLDER(init_starts_from_saved_weights),
        IN_SCRATCH_FOLDER(a_run_of_format_1_still_opens),
        IN_SCRATCH_FOLDER(divergence_and_interruption_are_recorded),
        IN_SCRATCH_FOLDER(wrong_usage_exits_with_2_and_writes_nothing),
        IN_SCRATCH_FOLDER(bench_list_help_and_dry_run_report)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
