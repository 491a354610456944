// The parts of the recipe cifar10-94.
#include <gradus/gradus.h>

#include "tests/support/program.h"

#include <math.h>

enum { SIDE = 32, PIXELS = SIDE * SIDE, CLASSES = 10 };

typedef struct {
    grd_dataset *data;
    grd_loader *loader;
    grd_learner *learner;
} parts;

static const grd_normalisation as_bytes = {{0}, {1 / 255.0, 1 / 255.0, 1 / 255.0}};

static parts open_parts(grd_loader_options batches, grd_learner_options options) {
    write_cifar_samples("colour", CLASSES);
    parts p = {.data = grd_dataset_open("colour", NULL, &error)};
    MUST(p.data && (p.loader = grd_loader_create(p.data, &batches, &error)));
    options.loader = p.loader;
    options.model = "airbench:widths=32/16";
    MUST(p.learner = grd_learner_create(&options, &error));
    return p;
}

static void close_parts(parts p) {
    grd_learner_free(p.learner);
    grd_loader_free(p.loader);
    grd_dataset_free(p.data);
}

// In PyTorch's order.
static void read_param(parts p, const char *name, float *values) {
    const grd_param *param = grd_graph_find(grd_learner_graph(p.learner), name);
    grd_param_read(param, param->value, values);
}

static int reflected(int at) { return at < 0 ? -at : at >= SIDE ? 2 * (SIDE - 1) - at : at; }

// With unit eigenvectors v, a filter is v / sqrt(eigenvalue + 5e-4). So its outputs have the mean
// square 1 - 5e-4 * |filter|^2, and none in common with another's.
static void the_stem_whitens_and_the_other_filters_pass_channels_on(void **) {
    const parts p = open_parts(
        (grd_loader_options){},
        (grd_learner_options){.normalisation = &(grd_normalisation){{0.5, 0.5, 0.5}, {1, 1, 1}}});
    float stem[24][12], filters[32][24][9];
    read_param(p, "whiten.weight", (float *)stem);
    double moments[12][12] = {};
    for (int patch = 0; patch < SAMPLE_TRAIN * 31 * 31; patch++) {
        double outputs[12] = {};
        for (int i = 0; i < 12; i++) {
            const int byte =
                p.data->train.pixels[(patch / 961 * 3 + i / 4) * PIXELS +
                                     (patch / 31 % 31 + i / 2 % 2) * SIDE + patch % 31 + i % 2];
            for (int k = 0; k < 12; k++) outputs[k] += stem[k][i] * (byte / 255.0 - 0.5);
        }
        for (int i = 0; i < 144; i++)
            moments[i / 12][i % 12] += outputs[i / 12] * outputs[i % 12] / (SAMPLE_TRAIN * 961);
    }
    for (int k = 0; k < 12; k++)
        for (int i = 0; i < 12; i++) {
            double product = 0;
            for (int j = 0; j < 12; j++) product += stem[k][j] * stem[i][j];
            assert_near(moments[k][i] + 5e-4 * product, k == i, 1e-5);
            assert_near(stem[k + 12][i], -stem[k][i], 0);
        }

    read_param(p, "layers.1.conv1.weight", (float *)filters);
    for (int i = 0; i < 24 * 24 * 9; i++)
        assert_near(filters[i / 216][i / 9 % 24][i % 9], i / 216 == i / 9 % 24 && i % 9 == 4, 0);
    assert_true(filters[24][0][0] != 0);
    close_parts(p);
}

// 50 views: 5 shifts down, by 5 to the right, by the mirror. -1 for none of them.
static int view_of(const float *values, int image) {
    for (int view = 0; view < 50; view++) {
        bool same = true;
        for (int i = 0; same && i < PIXELS; i++) {
            const int x = view % 2 ? SIDE - 1 - i % SIDE : i % SIDE;
            same = lroundf(values[3 * i + 1]) == sample_pixel(image, 1,
                                                              reflected(i / SIDE + view / 10 - 2),
                                                              reflected(x + view / 2 % 5 - 2));
        }
        if (same) return view;
    }
    return -1;
}

static void crops_reflect_and_flips_alternate(void **) {
    const parts p =
        open_parts((grd_loader_options){1, "reflected-crop,alternating-flip", .in_order = true},
                   (grd_learner_options){});
    const grd_device device = best_device();
    int seen[50] = {}, mirrored[SAMPLE_TRAIN];
    for (int epoch = 0; epoch < 3; epoch++)
        for (grd_batch batch; grd_loader_next(p.loader, &batch);) {
            float values[3 * PIXELS];
            grd_batch_fill(&device, batch, p.data->train.shape, &as_bytes, values, NULL);
            const int view = view_of(values, batch.first);
            if (view < 0) FAIL("image %d is no view of itself", batch.first);
            assert_true(epoch == 0 || view % 2 != mirrored[batch.first]);
            mirrored[batch.first] = view % 2;
            seen[view]++;
        }
    for (int view = 0; view < 50; view++) assert_in_range(seen[view], 1, 30);
    close_parts(p);
}

