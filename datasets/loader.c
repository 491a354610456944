// Deals batches. An epoch's order and augmentation follow from the seed and its number alone.
#include "datasets/loader.h"

#include "src/base.h"
#include "src/spec.h"

#include <stdlib.h>
#include <string.h>

static bool parse_augmentation(grd_augmentation *a, const char *text, grd_error *error) {
    static const grd_option option = {"augment", GRD_CHOICE | GRD_LIST, .range = GRD_AUGMENTATIONS};
    bool none = false, *const switches[] = {&none,
                                            &a->crop,
                                            &a->flip,
                                            &a->resized_crop,
                                            &a->cutout,
                                            &a->reflected_crop,
                                            &a->alternating_flip};
    grd_value chosen;
    if (!grd_option_parse(&option, text, &chosen, error)) return false;
    for (int i = 0; i < chosen.count; i++) *switches[(int)chosen.numbers[i]] = true;
    if (none && chosen.count > 1)
        return GRD_REFUSE(error, "augment: 'none' cannot be combined with others");
    if (a->crop + a->resized_crop + a->reflected_crop > 1)
        return GRD_REFUSE(error, "augment: give either crop or resized-crop or reflected-crop");
    return !(a->flip && a->alternating_flip) ||
           GRD_REFUSE(error, "augment: give either flip or alternating-flip");
}

static bool prepare(grd_loader *loader, const grd_loader_options *options, grd_error *error) {
    const grd_batch all = options->subset ? grd_batch_of_subset(options->subset)
                                          : grd_batch_of_images(&loader->dataset->train);
    if (options->batch_size < 0)
        return GRD_REFUSE(error, "batch-size: %d is below zero", options->batch_size);
    if (!grd_batch_check(all, loader->dataset->train.shape, loader->dataset->classes, error) ||
        (options->augment && !parse_augmentation(&loader->augmentation, options->augment, error)))
        return false;
    loader->batch_size = grd_min(options->batch_size ? options->batch_size : 128, all.count);
    loader->source = (grd_subset){all.images, grd_alloc(all.count, sizeof(int), error), all.count};
    loader->order = (grd_subset){all.images, grd_alloc(all.count, sizeof(int), error), all.count};
    if (!loader->source.indices || !loader->order.indices) return false;
    for (int i = 0; i < all.count; i++)
        loader->source.indices[i] = all.indices ? all.indices[i] : i;
    grd_loader_seek(loader, 1, 0);
    return true;
}

grd_loader *grd_loader_create(const grd_dataset *dataset, const grd_loader_options *options,
                              grd_error *error) {
    const grd_loader_options defaults = {.batch_size = 0};
    if (!options) options = &defaults;
    grd_loader *loader = grd_alloc(1, sizeof *loader, error);
    if (!loader) return NULL;
    *loader = (grd_loader){dataset, .in_order = options->in_order, .seed = options->seed};
    if (prepare(loader, options, error)) return loader;
    grd_loader_free(loader);
    return NULL;
}

void grd_loader_free(grd_loader *loader) {
    if (!loader) return;
    grd_subset_free(&loader->source);
    grd_subset_free(&loader->order);
    free(loader);
}

static grd_key epoch_key(const grd_loader *loader, const char *purpose) {
    return grd_key_at(grd_key_for(loader->seed, purpose), (uint64_t)loader->epoch);
}

void grd_loader_seek(grd_loader *loader, int epoch, int done) {
    grd_subset *order = &loader->order;
    loader->epoch = epoch;
    loader->done = grd_clamp(done, 0, order->count);
    memcpy(order->indices, loader->source.indices, sizeof(int) * order->count);
    if (!loader->in_order) grd_shuffle(epoch_key(loader, "shuffle"), order->indices, order->count);
    loader->augmentation.key = epoch_key(loader, "augment");
    loader->augmentation.flip_key = grd_key_for(loader->seed, "flips");
    loader->augmentation.epoch = epoch;
}

grd_batch grd_loader_epoch(const grd_loader *loader) {
    grd_batch all = grd_batch_of_subset(&loader->order);
    all.augmentation = &loader->augmentation;
    return all;
}

bool grd_loader_next(grd_loader *loader, grd_batch *batch) {
    if (loader->done < 0) grd_loader_seek(loader, loader->epoch + 1, 0);
    *batch = grd_batch_part(grd_loader_epoch(loader), loader->done, loader->batch_size);
    loader->done = batch->count > 0 ? loader->done + batch->count : -1;
    return batch->count > 0;
}
