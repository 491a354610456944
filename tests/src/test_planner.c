// Whole graphs: fusion, autograd and buffer reuse, against the float64 reference.
#include "src/planner.h"
#include "tests/support/trial.h"

static grd_tensor *conv(grd_tensor *x, int channels, int size, int stride) {
    return grd_conv_layer(x, grd_layer_name("conv%d.%d", x->id, size).text,
                          (grd_conv_options){channels, size, stride, .padding = size / 2});
}

static grd_tensor *norm(grd_tensor *x) {
    return grd_norm_layer(x, grd_layer_name("bn%d", x->id).text);
}

static grd_tensor *image(grd_graph *graph, dice *d, int channels) {
    const int height = roll(d, 5, 9), width = roll(d, 5, 9);
    return grd_input(graph, (grd_shape){channels, height, width}, roll(d, 0, 1));
}

static grd_tensor *residual_blocks(grd_graph *graph, dice *d, int *) {
    const int width = PICK(d, 4, 8, 17);
    grd_tensor *x = grd_relu(norm(conv(image(graph, d, 3), width, 3, 1)));
    for (int stride = 1; stride <= 2; stride++) {
        grd_tensor *y =
            norm(conv(grd_relu(norm(conv(x, width * stride, 3, stride))), width * stride, 3, 1));
        if (stride > 1)
            x = roll(d, 0, 1) ? grd_shortcut(x, 2 * width, 2) : norm(conv(x, 2 * width, 1, 2));
        x = grd_relu(grd_add(y, x));
    }
    return grd_linear_layer(grd_adaptive_avg_pool(x, 1), "fc", 5, NULL);
}

static grd_tensor *dense_layers(grd_graph *graph, dice *d, int *) {
    const int growth = PICK(d, 3, 8, 17);
    grd_tensor *x = grd_relu(norm(conv(image(graph, d, 3), 2 * growth, 3, 1)));
    for (int i = 0; i < 3; i++) x = grd_concat(x, conv(grd_relu(norm(x)), growth, 3, 1));
    return grd_avg_pool(conv(grd_relu(norm(x)), 5, 1, 1), 2, 2);
}

// Few pixels, so that the threads share the channels.
static grd_tensor *wide_normalised(grd_graph *graph, dice *d, int *) {
    grd_tensor *x = grd_relu(norm(conv(image(graph, d, 3), PICK(d, 130, 192), 1, 1)));
    return norm(conv(x, PICK(d, 70, 256), 1, PICK(d, 1, 2)));
}

static grd_tensor *partly_frozen(grd_graph *graph, dice *d, int *batch) {
    static const char *const patterns[] = {
        "body", "head", "norms", "conv*", "conv?.*/bn?.*", "*1*", "weights", "conv0.*/bn1.*/*.3.*"};
    grd_tensor *output = residual_blocks(graph, d, batch);
    grd_graph_freeze(graph, patterns[roll(d, 0, GRD_COUNT(patterns) - 1)]);
    return output;
}

static grd_tensor *pooled_stages(grd_graph *graph, dice *d, int *) {
    grd_tensor *x = image(graph, d, 1);
    for (int i = 0; i < 2; i++) {
        x = conv(x, PICK(d, 6, 16, 20), 3, 1);
        x = grd_pool_layer(grd_relu(roll(d, 0, 1) ? norm(x) : x));
    }
    x = grd_dropout(grd_relu(grd_linear_layer(x, "fc1", 20, NULL)), 0.5F);
    x = grd_linear_layer(x, "fc2", 7, NULL);
    return grd_cross_entropy(x, grd_input(graph, (grd_shape){1, 1, 1}, false), 0.1F);
}

// Between fused neighbours, with one tensor as both inputs, and with more samples than parts.
static grd_tensor *custom_ops(grd_graph *graph, dice *d, int *batch) {
    *batch = PICK(d, 2, 5, 70);
    grd_tensor *first = image(graph, d, PICK(d, 3, 8, 17)), *x = grd_relu(norm(first));
    x = grd_relu(norm(grd_add(weighted_product(x, roll(d, 0, 1) ? x : first), first)));
    return grd_add(weighted_product(x, first), x);
}

// A pool within a convolution, with or without a ReLU, and GELU within the next one's reads.
static grd_tensor *halved_and_softened(grd_graph *graph, dice *d, int *) {
    const int height = roll(d, 6, 15), width = roll(d, 6, 15);
    grd_tensor *x = grd_input(graph, (grd_shape){PICK(d, 8, 24), height, width}, roll(d, 0, 1));
    const bool rectified = roll(d, 0, 1);
    x = grd_conv_layer(
        x, "first", (grd_conv_options){PICK(d, 8, 19, 70), 3, 1, roll(d, 0, 2), .bias = rectified});
    x = grd_gelu(norm(grd_pool_layer(rectified ? grd_relu(x) : x)));
    switch (roll(d, 0, 4)) {
    case 0:
        return grd_pool_layer(x);
    case 1:
        return grd_add(conv(x, x->shape.channels, 3, 1), x);
    case 2:
        return grd_linear_layer(x, "fc", 3, NULL);
    default:
        return grd_pool_layer(grd_pool_layer(conv(x, PICK(d, 9, 32), PICK(d, 1, 3, 3), 1)));
    }
}

