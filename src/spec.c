// `name:key=value,key=value`, to and from text.
#include "src/spec.h"
#include "src/base.h"
#include "src/files.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

static const char *setting_name(const void *items, int index) {
    const grd_spec *spec = items;
    return index < spec->count ? spec->settings[index].option->name : NULL;
}

static bool assign(grd_setting *setting, const char *text, bool given, grd_error *error) {
    *setting = (grd_setting){.option = setting->option};
    if (!text) return true;
    if (strlen(text) >= sizeof setting->text)
        return GRD_REFUSE(error, "%s: the value is too long", setting->option->name);
    grd_append(setting->text, sizeof setting->text, "%s", text);
    setting->given = given;
    return grd_option_parse(setting->option, text, &setting->value, error);
}

static grd_setting *find_setting(grd_spec *spec, const char *name, grd_error *error) {
    const int index = grd_find_name("option", name, setting_name, spec, error);
    return index < 0 ? NULL : &spec->settings[index];
}

static bool declare(grd_spec *spec, const grd_option *options, grd_error *error) {
    for (; options && options->name; options++) {
        if (spec->count == GRD_MAX_OPTIONS)
            return GRD_REFUSE(error, "it has over %d options in all", GRD_MAX_OPTIONS);
        grd_setting *setting = &spec->settings[spec->count++];
        setting->option = options;
        if (!assign(setting, options->initial, false, error)) return false;
    }
    return true;
}

static bool assign_pairs(grd_spec *spec, const char *pairs, bool given, grd_error *error) {
    char copy[GRD_SPEC_LENGTH] = "";
    if (pairs) grd_append(copy, sizeof copy, "%s", pairs);
    for (char *rest = pairs ? copy : NULL; rest;) {
        char *value = strsep(&rest, ",");
        value += strspn(value, " ");
        const char *key = strsep(&value, "=");
        if (!value)
            return GRD_REFUSE(error, "'%s' is not key=value (lists take slashes, as in 512/256)",
                              key);
        grd_setting *setting = find_setting(spec, key, error);
        if (!setting) return false;
        if (setting->given) return GRD_REFUSE(error, "%s is given twice", setting->option->name);
        if (!assign(setting, value, given, error)) return false;
    }
    return true;
}

static bool name_of(const char *text, const grd_registry *registry, char name[GRD_NAME_LENGTH],
                    grd_error *error) {
    const size_t length = strcspn(text, ":");
    if (length >= GRD_NAME_LENGTH || strlen(text) >= GRD_SPEC_LENGTH)
        return GRD_REFUSE(error, "the %s's text is too long", registry->noun);
    snprintf(name, GRD_NAME_LENGTH, "%.*s", (int)length, text);
    return true;
}

bool grd_spec_parse_as(grd_spec *spec, const grd_registry *registry, const grd_kind *kind,
                       const char *text, grd_error *error) {
    const char *colon = strchr(text, ':');
    *spec = (grd_spec){.kind = kind};
    if (!name_of(text, registry, spec->name, error)) return false;
    if (declare(spec, registry->common, error) && declare(spec, kind->options, error) &&
        assign_pairs(spec, kind->defaults, false, error) &&
        assign_pairs(spec, colon ? colon + 1 : NULL, true, error))
        return true;
    return GRD_REFUSE(error, "%s %s: %s", registry->noun, kind->name, error->message);
}

bool grd_spec_parse(grd_spec *spec, const grd_registry *registry, const char *text,
                    grd_error *error) {
    char name[GRD_NAME_LENGTH];
    if (!name_of(text, registry, name, error)) return false;
    const grd_kind *kind = grd_find_kind(registry, name, error);
    if (!kind || !grd_spec_parse_as(spec, registry, kind, text, error)) return false;
    snprintf(spec->name, sizeof spec->name, "%s", kind->name);
    return true;
}

bool grd_spec_add(grd_spec *spec, const char *pairs, grd_error *error) {
    return assign_pairs(spec, pairs, true, error);
}

size_t grd_spec_length(const char *list) {
    char name[GRD_NAME_LENGTH] = "";
    grd_append(name, sizeof name, "%.*s", (int)strcspn(list, ":\n"), list);
    const char *end = list + (strchr(name, ',') && grd_exists(name) ? strlen(name) : 0);
    end += strcspn(end, ",\n");
    while (*end == ',' && end[1 + strcspn(end + 1, "=:,\n")] == '=')
        end += 1 + strcspn(end + 1, ",\n");
    return (size_t)(end - list);
}

char *grd_spec_list_next(char **list) {
    if (!*list) return NULL;
    char *first = *list + strspn(*list, " "), *end = first + grd_spec_length(first);
    *list = *end ? end + 1 : NULL;
    *end = '\0';
    return first;
}

bool grd_spec_set(grd_spec *spec, const char *name, const char *text, grd_error *error) {
    grd_setting *setting = find_setting(spec, name, error);
    return setting && assign(setting, text, true, error);
}

const grd_setting *grd_spec_get(const grd_spec *spec, const char *name) {
    int i = 0;
    while (i < spec->count && strcmp(spec->settings[i].option->name, name) != 0) i++;
    assert(i < spec->count);
    return &spec->settings[i];
}

double grd_number(const grd_spec *spec, const char *name) {
    return grd_spec_get(spec, name)->value.numbers[0];
}

void grd_spec_format(const grd_spec *spec, bool defaults_too, char text[GRD_SPEC_LENGTH]) {
    text[0] = '\0';
    grd_append(text, GRD_SPEC_LENGTH, "%s", spec->name);
    char separator = ':';
    for (const grd_setting *s = spec->settings; s < spec->settings + spec->count; s++) {
        if (!s->text[0] || !(s->given || defaults_too)) continue;
        grd_append(text, GRD_SPEC_LENGTH, "%c%s=%s", separator, s->option->name, s->text);
        separator = ',';
    }
}
