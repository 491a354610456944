// From a config to a run that is ready to train. Each default that depends on the data is written
// back to the config, so that config.json repeats the run.
#include "train/run.h"

#include <gradus/nn.h>
#include <gradus/weights.h>

#include "src/files.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool make_absolute(grd_config *config, const char *name, grd_error *error) {
    const char *path = grd_config_text(config, name);
    grd_path absolute;
    return !path || !realpath(path, absolute.text) ||
           grd_config_set(config, name, absolute.text, GRD_RESOLVED, error);
}

// A mistyped name should not have to wait for the data.
static bool check_names(const grd_config *config, grd_error *error) {
    const grd_registry *registries[] = {&grd_models, &grd_schedules};
    for (int i = 0; i < GRD_COUNT(registries); i++) {
        const char *text = grd_config_text(config, registries[i]->noun);
        if (text && !grd_spec_parse(&(grd_spec){0}, registries[i], text, error)) return false;
    }
    return true;
}

static bool load_data(grd_run *run, grd_error *error) {
    grd_config *config = run->config;
    if (!run->data) run->data = &run->own_data;
    if (!run->data->dataset) run->data->dataset = grd_config_dataset(config, error);
    run->dataset = run->data->dataset;
    if (!run->dataset) return false;
    const char *name = run->dataset->name;
    return (name ? grd_config_set(config, "data", name, GRD_RESOLVED, error)
                 : make_absolute(config, "data", error)) &&
           make_absolute(config, "data-dir", error);
}

static bool suit_the_data(grd_run *run, grd_error *error) {
    const grd_shape shape = run->dataset->train.shape;
    const bool colour = shape.channels > 1, large = grd_max(shape.height, shape.width) > 64;
    return grd_config_set(run->config, "model",
                          large    ? "resnet18"
                          : colour ? "resnet20"
                                   : "resnet8",
                          GRD_DEFAULT, error) &&
           grd_config_set(run->config, "epochs", colour ? "20" : "5", GRD_DEFAULT, error) &&
           grd_config_set(run->config, "augment", colour ? "crop,flip" : "none", GRD_DEFAULT,
                          error);
}

// Without a --val-split, the data's own validation part serves, if it has one.
static bool split(grd_run *run, grd_error *error) {
    const bool has_own =
        grd_config_number(run->config, "val-split") == 0 && run->dataset->validation.count > 0;
    if (run->needs_validation && !has_own && grd_config_number(run->config, "val-split") == 0 &&
        !grd_config_set(run->config, "val-split", "0.1", GRD_RESOLVED, error))
        return false;
    if (run->dataset->test.count == 0)
        return GRD_FAIL(error, "the data has one image, which leaves none to test on");
    const uint64_t seed = (uint64_t)grd_config_number(run->config, "seed");
    const double fraction = grd_config_number(run->config, "val-split");
    const int all = run->dataset->train.count, held_out = (int)lround(fraction * all);
    if (fraction > 0 && (held_out == 0 || held_out == all))
        return GRD_REFUSE(error, "val-split: %g of %d images leaves one part empty", fraction, all);
    if (!grd_subset_all(&run->test, &run->dataset->test, error) ||
        !grd_subset_all(&run->train, &run->dataset->train, error) ||
        !(has_own ? grd_subset_all(&run->validation, &run->dataset->validation, error)
                  : grd_subset_take(&run->validation, &run->train, held_out,
                                    grd_key_for(seed, "validation"), error)))
        return false;

    const int size = (int)grd_config_number(run->config, "train-size");
    if (size > run->train.count)
        return GRD_REFUSE(error, "train-size: %d is more than the %d training images", size,
                          run->train.count);
    if (size == 0) return true;
    grd_subset unused = run->train;
    const bool taken =
        grd_subset_take(&run->train, &unused, size, grd_key_for(seed, "subset"), error);
    grd_subset_free(&unused);
    return taken;
}

// `values` holds what was measured, and gets what the config then says.
static bool resolve_channels(grd_run *run, const char *name, double *values, grd_error *error) {
    const int channels = run->dataset->train.shape.channels;
    char text[128] = "";
    for (int c = 0; c < channels; c++)
        grd_append(text, sizeof text, "%s%.6g", c ? "," : "", values[c]);
    if (!grd_config_set(run->config, name, text, GRD_DEFAULT, error)) return false;
    return grd_config_channels(run->config, name, channels, values, error);
}

