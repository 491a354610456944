// Layers, which are ops with named parameters of their own, and the models made of them.
#ifndef GRADUS_NN_H
#define GRADUS_NN_H

#include "ops.h"
#include "options.h"

GRD_BEGIN

typedef struct {
    grd_init weight, bias;
} grd_layer_init;

typedef grd_layer_init grd_initialiser(double fan_in, double fan_out);

grd_initialiser grd_init_uniform;    // both within 1 / sqrt(fan_in) of zero, as in PyTorch
grd_initialiser grd_init_he;         // normal with variance 2 / fan_in; a uniform bias
grd_initialiser grd_init_he_fan_out; // normal with variance 2 / fan_out; a zero bias
grd_initialiser grd_init_small;      // normal with deviation 0.01; a zero bias

// Uniform, except that the first filters each pass one input channel on.
grd_initialiser grd_init_identity;

// For a convolution of the input: filters that whiten its patches, with both signs. It has enough
// with twice as many as a patch has values.
grd_initialiser grd_init_whitening;

typedef struct {
    int channels, size;
    int stride; // 0 means 1
    int padding;
    bool bias;
    grd_initialiser *init; // NULL means uniform
    bool fixed_filters;    // they stay as they start
} grd_conv_options;

typedef struct {
    float epsilon, momentum; // 0 means PyTorch's 1e-5 and 0.1
    bool fixed_scale;        // at 1
} grd_norm_options;

// Each adds parameters called `name.weight` and so on, and returns NULL once the graph has failed.
grd_tensor *grd_conv_layer(grd_tensor *x, const char *name, grd_conv_options options);
grd_tensor *grd_linear_layer(grd_tensor *x, const char *name, int features, grd_initialiser *init);
grd_tensor *grd_norm_layer(grd_tensor *x, const char *name);
grd_tensor *grd_norm_layer_with(grd_tensor *x, const char *name, grd_norm_options options);

// Halves the map by its maxima, unless it is already smaller than the window.
grd_tensor *grd_pool_layer(grd_tensor *x);

typedef struct {
    char text[80];
} grd_name;

// For numbered layers: grd_layer_name("fc%d", i).text.
grd_name grd_layer_name(const char *format, ...) __attribute__((format(printf, 1, 2)));

// A network of your own: from the input to the logits, which are classes x 1 x 1. It runs while the
// graph is built, not in each step.
typedef grd_tensor *grd_network(grd_tensor *images, int classes, const void *context);

extern const grd_registry grd_models;

// The logits of the model in `spec`, which was parsed against grd_models.
grd_tensor *grd_model_build(const grd_spec *spec, grd_tensor *images, int classes);

GRD_END

#endif
