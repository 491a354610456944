// From stored weights to a classifier.
#include "train/classifier.h"

#include "src/params.h"
#include "src/safetensors.h"
#include "train/folder.h"
#include "train/memory.h"

#include <string.h>

enum { BATCH_PIXELS = 1 << 20 }; // by default, at most; it bounds the memory

static bool open_run(grd_classifier *c, const char *folder, grd_config *config, grd_error *error) {
    const grd_path recipe = grd_run_path(folder, GRD_CONFIG_FILE);
    c->summary = grd_read_json(grd_run_path(folder, GRD_SUMMARY_FILE).text, &(grd_error){});
    if (!grd_exists(grd_run_path(folder, GRD_WEIGHTS_FILE).text))
        return GRD_FAIL(error, "%s holds no model.safetensors%s", folder,
                        grd_summary_status(c->summary) == GRD_DIVERGED
                            ? ", since its run diverged"
                            : "; name the folder of one run that has ended");
    // A part of the run's own data says nothing of other data.
    if (grd_config_text(config, "data") && !grd_config_text(config, "data-part") &&
        !grd_config_set(config, "data-part", NULL, GRD_FLAG, error))
        return false;
    return !grd_exists(recipe.text) ||
           grd_config_set(config, "recipe", recipe.text, GRD_FLAG, error);
}

// The file's notes override the run's config, and yield to flags. The config holds the shape of
// images alone, so that of other samples goes straight to the classifier.
static bool take_notes(grd_classifier *c, const grd_tensor_file *file, grd_config *config,
                       grd_error *error) {
    static const char *const notes[] = {"model", "mean", "std"};
    static const grd_option sizes = {"input", GRD_INTEGER | GRD_LIST | GRD_SIZES,
                                     .range = "[1, 1e9]"};
    const char *format = grd_tensor_file_note(file, "gradus_format"),
               *input = grd_tensor_file_note(file, "input");
    if (!format) return true;
    if (strcmp(format, "1") != 0)
        return GRD_FAIL(error, "it has format %.20s, and this release reads format 1", format);
    for (int i = 0; i < GRD_COUNT(notes); i++)
        if (!grd_config_set(config, notes[i], grd_tensor_file_note(file, notes[i]), GRD_RECIPE,
                            error))
            return false;
    grd_value shape;
    if (!input || !grd_option_parse(&sizes, input, &shape, error) || shape.count != 3)
        return GRD_FAIL(error, "its metadata lacks the input's shape");
    if (shape.numbers[0] <= GRD_MAX_CHANNELS)
        return grd_config_set_number(config, "channels", shape.numbers[0], GRD_RECIPE, error) &&
               grd_config_set(config, "image-size", input + strcspn(input, "xX") + 1, GRD_RECIPE,
                              error);
    if (!config->is_programs)
        return GRD_REFUSE(error, "its input of %s is not an image, so only a program can feed it",
                          input);
    if (!c->shape.channels)
        c->shape = (grd_shape){(int)shape.numbers[0], (int)shape.numbers[1], (int)shape.numbers[2]};
    return true;
}

static bool check_described(const grd_classifier *c, const grd_config *config, grd_error *error) {
    const char *model = grd_config_text(config, "model");
    if (!config->network && model && strcmp(model, GRD_OWN_NETWORK) == 0)
        return GRD_REFUSE(error, "its network was written in C, so open it from a program that "
                                 "gives grd_classifier_open that network");
    return ((model || config->network) &&
            (c->shape.channels || grd_config_text(config, "image-size")) &&
            grd_config_text(config, "mean") && grd_config_text(config, "std")) ||
           GRD_REFUSE(error, "it is not from Gradus, so give %s",
                      config->is_programs ? "its model, input and normalisation"
                                          : "--model, --image-size, --mean and --std");
}

static bool configure(grd_classifier *c, grd_config *config, grd_error *error) {
    grd_data_options options;
    if (!check_described(c, config, error) ||
        !grd_config_set(config, "channels", "3", GRD_DEFAULT, error) ||
        !grd_config_data(config, &options, error))
        return false;
    if (!c->shape.channels) c->shape = options.shape;
    c->max_batch = (int)grd_config_number(config, "batch-size");
    if (grd_config_get(config, "batch-size")->origin != GRD_FLAG)
        c->max_batch =
            grd_clamp(BATCH_PIXELS / grd_max(c->shape.height, 1) / grd_max(c->shape.width, 1), 1,
                      c->max_batch);
    return grd_config_device(config, &c->device, &c->precision, error) &&
           grd_config_normalisation(config, c->shape.channels, &c->normalisation, error);
}

