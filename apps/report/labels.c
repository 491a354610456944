#include "apps/report/standings.h"

#include <gradus/nn.h>

#include <stdlib.h>
#include <string.h>

static label part_of(const char *text, size_t length) {
    label result = {""};
    grd_append(result.text, sizeof result.text, "%.*s", (int)length, text);
    return result;
}

static label whole(const char *text) { return part_of(text, strlen(text)); }

label name_in(const char *spec) { return part_of(spec, strcspn(spec, ":")); }

// A plug-in's defaults are unknown, since a report loads no code.
static label without_defaults(const grd_registry *registry, const char *text) {
    grd_spec spec, defaults;
    grd_error unknown;
    label result = name_in(text);
    if (!grd_spec_parse(&spec, registry, text, &unknown) ||
        !grd_spec_parse(&defaults, registry, result.text, &unknown))
        return result;
    for (int i = 0; i < spec.count; i++) {
        const grd_value *a = &spec.settings[i].value, *b = &defaults.settings[i].value;
        bool same = a->count == b->count;
        for (int j = 0; j < a->count; j++)
            same &= a->numbers[j] == b->numbers[j] && a->units[j] == b->units[j];
        spec.settings[i].given &= !same;
    }
    grd_spec_format(&spec, false, result.text);
    return result;
}

label data_label(const grd_result *run) {
    return whole(basename(grd_json_text(run->config, "data")));
}

label model_label(const grd_result *run) {
    return without_defaults(&grd_models, grd_json_text(run->config, "model"));
}

label optimizer_label(const grd_result *run) {
    return run->role ? whole(grd_json_text(run->role, "optimizer"))
                     : without_defaults(&grd_optimizers, grd_json_text(run->config, "optimizer"));
}

label schedule_label(const grd_result *run) {
    const char *text = grd_json_text(run->config, "schedule"), *none = ":warmup=0";
    const char *at = strstr(text, none), *rest = at ? at + strlen(none) : NULL;
    if (!rest || (*rest && *rest != ',')) return whole(text);
    label result = name_in(text);
    if (*rest) grd_append(result.text, sizeof result.text, ":%s", rest + 1);
    return result;
}

// config.json spells out all of an optimizer's options.
static label number_after(const grd_result *run, const char *key) {
    const char *at = strstr(grd_json_text(run->config, "optimizer"), key);
    label result = {""};
    if (at) grd_append(result.text, sizeof result.text, "%.7g", strtod(at + strlen(key), NULL));
    return result;
}

label rate_label(const grd_result *run) { return number_after(run, ":lr="); }

label decay_label(const grd_result *run) {
    const char *text = grd_json_text(run->config, "optimizer");
    label result = number_after(run, ",weight-decay=");
    if (strcmp(result.text, "0") != 0)
        grd_append(result.text, sizeof result.text, "%s%s",
                   strstr(text, ",decoupled=true") ? " decoupled" : "",
                   strstr(text, ",decay-on=weights") ? " on weights" : "");
    return result;
}
