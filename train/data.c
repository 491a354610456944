#include "train/data.h"

#include "src/base.h"

uint32_t grd_data_fingerprint(grd_data *data) {
    if (!data->has_fingerprint) data->fingerprint = grd_dataset_fingerprint(data->dataset);
    data->has_fingerprint = true;
    return data->fingerprint;
}

grd_normalisation grd_data_measure(grd_data *data, const grd_device *device,
                                   const grd_subset *subset) {
    grd_key hash = {0};
    for (int i = 0; i < subset->count; i++) hash = grd_key_at(hash, (uint64_t)subset->indices[i]);
    for (int i = 0; i < grd_min(data->measurements, GRD_REMEMBERED_SUBSETS); i++)
        if (data->measured[i].subset == hash.bits) return data->measured[i].normalisation;
    const int slot = data->measurements++ % GRD_REMEMBERED_SUBSETS;
    data->measured[slot].subset = hash.bits;
    return data->measured[slot].normalisation = grd_subset_measure(device, subset);
}