// Makes the graph anew, and returns its input.
static grd_tensor *start_graph(grd_classifier *c, grd_error *error) {
    grd_graph_free(c->graph);
    c->graph = grd_graph_create(error);
    grd_tensor *input = c->graph ? grd_input(c->graph, c->shape, false) : NULL;
    return c->graph && grd_graph_check(c->graph, error) ? input : NULL;
}

// A user's network has any form, but names its classes. Else only the file's tensors tell their
// number, under the name that the network gives its head.
static bool count_classes(grd_classifier *c, const grd_tensor_file *file, const grd_config *config,
                          const grd_spec *model, const json_t *names, grd_error *error) {
    c->classes = (int)json_array_size(names);
    if (config->network && c->classes > 0) return true;
    grd_tensor *images = start_graph(c, error);
    if (!images) return false;
    grd_config_logits(config, model, images, 1);
    const grd_param *head = grd_graph_head(c->graph);
    c->classes = grd_clamp(head ? grd_tensor_file_rows(file, head) : 0, 1, GRD_MAX_CLASSES);
    return config->network || grd_graph_check(c->graph, error);
}

static bool name_classes(grd_classifier *c, const json_t *stored, grd_error *error) {
    c->class_names = json_array();
    for (int i = 0; i < c->classes; i++) {
        json_t *name = json_array_get(stored, i);
        json_array_append_new(c->class_names,
                              json_is_string(name) ? json_incref(name) : json_sprintf("%d", i));
    }
    return json_array_size(c->class_names) == (size_t)c->classes ||
           GRD_FAIL(error, "out of memory");
}

static bool load(grd_classifier *c, const grd_tensor_file *file, grd_config *config,
                 grd_error *error) {
    grd_spec model;
    json_t *names = grd_tensor_file_json(file, "classes");
    const bool named = grd_config_model(config, &model, error) &&
                       count_classes(c, file, config, &model, names, error) &&
                       name_classes(c, names, error);
    json_decref(names);
    grd_tensor *images = named ? start_graph(c, error) : NULL;
    if (!images) return false;
    const grd_tensor *logits = grd_config_logits(config, &model, images, c->classes);
    const grd_plan_options options = {c->max_batch, .precision = c->precision};
    if (!grd_graph_check(c->graph, error) ||
        !grd_check_memory((grd_demand){&c->device, logits, options, 1, 1}, error) ||
        !grd_graph_finish(c->graph, &c->device, 0, error) ||
        !grd_tensor_file_load(file, grd_graph_params(c->graph), true, error) ||
        !(c->plan = grd_plan_create(&c->device, &logits, 1, options, error)))
        return false;
    c->views = (grd_views){&c->device, &c->normalisation,        c->plan, images,
                           logits,     .max_batch = c->max_batch};
    return grd_views_open(&c->views, config, error);
}

bool grd_classifier_load(grd_classifier *c, const char *path, grd_config *config,
                         grd_error *error) {
    const bool is_run = grd_is_folder(path);
    if ((is_run && !open_run(c, path, config, error)) || !grd_config_complete(config, error))
        return false;
    const grd_path inside = grd_run_path(path, GRD_WEIGHTS_FILE);
    if (is_run) path = inside.text;
    grd_tensor_file file;
    const bool opened = grd_tensor_file_open(&file, path, error) &&
                        take_notes(c, &file, config, error) && configure(c, config, error) &&
                        load(c, &file, config, error);

    grd_tensor_file_close(&file);
    if (!opened) grd_error_set(error, error->status, "cannot use %s: %s", path, error->message);
    return opened;
}

void grd_classifier_close(grd_classifier *c) {
    grd_views_close(&c->views);
    grd_plan_free(c->plan);
    grd_graph_free(c->graph);
    json_decref(c->class_names);
    json_decref(c->summary);
}
