// Options from a recipe: a JSON file, or one that ships with the program.
#include "train/recipe.h"

#include "src/base.h"
#include "src/files.h"
#include "train/config.h"

#include <string.h>

enum { LONGEST_VALUE = 16384 };

static const grd_kind *recipe_at(int index) {
    return grd_shipped_recipes[index].json ? &grd_shipped_recipes[index].kind : NULL;
}

const grd_registry grd_recipes = {.noun = "recipe", .at = recipe_at};

static bool names_the_same(const char *name, const char *item) {
    char other[GRD_NAME_LENGTH] = "";
    grd_append(other, sizeof other, "%.*s", (int)strcspn(item, ":"), item);
    return grd_names_plugin(name) ? strcmp(basename(name), basename(other)) == 0
                                  : grd_names_match(name, other);
}

// Appends an item's options, less those that have a flag of their own.
static void append_options(const grd_config *config, char text[LONGEST_VALUE], char *item) {
    char separator = ':';
    for (strsep(&item, ":"); item;) {
        const char *pair = strsep(&item, ",");
        bool overridden = false;
        for (int i = 0; grd_run_options[i].name; i++) {
            const size_t length = strlen(grd_run_options[i].name);
            overridden |= config->entries[i].origin == GRD_FLAG &&
                          strncmp(pair, grd_run_options[i].name, length) == 0 &&
                          pair[length] == '=';
        }
        if (overridden) continue;
        grd_append(text, LONGEST_VALUE, "%c%s", separator, pair);
        separator = ',';
    }
}

// A bare name in a flag picks that item of the recipe's list, with its options. A plug-in's path
// does so from a single item too, since a file cannot load one.
static bool narrow(grd_config *config, const char *option, const char *listed, grd_error *error) {
    const grd_entry *flag = grd_config_get(config, option);
    const bool is_list = listed[grd_spec_length(listed)];
    char asked[LONGEST_VALUE] = "", narrowed[LONGEST_VALUE] = "", *rest = asked;
    if (strlen(flag->text) >= sizeof asked)
        return GRD_REFUSE(error, "%s: the text is too long", option);
    grd_append(asked, sizeof asked, "%s", flag->text);
    for (const char *name = NULL; (name = grd_spec_list_next(&rest));) {
        grd_append(narrowed, sizeof narrowed, "%s%s", *narrowed ? "\n" : "", name);
        char copy[LONGEST_VALUE] = "", *items = copy, *item = NULL;
        if (strchr(name, ':') || !(is_list || grd_names_plugin(name))) continue;
        grd_append(copy, sizeof copy, "%s", listed);
        while ((item = grd_spec_list_next(&items)) && !names_the_same(name, item)) {
        }
        if (item) append_options(config, narrowed, item);
    }
    return grd_config_set(config, option, NULL, GRD_FLAG, error) &&
           grd_config_set(config, option, narrowed, GRD_FLAG, error);
}

static bool add_value(grd_config *config, const char *name, const json_t *value, grd_error *error) {
    if (json_is_object(value))
        return GRD_REFUSE(error, "%s: write it as text, as after a flag", name);
    if (grd_names_match(name, "recipe") || grd_names_match(name, "resume"))
        return GRD_REFUSE(error, "%s can only be a flag", name);
    const char *list = grd_names_match(name, "model")       ? "model"
                       : grd_names_match(name, "optimizer") ? "optimizer"
                                                            : NULL;
    const char *separator = list || grd_names_match(name, "data") ? "\n" : ",";
    char text[LONGEST_VALUE] = "";
    if (!json_is_array(value)) grd_append_json(text, sizeof text, value);
    for (size_t i = 0; i < json_array_size(value); i++) {
        grd_append(text, sizeof text, "%s", i ? separator : "");
        grd_append_json(text, sizeof text, json_array_get(value, i));
    }
    if (strlen(text) == sizeof text - 1)
        return GRD_REFUSE(error, "%s: the value is too long", name);
    if (list && grd_config_get(config, list)->origin == GRD_FLAG)
        return narrow(config, list, text, error);
    return grd_config_set(config, name, text, GRD_RECIPE, error);
}

static bool add_values(grd_config *config, json_t *recipe, grd_error *error) {
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(recipe, name, value) {
        if (strcmp(name, "published") == 0)
            config->published = json_incref(value);
        else if (!json_is_null(value) && strcmp(name, "about") != 0 &&
                 !add_value(config, name, value, error))
            return false;
    }
    return true;
}

static bool add_recipe(grd_config *config, const char *name, grd_error *error) {
    const bool is_file = strpbrk(name, "/.") || (grd_exists(name) && !grd_is_folder(name));
    const grd_recipe *shipped =
        is_file ? NULL : (const grd_recipe *)grd_find_kind(&grd_recipes, name, error);
    if (!is_file && !shipped) return false;
    json_t *recipe =
        shipped ? json_loads((const char *)shipped->json, 0, NULL) : grd_read_json(name, error);
    if (shipped && !recipe) return GRD_FAIL(error, "out of memory");
    const bool added = recipe && add_values(config, recipe, error);
    json_decref(recipe);
    if (!added) grd_error_set(error, error->status, "recipe %s: %s", name, error->message);
    return added;
}

bool grd_config_complete(grd_config *config, grd_error *error) {
    const char *recipe = grd_config_text(config, "recipe");
    if (recipe && !add_recipe(config, recipe, error)) return false;
    for (const grd_option *option = grd_run_options; option->name; option++)
        if (option->initial &&
            !grd_config_set(config, option->name, option->initial, GRD_DEFAULT, error))
            return false;
    return true;
}
