// Each op alone, against the float64 reference.
#include "tests/support/trial.h"

static grd_tensor *image(grd_graph *graph, dice *d, int channels, int smallest, int largest) {
    const int height = roll(d, smallest, largest), width = roll(d, smallest, largest);
    return grd_input(graph, (grd_shape){channels, height, width}, true);
}

static grd_tensor *any_image(grd_graph *graph, dice *d, int smallest) {
    return image(graph, d, roll_channels(d), smallest, 13);
}

static grd_tensor *conv(grd_tensor *x, dice *d, int channels, int size, int stride, int padding) {
    return grd_conv_layer(
        x, "conv", (grd_conv_options){channels, size, stride, padding, .bias = roll(d, 0, 1)});
}

static grd_tensor *conv_any_window(grd_graph *graph, dice *d, int *batch) {
    *batch = roll(d, 1, 3);
    const int size = PICK(d, 1, 1, 2, 3, 3, 4, 5, 7), stride = PICK(d, 1, 1, 2, 2, 3, 4),
              padding = roll(d, 0, size);
    grd_tensor *x = any_image(graph, d, grd_max(size - 2 * padding, 1));
    return conv(x, d, roll_channels(d), size, stride, padding);
}

static grd_tensor *conv_oblong_window(grd_graph *graph, dice *d, int *) {
    grd_tensor *x = any_image(graph, d, 5);
    const int out = roll_channels(d), height = roll(d, 1, 5), width = roll(d, 1, 5),
              stride = roll(d, 1, 2);
    const grd_param like = {.init = {grd_random_normal, .scale = 1},
                            .rank = 4,
                            .dims = {out, x->shape.channels, height, width}};
    return grd_conv2d(x, grd_graph_param(graph, "conv", "weight", like), NULL, stride,
                      roll(d, 0, 2));
}

static grd_tensor *conv_3x3(grd_graph *graph, dice *d, int *) {
    const int padding = PICK(d, 0, 1, 1, 1, 2);
    grd_tensor *x = image(graph, d, roll_channels(d), padding ? 1 : 3, 18);
    x->differentiable = roll(d, 0, 4);
    return conv(x, d, roll_channels(d), 3, PICK(d, 1, 1, 2), padding);
}

static grd_tensor *conv_tiny_map(grd_graph *graph, dice *d, int *batch) {
    *batch = PICK(d, 1, 7, 50, 170);
    const int side = PICK(d, 1, 2, 2, 2, 4), in = PICK(d, 8, 17, 65),
              out = PICK(d, 9, 32, *batch < 10 ? 260 : 16);
    return conv(grd_input(graph, (grd_shape){in, side, side}, true), d, out, 3, 1, 1);
}

// Several blocks of channels.
static grd_tensor *conv_wide(grd_graph *graph, dice *d, int *batch) {
    *batch = roll(d, 1, 4);
    const int in = PICK(d, 20, 127, 128, 129, 257), out = PICK(d, 20, 127, 128, 130, 260),
              size = PICK(d, 1, 3, 3, 3);
    grd_tensor *x = image(graph, d, in, 1, 8);
    return conv(x, d, out, size, PICK(d, 1, 1, 2), size / 2);
}

// Several bands and parts.
static grd_tensor *conv_many_images(grd_graph *graph, dice *d, int *batch) {
    *batch = roll(d, 30, 200);
    const int in = PICK(d, 3, 8, 17), out = PICK(d, 8, 9, 16), size = PICK(d, 1, 3, 3);
    grd_tensor *x = image(graph, d, in, 1, 12);
    return conv(x, d, out, size, PICK(d, 1, 1, 2), size / 2);
}

// Too many tiles for one band.
static grd_tensor *conv_wide_and_many(grd_graph *graph, dice *d, int *batch) {
    *batch = 42;
    return conv(grd_input(graph, (grd_shape){130, 7, 7}, true), d, 129, 3, 1, 1);
}

static grd_tensor *conv_deep_and_many(grd_graph *graph, dice *d, int *batch) {
    *batch = 170;
    return conv(grd_input(graph, (grd_shape){288, 2, 2}, true), d, 64, 3, 1, 1);
}

static grd_tensor *conv_large_image(grd_graph *graph, dice *d, int *batch) {
    *batch = roll(d, 1, 2);
    const int size = PICK(d, 3, 3, 7), in = size == 7 ? 3 : 8;
    grd_tensor *x = image(graph, d, in, 60, 130);
    return conv(x, d, 8, size, PICK(d, 1, 2), size / 2);
}

static grd_tensor *conv_few_channels(grd_graph *graph, dice *d, int *batch) {
    *batch = PICK(d, 1, 3, 20);
    const int size = PICK(d, 2, 3, 5, 5, 7), in = PICK(d, 1, 3, 6, 16), out = roll(d, 1, 8);
    grd_tensor *x = image(graph, d, in, size, *batch < 10 ? 50 : 14);
    return conv(x, d, out, size, 1, roll(d, 0, size - 1));
}

