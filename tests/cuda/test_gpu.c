// Whole runs on the GPU, against the CPU. Without $GRADUS_TEST_CUDA, only its absence is tested.
#include <gradus/gradus.h>

#include "datasets/loader.h"
#include "src/op.h"
#include "tests/support/program.h"

#include <signal.h>

static void a_missing_gpu_is_named_before_anything_is_fetched_or_written(void **) {
    static const char *const commands[] = {
        "CUDA_VISIBLE_DEVICES= \"$gradus\" train --data mnist --data-dir . --device cuda --out run",
        "CUDA_VISIBLE_DEVICES= \"$gradus\" compare --data mnist --data-dir . --device cuda --out "
        "run"};
    for (int i = 0; i < GRD_COUNT(commands); i++) {
        assert_int_equal(shell(commands[i]), GRD_HAS_CUDA ? 1 : 2);
        assert_contains(err, GRD_HAS_CUDA ? "driver" : "-DGRADUS_CUDA=ON");
        assert_false(grd_exists("run"));
    }
}

static void it_makes_the_same_images(void **) {
    enum { COUNT = GRD_GPU_IMAGES + 9 };
    static const char *const augments[] = {"none", "crop,flip", "resized-crop,flip,cutout",
                                           "reflected-crop,alternating-flip,cutout"};
    const grd_device device = best_device();
    const grd_shape shape = {3, 11, 7};
    const size_t size = grd_shape_size(shape) * COUNT;
    const grd_normalisation n = {{0.4, 0.5, 0.6}, {0.2, 0.3, 0.1}};
    grd_dataset *dataset = allocate(1, sizeof *dataset);
    *dataset = (grd_dataset){.train = {shape, COUNT, .pixels = allocate(size, 1),
                                       .labels = allocate(COUNT, sizeof(int))},
                             .classes = 2};
    for (size_t i = 0; i < size; i++)
        dataset->train.pixels[i] = (uint8_t)grd_random_bits((grd_key){1}, i);
    grd_pages made = {};
    float *expected = allocate(size, sizeof *expected);
    assert_true(device.gpu->mirror(dataset->train.pixels, size, true));
    MUST(grd_pages_alloc_on(device.gpu, &made, sizeof(float) * (size + COUNT), false, "images",
                            &error));
    for (int i = 0; i < GRD_COUNT(augments); i++) {
        grd_loader *loader =
            grd_loader_create(dataset, &(grd_loader_options){.augment = augments[i]}, &error);
        MUST(loader);
        grd_batch_fill(&device, grd_loader_epoch(loader), shape, &n, expected, NULL);
        grd_batch_send(&device, grd_loader_epoch(loader), shape, &n, made.data,
                       (float *)made.data + size);
        assert_memory_not_equal(made.data, expected,
                                sizeof(float) * size); // the host did not make them
        grd_pages_fetch(&made);
        assert_memory_equal(made.data, expected, sizeof(float) * size);
        grd_loader_free(loader);
    }
    device.gpu->unmirror(dataset->train.pixels);
    grd_pages_free(&made);
    free(expected);
    free(dataset->train.pixels);
    free(dataset->train.labels);
    free(dataset);
}

typedef struct {
    grd_shape input;
    int channels, stride, batch;
} block;

// A residual block's output, and the gradients of its input and parameters. For free().
enum { RESULTS = 3 };
static void run_block(const grd_device *device, grd_precision precision, block b,
                      float *results[RESULTS], size_t counts[RESULTS]) {
    grd_graph *graph = grd_graph_create(&error);
    grd_tensor *input = grd_input(graph, b.input, true);
    grd_tensor *x = grd_norm_layer(
        grd_conv_layer(input, "a", (grd_conv_options){b.channels, 3, b.stride, .padding = 1}),
        "bn1");
    grd_tensor *y =
        grd_conv_layer(grd_gelu(x), "b", (grd_conv_options){b.channels, 3, 1, .padding = 1});
    y = grd_conv_layer(grd_gelu(grd_norm_layer(y, "bn2")), "c",
                       (grd_conv_options){b.channels, 3, 1, .padding = 1});
    const grd_tensor *output = grd_add(x, y);
    MUST(grd_graph_finish(graph, device, 1, &error));
    grd_plan *plan = grd_plan_create(
        device, &output, 1, (grd_plan_options){b.batch, true, .precision = precision}, &error);
    MUST(plan);
    counts[0] = grd_shape_size(output->shape) * b.batch;
    counts[1] = grd_shape_size(b.input) * b.batch;
    for (size_t i = 0; i < counts[1]; i++)
        grd_plan_values(plan, input)[i] = grd_random_normal((grd_key){1}, i);
    grd_plan_forward(plan, b.batch, 0);
    for (size_t i = 0; i < counts[0]; i++)
        grd_plan_gradient(plan, output)[i] = grd_random_normal((grd_key){2}, i);
    grd_plan_backward(plan);
    const grd_param *first = grd_graph_params(graph);
    counts[2] = first->size;
    const float *const values[RESULTS] = {grd_plan_values(plan, output),
                                          grd_plan_gradient(plan, input), first->grad};
    for (int i = 0; i < RESULTS; i++)
        results[i] =
            memcpy(allocate(counts[i], sizeof(float)), values[i], sizeof(float) * counts[i]);
    grd_plan_free(plan);
    grd_graph_free(graph);
}

