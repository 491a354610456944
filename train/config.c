#include "train/config.h"

#include "src/base.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

const grd_option grd_run_options[] = {
    {"data", GRD_TEXT, NULL, "NAME|PATH", "a known dataset, or a folder that holds one"},
    {"data-dir", GRD_TEXT, NULL, "DIR",
     "where to look for named datasets, instead of $GRADUS_DATA_DIR, ~/.cache/gradus and "
     "/usr/share/datasets"},
    {"model", GRD_TEXT, NULL, "NAME",
     "see 'gradus list models'; by default one that suits the data"},
    {"optimizer", GRD_TEXT, "sgd", "NAME",
     "see 'gradus list optimizers'; or the path of a plug-in"},
    {"lr", GRD_REAL, NULL, "[0, inf)", "short for the optimizer's option of this name"},
    {"weight-decay", GRD_REAL, NULL, "[0, inf)", "short for the optimizer's option of this name"},
    {"clip", GRD_REAL, NULL, "(0, inf)", "short for the optimizer's option of this name"},
    {"group", GRD_TEXT | GRD_REPEATS, NULL, "PATTERN:KEY=VALUE",
     "gives some parameters other options, as in biases:weight-decay=0, or another rule, as in "
     "'fc.*:optimizer=adam'; may be repeated"},
    {"schedule", GRD_TEXT, "cosine", "NAME", "see 'gradus list schedules'"},
    {"epochs", GRD_INTEGER, NULL, "[1, 1e6]",
     "the length of the run; by default 20 for colour images and 5 for grey"},
    {"steps", GRD_INTEGER, NULL, "[1, 1e9]", "the length of the run, in optimizer steps"},
    {"batch-size", GRD_INTEGER, "128", "[1, 1e6]", "images per batch"},
    {"accumulate", GRD_INTEGER, "1", "[1, 1e6]", "batches per optimizer step"},
    {"train-size", GRD_INTEGER, NULL, "[1, 1e8]",
     "train on a seeded, stratified subset of this size"},
    {"val-split", GRD_REAL, "0", "[0, 1)", "the fraction of the training set to hold out"},
    {"augment", GRD_CHOICE | GRD_LIST, NULL, "none|crop|flip",
     "by default crop,flip for colour images and none for grey"},
    {"mean", GRD_REAL | GRD_LIST, NULL, "[0, 1]",
     "per channel; by default that of the training images"},
    {"std", GRD_REAL | GRD_LIST, NULL, "(0, 1]",
     "per channel; by default that of the training images"},
    {"label-smoothing", GRD_REAL, "0", "[0, 1]",
     "the share of the training target that is spread over all classes"},
    {"seed", GRD_INTEGER, "0", "[0, 1e15]",
     "decides the first weights, the batches and every other draw"},
    {"no-shuffle", GRD_SWITCH, "false", NULL, "take the images in file order"},
    {"precision", GRD_CHOICE, "fp32", "fp32|bf16",
     "bf16 multiplies wide layers in 16 bits; weights, statistics and optimizer state stay in "
     "fp32"},
    {"init", GRD_TEXT, NULL, "FILE", "start from the weights in a safetensors file"},
    // From here on, options leave the result as it is.
    {"recipe", GRD_TEXT, NULL, "FILE", "JSON whose keys are these options; flags override it"},
    {"trace", GRD_SWITCH, "false", NULL, "record every step in trace.csv"},
    {"threads", GRD_INTEGER, NULL, "[1, 1024]",
     "by default $OMP_NUM_THREADS, else all usable CPUs"},
    {"out", GRD_TEXT, NULL, "DIR", "the run folder; by default a new one under runs/"},
    {0}};

_Static_assert(GRD_COUNT(grd_run_options) <= GRD_MAX_RUN_OPTIONS, "a config has room for each");

static const char *option_name(const void *options, int index) {
    return ((const grd_option *)options)[index].name;
}

static int index_of(const char *name) {
    int i = 0;
    while (grd_run_options[i].name && strcmp(grd_run_options[i].name, name) != 0) i++;
    assert(grd_run_options[i].name);
    return i;
}

const grd_entry *grd_config_get(const grd_config *config, const char *name) {
    return &config->entries[index_of(name)];
}

void grd_config_free(grd_config *config) {
    for (int i = 0; i < GRD_MAX_RUN_OPTIONS; i++) free(config->entries[i].text);
    *config = (grd_config){0};
}

