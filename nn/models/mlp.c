#include "nn/models/model.h"

static grd_tensor *build(const grd_spec *spec, grd_tensor *x, int classes) {
    const grd_value *hidden = &grd_spec_get(spec, "hidden")->value;
    for (int i = 0; i < hidden->count; i++) {
        x = grd_linear_layer(x, grd_layer_name("fc%d", i + 1).text, (int)hidden->numbers[i], NULL);
        x = grd_relu(x);
    }
    return grd_linear_layer(x, grd_layer_name("fc%d", hidden->count + 1).text, classes, NULL);
}

static const grd_option options[] = {
    {"hidden", GRD_INTEGER | GRD_LIST, "512/256", "[1, 65536]", "the widths of the hidden layers"},
    {}};

const grd_model grd_mlps[] = {
    {{"mlp", "fully connected layers with ReLU", .options = options}, .build = build},
    {.build = NULL}};
