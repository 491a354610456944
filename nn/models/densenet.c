// Huang et al., "Densely Connected Convolutional Networks", as torchvision has them.
#include "nn/models/model.h"

static grd_tensor *conv(grd_tensor *x, const char *name, int channels, int size, int stride) {
    return grd_conv_layer(
        x, name, (grd_conv_options){channels, size, stride, size / 2, .init = grd_init_he});
}

static grd_tensor *norm_relu_conv(grd_tensor *x, const char *owner, const char *number,
                                  int channels, int size) {
    x = grd_relu(grd_norm_layer(x, grd_layer_name("%s.norm%s", owner, number).text));
    return conv(x, grd_layer_name("%s.conv%s", owner, number).text, channels, size, 1);
}

static grd_tensor *dense_block(grd_tensor *x, int block, int layers, int growth) {
    for (int i = 1; i <= layers; i++) {
        const grd_name name = grd_layer_name("features.denseblock%d.denselayer%d", block, i);
        grd_tensor *y = norm_relu_conv(x, name.text, "1", 4 * growth, 1);
        x = grd_concat(x, norm_relu_conv(y, name.text, "2", growth, 3));
    }
    return x;
}

static grd_tensor *transition(grd_tensor *x, int block) {
    if (!x) return NULL;
    const grd_shape shape = grd_tensor_shape(x);
    x = norm_relu_conv(x, grd_layer_name("features.transition%d", block).text, "",
                       shape.channels / 2, 1);
    return shape.height < 2 || shape.width < 2 ? x : grd_avg_pool(x, 2, 2);
}

static grd_layer_init classifier_init(double fan_in, double fan_out) {
    return (grd_layer_init){.weight = grd_init_uniform(fan_in, fan_out).weight};
}

static grd_tensor *densenet(const int *layers, grd_tensor *x, int growth, int classes) {
    const bool large = grd_is_large(x);
    x = conv(x, "features.conv0", 2 * growth, large ? 7 : 3, large ? 2 : 1);
    x = grd_relu(grd_norm_layer(x, "features.norm0"));
    if (large) x = grd_max_pool(x, 3, 2, 1);
    for (int block = 1; layers[block - 1]; block++) {
        x = dense_block(x, block, layers[block - 1], growth);
        if (layers[block]) x = transition(x, block);
    }
    x = grd_adaptive_avg_pool(grd_relu(grd_norm_layer(x, "features.norm5")), 1);
    return grd_linear_layer(x, "classifier", classes, classifier_init);
}

static grd_tensor *growing_by_32(const grd_spec *spec, grd_tensor *x, int classes) {
    return densenet(grd_model_of(spec)->depths, x, 32, classes);
}

static grd_tensor *growing_by_48(const grd_spec *spec, grd_tensor *x, int classes) {
    return densenet(grd_model_of(spec)->depths, x, 48, classes);
}

static const char help[] = "torchvision's, with a 3x3 stem up to 64 pixels";

const grd_model grd_densenets[] = {
    {{.name = "densenet121", .help = help}, growing_by_32, {6, 12, 24, 16}},
    {{.name = "densenet161", .help = help}, growing_by_48, {6, 12, 36, 24}},
    {.build = NULL},
};