static grd_tensor *linear(grd_graph *graph, dice *d, int *batch) {
    *batch = PICK(d, 1, 2, 5, 6, 7, 8, 11, 12, 13, 64, 200);
    grd_tensor *x = roll(d, 0, 1) ? image(graph, d, roll_channels(d), 1, 4)
                                  : image(graph, d, PICK(d, 255, 256, 257, 784), 1, 1);
    const int narrow = roll_channels(d);
    return grd_linear_layer(x, "fc", PICK(d, narrow, narrow, 129, 300), NULL);
}

static grd_tensor *batch_norm(grd_graph *graph, dice *d, int *batch) {
    *batch = PICK(d, 5, 8, 60);
    return grd_norm_layer(any_image(graph, d, 1), "bn");
}

static grd_tensor *relu(grd_graph *graph, dice *d, int *) {
    return grd_relu(roll(d, 0, 7) ? any_image(graph, d, 1) : image(graph, d, 5000, 1, 2));
}

static grd_tensor *gelu(grd_graph *graph, dice *d, int *) {
    return grd_gelu(any_image(graph, d, 2));
}

// Small maps with cut tiles, in batches large enough for Winograd to take them.
static grd_tensor *conv_cut_tiles(grd_graph *graph, dice *d, int *batch) {
    *batch = roll(d, 128, 170);
    return conv(image(graph, d, PICK(d, 8, 9, 33), 3, 7), d, PICK(d, 8, 17, 32), 3, 1, 1);
}

static grd_tensor *add(grd_graph *graph, dice *d, int *) {
    grd_tensor *x = any_image(graph, d, 1);
    return grd_add(x, roll(d, 0, 3) ? grd_input(graph, x->shape, true) : x);
}

static grd_tensor *concat(grd_graph *graph, dice *d, int *) {
    grd_tensor *x = any_image(graph, d, 1);
    const grd_shape other = {roll_channels(d), x->shape.height, x->shape.width};
    return grd_concat(x, roll(d, 0, 3) ? grd_input(graph, other, roll(d, 0, 3)) : x);
}

static grd_tensor *max_pool(grd_graph *graph, dice *d, int *) {
    const int size = PICK(d, 1, 2, 2, 3, 4), stride = PICK(d, 1, 2, 2, 3),
              padding = roll(d, 0, size / 2);
    return grd_max_pool(any_image(graph, d, size), size, stride, padding);
}

static grd_tensor *avg_pool(grd_graph *graph, dice *d, int *) {
    const int size = roll(d, 1, 4), stride = roll(d, 1, 3);
    return grd_avg_pool(any_image(graph, d, size), size, stride);
}

static grd_tensor *adaptive_avg_pool(grd_graph *graph, dice *d, int *) {
    const int size = PICK(d, 1, 1, 2, 7);
    return grd_adaptive_avg_pool(any_image(graph, d, 1), size);
}

static grd_tensor *dropout(grd_graph *graph, dice *d, int *) {
    const float rate = 0.25F * (float)roll(d, 0, 3);
    return grd_dropout(any_image(graph, d, 1), rate);
}

static grd_tensor *shortcut(grd_graph *graph, dice *d, int *) {
    grd_tensor *x = any_image(graph, d, 1);
    const int stride = roll(d, 1, 3);
    return grd_shortcut(x, x->shape.channels + PICK(d, 0, 1, 2, x->shape.channels), stride);
}

static grd_tensor *cross_entropy(grd_graph *graph, dice *d, int *) {
    grd_tensor *logits = image(graph, d, roll_channels(d) + 1, 1, 1);
    return grd_cross_entropy(logits, grd_input(graph, (grd_shape){1, 1, 1}, false),
                             0.1F * (float)roll(d, 0, 2));
}

// An argument picks tests by a pattern of their names.
int main(int count, char **arguments) {
    if (count > 1) cmocka_set_test_filter(arguments[1]);
    const struct CMUnitTest tests[] = {FAMILY(conv_any_window, 120),
                                       FAMILY(conv_oblong_window, 20),
                                       FAMILY(conv_3x3, 80),
                                       FAMILY(conv_tiny_map, 20),
                                       FAMILY(conv_wide, 20),
                                       FAMILY(conv_many_images, 16),
                                       FAMILY(conv_wide_and_many, 1),
                                       FAMILY(conv_deep_and_many, 1),
                                       FAMILY(conv_large_image, 6),
                                       FAMILY(conv_few_channels, 40),
                                       FAMILY(linear, 50),
                                       FAMILY(batch_norm, 40),
                                       FAMILY(relu, 30),
                                       FAMILY(gelu, 20),
                                       FAMILY(conv_cut_tiles, 6),
                                       FAMILY(add, 30),
                                       FAMILY(concat, 30),
                                       FAMILY(max_pool, 60),
                                       FAMILY(avg_pool, 30),
                                       FAMILY(adaptive_avg_pool, 30),
                                       FAMILY(dropout, 20),
                                       FAMILY(shortcut, 30),
                                       FAMILY(cross_entropy, 30),
                                       BF16_FAMILY(conv_any_window, 60),
                                       BF16_FAMILY(conv_3x3, 60),
                                       BF16_FAMILY(conv_wide, 20),
                                       BF16_FAMILY(conv_wide_and_many, 1),
                                       BF16_FAMILY(conv_deep_and_many, 1),
                                       BF16_FAMILY(linear, 50)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
