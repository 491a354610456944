// The public interface, as a program uses it.
#include <gradus/gradus.h>

#include "tests/support/program.h"

#include <locale.h>
#include <math.h>
#include <pthread.h>

typedef struct {
    const grd_dataset *data;
    grd_loader_options batches;
    grd_learner_options options;
    bool in_halves;
    const char *path;
    grd_error error;
} lesson;

// Evaluates after each epoch, as the command line does. Any thread may call it.
static void *teach(void *context) {
    lesson *l = context;
    grd_loader *loader = grd_loader_create(l->data, &l->batches, &l->error);
    l->options.loader = loader;
    grd_learner *learner = loader ? grd_learner_create(&l->options, &l->error) : NULL;
    for (int epoch = 0; learner && epoch < l->options.epochs; epoch++) {
        for (grd_batch batch; grd_loader_next(loader, &batch);)
            if (!l->in_halves)
                grd_learner_step(learner, batch, NULL, &l->error);
            else if (grd_learner_differentiate(learner, batch, NULL, &l->error))
                grd_learner_update(learner, &l->error);
        grd_learner_evaluate(learner, grd_batch_of_images(&l->data->test), NULL, &l->error);
    }
    if (learner) grd_learner_save(learner, l->path, &l->error);
    grd_learner_free(learner);
    grd_loader_free(loader);
    return NULL;
}

static grd_dataset *colour_samples(void) {
    write_cifar_samples("colour", 10);
    grd_dataset *data = grd_dataset_open("colour", NULL, &error);
    MUST(data);
    return data;
}

static void programs_in_two_threads_train_the_bits_of_the_command_line(void **) {
    grd_dataset *data = colour_samples();
    lesson lessons[] = {
        {data,
         {.batch_size = 48, .augment = "crop,flip", .seed = 3},
         {"resnet8", .batch_size = 24, .optimizer = "schedule-free", .epochs = 2, .seed = 3},
         .path = "first"},
        {data,
         {.batch_size = 64, .in_order = true},
         {"lenet", .optimizer = "sgdf", .groups = "biases:lr=0.1", .freeze = "conv1.*",
          .schedule = "step:at=1", .epochs = 3, .label_smoothing = 0.1},
         .in_halves = true,
         .path = "second"}};
    pthread_t other;
    assert_int_equal(pthread_create(&other, NULL, teach, &lessons[0]), 0);
    teach(&lessons[1]);
    pthread_join(other, NULL);
    for (int i = 0; i < 2; i++) assert_string_equal(lessons[i].error.message, "");

    gradus(0, "train --data colour --model resnet8 --batch-size 24 --accumulate 2 --optimizer "
              "schedule-free --epochs 2 --seed 3 --out one");
    gradus(0, "train --data colour --model lenet --batch-size 64 --no-shuffle --augment none "
              "--optimizer sgdf --group biases:lr=0.1 --freeze 'conv1.*' --schedule step:at=1 "
              "--epochs 3 --label-smoothing 0.1 --out two");
    assert_true(files_match("first", "one/model.safetensors"));
    assert_true(files_match("second", "two/model.safetensors"));
    grd_dataset_free(data);
}

static void a_decimal_comma_in_the_host_changes_nothing(void **) {
    grd_dataset *data = colour_samples();
    lesson l = {data, .options = {"lenet", .optimizer = "adam:lr=0.002", .epochs = 1},
                .path = "plain"};
    teach(&l);
    if (shell("localedef -i de_DE -f ISO-8859-1 ./comma") != 0) skip();
    grd_path here;
    assert_non_null(realpath(".", here.text));
    setenv("LOCPATH", here.text, 1);
    assert_non_null(setlocale(LC_ALL, "comma"));
    unsetenv("LOCPATH");
    assert_string_equal(localeconv()->decimal_point, ",");
    l.path = "other";
    teach(&l);
    setlocale(LC_ALL, "C");
    assert_string_equal(l.error.message, "");
    assert_true(files_match("plain", "other"));
    grd_dataset_free(data);
}

