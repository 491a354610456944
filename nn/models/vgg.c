// Simonyan and Zisserman's VGG networks. Layers are numbered as nn.Sequential would number them.
#include "nn/models/model.h"

enum { STAGES = 5 };
enum { CIFAR10_HEAD, CIFAR100_HEAD };

static grd_tensor *features(grd_tensor *x, const int *depths, bool norm) {
    static const int widths[STAGES] = {64, 128, 256, 512, 512};
    int index = 0;
    for (int stage = 0; stage < STAGES; stage++) {
        for (int i = 0; i < depths[stage]; i++) {
            x = grd_conv_layer(x, grd_layer_name("features.%d", index++).text,
                               (grd_conv_options){widths[stage], 3, .padding = 1, .bias = true,
                                                  .init = norm ? NULL : grd_init_he_fan_out});
            if (norm) x = grd_norm_layer(x, grd_layer_name("features.%d", index++).text);
            x = grd_relu(x);
            index++;
        }
        x = grd_pool_layer(x);
        index++;
    }
    return x;
}

static grd_tensor *dropout_first_head(grd_tensor *x, int classes) {
    x = grd_relu(grd_linear_layer(grd_dropout(x, 0.5F), "classifier.1", 512, NULL));
    x = grd_relu(grd_linear_layer(grd_dropout(x, 0.5F), "classifier.4", 512, NULL));
    return grd_linear_layer(x, "classifier.6", classes, NULL);
}

static grd_tensor *torchvision_head(grd_tensor *x, int width, int classes) {
    x = grd_dropout(grd_relu(grd_linear_layer(x, "classifier.0", width, grd_init_small)), 0.5F);
    x = grd_dropout(grd_relu(grd_linear_layer(x, "classifier.3", width, grd_init_small)), 0.5F);
    return grd_linear_layer(x, "classifier.6", classes, grd_init_small);
}

static grd_tensor *build(const grd_spec *spec, grd_tensor *images, int classes, bool norm) {
    grd_tensor *x = features(images, grd_model_of(spec)->depths, norm);
    if (grd_is_large(images)) return torchvision_head(grd_adaptive_avg_pool(x, 7), 4096, classes);
    x = grd_adaptive_avg_pool(x, 1);
    if (norm) return grd_linear_layer(x, "classifier", classes, NULL);
    return grd_number(spec, "head") == CIFAR100_HEAD ? torchvision_head(x, 512, classes)
                                                     : dropout_first_head(x, classes);
}

static grd_tensor *plain(const grd_spec *spec, grd_tensor *images, int classes) {
    return build(spec, images, classes, false);
}

static grd_tensor *normed(const grd_spec *spec, grd_tensor *images, int classes) {
    return build(spec, images, classes, true);
}

static const grd_option options[] = {{"head", GRD_CHOICE, "cifar10", "cifar10|cifar100",
                                      "which of the SGDF paper's classifiers, up to 64 pixels"},
                                     {}};

static const char plain_help[] = "VGG without batch norm";
static const char normed_help[] = "VGG with batch norm";

const grd_model grd_vggs[] = {
    {{"vgg11", plain_help, .options = options}, plain, {1, 1, 2, 2, 2}},
    {{"vgg13", plain_help, .options = options}, plain, {2, 2, 2, 2, 2}},
    {{"vgg16", plain_help, .options = options}, plain, {2, 2, 3, 3, 3}},
    {{"vgg19", plain_help, .options = options}, plain, {2, 2, 4, 4, 4}},
    {{.name = "vgg11-bn", .help = normed_help}, normed, {1, 1, 2, 2, 2}},
    {{.name = "vgg13-bn", .help = normed_help}, normed, {2, 2, 2, 2, 2}},
    {{.name = "vgg16-bn", .help = normed_help}, normed, {2, 2, 3, 3, 3}},
    {{.name = "vgg19-bn", .help = normed_help}, normed, {2, 2, 4, 4, 4}},
    {.build = NULL},
};
