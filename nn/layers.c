#include <gradus/nn.h>

#include <stdarg.h>
#include <stdio.h>

grd_name grd_layer_name(const char *format, ...) {
    grd_name name;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name.text, sizeof name.text, format, arguments);
    va_end(arguments);
    return name;
}

static grd_param *vector(const grd_tensor *x, const char *owner, const char *name, grd_role role,
                         int size, grd_init init) {
    const grd_param like = {.role = role, .init = init, .rank = 1, .dims = {size}};
    return grd_graph_param(grd_tensor_graph(x), owner, name, like);
}

grd_tensor *grd_conv_layer(grd_tensor *x, const char *name, grd_conv_options options) {
    if (!x) return NULL;
    const int in = grd_tensor_shape(x).channels, out = options.channels, size = options.size;
    const double taps = (double)size * size;
    const grd_layer_init init =
        (options.init ? options.init : grd_init_uniform)(in * taps, out * taps);
    const grd_param like = {.frozen = options.fixed_filters,
                            .init = init.weight,
                            .rank = 4,
                            .dims = {out, in, size, size}};
    grd_param *weight = grd_graph_param(grd_tensor_graph(x), name, "weight", like);
    grd_param *bias = options.bias ? vector(x, name, "bias", GRD_BIAS, out, init.bias) : NULL;
    return grd_conv2d(x, weight, bias, options.stride ? options.stride : 1, options.padding);
}

grd_tensor *grd_linear_layer(grd_tensor *x, const char *name, int features, grd_initialiser *init) {
    if (!x) return NULL;
    const grd_shape shape = grd_tensor_shape(x);
    const int in = (int)grd_shape_size(shape);
    const grd_layer_init start = (init ? init : grd_init_uniform)(in, features);
    const grd_param like = {.init = start.weight,
                            .rank = 2,
                            .dims = {features, in},
                            .taps = shape.height * shape.width};
    grd_param *weight = grd_graph_param(grd_tensor_graph(x), name, "weight", like);
    return grd_linear(x, weight, vector(x, name, "bias", GRD_BIAS, features, start.bias));
}

grd_tensor *grd_norm_layer(grd_tensor *x, const char *name) {
    return grd_norm_layer_with(x, name, (grd_norm_options){.fixed_scale = false});
}

grd_tensor *grd_norm_layer_with(grd_tensor *x, const char *name, grd_norm_options options) {
    if (!x) return NULL;
    const int channels = grd_tensor_shape(x).channels;
    const grd_init zeros = {.scale = 0}, ones = {.scale = 1};
    grd_norm_params params = {.epsilon = options.epsilon > 0 ? options.epsilon : 1e-5F,
                              .momentum = options.momentum > 0 ? options.momentum : 0.1F};
    params.weight = vector(x, name, "weight", GRD_NORM, channels, ones);
    if (params.weight) params.weight->frozen = options.fixed_scale;
    params.bias = vector(x, name, "bias", GRD_NORM, channels, zeros);
    params.running_mean = vector(x, name, "running_mean", GRD_STATISTIC, channels, zeros);
    params.running_var = vector(x, name, "running_var", GRD_STATISTIC, channels, ones);
    params.batches_tracked = grd_graph_param(grd_tensor_graph(x), name, "num_batches_tracked",
                                             (grd_param){.role = GRD_COUNTER});
    return grd_batch_norm(x, params);
}

grd_tensor *grd_pool_layer(grd_tensor *x) {
    if (!x) return NULL;
    const grd_shape shape = grd_tensor_shape(x);
    return shape.height < 2 || shape.width < 2 ? x : grd_max_pool(x, 2, 2, 0);
}
