// He et al., "Deep Residual Learning for Image Recognition": the thin CIFAR networks of its section
// 4.2, and the ImageNet networks as torchvision has them.
#include "nn/models/model.h"

typedef struct {
    int width; // of the first stage; each later one doubles it
    grd_initialiser *init;
    bool projects;    // a shrinking shortcut is a 1x1 convolution
    bool bottlenecks; // a block is 1x1, 3x3, and 1x1 to four times the width
} style;

static grd_tensor *conv_norm(grd_tensor *x, const char *block, const char *conv, const char *norm,
                             grd_conv_options options) {
    options.padding = options.size / 2;
    x = grd_conv_layer(x, grd_layer_name("%s%s", block, conv).text, options);
    return grd_norm_layer(x, grd_layer_name("%s%s", block, norm).text);
}

static grd_tensor *branch(grd_tensor *x, const char *name, int width, int stride, style s) {
    const grd_conv_options first = {width, s.bottlenecks ? 1 : 3, s.bottlenecks ? 1 : stride,
                                    .init = s.init},
                           second = {width, 3, s.bottlenecks ? stride : 1, .init = s.init},
                           third = {4 * width, 1, .init = s.init};
    x = conv_norm(grd_relu(conv_norm(x, name, "conv1", "bn1", first)), name, "conv2", "bn2",
                  second);
    return s.bottlenecks ? conv_norm(grd_relu(x), name, "conv3", "bn3", third) : x;
}

static grd_tensor *block(grd_tensor *x, const char *name, int width, int stride, style s) {
    grd_tensor *y = branch(x, name, width, stride, s);
    if (!y) return NULL;
    const int channels = grd_tensor_shape(y).channels;
    if (channels != grd_tensor_shape(x).channels)
        x = s.projects ? conv_norm(x, name, "downsample.0", "downsample.1",
                                   (grd_conv_options){channels, 1, stride, .init = s.init})
                       : grd_shortcut(x, channels, stride);
    return grd_relu(grd_add(y, x));
}

static grd_tensor *stem(grd_tensor *x, int size, int stride, style s) {
    return grd_relu(conv_norm(x, "", "conv1", "bn1",
                              (grd_conv_options){s.width, size, stride, .init = s.init}));
}

static grd_tensor *stages(grd_tensor *x, const int *blocks, style s) {
    for (int stage = 0; blocks[stage]; stage++)
        for (int i = 0; i < blocks[stage]; i++)
            x = block(x, grd_layer_name("layer%d.%d.", stage + 1, i).text, s.width << stage,
                      stage > 0 && i == 0 ? 2 : 1, s);
    return grd_adaptive_avg_pool(x, 1);
}

static grd_tensor *thin(const grd_spec *spec, grd_tensor *x, int classes) {
    const style s = {16, grd_init_he, false, false};
    x = stages(stem(x, 3, 1, s), grd_model_of(spec)->depths, s);
    return grd_linear_layer(x, "fc", classes, grd_init_he);
}

static grd_tensor *imagenet(const grd_spec *spec, grd_tensor *x, int classes, bool bottlenecks) {
    const style s = {64, grd_init_he_fan_out, true, bottlenecks};
    x = grd_is_large(x) ? grd_max_pool(stem(x, 7, 2, s), 3, 2, 1) : stem(x, 3, 1, s);
    return grd_linear_layer(stages(x, grd_model_of(spec)->depths, s), "fc", classes, NULL);
}

static grd_tensor *wide(const grd_spec *spec, grd_tensor *x, int classes) {
    return imagenet(spec, x, classes, false);
}

static grd_tensor *deep(const grd_spec *spec, grd_tensor *x, int classes) {
    return imagenet(spec, x, classes, true);
}

static const char thin_help[] = "He et al.'s CIFAR network, 16 to 64 channels wide";
static const char wide_help[] = "torchvision's, with a 3x3 stem up to 64 pixels";

const grd_model grd_resnets[] = {
    {{.name = "resnet8", .help = thin_help}, thin, {1, 1, 1}},
    {{.name = "resnet14", .help = thin_help}, thin, {2, 2, 2}},
    {{.name = "resnet20", .help = thin_help}, thin, {3, 3, 3}},
    {{.name = "resnet32", .help = thin_help}, thin, {5, 5, 5}},
    {{.name = "resnet44", .help = thin_help}, thin, {7, 7, 7}},
    {{.name = "resnet56", .help = thin_help}, thin, {9, 9, 9}},
    {{.name = "resnet110", .help = thin_help}, thin, {18, 18, 18}},
    {{.name = "resnet18", .help = wide_help}, wide, {2, 2, 2, 2}},
    {{.name = "resnet34", .help = wide_help}, wide, {3, 4, 6, 3}},
    {{.name = "resnet50", .help = wide_help}, deep, {3, 4, 6, 3}},
    {.build = NULL},
};