bool grd_config_set(grd_config *config, const char *name, const char *text, grd_origin origin,
                    grd_error *error) {
    const int index = grd_find_name("option", name, option_name, grd_run_options, error);
    if (index < 0) return false;
    grd_entry *entry = &config->entries[index], fresh = {.origin = origin};
    if (text && !grd_option_parse(&grd_run_options[index], text, &fresh.value, error)) return false;
    if (origin < entry->origin) return true;
    const bool adds = grd_run_options[index].type & GRD_REPEATS && origin == GRD_FLAG &&
                      entry->origin == GRD_FLAG && entry->text;
    if (text && asprintf(&fresh.text, "%s%s%s", adds ? entry->text : "", adds ? "," : "", text) < 0)
        return GRD_FAIL(error, "out of memory");
    free(entry->text);
    *entry = fresh;
    return true;
}

enum { LONGEST_VALUE = 4096 };

// As it would be typed after a flag.
static void append_json(char text[LONGEST_VALUE], const json_t *value) {
    char dumped[64] = "";
    json_dumpb(value, dumped, sizeof dumped - 1, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    grd_append(text, LONGEST_VALUE, "%s%s", text[0] ? "," : "",
               json_is_string(value) ? json_string_value(value) : dumped);
}

static bool add_recipe(grd_config *config, json_t *recipe, grd_error *error) {
    if (!json_is_object(recipe)) return GRD_REFUSE(error, "it is not a JSON object");
    const char *name = NULL;
    const json_t *value = NULL;
    json_object_foreach(recipe, name, value) {
        if (json_is_null(value)) continue;
        if (json_is_object(value))
            return GRD_REFUSE(error, "%s: write it as text, as after a flag", name);
        if (grd_names_match(name, "recipe"))
            return GRD_REFUSE(error, "a recipe cannot name another");
        char text[LONGEST_VALUE] = "";
        if (!json_is_array(value)) append_json(text, value);
        for (size_t i = 0; i < json_array_size(value); i++)
            append_json(text, json_array_get(value, i));
        if (!grd_config_set(config, name, text, GRD_RECIPE, error)) return false;
    }
    return true;
}

static bool read_recipe(grd_config *config, const char *path, grd_error *error) {
    FILE *file = fopen(path, "r");
    if (!file) return GRD_FAIL(error, "%s", strerror(errno));
    int skipped = 0; // the byte-order mark that some editors write
    if (fscanf(file, "\xef\xbb\xbf%n", &skipped) == EOF) skipped = 0;
    json_error_t problem;
    json_t *recipe = json_loadf(file, JSON_REJECT_DUPLICATES, &problem);
    fclose(file);
    if (!recipe)
        return GRD_FAIL(error, "it is not JSON in UTF-8: line %d: %s", problem.line, problem.text);
    const bool added = add_recipe(config, recipe, error);
    json_decref(recipe);
    return added;
}

bool grd_config_complete(grd_config *config, grd_error *error) {
    const char *recipe = grd_config_text(config, "recipe");
    if (recipe && !read_recipe(config, recipe, error)) {
        grd_error_set(error, error->status, "recipe %s: %s", recipe, error->message);
        return false;
    }
    for (const grd_option *option = grd_run_options; option->name; option++)
        if (option->initial &&
            !grd_config_set(config, option->name, option->initial, GRD_DEFAULT, error))
            return false;
    return true;
}

static json_t *entry_json(const grd_option *option, const grd_entry *entry) {
    const double number = entry->value.numbers[0];
    if (option->type == GRD_SWITCH) return json_boolean(number != 0);
    if (option->type == GRD_INTEGER) return json_integer((json_int_t)number);
    return option->type == GRD_REAL ? json_real(number) : json_string(entry->text);
}

json_t *grd_config_json(const grd_config *config, grd_error *error) {
    json_t *object = json_object();
    for (int i = 0; i < index_of("recipe"); i++) {
        const grd_option *option = &grd_run_options[i];
        const grd_entry *entry = &config->entries[i];
        if (!entry->text ||
            json_object_set_new(object, option->name, entry_json(option, entry)) == 0)
            continue;
        grd_error_set(error, GRD_BAD_USAGE, "%s: config.json cannot hold a value that is not UTF-8",
                      option->name);
        json_decref(object);
        return NULL;
    }
    return object;
}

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