static grd_tensor *one_layer(grd_tensor *x, int classes, const void *context) {
    return grd_linear_layer(x, "fc", context ? *(const int *)context : classes, NULL);
}

enum { SAMPLES = 3, FEATURES = 5 * 2 * 3, CLASSES = 2 };
static const grd_learner_options tiny = {
    .network = one_layer, .input = {5, 2, 3}, .classes = CLASSES, .batch_size = SAMPLES};

static grd_batch tiny_batch(void) {
    static float values[SAMPLES * FEATURES];
    static const int labels[SAMPLES] = {1, 0, 1};
    for (int i = 0; i < SAMPLES * FEATURES; i++)
        values[i] = grd_random_normal(grd_key_for(0, "values"), i);
    return grd_batch_of_floats(values, labels, SAMPLES);
}

// With weights of zero, both classes have a probability of a half.
static void values_and_gradients_are_in_the_order_of_pytorch(void **) {
    grd_learner *learner = grd_learner_create(&tiny, &error);
    MUST(learner);
    const grd_batch batch = tiny_batch();
    grd_param *weight = grd_graph_find(grd_learner_graph(learner), "fc.weight"),
              *bias = grd_graph_find(grd_learner_graph(learner), "fc.bias");
    float numbers[CLASSES * FEATURES] = {}, logits[SAMPLES * CLASSES];
    grd_param_write(weight, weight->value, numbers);
    grd_param_write(bias, bias->value, numbers);
    grd_score score = {};
    MUST(grd_learner_differentiate(learner, batch, &score, &error));
    assert_near(grd_mean_loss(score), log(2), 1e-6);
    grd_param_read(weight, weight->grad, numbers);
    for (int i = 0; i < CLASSES * FEATURES; i++) {
        double expected = 0;
        for (int n = 0; n < SAMPLES; n++)
            expected += (0.5 - (batch.labels[n] == i / FEATURES)) *
                        batch.values[n * FEATURES + i % FEATURES] / SAMPLES;
        assert_near(numbers[i], expected, 1e-6);
    }

    grd_learner_scale_rates(learner, 0.5); // of SGD's 0.1
    MUST(grd_learner_update(learner, &error));
    MUST(grd_learner_predict(learner, grd_batch_of_floats(batch.values, NULL, SAMPLES), logits,
                             &error));
    double expected = bias->value[1];
    for (int i = 0; i < FEATURES; i++)
        expected -= 0.05 * numbers[FEATURES + i] * batch.values[2 * FEATURES + i];
    assert_near(logits[2 * CLASSES + 1], expected, 1e-6);
    grd_learner_free(learner);
}

static void a_network_of_ones_own_comes_back_from_its_file(void **) {
    grd_learner *learner = grd_learner_create(&tiny, &error);
    float before[SAMPLES * CLASSES], after[SAMPLES * CLASSES];
    MUST(learner && grd_learner_step(learner, tiny_batch(), NULL, &error) &&
         grd_learner_predict(learner, tiny_batch(), before, &error) &&
         grd_learner_save(learner, "weights", &error));
    grd_learner_free(learner);

    MUST_FAIL(grd_classifier_open("weights", NULL, &error), "written in C");
    gradus(2, "predict weights weights");
    assert_contains(err, "5x2x3 is not an image");
    const grd_classifier_options options = {.network = one_layer, .batch_size = 2};
    grd_classifier *classifier = grd_classifier_open("weights", &options, &error);
    MUST(classifier && grd_classify(classifier, tiny_batch(), after, &error));
    for (int i = 0; i < SAMPLES * CLASSES; i++) assert_near(after[i], before[i], 1e-6);
    assert_string_equal(grd_class_name(classifier, 1), "1");
    MUST_FAIL(grd_classify_file(classifier, "cat.png", after, &error), "at most 4 channels");
    grd_classifier_free(classifier);
}

