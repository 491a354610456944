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
        if (text && !grd_spec_parse(&(grd_spec){}, registries[i], text, error)) return false;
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

static bool make_loader(grd_run *run, grd_error *error) {
    const grd_config *config = run->config;
    const double step =
        grd_config_number(config, "batch-size") * grd_config_number(config, "accumulate");
    const grd_loader_options options = {(int)fmin(step, run->train.count),
                                        grd_config_text(config, "augment"),
                                        grd_config_number(config, "no-shuffle") != 0,
                                        (uint64_t)grd_config_number(config, "seed"), &run->train};
    run->learner.loader = run->loader = grd_loader_create(run->dataset, &options, error);
    return run->loader != NULL;
}

static bool configure_learner(grd_run *run, grd_error *error) {
    grd_learner *learner = &run->learner;
    const int batch = grd_min((int)grd_config_number(run->config, "batch-size"), run->train.count);
    const int steps_per_epoch = grd_ceil_div(run->train.count, run->loader->batch_size);
    if (!grd_learner_configure(learner, run->config, run->dataset->train.shape,
                               run->dataset->classes, batch, error) ||
        !grd_learner_normalise(learner, grd_data_measure(run->data, &learner->device, &run->train),
                               error) ||
        !grd_learner_schedule(learner, steps_per_epoch, error))
        return false;
    run->epochs = (int)((learner->schedule.steps - 1) / steps_per_epoch + 1);
    return true;
}

bool grd_run_resolve(grd_run *run, grd_config *config, grd_error *error) {
    run->config = config;
    return grd_config_complete(config, error) && grd_config_check_single(config, error) &&
           grd_config_optimizer(config, &run->learner.rules, error) && check_names(config, error) &&
           load_data(run, error) && suit_the_data(run, error) && split(run, error) &&
           make_loader(run, error) && make_absolute(config, "init", error) &&
           configure_learner(run, error);
}

bool grd_run_load_init(grd_run *run, grd_error *error) {
    const char *init = grd_config_text(run->config, "init");
    return !init || grd_weights_adopt(run->learner.graph, init, &run->init_classes, error);
}

void grd_run_close(grd_run *run) {
    grd_learner_close(&run->learner);
    grd_subset_free(&run->train);
    grd_loader_free(run->loader);
    grd_subset_free(&run->validation);
    grd_subset_free(&run->test);
    grd_dataset_free(run->own_data.dataset);
    json_decref(run->fingerprints);
}