static grd_tensor *shared_weights(grd_graph *graph, dice *d, int *) {
    grd_tensor *x =
        grd_conv_layer(image(graph, d, 9), "conv", (grd_conv_options){9, 3, 1, 1, .bias = true});
    grd_param *weight = x->params[0], *bias = x->params[1];
    for (int i = 0; i < 2; i++) x = grd_conv2d(grd_relu(x), weight, bias, 1, 1);
    return x;
}

// A shift ahead of a norm has no gradient, and rounding noise has no relative error. So every
// parameter gets a way to the output that passes no norm: all tensors with one are added up.
static grd_tensor *any_wiring(grd_graph *graph, dice *d, int *) {
    enum { MOST = 10 };
    const int channels = PICK(d, 3, 8, 17), count = roll(d, 3, MOST);
    grd_tensor *made[MOST] = {image(graph, d, channels)};
    bool read[MOST] = {false};
    for (int i = 1; i < count; i++) {
        const int a = roll(d, 0, 1) ? i - 1 : roll(d, 0, i - 1), b = roll(d, 0, i - 1),
                  kind = i == 1 ? roll(d, 0, 1) : roll(d, 0, 6);
        const grd_name name = grd_layer_name("layer%d", i);
        grd_tensor *x = made[a];
        made[i] = kind == 0
                      ? grd_conv_layer(x, name.text, (grd_conv_options){channels, 3, .padding = 1})
                  : kind <= 2 ? grd_norm_layer(x, name.text)
                  : kind == 3 ? grd_relu(x)
                  : kind == 4 ? grd_dropout(x, 0.25F)
                              : grd_add(x, made[b]);
        read[a] = true;
        read[b] |= kind > 4;
    }
    bool normed_later = false;
    grd_tensor *sum = made[count - 1];
    for (int i = count - 2; i > 0; i--) {
        normed_later |= grd_has_trait(made[i + 1], GRD_NORMALISES);
        if (!read[i] || (normed_later && made[i]->params[0])) sum = grd_add(sum, made[i]);
    }
    return sum;
}

static size_t plan_bytes(int layers, grd_plan_options options) {
    const grd_device device = best_device();
    grd_graph *graph = grd_graph_create(&error);
    grd_tensor *x = grd_input(graph, (grd_shape){16, 32, 32}, false);
    for (int i = 0; i < layers; i++) x = grd_relu(norm(conv(x, 16, 3, 1)));
    MUST(grd_graph_finish(graph, &device, 0, &error));
    grd_plan *plan = grd_plan_create(&device, &(const grd_tensor *){x}, 1, options, &error);
    MUST(plan);
    const size_t bytes = grd_plan_bytes(plan);
    grd_plan_free(plan);
    grd_graph_free(graph);
    return bytes;
}

// A GPU's products read only what is stored, so there it is two.
static void a_fused_layer_stores_one_tensor_in_training_and_none_in_evaluation(void **) {
    const double tensor = sizeof(float) * 64 * 16 * 32 * 32;
    for (int training = 0; training < 2; training++) {
        const grd_plan_options options = {64, .training = training};
        assert_near((double)(plan_bytes(14, options) - plan_bytes(4, options)) / 10 / tensor,
                    training * (best_device().gpu ? 2 : 1), 0.05);
    }
}

static void the_first_mistake_in_a_graph_is_reported(void **) {
    const grd_device device = best_device();
    grd_graph *graph = grd_graph_create(&error);
    grd_tensor *x = grd_input(graph, (grd_shape){3, 4, 4}, false);
    x = grd_conv_layer(x, "conv", (grd_conv_options){8, .size = 5});
    assert_null(grd_linear_layer(grd_relu(grd_norm_layer(x, "bn")), "fc", 2, NULL));
    MUST_FAIL(grd_graph_finish(graph, &device, 0, &error),
              "a 5x5 window with stride 1 and padding 0 does not fit a 4x4 map");
    grd_graph_free(graph);
}

// An argument picks tests by a pattern of their names.
int main(int count, char **arguments) {
    if (count > 1) cmocka_set_test_filter(arguments[1]);
    const struct CMUnitTest tests[] = {
        FAMILY(residual_blocks, 20),
        FAMILY(dense_layers, 8),
        FAMILY(wide_normalised, 4),
        FAMILY(partly_frozen, 24),
        FAMILY(pooled_stages, 20),
        FAMILY(halved_and_softened, 40),
        FAMILY(custom_ops, 20),
        FAMILY(shared_weights, 4),
        FAMILY(any_wiring, 300),
        cmocka_unit_test(a_fused_layer_stores_one_tensor_in_training_and_none_in_evaluation),
        cmocka_unit_test(the_first_mistake_in_a_graph_is_reported)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
