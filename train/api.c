// From a program's options to a config. From there on, it takes the command line's way.
#include <gradus/gradus.h>

#include "optim/optimizer.h"
#include "train/classifier.h"
#include "train/learner.h"

#include <stdlib.h>
#include <string.h>

const char *grd_version(void) { return GRD_VERSION; }

// These two leave an option alone where the program gave none.
static bool set_text(grd_config *config, const char *name, const char *text, grd_error *error) {
    return !text || grd_config_set(config, name, text, GRD_FLAG, error);
}

static bool set_number(grd_config *config, const char *name, double number, grd_error *error) {
    return number == 0 || grd_config_set_number(config, name, number, GRD_FLAG, error);
}

static bool set_network(grd_config *config, const char *model, grd_network *network,
                        const void *context, grd_error *error) {
    config->is_programs = true;
    config->network = network;
    config->context = context;
    return !(model && network) ? set_text(config, "model", model, error)
                               : GRD_REFUSE(error, "give either a model or a network, not both");
}

static bool set_device(grd_config *config, const char *device, int threads, grd_precision precision,
                       grd_error *error) {
    return set_text(config, "device", device, error) &&
           set_number(config, "threads", threads, error) &&
           set_text(config, "precision", precision == GRD_BF16 ? "bf16" : NULL, error);
}

// ---- Learners ----

typedef struct {
    grd_learner learner;
    grd_config config;
} owned_learner;

// These texts may well come from a program's own files, so they cannot load a plug-in.
static bool set_rules(grd_config *config, const grd_learner_options *o, grd_error *error) {
    if (o->rule && !grd_rule_check(o->rule, error))
        return GRD_REFUSE(error, "cannot use the rule: %s", error->message);
    if (o->optimizer && grd_names_plugin(o->optimizer))
        return GRD_REFUSE(error, "optimizer: a program gives its own as `rule`, not as a path: %s",
                          o->optimizer);
    config->rule = o->rule;
    const char *optimizer = o->optimizer ? o->optimizer : o->rule ? o->rule->kind.name : "sgd";
    return grd_config_set(config, "optimizer", optimizer, GRD_RECIPE, error) &&
           grd_config_set(config, "group", o->groups, GRD_RECIPE, error) &&
           (!o->schedule || grd_config_set(config, "schedule", o->schedule, GRD_RECIPE, error));
}

static bool set_options(grd_config *config, const grd_learner_options *o, grd_error *error) {
    if (!o->model && !o->network)
        return GRD_REFUSE(error, "a learner needs a model, such as \"resnet20\", or a network");
    if (!o->loader && (o->input.channels < 1 || o->classes < 1 || o->epochs))
        return GRD_REFUSE(error, "without a loader, a learner needs its input and classes, and any "
                                 "length in steps");
    return set_network(config, o->model, o->network, o->context, error) &&
           set_device(config, o->device, o->threads, o->precision, error) &&
           set_rules(config, o, error) && set_text(config, "freeze", o->freeze, error) &&
           set_text(config, "tta", o->tta, error) &&
           set_number(config, "batch-size", o->batch_size, error) &&
           set_number(config, "epochs", o->epochs, error) &&
           set_number(config, "steps", (double)o->steps, error) &&
           set_number(config, "label-smoothing", o->label_smoothing, error) &&
           set_number(config, "seed", (double)o->seed, error) && grd_config_complete(config, error);
}

static bool take_data(grd_learner *learner, grd_config *config, const grd_learner_options *o,
                      grd_error *error) {
    const grd_loader *loader = learner->loader = o->loader;
    const grd_shape input = o->input.channels || !loader ? o->input : loader->source.images->shape;
    const int classes = o->classes || !loader ? o->classes : loader->dataset->classes;
    const int dealt = loader ? loader->batch_size : (int)grd_config_number(config, "batch-size");
    const int batch = o->batch_size ? grd_min(o->batch_size, dealt) : dealt;
    if ((loader && !grd_batch_check(grd_loader_epoch(loader), input, classes, error)) ||
        !set_number(config, "accumulate", grd_ceil_div(dealt, batch), error) ||
        !grd_learner_configure(learner, config, input, classes, batch, error))
        return false;
    return grd_learner_normalise(learner,
                                 o->normalisation ? *o->normalisation
                                 : loader ? grd_subset_measure(&learner->device, &loader->source)
                                          : (grd_normalisation){{0}, {1, 1, 1, 1}},
                                 error);
}

