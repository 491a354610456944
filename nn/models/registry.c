#include "nn/models/model.h"
#include "src/base.h"

static const grd_model *const families[] = {grd_mlps, grd_lenets,    grd_resnets,
                                            grd_vggs, grd_densenets, grd_airbenches};

static const grd_kind *model_at(int index) {
    for (int i = 0; i < GRD_COUNT(families); i++)
        for (const grd_model *model = families[i]; model->build; model++)
            if (index-- == 0) return &model->kind;
    return NULL;
}

const grd_registry grd_models = {.noun = "model", .at = model_at};

grd_tensor *grd_model_build(const grd_spec *spec, grd_tensor *images, int classes) {
    return images ? grd_model_of(spec)->build(spec, images, classes) : NULL;
}
