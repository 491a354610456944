#include "train/classifier.h"

#include <gradus/nn.h>

#include "src/safetensors.h"
#include "train/folder.h"
#include "train/memory.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { BATCH_PIXELS = 1 << 20 }; // by default, at most; it bounds the memory

static bool open_run(grd_classifier *c, const char *folder, grd_config *config, grd_error *error) {
    const grd_path recipe = grd_run_path(folder, GRD_CONFIG_FILE);
    c->summary = grd_read_json(grd_run_path(folder, GRD_SUMMARY_FILE).text, &(grd_error){0});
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

// The file's notes override the run's config, and yield to flags.
static bool take_notes(const grd_tensor_file *file, grd_config *config, grd_error *error) {
    static const char *const notes[] = {"model", "mean", "std"};
    const char *format = grd_tensor_file_note(file, "gradus_format"),
               *input = grd_tensor_file_note(file, "input");
    if (!format) return true;
    if (strcmp(format, "1") != 0)
        return GRD_FAIL(error, "it has format %.20s, and this release reads format 1", format);
    for (int i = 0; i < GRD_COUNT(notes); i++)
        if (!grd_config_set(config, notes[i], grd_tensor_file_note(file, notes[i]), GRD_RECIPE,
                            error))
            return false;
    if (!input || !strchr(input, 'x'))
        return GRD_FAIL(error, "its metadata lacks the input's shape");
    return grd_config_set(config, "channels", (char[]){*input, '\0'}, GRD_RECIPE, error) &&
           grd_config_set(config, "image-size", strchr(input, 'x') + 1, GRD_RECIPE, error);
}

static bool configure(grd_classifier *c, grd_config *config, grd_error *error) {
    static const char *const needed[] = {"model", "image-size", "mean", "std"};
    for (int i = 0; i < GRD_COUNT(needed); i++)
        if (!grd_config_text(config, needed[i]))
            return GRD_REFUSE(
                error, "it is not from Gradus, so give --model, --image-size, --mean and --std");
    grd_data_options options;
    if (!grd_config_set(config, "channels", "3", GRD_DEFAULT, error) ||
        !grd_config_data(config, &options, error))
        return false;
    c->shape = options.shape;
    c->max_batch = (int)grd_config_number(config, "batch-size");
    if (grd_config_get(config, "batch-size")->origin != GRD_FLAG)
        c->max_batch = grd_clamp(BATCH_PIXELS / c->shape.height / c->shape.width, 1, c->max_batch);
    if (!grd_device_open(&c->device, options.threads, error)) return false;
    c->precision =
        grd_device_precision(&c->device, (grd_precision)grd_config_number(config, "precision"));
    grd_normalisation *n = &c->transform.normalisation;
    return grd_config_channels(config, "mean", c->shape.channels, n->mean, error) &&
           grd_config_channels(config, "std", c->shape.channels, n->std, error);
}

static const grd_tensor *build(grd_classifier *c, const grd_spec *model, int classes,
                               const grd_tensor **images, grd_error *error) {
    grd_graph_free(c->graph);
    if (!(c->graph = grd_graph_create(error))) return NULL;
    grd_tensor *input = grd_input(c->graph, c->shape, false);
    *images = input;
    const grd_tensor *logits = grd_model_build(model, input, classes);
    if (!logits) grd_graph_finish(c->graph, &c->device, 0, error);
    return logits;
}

// Only the file knows the number of classes, under the name that the model gives its head.
static bool load(grd_classifier *c, const grd_tensor_file *file, grd_config *config,
                 grd_error *error) {
    grd_spec model;
    const grd_tensor *images = NULL;
    if (!grd_config_spec(config, &grd_models, &model, error) ||
        !build(c, &model, 1, &images, error))
        return false;
    c->classes =
        grd_clamp(grd_tensor_file_rows(file, grd_graph_head(c->graph)), 1, GRD_MAX_CLASSES);
    const grd_tensor *logits = build(c, &model, c->classes, &images, error);
    const grd_plan_options options = {c->max_batch, .precision = c->precision};
    if (!logits || !grd_check_memory((grd_demand){&c->device, logits, options, 1, 1}, error) ||
        !grd_graph_finish(c->graph, &c->device, 0, error) ||
        !grd_tensor_file_load(file, grd_graph_params(c->graph), true, error))
        return false;
    c->plan = grd_plan_create(&c->device, &logits, 1, options, error);
    c->labels = grd_alloc((size_t)c->max_batch, sizeof(float), error);
    c->indices = grd_alloc((size_t)c->max_batch, sizeof(int), error);
    if (!c->plan || !c->labels || !c->indices) return false;
    c->images = grd_plan_values(c->plan, images);
    c->logits = grd_plan_values(c->plan, logits);
    return true;
}

static void name_classes(grd_classifier *c, const grd_tensor_file *file) {
    const char *text = grd_tensor_file_note(file, "classes");
    json_t *stored = text ? json_loads(text, 0, NULL) : NULL;
    c->class_names = json_array();
    for (int i = 0; i < c->classes; i++) {
        json_t *name = json_array_get(stored, i);
        json_array_append_new(c->class_names,
                              json_is_string(name) ? json_incref(name) : json_sprintf("%d", i));
    }
    json_decref(stored);
}

bool grd_classifier_open(grd_classifier *c, const char *path, grd_config *config,
                         grd_error *error) {
    const bool is_run = grd_is_folder(path);
    if ((is_run && !open_run(c, path, config, error)) || !grd_config_complete(config, error))
        return false;
    const grd_path inside = grd_run_path(path, GRD_WEIGHTS_FILE);
    if (is_run) path = inside.text;
    grd_tensor_file file;
    const bool opened = grd_tensor_file_open(&file, path, error) &&
                        take_notes(&file, config, error) && configure(c, config, error) &&
                        load(c, &file, config, error);
    if (opened) name_classes(c, &file);
    grd_tensor_file_close(&file);
    if (!opened) grd_error_set(error, error->status, "cannot use %s: %s", path, error->message);
    return opened && (json_array_size(c->class_names) == (size_t)c->classes ||
                      GRD_FAIL(error, "out of memory"));
}

void grd_classifier_close(grd_classifier *c) {
    grd_plan_free(c->plan);
    grd_graph_free(c->graph);
    json_decref(c->class_names);
    json_decref(c->summary);
    free(c->labels);
    free(c->indices);
}

const float *grd_classify(const grd_classifier *c, const grd_images *images, int first, int count) {
    for (int i = 0; i < count; i++) c->indices[i] = first + i;
    grd_make_batch(&c->device, &(grd_subset){images, c->indices, count}, &c->transform, c->images,
                   c->labels);
    grd_plan_forward(c->plan, count, 0);
    return c->logits;
}

double grd_softmax(const float *logits, int classes, double *probabilities) {
    double largest = logits[0], sum = 0;
    for (int i = 1; i < classes; i++) largest = fmax(largest, logits[i]);
    for (int i = 0; i < classes; i++) sum += exp(logits[i] - largest);
    for (int i = 0; probabilities && i < classes; i++)
        probabilities[i] = exp(logits[i] - largest) / sum;
    return largest + log(sum);
}