static void six_views_have_their_published_weights(void **) {
    const parts plain = open_parts((grd_loader_options){}, (grd_learner_options){});
    const parts viewing =
        open_parts((grd_loader_options){}, (grd_learner_options){.tta = "flip,shift"});
    static float views[6][3][SIDE][SIDE];
    for (int i = 0; i < 6 * 3 * PIXELS; i++) {
        const int view = i / PIXELS / 3, c = i / PIXELS % 3, y = i / SIDE % SIDE, x = i % SIDE;
        const int shift = (const int[]){0, -1, 1}[view / 2];
        views[view][c][y][x] =
            (float)sample_pixel(0, c, reflected(y + shift),
                                reflected((view % 2 ? SIDE - 1 - x : x) + shift)) /
            99;
    }
    float each[6][CLASSES], mean[CLASSES];
    MUST(grd_learner_predict(plain.learner, grd_batch_of_floats((float *)views, NULL, 6),
                             (float *)each, &error));
    MUST(grd_learner_predict(viewing.learner, grd_batch_of_floats((float *)views, NULL, 1), mean,
                             &error));
    double expected[CLASSES] = {};
    for (int i = 0; i < 6 * CLASSES; i++)
        expected[i % CLASSES] += each[i / CLASSES][i % CLASSES] / (i < 2 * CLASSES ? 4 : 8);
    assert_near(relative_error(mean, expected, CLASSES), 0, 1e-5);
    close_parts(plain);
    close_parts(viewing);
}

static void a_group_keeps_its_own_schedule_and_filters_are_rescaled(void **) {
    const parts p = open_parts(
        (grd_loader_options){.batch_size = 8},
        (grd_learner_options){
            .optimizer = "muon:lr=0,rescale=true",
            .groups = "whiten.bias:optimizer=sgd,momentum=0,weight-decay=0,schedule=linear:end=2",
            .schedule = "constant",
            .steps = 4});
    const grd_graph *graph = grd_learner_graph(p.learner);
    const grd_param *bias = grd_graph_find(graph, "whiten.bias"),
                    *filters = grd_graph_find(graph, "layers.2.conv1.weight");
    const double rates[] = {0.1, 0.05, 0, 0};
    for (int step = 0; step < GRD_COUNT(rates); step++) {
        grd_batch batch;
        MUST(grd_loader_next(p.loader, &batch) &&
             grd_learner_differentiate(p.learner, batch, NULL, &error));
        const double expected = bias->value[0] - rates[step] * bias->grad[0];
        assert_true(fabsf(bias->grad[0]) > 1e-5);
        MUST(grd_learner_update(p.learner, &error));
        assert_near(bias->value[0], expected, 3e-8);
    }
    double squares = 0;
    for (size_t i = 0; i < filters->size; i++) squares += filters->value[i] * filters->value[i];
    assert_near(squares, 16, 1e-4);
    assert_near(grd_graph_find(graph, "layers.1.norm1.weight")->value[0], 1, 0);
    close_parts(p);
}

static void the_recipe_learns_resumes_and_is_evaluated_as_it_was_judged(void **) {
    write_cifar_samples("cifar-10-batches-bin", CLASSES);
    const char *run = "train --recipe cifar10-94 --data-dir . --model airbench:widths=32/32/256 "
                      "--batch-size 50 --epochs 4 --json";
    gradus(0, "%s --out calm", run);
    const double loss = printed("test_loss"), plain = printed("test_accuracy_without_tta");
    assert_true(printed("test_accuracy") > 90);
    gradus(0, "eval calm --json");
    assert_near(printed("test_loss"), loss, 1e-6);
    gradus(0, "eval calm --tta none --json");
    assert_true(printed("test_accuracy") == plain && printed("test_loss") != loss);

    char rough[256] = "";
    grd_append(rough, sizeof rough, "%s --out rough", run);
    assert_int_equal(gradus_until(15, 3, rough), 128 + 15);
    gradus(0, "train --resume rough");
    assert_true(files_match("calm/model.safetensors", "rough/model.safetensors"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_SCRATCH_FOLDER(the_stem_whitens_and_the_other_filters_pass_channels_on),
        IN_SCRATCH_FOLDER(crops_reflect_and_flips_alternate),
        IN_SCRATCH_FOLDER(six_views_have_their_published_weights),
        IN_SCRATCH_FOLDER(a_group_keeps_its_own_schedule_and_filters_are_rescaled),
        IN_SCRATCH_FOLDER(the_recipe_learns_resumes_and_is_evaluated_as_it_was_judged)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
