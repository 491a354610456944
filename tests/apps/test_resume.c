// No run is lost, and none drifts: kills, damage, other threads, and a machine that lets us down.
#include <gradus/optim.h>

#include "tests/support/program.h"

#include <signal.h>

static void assert_same_run(const char *a, const char *b) {
    char script[512] = "";
    grd_append(script, sizeof script,
               "cmp %s/model.safetensors %s/model.safetensors && cut -d, -f1-9 %s/metrics.csv >.a "
               "&& cut -d, -f1-9 %s/metrics.csv | cmp - .a",
               a, b, a, b);
    if (shell(script) != 0) FAIL("%s and %s differ: %s%s", a, b, out, err);
}

static void the_bits_do_not_depend_on_the_threads(void **) {
    write_idx_samples("grey", false);
    const char *const models[] = {"mlp", "vgg11", "resnet18"};
    for (int i = 0; i < 2 * GRD_COUNT(models); i++) {
        const int threads[] = {1, i % 2 ? 2 : 3, 8};
        for (int t = 0; t < GRD_COUNT(threads); t++) {
            gradus(0,
                   "train --data grey --model %s --precision %s --steps 2 --lr 0.01 --batch-size "
                   "24 --threads %d --out %d",
                   models[i / 2], i % 2 ? "bf16" : "fp32", threads[t], t);
            assert_same_run("0", (char[]){(char)('0' + t), '\0'});
        }
        assert_int_equal(shell("rm -r 0 1 2"), 0);
    }
}

static void killed_runs_resume_to_the_same_bytes(void **) {
    write_idx_samples("grey", false);
    dice d = {grd_key_for(0, "kills"), 0};
    for (int i = 0; grd_optimizers.at(i); i++) {
        char command[256] = "", calm[256] = "";
        grd_append(command, sizeof command,
                   "train --data grey --optimizer %s --epochs 4 --batch-size 10 --accumulate 2 "
                   "--augment crop --trace --out ",
                   grd_optimizers.at(i)->name);
        grd_append(calm, sizeof calm, "%scalm", command);
        grd_append(command, sizeof command, "run");
        gradus(0, "%s", calm);
        const int signal = PICK(&d, SIGKILL, SIGKILL, SIGTERM);
        assert_int_equal(gradus_until(signal, roll(&d, 2, 22), command), 128 + signal);
        assert_int_equal(gradus_until(SIGKILL, roll(&d, 1, 22), "train --resume run --threads 1"),
                         128 + SIGKILL);
        assert_int_equal(shell("mkdir elsewhere && mv run elsewhere/moved && cd elsewhere && "
                               "\"$gradus\" train --resume moved"),
                         0);
        assert_same_run("calm", "elsewhere/moved");
        assert_true(files_match("calm/trace.csv", "elsewhere/moved/trace.csv"));
        assert_int_equal(shell("rm -r calm elsewhere"), 0);
    }
}

#define FOUR_EPOCHS "train --data grey --epochs 4 --batch-size 20 --trace --optimizer "

// Leaves a checkpoint and the one before.
static void interrupt(const char *command) {
    assert_int_equal(gradus_until(SIGTERM, 18, command), 128 + SIGTERM);
    assert_contains(err, "To go on:\n  gradus train --resume run");
}

static void a_damaged_checkpoint_gives_way_to_the_one_before(void **) {
    write_idx_samples("grey", false);
    gradus(0, FOUR_EPOCHS "adam --out calm");
    interrupt(FOUR_EPOCHS "adam --out run");
    size_t size = 0;
    char *bytes = read_bytes("run/checkpoint.safetensors", &size);
    dice d = {grd_key_for(0, "damage"), 0};
    const size_t places[] = {0, 50, roll(&d, 60, 1000), roll(&d, 0, (int)size - 1), size - 1};
    for (int i = 0; i <= GRD_COUNT(places); i++) {
        assert_int_equal(shell("rm -rf copy && cp -r run copy"), 0);
        if (i < GRD_COUNT(places)) bytes[places[i]] ^= 1;
        write_bytes("copy/checkpoint.safetensors", bytes, size - (i == GRD_COUNT(places)));
        if (i < GRD_COUNT(places)) bytes[places[i]] ^= 1;
        gradus(0, "train --resume copy");
        assert_contains(err, "going on from the previous checkpoint");
        assert_same_run("calm", "copy");
    }
    free(bytes);
    assert_int_equal(shell("truncate -s 100 run/checkpoint.*safetensors"), 0);
    gradus(1, "train --resume run");
    assert_contains(err, "No other checkpoint is whole");
}

