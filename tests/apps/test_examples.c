// What ships beside the program: the examples, the shared library, the man page and completion.
#include "tests/support/program.h"

#define EXAMPLE(name) "'" BUILD_FOLDER "/examples/" name "' "

// The last number on standard output.
static double last_percentage(void) { return strtod(strrchr(out, ' '), NULL); }

static void the_training_examples_learn(void **) {
    write_idx_samples("grey", true);
    const char *const scripts[] = {EXAMPLE("train_mlp") "grey", EXAMPLE("custom_op"),
                                   EXAMPLE("custom_optimizer") "grey"};
    for (int i = 0; i < GRD_COUNT(scripts); i++) {
        assert_int_equal(shell(scripts[i]), 0);
        assert_near(last_percentage(), 100, 5);
    }
    assert_int_equal(shell(EXAMPLE("train_mlp") "no/such"), 1);
    assert_contains(err, "no/such");
}

static void the_residual_example_saves_its_network(void **) {
    write_idx_samples("grey", true);
    assert_int_equal(shell(EXAMPLE("residual") "grey weights"), 0);
    assert_contains(out, "the stem's gradient");

    gradus(2, "eval weights --data grey");
    assert_contains(err, "written in C");
}

// $PYTHON names an interpreter that has PyTorch.
static void pytorch_agrees_with_the_residual_example(void **) {
    if (!getenv("PYTHON")) skip();
    write_idx_samples("grey", true);
    assert_int_equal(shell(EXAMPLE("residual") "grey weights"), 0);
    const double ours = last_percentage();
    if (shell("\"$PYTHON\" '" TESTS_FOLDER "/../examples/load_weights.py' weights grey") != 0)
        FAIL("%s", err);
    assert_near(last_percentage(), ours, 0);
}

static void the_inference_example_agrees_with_predict(void **) {
    write_cifar_samples("colour", 10);
    gradus(0, "train --data colour --model lenet --epochs 2 --batch-size 20 --lr 0.01 --out run");
    assert_int_equal(shell("cp '" TESTS_FOLDER "'/data/pictures/*.png . && \"$gradus\" predict run "
                           "*.png >expected && " EXAMPLE("classify") "run *.png | cmp - expected"),
                     0);
    assert_int_equal(shell(EXAMPLE("classify") "run run/config.json"), 1);
    assert_contains(err, "cannot read run/config.json");
}

static void the_shared_library_exports_the_public_headers_alone(void **) {
    assert_int_equal(shell("cat '" TESTS_FOLDER
                           "'/../include/gradus/*.h | grep -o 'grd_[a-z0-9_]*' "
                           ">public && nm -D --defined-only '" BUILD_FOLDER "/libgradus.so' | "
                           "awk '$3 !~ /^__odr_asan/ {print $3}' >exported && "
                           "grep -qx grd_learner_step exported && ! grep -vxFf public exported"),
                     0);
}

static void the_man_page_has_every_flag(void **) {
    assert_int_equal(
        shell("\"$gradus\" manual | sed 's/\\\\-/-/g' >page && for c in $(\"$gradus\" complete "
              "'gradus '); do grep -qx \".SS $c\" page || exit; \"$gradus\" $c --help; done | "
              "grep -o '^  --[a-z-]*' | sort -u | while read -r f; do grep -q -e \"^$f \" page || "
              "echo $f; done"),
        0);
    assert_string_equal(out, "--help\n");
}

static void lines_are_completed_from_the_tables(void **) {
    const char *const cases[][2] = {
        {"tr", "train\n"},
        {"help ben", "bench\n"},
        {"train --label", "--labels\n--label-smoothing\n"},
        {"train --data  cifar", "cifar10\ncifar100\n"},
        {"train --precision=", "--precision=fp32\n--precision=bf16\n"},
        {"train --augment crop,cu", "crop,cutout\n"},
        {"compare --optimizer sgd,optema", "sgd,optema-m\nsgd,optema-v\n"},
        {"compare --optimizer sgd:lr=1,adam:lr=1,beta", "sgd:lr=1,adam:lr=1,beta1=\n"
                                                        "sgd:lr=1,adam:lr=1,beta2=\n"},
        {"bench --model mlp:", "mlp:hidden=\n"},
        {"list mod", "models\n"},
        {"inspect --data-dir ", ""},
        {"nonsense --", ""}};
    for (int i = 0; i < GRD_COUNT(cases); i++) {
        gradus(0, "complete 'gradus %s'", cases[i][0]);
        assert_string_equal(out, cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_SCRATCH_FOLDER(the_training_examples_learn),
        IN_SCRATCH_FOLDER(the_residual_example_saves_its_network),
        IN_SCRATCH_FOLDER(pytorch_agrees_with_the_residual_example),
        IN_SCRATCH_FOLDER(the_inference_example_agrees_with_predict),
        IN_SCRATCH_FOLDER(the_shared_library_exports_the_public_headers_alone),
        IN_SCRATCH_FOLDER(the_man_page_has_every_flag),
        IN_SCRATCH_FOLDER(lines_are_completed_from_the_tables)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