// These are too large for the reference, and reach the widest tiles and the longest sums.
static void blocks_of_full_size_match_the_cpu(void **state) {
    (void)state;
    static const block blocks[] = {{{3, 32, 32}, 16, 1, 128},  {{16, 31, 33}, 32, 2, 127},
                                   {{64, 32, 32}, 64, 1, 130}, {{64, 31, 31}, 136, 2, 128},
                                   {{256, 8, 8}, 512, 2, 128}, {{128, 16, 16}, 256, 2, 128}};
    grd_device cpu;
    const grd_device gpu = best_device();
    MUST(grd_device_open(&cpu, 0, &error));
    for (int i = 0; i < GRD_COUNT(blocks); i++) {
        float *on_cpu[RESULTS], *on_gpu[RESULTS];
        size_t counts[RESULTS];
        run_block(&cpu, GRD_FP32, blocks[i], on_cpu, counts);
        for (grd_precision precision = GRD_FP32; precision <= GRD_BF16; precision++) {
            run_block(&gpu, precision, blocks[i], on_gpu, counts);
            for (int r = 0; r < RESULTS; r++) {
                double *expected = allocate(counts[r], sizeof *expected);
                for (size_t j = 0; j < counts[r]; j++) expected[j] = on_cpu[r][j];
                const double miss = relative_error(on_gpu[r], expected, counts[r]);
                print_message("block %d, result %d: off by %.2g\n", i, r, miss);
                assert_near(miss, 0, precision == GRD_BF16 ? 1e-2 : 2e-5);
                free(expected);
                free(on_gpu[r]);
            }
        }
        for (int r = 0; r < RESULTS; r++) free(on_cpu[r]);
    }
}

// Three steps, the last on a smaller batch. Returns the losses in training and in evaluation.
static void train_briefly(grd_learner_options options, double losses[2]) {
    grd_dataset *dataset = grd_dataset_open("colour", NULL, &error);
    MUST(dataset);
    grd_loader *loader =
        grd_loader_create(dataset, &(grd_loader_options){72, .augment = "crop,flip"}, &error);
    options.loader = loader;
    grd_learner *learner = grd_learner_create(&options, &error);
    MUST(learner);
    grd_score scores[2] = {};
    for (grd_batch batch; grd_loader_next(loader, &batch);)
        MUST(grd_learner_step(learner, batch, &scores[0], &error));
    MUST(grd_learner_evaluate(learner, grd_batch_of_images(&dataset->test), &scores[1], &error));
    for (int i = 0; i < 2; i++) losses[i] = grd_mean_loss(scores[i]);
    grd_learner_free(learner);
    grd_loader_free(loader);
    grd_dataset_free(dataset);
}

