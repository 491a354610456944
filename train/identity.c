// Whether a stored run is the one that is asked for.
#include "train/run.h"

#include <stdio.h>
#include <string.h>
#include <zlib.h>

static bool add_file(uLong *crc, const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file) return false;
    Bytef piece[16384];
    while (!feof(file) && !ferror(file))
        *crc = crc32_z(*crc, piece, fread(piece, 1, sizeof piece, file));
    const bool whole = !ferror(file);
    fclose(file);
    return whole;
}

static void note(grd_run *run, const char *key, uLong crc) {
    json_object_set_new(run->fingerprints, key, grd_json_crc((uint32_t)crc));
}

void grd_run_identify(grd_run *run) {
    run->fingerprints = json_object();
    note(run, "data_fingerprint", grd_data_fingerprint(run->data));
    uLong weights = 0, code = 0;
    const char *init = grd_config_text(run->config, "init");
    if (init && add_file(&weights, init)) note(run, "init_fingerprint", weights);
    const grd_optimizer_options *rules = &run->learner.rules;
    for (int i = -1; i < rules->group_count; i++) {
        const char *name = i < 0 ? rules->spec.name : rules->groups[i].spec.name;
        if (grd_names_plugin(name) && add_file(&code, name)) note(run, "plugin_fingerprint", code);
    }
}

static bool same_value(const char *name, const json_t *then, const json_t *now,
                       bool fingerprinted) {
    const char *a = json_string_value(then), *b = json_string_value(now);
    if (strcmp(name, "data-dir") == 0) return true;
    if (a && b && fingerprinted && (strcmp(name, "data") == 0 || strcmp(name, "init") == 0))
        return true;
    if (a && b && strcmp(name, "optimizer") == 0 && grd_names_plugin(a) && grd_names_plugin(b))
        return strcmp(a + strcspn(a, ":"), b + strcspn(b, ":")) == 0;
    return grd_json_same(then, now);
}

// An option that the stored run lacks had not been added yet, and counts as its default.
static bool same_options(const grd_run *run, const json_t *then, const json_t *now,
                         bool fingerprinted, grd_error *error) {
    for (const grd_option *option = grd_run_options; option->name; option++) {
        const json_t *a = json_object_get(then, option->name),
                     *b = json_object_get(now, option->name);
        const char *text = grd_config_text(run->config, option->name);
        if (!a && (!b || (option->initial && strcmp(text, option->initial) == 0))) continue;
        if (same_value(option->name, a, b, fingerprinted)) continue;
        char stored[400] = "";
        grd_append_json(stored, sizeof stored, a);
        return GRD_REFUSE(error, "%s was %s, and is now %.400s", option->name,
                          a ? stored : "not set", b ? text : "not set");
    }
    return true;
}

bool grd_run_matches(const grd_run *run, const json_t *config, const json_t *fingerprints,
                     grd_error *error) {
    const char *key = NULL;
    const json_t *value = NULL;
    json_object_foreach(run->fingerprints, key, value) {
        const json_t *stored = json_object_get(fingerprints, key);
        if (stored && !json_equal(stored, value))
            return GRD_REFUSE(error, "the content of its %s has changed since it began",
                              *key == 'd'   ? "data"
                              : *key == 'i' ? "--init file"
                                            : "plug-in");
    }
    json_t *now = grd_config_json(run->config, error);
    const bool same = now && same_options(run, config, now, fingerprints != NULL, error);
    json_decref(now);
    return same;
}