static bool choose_transform(grd_run *run, grd_error *error) {
    grd_transform *transform = &run->transform;
    const grd_value *augment = &grd_config_get(run->config, "augment")->value;
    for (int i = 0; i < augment->count; i++) {
        if (augment->numbers[i] == GRD_AUGMENT_NONE && augment->count > 1)
            return GRD_REFUSE(error, "augment: 'none' cannot be combined with others");
        transform->crop |= augment->numbers[i] == GRD_AUGMENT_CROP;
        transform->flip |= augment->numbers[i] == GRD_AUGMENT_FLIP;
        transform->resized_crop |= augment->numbers[i] == GRD_AUGMENT_RESIZED_CROP;
        transform->cutout |= augment->numbers[i] == GRD_AUGMENT_CUTOUT;
    }
    if (transform->crop && transform->resized_crop)
        return GRD_REFUSE(error, "augment: give either crop or resized-crop");
    transform->normalisation = grd_data_measure(run->data, &run->learner.device, &run->train);
    return resolve_channels(run, "mean", transform->normalisation.mean, error) &&
           resolve_channels(run, "std", transform->normalisation.std, error);
}

static bool choose_schedule(grd_run *run, grd_error *error) {
    const grd_entry *epochs = grd_config_get(run->config, "epochs"),
                    *steps = grd_config_get(run->config, "steps");
    if (epochs->origin == steps->origin)
        return GRD_REFUSE(error, "give either epochs or steps, not both");
    const bool in_steps = steps->origin > epochs->origin;
    grd_schedule *schedule = &run->schedule;
    schedule->unit = in_steps ? GRD_STEPS : GRD_EPOCHS;
    schedule->steps_per_epoch = grd_ceil_div(grd_ceil_div(run->train.count, run->learner.max_batch),
                                             run->learner.accumulate);
    schedule->steps = in_steps ? (int64_t)steps->value.numbers[0]
                               : (int64_t)epochs->value.numbers[0] * schedule->steps_per_epoch;
    run->epochs = (int)((schedule->steps - 1) / schedule->steps_per_epoch + 1);
    return grd_config_set(run->config, in_steps ? "epochs" : "steps", NULL, GRD_RESOLVED, error) &&
           grd_config_spec(run->config, &grd_schedules, &schedule->spec, error) &&
           grd_schedule_check(schedule, error);
}

bool grd_run_resolve(grd_run *run, grd_config *config, grd_error *error) {
    run->config = config;
    if (!grd_config_complete(config, error) || !grd_config_check_single(config, error) ||
        !grd_config_optimizer(config, &run->learner.rules, error) || !check_names(config, error) ||
        !load_data(run, error) || !suit_the_data(run, error) || !split(run, error))
        return false;
    run->order = run->train;
    run->order.indices = grd_alloc((size_t)run->train.count, sizeof(int), error);
    const int batch = grd_min((int)grd_config_number(config, "batch-size"), run->train.count);
    return run->order.indices && grd_learner_configure(&run->learner, config, batch, error) &&
           make_absolute(config, "init", error) && choose_transform(run, error) &&
           choose_schedule(run, error);
}

bool grd_run_build(grd_run *run, grd_error *error) {
    return grd_learner_build(&run->learner, run->config, run->dataset->train.shape,
                             run->dataset->classes, error);
}

bool grd_run_load_init(grd_run *run, grd_error *error) {
    const char *init = grd_config_text(run->config, "init");
    return !init || grd_weights_adopt(run->learner.graph, init, &run->init_classes, error);
}

void grd_run_close(grd_run *run) {
    grd_learner_close(&run->learner);
    grd_subset_free(&run->train);
    grd_subset_free(&run->order);
    grd_subset_free(&run->validation);
    grd_subset_free(&run->test);
    grd_dataset_free(run->own_data.dataset);
    json_decref(run->fingerprints);
}

void grd_fill_from(const void *queue, const grd_phase *phase, int first, int count) {
    const grd_queue *q = queue;
    const grd_subset batch = {q->images->images, q->images->indices + q->first + first, count};
    grd_make_batch(&q->run->learner.device, &batch, q->transform, phase->images, phase->labels);
}

static grd_key epoch_key(const grd_run *run, const char *purpose, int epoch) {
    return grd_key_at(grd_key_for((uint64_t)grd_config_number(run->config, "seed"), purpose),
                      (uint64_t)epoch);
}

void grd_run_shuffle(grd_run *run, int epoch) {
    memcpy(run->order.indices, run->train.indices, sizeof(int) * run->order.count);
    if (grd_config_number(run->config, "no-shuffle") == 0)
        grd_shuffle(epoch_key(run, "shuffle", epoch), run->order.indices, run->order.count);
    run->transform.key = epoch_key(run, "augment", epoch);
}
