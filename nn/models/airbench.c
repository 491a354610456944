// The network of Jordan, "94% on CIFAR-10 in 3.29 Seconds on a Single GPU", arXiv 2404.00498.
#include <gradus/custom.h>

#include "nn/models/model.h"
#include "src/base.h"

#include <math.h>

static grd_tensor *conv(grd_tensor *x, int block, int number, int width) {
    return grd_conv_layer(x, grd_layer_name("layers.%d.conv%d", block, number).text,
                          (grd_conv_options){width, 3, .padding = 1, .init = grd_init_identity});
}

static grd_tensor *norm_gelu(grd_tensor *x, int block, int number) {
    const grd_norm_options options = {.epsilon = 1e-12F, .momentum = 0.4F, .fixed_scale = true};
    return grd_gelu(
        grd_norm_layer_with(x, grd_layer_name("layers.%d.norm%d", block, number).text, options));
}

static float damping(const grd_shape features) {
    return 1 / sqrtf((float)grd_shape_size(features));
}

static void damp(const grd_op_sample *s) {
    const float factor = damping(s->out_shape);
    for (size_t i = 0; i < grd_shape_size(s->out_shape); i++) s->out[i] = factor * s->in[0][i];
}

static void damp_back(const grd_op_sample *s) {
    const float factor = damping(s->out_shape);
    for (size_t i = 0; i < grd_shape_size(s->out_shape); i++)
        s->in_grads[0][i] = factor * s->out_grad[i];
}

// Jordan's head starts with a deviation of 1, and its logits are divided by its inputs' number.
// Here the inputs and the weights each take the root of that, so that ordinary rates suit it.
static grd_tensor *head(grd_tensor *x, int classes) {
    if (!x) return NULL;
    const grd_shape map = grd_tensor_shape(x);
    const int features = (int)grd_shape_size(map);
    grd_param like = {.init = grd_init_uniform(1, 1).weight,
                      .rank = 2,
                      .dims = {classes, features},
                      .taps = map.height * map.width};
    like.init.scale = sqrtf(3) * damping(map);
    x = grd_custom((grd_custom_op){"scale", damp, damp_back, .inputs = {x}});
    if (!x) return NULL;
    return grd_linear(x, grd_graph_param(grd_tensor_graph(x), "head", "weight", like), NULL);
}

static int shorter_side(const grd_tensor *x) {
    return x ? grd_min(grd_tensor_shape(x).height, grd_tensor_shape(x).width) : 0;
}

static grd_tensor *build(const grd_spec *spec, grd_tensor *x, int classes) {
    const grd_conv_options stem = {.channels = 2 * 4 * grd_tensor_shape(x).channels,
                                   .size = 2,
                                   .padding = shorter_side(x) < 2,
                                   .bias = true,
                                   .init = grd_init_whitening,
                                   .fixed_filters = true};
    x = grd_gelu(grd_conv_layer(x, "whiten", stem));
    const grd_value *widths = &grd_spec_get(spec, "widths")->value;
    for (int block = 1; block <= widths->count; block++) {
        const int width = (int)widths->numbers[block - 1];
        x = norm_gelu(grd_pool_layer(conv(x, block, 1, width)), block, 1);
        x = norm_gelu(conv(x, block, 2, width), block, 2);
    }
    return head(grd_max_pool(x, shorter_side(x), shorter_side(x), 0), classes);
}

static const grd_option options[] = {
    {"widths", GRD_INTEGER | GRD_LIST, "64/256/256", "[1, 4096]", "the channels of each block"},
    {}};

const grd_model grd_airbenches[] = {
    {{"airbench", "Jordan's network for 94% on CIFAR-10 in 8 epochs", .options = options},
     .build = build},
    {.build = NULL}};