// Without a length, only a constant rate can be meant. Without a loader, all is one epoch.
static bool take_schedule(grd_learner *learner, const grd_learner_options *o, grd_error *error) {
    grd_config *config = learner->config;
    if (!o->epochs && !o->steps) {
        if (!grd_config_set(config, "schedule", "constant", GRD_DEFAULT, error) ||
            !set_text(config, "steps", "1e9", error))
            return false;
        if (!grd_names_match(grd_config_text(config, "schedule"), "constant"))
            return GRD_REFUSE(error, "the schedule %s needs a length; give epochs or steps",
                              grd_config_text(config, "schedule"));
    }
    return grd_learner_schedule(learner,
                                o->loader
                                    ? grd_ceil_div(o->loader->source.count, o->loader->batch_size)
                                    : (int64_t)grd_config_number(config, "steps"),
                                error);
}

static bool check_statistics(const grd_learner *learner, grd_error *error) {
    bool keeps_statistics = false;
    for (const grd_param *p = grd_graph_params(learner->graph); p; p = p->next)
        keeps_statistics |= p->role == GRD_STATISTIC;
    return learner->loader || !keeps_statistics || !grd_evaluates_elsewhere(&learner->rules) ||
           GRD_REFUSE(error, "this optimizer is evaluated at other weights than it trains at, and "
                             "needs a loader to refresh batch norm's statistics there");
}

grd_learner *grd_learner_create(const grd_learner_options *options, grd_error *error) {
    owned_learner *owned = grd_alloc(1, sizeof *owned, error);
    if (!owned) return NULL;
    grd_learner *learner = &owned->learner;
    if (set_options(&owned->config, options, error) &&
        grd_config_optimizer(&owned->config, &learner->rules, error) &&
        take_data(learner, &owned->config, options, error) &&
        take_schedule(learner, options, error) && grd_learner_build(learner, error) &&
        check_statistics(learner, error))
        return learner;
    grd_learner_free(learner);
    return NULL;
}

void grd_learner_free(grd_learner *learner) {
    if (!learner) return;
    grd_learner_close(learner);
    grd_config_free(&((owned_learner *)learner)->config);
    free(learner);
}

// ---- Classifiers ----

static bool set_input(grd_classifier *c, grd_config *config, const grd_classifier_options *o,
                      grd_error *error) {
    c->shape = o->input;
    if (o->normalisation && o->input.channels < 1)
        return GRD_REFUSE(error, "a normalisation needs the input's shape beside it");
    return !o->normalisation || grd_config_set_normalisation(config, o->normalisation,
                                                             o->input.channels, GRD_FLAG, error);
}

grd_classifier *grd_classifier_open(const char *path, const grd_classifier_options *options,
                                    grd_error *error) {
    const grd_classifier_options defaults = {.model = NULL}, *o = options ? options : &defaults;
    grd_config config = {};
    grd_classifier *c = grd_alloc(1, sizeof *c, error);
    const bool opened = c && set_network(&config, o->model, o->network, o->context, error) &&
                        set_device(&config, o->device, o->threads, o->precision, error) &&
                        set_number(&config, "batch-size", o->batch_size, error) &&
                        set_text(&config, "tta", o->tta, error) &&
                        set_input(c, &config, o, error) &&
                        grd_classifier_load(c, path, &config, error);
    grd_config_free(&config);
    if (opened) return c;
    grd_classifier_free(c);
    return NULL;
}

void grd_classifier_free(grd_classifier *classifier) {
    if (classifier) grd_classifier_close(classifier);
    free(classifier);
}
