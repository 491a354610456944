// What a model is. A family is an array of them that ends with a zeroed one.
#ifndef GRADUS_MODEL_H
#define GRADUS_MODEL_H

#include <gradus/nn.h>

typedef struct {
    grd_kind kind;
    grd_tensor *(*build)(const grd_spec *spec, grd_tensor *images, int classes);
    int depths[5]; // layers or blocks per stage, in families that have stages
} grd_model;

static inline const grd_model *grd_model_of(const grd_spec *spec) {
    return (const grd_model *)spec->kind;
}

// Above 64 pixels, models take their ImageNet form.
static inline bool grd_is_large(const grd_tensor *images) {
    const grd_shape shape = grd_tensor_shape(images);
    return shape.height > 64 || shape.width > 64;
}

extern const grd_model grd_mlps[], grd_lenets[], grd_resnets[], grd_vggs[], grd_densenets[],
    grd_airbenches[];

#endif
