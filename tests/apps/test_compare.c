// Comparisons, from the command line.
#include <gradus/options.h>

#include "tests/support/program.h"
#include "train/config.h"

#include <signal.h>

#define SMALL "--data grey --model mlp:hidden=8 --batch-size 50 "

static void a_cell_is_the_run_that_train_makes(void **) {
    write_cifar_samples("colour", 10);
    const char *common = "--data colour --model lenet --epochs 2 --batch-size 64 --val-split 0.2";
    gradus(0,
           "compare %s --optimizer sgd:lr=0.01,momentum=0.5,adam:schedule=linear --optimizer sgdf "
           "--seed 4 --seeds 2 --jobs 3 --out grid",
           common);
    gradus(0, "train %s --optimizer adam --schedule linear --seed 5 --out alone", common);
    assert_true(files_match("alone/config.json",
                            "grid/colour/lenet/adam_schedule=linear/seed-5/config.json"));
    assert_true(files_match("alone/model.safetensors",
                            "grid/colour/lenet/adam_schedule=linear/seed-5/model.safetensors"));
    assert_file_contains("grid/table.md", "| sgd:lr=0.01,momentum=0.5 | 0.01 | 0.0005 | cosine | ");
    assert_file_contains("grid/results.csv", "data,model,optimizer,seed,status,test_accuracy,run,");
    assert_file_contains("grid/results.csv", ",colour/lenet/sgdf/seed-4,0.5,");
}

// At a rate of zero, a step's loss follows from the first weights, the batch, its crops and
// dropout.
static void optimizers_share_weights_and_batches_at_a_seed(void **) {
    write_cifar_samples("colour", 10);
    gradus(0, "compare --data colour --model vgg11 --optimizer sgd,lion,optema-m --lr 0 "
              "--train-size 8 --batch-size 4 --epochs 2 --seeds 2 --trace --out grid");
    assert_int_equal(
        shell("for run in grid/*/*/*/seed-?; do cut -d, -f1-4 $run/trace.csv | cat - "
              "$run/model.safetensors | cksum; done | sort | uniq -c | awk '{print $1}'"),
        0);
    assert_string_equal(out, "3\n3\n");
    assert_file_contains("grid/report.html", ">gamma</text>");
}

static void a_repeated_command_runs_only_what_is_new(void **) {
    write_idx_samples("grey", false);
    gradus(0, "compare " SMALL "--optimizer sgd,adam --seeds 1 --epochs 2 --out grid");
    gradus(0, "compare " SMALL
              "--optimizer sgd,adam,lion --seeds 2 --epochs 2 --out grid --dry-run --json");
    assert_true(printed("runs") == 6 && printed("done") == 2 && printed("estimated_seconds") > 0);
    assert_false(grd_exists("grid/grey/mlp_hidden=8/lion"));
    gradus(0, "compare " SMALL "--optimizer sgd,adam,lion --seeds 2 --epochs 2 --out grid");
    assert_null(strstr(err, "sgd/seed-0"));
    assert_contains(err, "sgd/seed-1");
    assert_int_equal(shell("cp grid/table.md before.md && rm grid/table.md"), 0);
    gradus(0, "report grid");
    assert_true(files_match("grid/table.md", "before.md"));

    gradus(2, "compare " SMALL "--optimizer sgd --epochs 3 --out grid");
    assert_contains(err, "epochs was 2, and is now 3");
    assert_int_equal(
        shell("printf '\\2' | dd of=grey/t10k-labels-idx1-ubyte bs=1 seek=8 conv=notrunc"), 0);
    gradus(2, "compare " SMALL "--optimizer sgd --epochs 2 --out grid");
    assert_contains(err, "its data has changed");
    assert_true(files_match("grid/table.md", "before.md"));
}

static void a_killed_grid_ends_in_the_same_table(void **) {
    write_idx_samples("grey", false);
    const char *grid = "compare --data grey --optimizer sgd:lr=0.0001/0.0003,schedule-free:lr=1e-5 "
                       "--epochs 8 --seeds 3";
    gradus(0, "%s --out calm", grid);
    char rough[256] = "";
    grd_append(rough, sizeof rough, "%s --out rough", grid);
    const int stops[][2] = {{SIGKILL, 22}, {SIGTERM, 28}, {SIGKILL, 17}};
    for (int i = 0; i < GRD_COUNT(stops); i++)
        assert_int_equal(gradus_until(stops[i][0], stops[i][1], rough), 128 + stops[i][0]);
    gradus(0, "%s --jobs 2 --out rough", grid);
    assert_int_equal(shell("cd calm && for f in table.* *.csv $(find . -name model.safetensors); "
                           "do cmp $f ../rough/$f || exit; done"),
                     0);
}

static void a_killed_grid_reports_the_runs_after_its_trials(void **) {
    write_idx_samples("grey", false);
    assert_int_equal(gradus_until(SIGKILL, 60,
                                  "compare " SMALL "--optimizer sgd:lr=1e20/0.1 --tune-epochs 1 "
                                  "--epochs 3 --seeds 50 --out grid"),
                     128 + SIGKILL);
    gradus(0, "report grid");
    assert_file_contains("grid/results.csv", "sgd,0,finished,");
    assert_file_contains("grid/results.csv", "sgd/sgd_lr=0.1/seed-0,");
}

