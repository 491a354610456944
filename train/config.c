#include "train/config.h"

#include "datasets/loader.h"
#include "src/base.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

const grd_option grd_run_options[] = {
    {"data", GRD_TEXT, NULL, "NAME|PATH",
     "a known dataset, or a folder, archive or file that holds one"},
    {"data-dir", GRD_TEXT, NULL, "DIR",
     "where to look for named datasets, instead of $GRADUS_DATA_DIR, ~/.cache/gradus and "
     "/usr/share/datasets"},
    {"data-part", GRD_TEXT, NULL, "TEXT",
     "where a path holds several datasets: only the files whose path contains this"},
    {"labels", GRD_TEXT, NULL, "NAME",
     "'coarse' for CIFAR-100's 20 classes; for CSV, the label column's name, 'first' or 'last'"},
    {"row-shape", GRD_INTEGER | GRD_LIST | GRD_SIZES, NULL, "[1, 4096]",
     "the image in a flat row, if it is not square: HxW, CxHxW or HxWxC"},
    {"image-size", GRD_INTEGER | GRD_LIST | GRD_SIZES, NULL, "[1, 4096]",
     "crop each image's middle and resize it to N or HxW pixels"},
    {"channels", GRD_INTEGER, NULL, "[1, 4]", "1 makes the images grey, and 3 colour"},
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
    {"augment", GRD_CHOICE | GRD_LIST, NULL, GRD_AUGMENTATIONS,
     "by default crop,flip for colour images and none for grey"},
    {"tta", GRD_CHOICE | GRD_LIST, NULL, "none|flip|shift",
     "judge the final weights by their mean logits over mirrored or shifted views of each image"},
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
    {"freeze", GRD_TEXT | GRD_BARE, NULL, "body|PATTERN",
     "leave these parameters as they start; alone, all but the last layer"},
    // From here on, options leave the result as it is.
    {"recipe", GRD_TEXT, NULL, "NAME|FILE",
     "see 'gradus list recipes'; or JSON whose keys are these options; flags override it"},
    {"trace", GRD_SWITCH, "false", NULL, "record every step in trace.csv"},
    {"mirror", GRD_TEXT, NULL, "URL",
     "download datasets from this folder; by default $GRADUS_MIRROR, else their own sites"},
    {"device", GRD_CHOICE, "cpu", "cpu|cuda|gpu",
     "cuda, or gpu, is the first NVIDIA GPU; it rounds differently from the CPU"},
    {"threads", GRD_INTEGER, NULL, "[1, 1024]",
     "by default $OMP_NUM_THREADS, else all usable CPUs"},
    {"out", GRD_TEXT, NULL, "DIR", "the folder to write; by default a new one under runs/"},
    {"resume", GRD_TEXT, NULL, "DIR", "go on with the run in this folder"},
    // From here on, they are a comparison's.
    {"seeds", GRD_INTEGER, "3", "[1, 1000]", "how many seeds, from --seed on"},
    {"tune", GRD_INTEGER, NULL, "[2, 100]",
     "try this many rates for every optimizer, on a validation split"},
    {"tune-epochs", GRD_INTEGER, NULL, "[1, 1e6]",
     "the length of a trial; by default that of a run"},
    {"jobs", GRD_INTEGER, "1", "[1, 1024]",
     "how many runs train side by side; they share the threads"},
    {"shard", GRD_INTEGER | GRD_LIST | GRD_SHARE, NULL, "[0, 20000]",
     "train only this share of the runs, as one task of a job array; I counts from 0 or from 1"},
    {"select", GRD_CHOICE, NULL, "last|best-val|best-test",
     "which epoch's test accuracy counts; by default the last"},
    {"baseline", GRD_TEXT, NULL, "NAME",
     "the optimizer that differences are taken from; by default the first"},
    {"target", GRD_REAL, NULL, "[0, 100]",
     "the test accuracy that the report times; by default a little below the median result"},
    {}};

static_assert(GRD_COUNT(grd_run_options) <= GRD_MAX_RUN_OPTIONS, "a config has room for each");

static const char *option_name(const void *options, int index) {
    return ((const grd_option *)options)[index].name;
}

int grd_option_index(const char *name) {
    int i = 0;
    while (grd_run_options[i].name && strcmp(grd_run_options[i].name, name) != 0) i++;
    assert(grd_run_options[i].name);
    return i;
}

const grd_entry *grd_config_get(const grd_config *config, const char *name) {
    return &config->entries[grd_option_index(name)];
}

void grd_config_free(grd_config *config) {
    for (int i = 0; i < GRD_MAX_RUN_OPTIONS; i++) free(config->entries[i].text);
    json_decref(config->published);
    *config = (grd_config){};
}

bool grd_config_copy(grd_config *to, const grd_config *from, grd_error *error) {
    to->on_download = from->on_download;
    for (int i = 0; grd_run_options[i].name; i++) {
        const grd_entry *entry = &from->entries[i];
        if (i != grd_option_index("recipe") &&
            !grd_config_set(to, grd_run_options[i].name, entry->text, entry->origin, error))
            return false;
    }
    return true;
}

static bool repeats(const grd_config *config, int index) {
    return grd_run_options[index].type & GRD_REPEATS ||
           (config->is_grid &&
            (index == grd_option_index("data") || index == grd_option_index("model") ||
             index == grd_option_index("optimizer")));
}

bool grd_config_set(grd_config *config, const char *name, const char *text, grd_origin origin,
                    grd_error *error) {
    const int index = grd_find_name("option", name, option_name, grd_run_options, error);
    if (index < 0) return false;
    grd_entry *entry = &config->entries[index], fresh = {.origin = origin};
    if (text && !grd_option_parse(&grd_run_options[index], text, &fresh.value, error)) return false;
    if (origin < entry->origin) return true;
    const bool adds =
        repeats(config, index) && origin == GRD_FLAG && entry->origin == GRD_FLAG && entry->text;
    if (text &&
        asprintf(&fresh.text, "%s%s%s", adds ? entry->text : "", adds ? "\n" : "", text) < 0)
        return GRD_FAIL(error, "out of memory");
    free(entry->text);
    *entry = fresh;
    return true;
}

bool grd_config_set_number(grd_config *config, const char *name, double number, grd_origin origin,
                           grd_error *error) {
    char text[32] = "";
    grd_append(text, sizeof text, "%.16g", number);
    return grd_config_set(config, name, text, origin, error);
}

bool grd_config_check_single(const grd_config *config, grd_error *error) {
    static const char *const names[] = {"model", "optimizer"};
    for (int i = 0; i < GRD_COUNT(names); i++) {
        const char *text = grd_config_text(config, names[i]);
        if (text && text[grd_spec_length(text)])
            return GRD_REFUSE(error,
                              "a run takes one %s, and several are named; pick one with --%s, or "
                              "use 'gradus compare'. An option's lists take slashes, as in 512/256",
                              names[i], names[i]);
    }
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
    for (int i = 0; i < grd_option_index("recipe"); i++) {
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
