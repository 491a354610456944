#include <gradus/nn.h>
#include <gradus/plan.h>
#include <gradus/weights.h>

#include "tests/support/support.h"

#include <math.h>

typedef struct {
    grd_graph *graph;
    const grd_tensor *images, *logits;
} model;

static model build(const char *text, grd_shape shape, int classes) {
    grd_spec spec;
    MUST(grd_spec_parse(&spec, &grd_models, text, &error));
    grd_graph *graph = grd_graph_create(&error);
    grd_tensor *images = grd_input(graph, shape, false);
    return (model){graph, images, grd_model_build(&spec, images, classes)};
}

static model finished(const char *text, grd_shape shape, uint64_t seed) {
    const grd_device device = best_device();
    const model m = build(text, shape, 10);
    MUST(grd_graph_finish(m.graph, &device, seed, &error));
    return m;
}

static const grd_param *find(const model *m, const char *name) {
    for (const grd_param *p = grd_graph_params(m->graph); p; p = p->next)
        if (strcmp(p->name, name) == 0) return p;
    FAIL("there is no %s", name);
}

// The ImageNet counts are those in torchvision's documentation.
static void sizes_and_names_are_pytorchs(void **) {
    const grd_shape mnist = {1, 28, 28}, cifar = {3, 32, 32}, imagenet = {3, 224, 224};
    const struct {
        const char *text;
        grd_shape shape;
        int classes;
        size_t size;
        const char *name;
    } cases[] = {
        {"mlp", mnist, 10, 535818, "fc3.bias"},
        {"mlp:hidden=7", mnist, 10, 5575, "fc2.weight"},
        {"lenet", mnist, 10, 61706, "conv2.bias"},
        {"resnet20", cifar, 10, 269722, "layer3.2.bn2.running_var"},
        {"resnet110", cifar, 10, 1727962, "layer1.17.conv1.weight"},
        {"resnet18", cifar, 10, 11173962, "layer2.0.downsample.1.weight"},
        {"resnet18", imagenet, 1000, 11689512, "fc.bias"},
        {"resnet34", imagenet, 1000, 21797672, "layer3.5.conv2.weight"},
        {"resnet50", imagenet, 1000, 25557032, "layer1.0.downsample.1.bias"},
        {"densenet121", imagenet, 1000, 7978856, "features.denseblock3.denselayer24.conv2.weight"},
        {"densenet161", imagenet, 1000, 28681000, "features.transition3.norm.bias"},
        {"vgg11", cifar, 10, 9750922, "classifier.4.weight"},
        {"vgg11:head=cifar100", cifar, 100, 9797092, "classifier.3.weight"},
        {"vgg11-bn", mnist, 10, 9229962, "features.26.bias"},
        {"vgg16", imagenet, 1000, 138357544, "features.28.weight"},
        {"vgg19-bn", imagenet, 1000, 143678248, "classifier.6.bias"}};
    for (int i = 0; i < GRD_COUNT(cases); i++) {
        const model m = build(cases[i].text, cases[i].shape, cases[i].classes);
        assert_int_equal(grd_graph_size(m.graph), cases[i].size);
        find(&m, cases[i].name);
        grd_graph_free(m.graph);
    }
}

static void every_model_adapts_to_any_image(void **) {
    const grd_shape shapes[] = {{1, 1, 1}, {4, 3, 50}, {1, 28, 28}, {3, 65, 33}};
    for (int i = 0; grd_models.at(i); i++)
        for (int s = 0; s < GRD_COUNT(shapes); s++) {
            const model m = build(grd_models.at(i)->name, shapes[s], 7);
            assert_non_null(m.logits);
            assert_int_equal(grd_shape_size(grd_tensor_shape(m.logits)), 7);
            grd_graph_free(m.graph);
        }
}

static double deviation(const grd_param *p) {
    double squares = 0;
    for (size_t i = 0; i < p->size; i++) squares += p->value[i] * p->value[i];
    return sqrt(squares / (double)p->size);
}

static void first_weights_have_their_stated_spread(void **) {
    const struct {
        const char *text, *name;
        double variance;
    } cases[] = {{"mlp", "fc2.weight", 1.0 / 3 / 512},
                 {"resnet8", "layer3.0.conv1.weight", 2.0 / (32 * 9)},
                 {"vgg11", "features.3.weight", 2.0 / (128 * 9)},
                 {"vgg11", "features.3.bias", 0}};
    for (int i = 0; i < GRD_COUNT(cases); i++) {
        const model m = finished(cases[i].text, (grd_shape){3, 8, 8}, 0);
        assert_near(deviation(find(&m, cases[i].name)), sqrt(cases[i].variance),
                    0.02 * sqrt(cases[i].variance));
        grd_graph_free(m.graph);
    }
}

