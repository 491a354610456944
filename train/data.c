#include "train/data.h"

#include "src/base.h"
#include "train/config.h"

bool grd_config_data(const grd_config *config, grd_data_options *options, grd_error *error) {
    const grd_value *size = &grd_config_get(config, "image-size")->value,
                    *row = &grd_config_get(config, "row-shape")->value;
    if (size->count > 2)
        return GRD_REFUSE(error, "image-size: write N or HxW, as in 224 or 96x128");
    if (row->count == 1 || row->count > 3)
        return GRD_REFUSE(error, "row-shape: write HxW, CxHxW or HxWxC, as in 28x32 or 32x32x3");
    *options = (grd_data_options){
        .folder = grd_config_text(config, "data-dir"),
        .part = grd_config_text(config, "data-part"),
        .labels = grd_config_text(config, "labels"),
        .row_shape = {(int)row->numbers[0], (int)row->numbers[1], (int)row->numbers[2]},
        .shape = {(int)grd_config_number(config, "channels"), (int)size->numbers[0],
                  (int)size->numbers[size->count == 2]},
        .threads = (int)grd_config_number(config, "threads"),
        .fetches = config->on_download != NULL,
        .mirror = grd_config_text(config, "mirror"),
        .on_download = config->on_download};
    return true;
}

grd_dataset *grd_config_dataset(const grd_config *config, grd_error *error) {
    const char *data = grd_config_text(config, "data");
    grd_data_options options;
    grd_device device; // a missing GPU is named before a long download
    grd_precision precision;
    if (!data)
        grd_error_set(error, GRD_BAD_USAGE,
                      "--data is missing; name a dataset, as in --data cifar10, or a path");
    return data && grd_config_device(config, &device, &precision, error) &&
                   grd_config_data(config, &options, error)
               ? grd_dataset_open(data, &options, error)
               : NULL;
}

uint32_t grd_data_fingerprint(grd_data *data) {
    if (!data->has_fingerprint) data->fingerprint = grd_dataset_fingerprint(data->dataset);
    data->has_fingerprint = true;
    return data->fingerprint;
}

grd_normalisation grd_data_measure(grd_data *data, const grd_device *device,
                                   const grd_subset *subset) {
    grd_key hash = {};
    for (int i = 0; i < subset->count; i++) hash = grd_key_at(hash, (uint64_t)subset->indices[i]);
    for (int i = 0; i < grd_min(data->measurements, GRD_REMEMBERED_SUBSETS); i++)
        if (data->measured[i].subset == hash.bits) return data->measured[i].normalisation;
    const int slot = data->measurements++ % GRD_REMEMBERED_SUBSETS;
    data->measured[slot].subset = hash.bits;
    return data->measured[slot].normalisation = grd_subset_measure(device, subset);
}