static void every_family_of_models_follows_the_cpu(void **) {
    write_cifar_samples("colour", 10);
    static const struct {
        const char *model, *optimizer, *tta, *freeze;
        double label_smoothing;
        int batch_size;
    } cases[] = {{"mlp", .optimizer = "muon:lr=0.002"},
                 {"lenet", .optimizer = "sam:lr=0.01,clip=1", .batch_size = 30},
                 {"resnet8", .optimizer = "schedule-free:lr=1e-4", .tta = "flip,shift"},
                 {"resnet18", .optimizer = "sgdf:lr=0.001"},
                 {"resnet50", .optimizer = "sgd:lr=1e-5", .freeze = "body"},
                 {"vgg11", .optimizer = "sgd:lr=0.001"},
                 {"vgg11-bn", .optimizer = "sgd:lr=0.001"},
                 {"densenet121", .optimizer = "sgd:lr=1e-4", .batch_size = 36},
                 {"airbench", .optimizer = "sgd:lr=0.001", .label_smoothing = 0.2}};
    for (int i = 0; i < GRD_COUNT(cases); i++) {
        grd_learner_options options = {cases[i].model,
                                       .optimizer = cases[i].optimizer,
                                       .tta = cases[i].tta,
                                       .freeze = cases[i].freeze,
                                       .label_smoothing = cases[i].label_smoothing,
                                       .batch_size = cases[i].batch_size};
        double on_cpu[2], on_gpu[2];
        train_briefly(options, on_cpu);
        options.device = "cuda";
        for (options.precision = GRD_FP32; options.precision <= GRD_BF16; options.precision++) {
            train_briefly(options, on_gpu);
            for (int phase = 0; phase < 2; phase++) {
                print_message("%s: %.7f against %.7f\n", options.model, on_gpu[phase],
                              on_cpu[phase]);
                assert_near(on_gpu[phase] / on_cpu[phase], 1,
                            options.precision == GRD_BF16 ? 2e-2 : 1e-3);
            }
        }
    }
}

#define RUN                                                                                        \
    "train --data colour --model resnet8 --optimizer adam --epochs 4 --batch-size 24 --trace "

static void a_run_repeats_and_resumes_bit_for_bit(void **) {
    write_cifar_samples("colour", 10);
    static const char *const commands[] = {RUN "--device cuda --out run",
                                           RUN "--device cuda --precision bf16 --out run"};
    for (int i = 0; i < GRD_COUNT(commands); i++) {
        gradus(0, "%s", commands[i]);
        assert_int_equal(shell("rm -rf calm && mv run calm"), 0);
        assert_int_equal(gradus_until(SIGTERM, 18, commands[i]), 128 + SIGTERM);
        assert_contains(err, "--resume run --device cuda");
        gradus(0, "train --resume run --device cuda");
        assert_true(files_match("calm/model.safetensors", "run/model.safetensors"));
        assert_true(files_match("calm/trace.csv", "run/trace.csv"));
        assert_int_equal(shell("rm -r run"), 0);
    }
}

static void checkpoints_and_weights_move_between_devices(void **) {
    write_cifar_samples("colour", 10);
    gradus(0, RUN "--lr 1e-4 --json --out calm");
    const double expected = printed("test_loss");
    assert_int_equal(gradus_until(SIGTERM, 12, RUN "--lr 1e-4 --out run"), 128 + SIGTERM);
    assert_int_equal(gradus_until(SIGTERM, 15, "train --resume run --device cuda"), 128 + SIGTERM);
    assert_file_contains("run/summary.json", "\"gpu\"");
    gradus(0, "train --resume run --json");
    assert_near(printed("test_loss") / expected, 1, 1e-3);
    gradus(0, "eval calm --device cuda --json");
    assert_near(printed("test_loss") / expected, 1, 2e-5);
}

static void jobs_share_the_gpu_without_changing_a_bit(void **) {
    write_idx_samples("grey", false);
    for (int jobs = 1; jobs <= 3; jobs += 2)
        gradus(0,
               "compare --data grey --optimizer sgd,optema-m --seeds 2 --epochs 2 --batch-size 32 "
               "--device cuda --jobs %d --out %d",
               jobs, jobs);
    assert_int_equal(
        shell("cd 1 && set -- $(find . -name model.safetensors) && [ $# = 4 ] && for f; do "
              "cmp $f ../3/$f && grep gpu $(dirname $f)/summary.json || exit; done"),
        0);
}

// An argument picks tests by a pattern of their names.
int main(int count, char **arguments) {
    if (count > 1) cmocka_set_test_filter(arguments[1]);
    const struct CMUnitTest without[] = {
        IN_SCRATCH_FOLDER(a_missing_gpu_is_named_before_anything_is_fetched_or_written)};
    const struct CMUnitTest with[] = {
        cmocka_unit_test(it_makes_the_same_images),
        cmocka_unit_test(blocks_of_full_size_match_the_cpu),
        IN_SCRATCH_FOLDER(every_family_of_models_follows_the_cpu),
        IN_SCRATCH_FOLDER(a_run_repeats_and_resumes_bit_for_bit),
        IN_SCRATCH_FOLDER(checkpoints_and_weights_move_between_devices),
        IN_SCRATCH_FOLDER(jobs_share_the_gpu_without_changing_a_bit)};
    return best_device().gpu ? cmocka_run_group_tests(with, NULL, NULL)
                             : cmocka_run_group_tests(without, NULL, NULL);
}