static grd_tensor *nothing(grd_tensor *x, int, const void *context) { return context ? x : NULL; }

static void wrong_options_are_refused(void **) {
#define FLAT .input = {2, 1, 1}, .classes = 2
    const struct {
        grd_learner_options options;
        const char *words;
    } cases[] = {{{FLAT}, "needs a model"},
                 {{.model = "mlp"}, "needs its input and classes"},
                 {{"mlp", one_layer, FLAT}, "not both"},
                 {{"mpl", FLAT}, "did you mean 'mlp'?"},
                 {{"mlp", FLAT, .optimizer = "adam:beta1=2"}, "beta1: 2 is outside"},
                 {{"mlp", FLAT, .optimizer = "./evil.so"}, "not as a path"},
                 {{"mlp", FLAT, .groups = "head:optimizer=./evil.so"}, "a plug-in runs code"},
                 {{"mlp", FLAT, .schedule = "cosine"}, "needs a length"},
                 {{"mlp", FLAT, .optimizer = "sgd:schedule=linear"}, "needs a length"},
                 {{"mlp", FLAT, .batch_size = -1}, "batch-size"},
                 {{"mlp", .input = {2, 0, 1}, .classes = 2}, "outside the limits"},
                 {{"resnet8", FLAT, .optimizer = "schedule-free"}, "needs a loader"},
                 {{.network = nothing, FLAT}, "returned no tensor"},
                 {{.network = nothing, .context = "", FLAT}, "nothing to train"},
                 {{.network = one_layer, .context = &(int){3}, FLAT}, "2 classes need 2x1x1"}};
    for (int i = 0; i < GRD_COUNT(cases); i++)
        MUST_FAIL(grd_learner_create(&cases[i].options, &error), cases[i].words);
}

static void wrong_calls_are_refused(void **) {
    grd_dataset *data = colour_samples();
    MUST_FAIL(grd_loader_create(data, &(grd_loader_options){.augment = "flop"}, &error), "'flip'");
    grd_learner_options options = tiny;
    options.steps = 1;
    grd_learner *learner = grd_learner_create(&options, &error);
    MUST(learner);
    const grd_batch good = tiny_batch();
    const struct {
        grd_batch batch;
        const char *words;
    } cases[] = {{grd_batch_part(good, SAMPLES, 1), "no samples"},
                 {grd_batch_of_floats(good.values, NULL, 1), "no labels"},
                 {grd_batch_of_floats(good.values, (int[]){0, 2}, 2), "sample 1 has the label 2"},
                 {grd_batch_of_floats(good.values, (int[4]){}, 4), "made for 3"},
                 {grd_batch_of_images(&data->test), "are 3x32x32, and the network takes 5x2x3"}};
    for (int i = 0; i < GRD_COUNT(cases); i++)
        MUST_FAIL(grd_learner_step(learner, cases[i].batch, NULL, &error), cases[i].words);
    MUST_FAIL(grd_learner_update(learner, &error), "fresh gradients");
    MUST(grd_learner_step(learner, good, NULL, &error));
    MUST_FAIL(grd_learner_step(learner, good, NULL, &error), "has ended after its 1 steps");
    grd_graph_params(grd_learner_graph(learner))->value[1] = NAN;
    MUST_FAIL(grd_learner_save(learner, "weights", &error), "diverged");
    assert_false(grd_exists("weights"));
    grd_learner_free(learner);
    grd_dataset_free(data);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_SCRATCH_FOLDER(programs_in_two_threads_train_the_bits_of_the_command_line),
        IN_SCRATCH_FOLDER(a_decimal_comma_in_the_host_changes_nothing),
        cmocka_unit_test(values_and_gradients_are_in_the_order_of_pytorch),
        IN_SCRATCH_FOLDER(a_network_of_ones_own_comes_back_from_its_file),
        cmocka_unit_test(wrong_options_are_refused),
        IN_SCRATCH_FOLDER(wrong_calls_are_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
