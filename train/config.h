// The options of a run. One table serves flags, recipe files and config.json.
#ifndef GRADUS_CONFIG_H
#define GRADUS_CONFIG_H

#include <gradus/data.h>
#include <gradus/nn.h>

#include "optim/optimizer.h"
#include "src/spec.h"
#include "train/json.h"

// Those from "recipe" on leave a run's result as it is. Those from "seeds" on are a comparison's.
extern const grd_option grd_run_options[];
int grd_option_index(const char *name); // which must be in the table

extern const grd_registry grd_recipes; // that ship with the program

enum { GRD_MAX_RUN_OPTIONS = 56 };
typedef enum { GRD_LAST_EPOCH, GRD_BEST_VALIDATION, GRD_BEST_TEST } grd_epoch_choice;

// A value never replaces one from a later origin.
typedef enum { GRD_UNSET, GRD_DEFAULT, GRD_RECIPE, GRD_FLAG, GRD_RESOLVED } grd_origin;

typedef struct {
    grd_origin origin;
    char *text; // NULL without a value
    grd_value value;
} grd_entry;

// Start from {}.
typedef struct {
    grd_entry entries[GRD_MAX_RUN_OPTIONS];
    bool is_grid;      // the flags for data, model and optimizer repeat
    json_t *published; // a recipe's figures, or NULL
    // Without this, a dataset that is not on disk is not fetched.
    void (*on_download)(void *context, const char *name, double done);

    // Of a program that calls the library, and its own code:
    bool is_programs;
    grd_network *network; // in place of the model
    const void *context;
    const grd_rule *rule; // beside the optimizers
} grd_config;

#define GRD_OWN_NETWORK "custom" // the model, in the weights of such a network

void grd_config_free(grd_config *config);

// Copies the values but for the recipe, into a config that is {}.
bool grd_config_copy(grd_config *to, const grd_config *from, grd_error *error);

// A NULL text removes the value.
bool grd_config_set(grd_config *config, const char *name, const char *text, grd_origin origin,
                    grd_error *error);

bool grd_config_set_number(grd_config *config, const char *name, double number, grd_origin origin,
                           grd_error *error);

// Adds the values of the recipe, if one is named, and then the table's defaults.
bool grd_config_complete(grd_config *config, grd_error *error);

// Refuses a list of models or optimizers.
bool grd_config_check_single(const grd_config *config, grd_error *error);

// `name` must be in the table.
const grd_entry *grd_config_get(const grd_config *config, const char *name);

static inline const char *grd_config_text(const grd_config *config, const char *name) {
    return grd_config_get(config, name)->text;
}

// 0 without a value.
static inline double grd_config_number(const grd_config *config, const char *name) {
    return grd_config_get(config, name)->value.numbers[0];
}

// The options that shape the result, as a recipe. NULL if one is not UTF-8.
json_t *grd_config_json(const grd_config *config, grd_error *error);

// ---- resolve.c ----

// Resolves an option to the spec, with every default spelled out.
bool grd_config_set_spec(grd_config *config, const char *name, const grd_spec *spec,
                         grd_error *error);

// Parses the option `registry->noun`, and resolves it so.
bool grd_config_spec(grd_config *config, const grd_registry *registry, grd_spec *spec,
                     grd_error *error);

// `precision` is as the device gives it.
bool grd_config_device(const grd_config *config, grd_device *device, grd_precision *precision,
                       grd_error *error);

// The model, unless there is a network in its place; and the output of whichever it is.
bool grd_config_model(grd_config *config, grd_spec *model, grd_error *error);
grd_tensor *grd_config_logits(const grd_config *config, const grd_spec *model, grd_tensor *images,
                              int classes);

// To and from `mean` and `std`, which have a value for each channel or one for all.
bool grd_config_set_normalisation(grd_config *config, const grd_normalisation *n, int channels,
                                  grd_origin origin, grd_error *error);
bool grd_config_normalisation(const grd_config *config, int channels, grd_normalisation *n,
                              grd_error *error);

// ---- rules.c ----

// Resolves the optimizer and its groups, after moving lr, weight-decay and clip into it and its
// schedule out of it.
bool grd_config_optimizer(grd_config *config, grd_optimizer_options *options, grd_error *error);

// An optimizer that is named within the given option. Only a flag can name a plug-in.
bool grd_parse_rule(grd_spec *spec, const char *text, const grd_config *config, const char *option,
                    grd_error *error);

// ---- data.c: how the config says to read its data, and that data ----

bool grd_config_data(const grd_config *config, grd_data_options *options, grd_error *error);
grd_dataset *grd_config_dataset(const grd_config *config, grd_error *error);

#endif