static void tuning_never_looks_at_the_test_set(void **) {
    const char *grid = "compare " SMALL "--optimizer sgd:lr=1e20/0.001/0.1/30,momentum=0/0.9,adam "
                       "--tune 3 --tune-epochs 2 --epochs 3 --seeds 2";
    write_idx_samples("grey", false);
    gradus(0, "%s --out true", grid);
    assert_contains(out, "the best lr of adam lies at the edge");
    assert_file_contains("true/results.csv", "sgd/sgd_lr=0.1_momentum=0.9/seed-1,");
    assert_file_contains("true/tuning.csv", "sgd,1000000,diverged,");
    assert_file_contains("true/report.html", "validation accuracy, %");
    assert_file_contains("true/grey/mlp_hidden=8/adam/adam_lr=0.003/trial-1000000/config.json",
                         "\"epochs\": 2");

    assert_int_equal(shell("f=grey/t10k-labels-idx1-ubyte; (head -c 8 $f; tail -c +9 $f | tr "
                           "'\\0\\1\\2\\3' '\\1\\2\\3\\0') >x && mv x $f"),
                     0);
    gradus(0, "%s --out scrambled", grid);
    assert_true(files_match("true/tuning.csv", "scrambled/tuning.csv"));
    assert_true(files_match(
        "true/grey/mlp_hidden=8/sgd/sgd_lr=0.1_momentum=0.9/seed-1/model.safetensors",
        "scrambled/grey/mlp_hidden=8/sgd/sgd_lr=0.1_momentum=0.9/seed-1/model.safetensors"));
    assert_true(grd_exists("scrambled/grey/mlp_hidden=8/adam/adam_lr=0.03/seed-1"));
    assert_contains(out, "near chance");
}

static void the_grid_goes_on_past_divergence_and_failure(void **) {
    write_idx_samples("grey", false);
    assert_int_equal(shell("mkdir -p grid/grey/mlp_hidden=8 && touch grid/grey/mlp_hidden=8/lion "
                           "&& cp '" BUILD_FOLDER "/examples/rmsprop.so' a,b.so"),
                     0);
    gradus(1, "compare " SMALL "--optimizer sgd:lr=1e20,lion --optimizer ./a,b.so:alpha=0.9 "
              "--epochs 2 --seeds 2 --out grid");
    assert_contains(out, "2 of 2 diverged");
    assert_contains(out, "./a,b.so:alpha=0.9");
    assert_contains(err, "2 of the runs failed");
}

static void flags_narrow_a_recipe_and_keep_its_settings(void **) {
    write_cifar_samples("cifar-10-batches-bin", 10);
    write_cifar_samples("cifar-100-binary", 100);
    write_idx_samples("mnist", false);
    for (int i = 0; grd_recipes.at(i); i++)
        gradus(0, "compare --recipe %s --data-dir . --model %s --dry-run", grd_recipes.at(i)->name,
               strcmp(grd_recipes.at(i)->name, "cifar10-94") == 0
                   ? "airbench:widths=2 --batch-size 2"
                   : "mlp:hidden=2");
    gradus(0, "compare --recipe sgdf-cifar100 --data-dir . --model vgg11 --optimizer AdamW --steps "
              "1 --batch-size 2 --seeds 1 --out grid");
    assert_file_contains("grid/table.md", "| cifar100 vgg11:head=cifar100 | Published |");
    assert_file_contains("grid/table.md", "| 0.001 | 0.0005 decoupled | step:at=75%,factor=0.1 | ");
    assert_file_contains("grid/table.md", " | 55.36 |");
    gradus(
        0,
        "train --recipe sgdf-cifar10 --data-dir . --model mlp --optimizer sgdf --lr 0.2 --steps 1");
    assert_contains(err, "sgdf: lr 0.2,");
    gradus(2, "train --recipe sgdf-cifar10 --data-dir . --model mlp");
    assert_contains(err, "pick one with --optimizer");
}

static void mistakes_are_refused_before_anything_is_written(void **) {
    write_idx_samples("grey", false);
    const char *const cases[][2] = {
        {"--optimizer sgd,adma", "did you mean 'adam'?"},
        {"--optimizer sgd,SGD", "named twice"},
        {"--optimizer sgd --model mlp:hidden=8", "named twice"},
        {"--optimizer adam:beta1=0.9/1", "beta1: 1 is outside"},
        {"--optimizer sgd,adam --baseline lion", "unknown baseline 'lion'"},
        {"--optimizer sgd,adam --group biases:momentum=0", "unknown option 'momentum'"},
        {"--optimizer sgd:lr=0 --tune 3", "two rates above zero"},
        {"--resume x", "unknown option"},
        {"--optimizer sgd,adam,lion --seeds 1000 --model a,b,c,d,e,f,g", "over the limit"}};
    for (int i = 0; i < GRD_COUNT(cases); i++) {
        gradus(2, "compare " SMALL "%s", cases[i][0]);
        assert_contains(err, cases[i][1]);
    }
    assert_false(grd_exists("runs"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_SCRATCH_FOLDER(a_cell_is_the_run_that_train_makes),
        IN_SCRATCH_FOLDER(optimizers_share_weights_and_batches_at_a_seed),
        IN_SCRATCH_FOLDER(a_repeated_command_runs_only_what_is_new),
        IN_SCRATCH_FOLDER(a_killed_grid_ends_in_the_same_table),
        IN_SCRATCH_FOLDER(a_killed_grid_reports_the_runs_after_its_trials),
        IN_SCRATCH_FOLDER(tuning_never_looks_at_the_test_set),
        IN_SCRATCH_FOLDER(the_grid_goes_on_past_divergence_and_failure),
        IN_SCRATCH_FOLDER(flags_narrow_a_recipe_and_keep_its_settings),
        IN_SCRATCH_FOLDER(mistakes_are_refused_before_anything_is_written)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
