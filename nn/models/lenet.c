// LeNet-5 (LeCun et al., 1998), with ReLU and max pooling.
#include "nn/models/model.h"

// The network is drawn for 32x32 images. Maps smaller than `unpadded` are padded, as MNIST was.
static grd_tensor *stage(grd_tensor *x, const char *name, int channels, int unpadded) {
    if (!x) return NULL;
    const grd_shape shape = grd_tensor_shape(x);
    const int padding = shape.height < unpadded || shape.width < unpadded ? 2 : 0;
    x = grd_conv_layer(x, name, (grd_conv_options){channels, 5, .padding = padding, .bias = true});
    return grd_pool_layer(grd_relu(x));
}

static grd_tensor *build(const grd_spec *, grd_tensor *x, int classes) {
    x = stage(x, "conv1", 6, 32);
    x = stage(x, "conv2", 16, 5);
    x = grd_relu(grd_linear_layer(x, "fc1", 120, NULL));
    x = grd_relu(grd_linear_layer(x, "fc2", 84, NULL));
    return grd_linear_layer(x, "fc3", classes, NULL);
}

const grd_model grd_lenets[] = {
    {{.name = "lenet", .help = "LeNet-5 with ReLU and max pooling"}, .build = build},
    {.build = NULL}};