static void weights_survive_a_file_in_pytorchs_order(void **) {
    const grd_shape shape = {3, 8, 8};
    const model a = finished("lenet", shape, 1), b = finished("lenet", shape, 2);
    MUST(grd_weights_save(a.graph, "a", NULL, &error) &&
         grd_weights_save(b.graph, "b", NULL, &error));
    assert_false(files_match("a", "b"));
    MUST(grd_weights_load(b.graph, "a", &error) && grd_weights_save(b.graph, "b", NULL, &error));
    assert_true(files_match("a", "b"));

    char *bytes = read_bytes("a", NULL);
    uint64_t header = 0;
    memcpy(&header, bytes, sizeof header);
    const size_t out = 4, in = 2,
                 tap = 7; // of conv1's [6][3][5 * 5], which memory holds the other way round
    assert_memory_equal(bytes + 8 + header + sizeof(float) * ((out * 3 + in) * 25 + tap),
                        &find(&a, "conv1.weight")->value[(tap * 3 + in) * 6 + out], sizeof(float));
    free(bytes);
    grd_graph_free(a.graph);
    grd_graph_free(b.graph);
}

static void a_wrong_weights_file_is_named_and_changes_nothing(void **) {
    const model m = finished("resnet8", (grd_shape){3, 8, 8}, 0),
                grey = finished("resnet8", (grd_shape){1, 8, 8}, 1),
                deeper = finished("resnet14", (grd_shape){3, 8, 8}, 1);
    MUST(grd_weights_save(m.graph, "before", NULL, &error) &&
         grd_weights_save(grey.graph, "grey", NULL, &error) &&
         grd_weights_save(deeper.graph, "deeper", NULL, &error));
    size_t size = 0;
    char *bytes = read_bytes("before", &size);
    write_bytes("cut", bytes, size - 1);
    write_text("text", "these are not weights");
    MUST_FAIL(grd_weights_load(m.graph, "missing", &error), "missing: No such file");
    MUST_FAIL(grd_weights_load(m.graph, "text", &error), "not a safetensors file");
    MUST_FAIL(grd_weights_load(m.graph, "cut", &error), "truncated");
    MUST_FAIL(grd_weights_load(m.graph, "grey", &error),
              "conv1.weight has the shape [16, 1, 3, 3]");
    MUST_FAIL(grd_weights_load(m.graph, "deeper", &error), "the model has no tensor layer1.1.");
    MUST_FAIL(grd_weights_load(deeper.graph, "before", &error),
              "it has no tensor layer1.1.conv1.weight");
    MUST(grd_weights_save(m.graph, "after", NULL, &error));
    assert_true(files_match("before", "after"));
    free(bytes);
    grd_graph_free(m.graph);
    grd_graph_free(grey.graph);
    grd_graph_free(deeper.graph);
}

static void an_images_logits_do_not_depend_on_the_other_images(void **) {
    const grd_device device = best_device();
    const grd_shape shape = {3, 16, 16};
    const model m = finished("resnet18", shape, 0);
    for (grd_precision precision = GRD_FP32; precision <= GRD_BF16; precision++) {
        float logits[2][10];
        grd_plan *plan = grd_plan_create(&device, &m.logits, 1,
                                         (grd_plan_options){45, .precision = precision}, &error);
        MUST(plan);
        float *images = grd_plan_values(plan, m.images);
        for (size_t j = 0; j < grd_shape_size(shape) * 45; j++)
            images[j] = grd_random_normal(grd_key_for(0, "image"), j);
        for (int i = 0; i < 2; i++) {
            grd_plan_forward(plan, i ? 45 : 1, 0);
            memcpy(logits[i], grd_plan_values(plan, m.logits), sizeof logits[i]);
        }
        grd_plan_free(plan);
        assert_memory_equal(logits[0], logits[1], sizeof logits[0]);
    }
    grd_graph_free(m.graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_and_names_are_pytorchs),
        cmocka_unit_test(every_model_adapts_to_any_image),
        cmocka_unit_test(first_weights_have_their_stated_spread),
        IN_SCRATCH_FOLDER(weights_survive_a_file_in_pytorchs_order),
        IN_SCRATCH_FOLDER(a_wrong_weights_file_is_named_and_changes_nothing),
        cmocka_unit_test(an_images_logits_do_not_depend_on_the_other_images)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
