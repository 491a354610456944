// From a config's texts to a device, a network and a normalisation.
#include "src/base.h"
#include "src/op.h"
#include "train/config.h"

#include <string.h>

bool grd_config_set_spec(grd_config *config, const char *name, const grd_spec *spec,
                         grd_error *error) {
    char text[GRD_SPEC_LENGTH];
    grd_spec_format(spec, true, text);
    return grd_config_set(config, name, text, GRD_RESOLVED, error);
}

bool grd_config_spec(grd_config *config, const grd_registry *registry, grd_spec *spec,
                     grd_error *error) {
    return grd_spec_parse(spec, registry, grd_config_text(config, registry->noun), error) &&
           grd_config_set_spec(config, registry->noun, spec, error);
}

bool grd_config_device(const grd_config *config, grd_device *device, grd_precision *precision,
                       grd_error *error) {
    if (!grd_device_open(device, (int)grd_config_number(config, "threads"), error) ||
        (grd_config_number(config, "device") != 0 && !grd_device_use_cuda(device, error)))
        return false;
    *precision =
        grd_device_precision(device, (grd_precision)grd_config_number(config, "precision"));
    return true;
}

bool grd_config_model(grd_config *config, grd_spec *model, grd_error *error) {
    return config->network || grd_config_spec(config, &grd_models, model, error);
}

grd_tensor *grd_config_logits(const grd_config *config, const grd_spec *model, grd_tensor *images,
                              int classes) {
    if (!config->network || !images) return grd_model_build(model, images, classes);
    grd_tensor *logits = config->network(images, classes, config->context);
    const grd_shape wanted = {classes, 1, 1};
    if (!logits || logits->graph != images->graph)
        return grd_graph_refuse(images->graph, "the network returned no tensor of its graph");
    if (memcmp(&logits->shape, &wanted, sizeof wanted) != 0)
        return grd_graph_refuse(images->graph, "the network's output is %s, and %d classes need %s",
                                grd_shape_text(logits->shape).text, classes,
                                grd_shape_text(wanted).text);
    return logits;
}

// Samples of more channels than bytes can have are floats, which are never normalised.
static bool set_channels(grd_config *config, const char *name, const double *values, int channels,
                         grd_origin origin, grd_error *error) {
    char text[128] = "";
    for (int c = 0; c < (channels > GRD_MAX_CHANNELS ? 1 : channels); c++)
        grd_append(text, sizeof text, "%s%.6g", c ? "," : "", values[c]);
    return grd_config_set(config, name, text, origin, error);
}

bool grd_config_set_normalisation(grd_config *config, const grd_normalisation *n, int channels,
                                  grd_origin origin, grd_error *error) {
    return set_channels(config, "mean", n->mean, channels, origin, error) &&
           set_channels(config, "std", n->std, channels, origin, error);
}

static bool get_channels(const grd_config *config, const char *name, int channels, double *values,
                         grd_error *error) {
    const grd_value *given = &grd_config_get(config, name)->value;
    if (given->count != channels && given->count != 1)
        return GRD_REFUSE(error, "%s: %d values do not fit images of %d channel%s", name,
                          given->count, channels, channels > 1 ? "s" : "");
    for (int c = 0; c < grd_min(channels, GRD_MAX_CHANNELS); c++)
        values[c] = given->numbers[c % given->count];
    return true;
}

bool grd_config_normalisation(const grd_config *config, int channels, grd_normalisation *n,
                              grd_error *error) {
    return get_channels(config, "mean", channels, n->mean, error) &&
           get_channels(config, "std", channels, n->std, error);
}
