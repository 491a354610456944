// From a config to the optimizer's options: its rule, and those of its parameter groups.
#include "train/config.h"

#include "src/base.h"

#include <stdlib.h>
#include <string.h>

bool grd_parse_rule(grd_spec *spec, const char *text, const grd_config *config, const char *option,
                    grd_error *error) {
    char name[GRD_NAME_LENGTH] = "";
    grd_append(name, sizeof name, "%.*s", (int)strcspn(text, ":"), text);
    if (config->rule && grd_names_match(name, config->rule->kind.name))
        return grd_spec_parse_as(spec, &grd_optimizers, &config->rule->kind, text, error);
    if (grd_config_get(config, option)->origin == GRD_FLAG)
        return grd_optimizer_parse_trusted(spec, text, error);
    if (!grd_names_plugin(text)) return grd_spec_parse(spec, &grd_optimizers, text, error);
    return GRD_REFUSE(error,
                      "a plug-in runs code, so it is loaded only from the command line, not from a "
                      "file. If you trust it, name it in the flag: %s",
                      text);
}

static bool move_into(grd_config *config, const char *name, grd_spec *spec, grd_error *error) {
    const grd_entry *outer = grd_config_get(config, name);
    const grd_setting *inner = grd_spec_get(spec, name);
    const grd_origin origin =
        inner->given ? grd_config_get(config, "optimizer")->origin : GRD_UNSET;
    if (!outer->text) return true;
    if (outer->origin == origin && outer->value.numbers[0] != inner->value.numbers[0])
        return GRD_REFUSE(error, "%s is given twice: as %s, and as %s in the optimizer", name,
                          outer->text, inner->text);
    return (outer->origin < origin || grd_spec_set(spec, name, outer->text, error)) &&
           grd_config_set(config, name, NULL, GRD_RESOLVED, error);
}

static bool resolve_rule(grd_config *config, grd_spec *spec, grd_error *error) {
    const grd_entry *entry = grd_config_get(config, "optimizer");
    if (!grd_parse_rule(spec, entry->text, config, "optimizer", error)) return false;
    const grd_setting *schedule = grd_spec_get(spec, "schedule");
    if (schedule->text[0] && !grd_config_set(config, "schedule", schedule->text,
                                             schedule->given ? entry->origin : GRD_DEFAULT, error))
        return false;
    if (!move_into(config, "lr", spec, error)) return false;
    if (!grd_spec_get(spec, "lr")->text[0])
        return GRD_REFUSE(error, "%s has no default rate; give it --lr", spec->name);
    return move_into(config, "weight-decay", spec, error) &&
           move_into(config, "clip", spec, error) && grd_spec_set(spec, "schedule", NULL, error) &&
           grd_spec_set(spec, "lr-range", NULL, error) &&
           grd_config_set_spec(config, "optimizer", spec, error);
}

// Cuts `optimizer=NAME` out of the pairs, and copies the name.
static void take_rule_name(char *pairs, char name[GRD_NAME_LENGTH]) {
    char *key = strncmp(pairs, "optimizer=", 10) == 0 ? pairs : strstr(pairs, ",optimizer=");
    if (!key) return;
    const char *value = strchr(key, '=') + 1, *end = value + strcspn(value, ",");
    grd_append(name, GRD_NAME_LENGTH, "%.*s", (int)(end - value), value);
    if (key == pairs && *end) end++;
    memmove(key, end, strlen(end) + 1);
}

// A group without a rule of its own starts from the main one's settings. `resolved` gains its text.
static bool resolve_group(grd_group *group, char *text, const grd_spec *main,
                          const grd_config *config, char resolved[GRD_SPEC_LENGTH],
                          grd_error *error) {
    const char *pattern = strsep(&text, ":");
    if (!text || !*text || !*pattern || strlen(pattern) >= sizeof group->pattern)
        return GRD_REFUSE(error, "write PATTERN:KEY=VALUE, as in biases:weight-decay=0");
    grd_append(group->pattern, sizeof group->pattern, "%s", pattern);
    char name[GRD_NAME_LENGTH] = "", pairs[GRD_SPEC_LENGTH] = "";
    take_rule_name(text, name);
    grd_spec *spec = &group->spec;
    *spec = *main;
    for (int i = 0; i < spec->count; i++) spec->settings[i].given = false;
    if ((*name && !grd_parse_rule(spec, name, config, "group", error)) ||
        (*text && !grd_spec_add(spec, text, error)))
        return false;

    if (!grd_spec_get(spec, "lr")->text[0])
        return GRD_REFUSE(error, "%s has no default rate; give it lr=", spec->name);
    static const char *const shared[] = {"clip", "sam", "lr-range"};
    if (!grd_spec_get(spec, "schedule")->given) grd_spec_set(spec, "schedule", NULL, error);
    for (int i = 0; i < GRD_COUNT(shared); i++) {
        const grd_setting *setting = grd_spec_get(spec, shared[i]);
        if (setting->given || (*name && strcmp(shared[i], "sam") == 0 && setting->text[0]))
            return GRD_REFUSE(error, "%s covers the whole model; give it to --optimizer",
                              shared[i]);
        grd_spec_set(spec, shared[i], NULL, error);
    }
    grd_spec_format(spec, *name, pairs);
    grd_append(resolved, GRD_SPEC_LENGTH, "%s%s:", *resolved ? "," : "", pattern);
    if (*name) grd_append(resolved, GRD_SPEC_LENGTH, "optimizer=%s,", spec->name);
    grd_append(resolved, GRD_SPEC_LENGTH, "%s", pairs + strlen(spec->name) + 1);
    return strlen(resolved) < GRD_SPEC_LENGTH - 1 || GRD_REFUSE(error, "the text is too long");
}

static bool resolve_groups(grd_config *config, grd_optimizer_options *options, grd_error *error) {
    const grd_entry *entry = grd_config_get(config, "group");
    if (!entry->text) return true;
    char copy[GRD_SPEC_LENGTH] = "", resolved[GRD_SPEC_LENGTH] = "", *rest = copy;
    if (strlen(entry->text) >= sizeof copy) return GRD_REFUSE(error, "group: the text is too long");
    grd_append(copy, sizeof copy, "%s", entry->text);
    for (char *text = NULL; (text = grd_spec_list_next(&rest));) {
        if (options->group_count == GRD_MAX_GROUPS)
            return GRD_REFUSE(error, "there can be at most %d groups", GRD_MAX_GROUPS);
        if (resolve_group(&options->groups[options->group_count++], text, &options->spec, config,
                          resolved, error))
            continue;
        grd_error_set(error, error->status, "group %s: %s", text, error->message);
        return false;
    }
    return grd_config_set(config, "group", resolved, GRD_RESOLVED, error);
}

bool grd_config_optimizer(grd_config *config, grd_optimizer_options *options, grd_error *error) {
    options->group_count = 0;
    options->traced = grd_config_number(config, "trace") != 0;
    return resolve_rule(config, &options->spec, error) && resolve_groups(config, options, error);
}
