// Users' own rules, from shared objects. One that has been loaded stays until the program ends.
#include "optim/optimizer.h"
#include "src/base.h"
#include "src/spec.h"

#include <ctype.h>
#include <dlfcn.h>

bool grd_names_plugin(const char *text) {
    const size_t length = strcspn(text, ":");
    return memchr(text, '/', length) || (length > 3 && memcmp(text + length - 3, ".so", 3) == 0);
}

// Names end up in paths and in the headers of tables.
static bool is_word(const char *name) {
    if (!name || !isalpha((unsigned char)*name)) return false;
    while (isalnum((unsigned char)*name) || *name == '-' || *name == '_') name++;
    return !*name;
}

static bool check_option(const grd_option *option, grd_error *error) {
    const grd_option_type type = grd_item_type(option);
    const char *range = option->range ? option->range : "";
    if (!option->help) return GRD_FAIL(error, "its option %s has no help text", option->name);
    if (type == GRD_CHOICE && !*range)
        return GRD_FAIL(error, "its option %s needs choices, such as \"a|b\"", option->name);
    if ((type == GRD_INTEGER || type == GRD_REAL) && !strchr(range, ','))
        return GRD_FAIL(error, "its option %s needs a range, such as \"[0, 1)\"", option->name);
    for (const grd_option *common = grd_optimizers.common; common->name; common++)
        if (grd_names_match(common->name, option->name))
            return GRD_FAIL(error, "every rule has the option %s; give its default as \"%s=...\"",
                            common->name, common->name);
    return true;
}

bool grd_rule_check(const grd_rule *rule, grd_error *error) {
    if (!is_word(rule->kind.name) || !rule->step)
        return GRD_FAIL(error, "its rule needs a step, and a name in letters, digits, - and _");
    if (rule->states < 0 || rule->states > GRD_MAX_STATES || rule->traces[GRD_MAX_TRACES])
        return GRD_FAIL(error, "a rule has at most %d states and %d traces", GRD_MAX_STATES,
                        GRD_MAX_TRACES);
    for (const char *const *name = rule->traces; *name; name++)
        if (!is_word(*name))
            return GRD_FAIL(error, "name the trace '%s' in letters, digits, - and _", *name);
    for (const grd_option *option = rule->kind.options; option && option->name; option++)
        if (!check_option(option, error)) return false;
    return true;
}

static bool check(const grd_plugin *plugin, grd_error *error) {
    if (!plugin) return GRD_FAIL(error, "its source lacks the line GRD_PLUGIN(rule);");
    if (plugin->abi != GRD_RULE_ABI)
        return GRD_FAIL(error,
                        "it was built for version %d of the plug-in interface, and this is "
                        "version %d; build it again with this release's headers",
                        plugin->abi, GRD_RULE_ABI);
    return grd_rule_check(plugin->rule, error);
}

static const grd_rule *load(const char *path, grd_error *error) {
    void *library = dlopen(path, RTLD_NOW);
    if (!library) {
        grd_error_set(error, GRD_FAILED, "cannot load the plug-in %s", dlerror());
        return NULL;
    }
    const grd_plugin *plugin = dlsym(library, "grd_plugin_entry");
    if (check(plugin, error)) return plugin->rule;
    grd_error_set(error, GRD_FAILED, "cannot use the plug-in %s: %s", path, error->message);
    dlclose(library);
    return NULL;
}

bool grd_optimizer_parse_trusted(grd_spec *spec, const char *text, grd_error *error) {
    if (!grd_names_plugin(text)) return grd_spec_parse(spec, &grd_optimizers, text, error);
    char path[GRD_SPEC_LENGTH] = ""; // dlopen would look for a bare name among the libraries
    grd_append(path, sizeof path, "%s%.*s", *text == '/' || strncmp(text, "./", 2) == 0 ? "" : "./",
               (int)strcspn(text, ":"), text);
    const grd_rule *rule = load(path, error);
    return rule && grd_spec_parse_as(spec, &grd_optimizers, &rule->kind, text, error);
}