static void resuming_refuses_what_would_change_the_result(void **) {
    write_idx_samples("grey", false);
    assert_int_equal(shell("cp '" BUILD_FOLDER "/examples/rmsprop.so' ."), 0);
    interrupt(FOUR_EPOCHS "./rmsprop.so:alpha=0.9 --out run");
    assert_contains(err, "--resume run --optimizer ./rmsprop.so\n");
    gradus(2, "train --resume run");
    assert_contains(err, "only from the command line");
    const char *resume = "train --resume run --optimizer ./rmsprop.so";
    gradus(2, "%s --seed 1", resume);
    assert_contains(err, "seed was 0, and is now 1");
    gradus(2, "%s --lr 0.5", resume);
    assert_contains(err, "optimizer was");
    assert_int_equal(
        shell("cp -r run kept && sed -i 's/\"epochs\": 4/\"epochs\": 5/' run/config.json"), 0);
    gradus(2, "%s", resume);
    assert_contains(err, "epochs was 4, and is now 5");
    assert_int_equal(shell("cp kept/config.json run && cp -r grey moved && printf '\\1' | dd "
                           "of=grey/train-images-idx3-ubyte bs=1 seek=99 conv=notrunc"),
                     0);
    gradus(2, "%s", resume);
    assert_contains(err, "its data has changed");
    assert_int_equal(shell("flock run/metrics.csv \"$gradus\" train --resume run --optimizer "
                           "./rmsprop.so --data moved"),
                     1);
    assert_contains(err, "another process");
    assert_int_equal(shell("diff -r run kept"), 0);
    gradus(0, "%s --data moved", resume);
    assert_int_equal(shell("rm -r kept run/checkpoint.safetensors && cp -r run kept"), 0);
    gradus(0, "%s --data moved", resume);
    assert_int_equal(shell("diff -r run kept"), 0);
}

static void divergence_leaves_the_last_good_checkpoint(void **) {
    write_idx_samples("grey", false);
    gradus(3, "train --data grey --model mlp --schedule step:at=1,factor=1e30 --out run");
    assert_contains(err, "diverged at step");
    assert_int_equal(shell("head -c 2000 run/checkpoint.safetensors | grep -aq 'epochs_done..:1,'"),
                     0);
}

static void a_checkpoint_of_format_1_still_resumes(void **) {
    write_idx_samples("grey", false);
    assert_int_equal(
        shell("cp -r '" TESTS_FOLDER "/data/checkpoint-format-1' run && chmod -R u+w run"), 0);
    gradus(0, "train --resume run --data grey --json");
    assert_contains(err, ", from step ");
    const double loss = printed("test_loss");
    gradus(0, "train --recipe run/config.json --data grey --json");
    assert_near(loss, printed("test_loss"), 1e-5);
}

static void odd_runs_are_well_defined(void **) {
    write_idx_samples("grey", false);
    // A last batch of one on 1x1 maps, and images smaller than the model's stride.
    gradus(0, "train --data grey --model resnet8 --image-size 2 --train-size 9 --batch-size 8 "
              "--epochs 2");
    gradus(0, "train --data grey --model vgg11-bn --image-size 1 --train-size 3 --batch-size 500 "
              "--steps 2 --lr 0.001");
    assert_contains(err, "steps of 3 images");
    // One class, and a constant channel.
    assert_int_equal(shell("mkdir -p one/only && for i in 1 2 3 4 5; do printf 'P6 1 1 255 a%sb' "
                           "$i >one/only/$i.ppm; done"),
                     0);
    gradus(0, "train --data one --model mlp --out same --json");
    assert_true(printed("test_accuracy") == 100 && printed("test_loss") == 0);
    assert_file_contains("same/config.json", "\"std\": \"1,");
}

static void a_closed_pipe_or_a_full_disk_harms_nothing(void **) {
    write_idx_samples("grey", false);
    gradus(0, FOUR_EPOCHS "sgd --out calm");
    assert_int_equal(shell("\"$gradus\" " FOUR_EPOCHS "sgd --out piped 2>&1 | true"), 0);
    assert_same_run("calm", "piped");
    assert_int_equal(shell("\"$gradus\" list --json >/dev/full"), 1);
    assert_contains(err, "cannot write to standard output");

    interrupt(FOUR_EPOCHS "sgd --out run");
    assert_int_equal(shell("cp -r run kept; ulimit -f 100; \"$gradus\" train --resume run"), 1);
    assert_contains(err, "File too large");
    assert_true(files_match("run/checkpoint.safetensors", "kept/checkpoint.safetensors"));
    gradus(0, "train --resume run");
    assert_same_run("calm", "run");
}

static void too_much_for_memory_is_refused_with_what_fits(void **) {
    write_idx_samples("grey", false);
    gradus(1, "bench --model resnet110 --batch-size 1000000");
    assert_contains(err, " MB are available; --batch-size ");
    gradus(1, "train --data grey --model vgg19 --image-size 1000 --accumulate 2 --out never");
    assert_contains(err, "out of memory");
    assert_false(grd_exists("never"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_SCRATCH_FOLDER(the_bits_do_not_depend_on_the_threads),
        IN_SCRATCH_FOLDER(killed_runs_resume_to_the_same_bytes),
        IN_SCRATCH_FOLDER(a_damaged_checkpoint_gives_way_to_the_one_before),
        IN_SCRATCH_FOLDER(resuming_refuses_what_would_change_the_result),
        IN_SCRATCH_FOLDER(divergence_leaves_the_last_good_checkpoint),
        IN_SCRATCH_FOLDER(a_checkpoint_of_format_1_still_resumes),
        IN_SCRATCH_FOLDER(odd_runs_are_well_defined),
        IN_SCRATCH_FOLDER(a_closed_pipe_or_a_full_disk_harms_nothing),
        IN_SCRATCH_FOLDER(too_much_for_memory_is_refused_with_what_fits)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
