#include "train/tuning.h"

#include "src/base.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// An option, and the values that it takes in turn.
typedef struct {
    const char *name;
    json_t *values;
} axis;

typedef struct {
    grd_spec spec; // with the options that do not vary
    int count;
    axis axes[GRD_MAX_OPTIONS];
} search;

static const grd_setting *find(const grd_spec *spec, const char *name) {
    for (int i = 0; i < spec->count; i++)
        if (grd_names_match(spec->settings[i].option->name, name)) return &spec->settings[i];
    return NULL;
}

// Slashes in a list or a text are part of one value.
static bool add_pair(search *s, char *pair, grd_error *error) {
    char *values = strchr(pair, '='), name[GRD_NAME_LENGTH] = "";
    grd_append(name, sizeof name, "%.*s", (int)strcspn(pair, "="), pair);
    const grd_setting *setting = find(&s->spec, name + strspn(name, " "));
    if (!setting || !values || !strchr(values, '/') || setting->option->type & GRD_LIST ||
        setting->option->type == GRD_TEXT)
        return grd_spec_add(&s->spec, pair, error);
    if (setting->given) return GRD_REFUSE(error, "%s is given twice", setting->option->name);
    axis *a = &s->axes[s->count++];
    *a = (axis){setting->option->name, json_array()};
    for (values++; values;) {
        const char *value = strsep(&values, "/");
        if (!grd_spec_set(&s->spec, a->name, value, error)) return false;
        json_array_append_new(a->values, json_string(value));
    }
    return true;
}

// A rate that is given is the middle of the range, unless a range is given too.
static bool spread_rates(search *s, const grd_config *config, grd_error *error) {
    const grd_setting *range = grd_spec_get(&s->spec, "lr-range"),
                      *lr = grd_spec_get(&s->spec, "lr");
    const bool outer = grd_config_text(config, "lr") && !lr->given;
    const double middle = outer ? grd_config_number(config, "lr") : lr->value.numbers[0];
    const bool declared = range->given || (range->value.count && !outer && !lr->given);
    const double low = declared ? range->value.numbers[0] : middle / 10,
                 high = declared ? range->value.numbers[1] : middle * 10;
    if ((declared && range->value.count != 2) || !(low > 0 && low < high))
        return GRD_REFUSE(
            error, "lr-range: --tune needs two rates above zero, the lower first, as in 0.01/1");
    const int trials = (int)grd_config_number(config, "tune");
    axis *a = &s->axes[s->count++];
    *a = (axis){"lr", json_array()};
    for (int i = 0; i < trials; i++)
        json_array_append_new(a->values,
                              json_sprintf("%.*g", trials > 12 ? 3 : 2,
                                           low * pow(high / low, (double)i / (trials - 1))));
    return true;
}

static json_t *text_of(const grd_spec *spec) {
    char text[GRD_SPEC_LENGTH];
    grd_spec_format(spec, false, text);
    return json_string(text);
}

static bool combine(search *s, grd_candidates *candidates, grd_error *error) {
    double count = 1;
    for (int i = 0; i < s->count; i++) count *= (double)json_array_size(s->axes[i].values);
    if (count > GRD_MAX_TRIALS)
        return GRD_REFUSE(error, "%.0f combinations are over the limit of %d", count,
                          GRD_MAX_TRIALS);
    grd_spec_set(&s->spec, "lr-range", NULL, error);
    json_t *seen = json_object();
    for (size_t index = 0; index < (size_t)count; index++) {
        for (size_t i = 0, rest = index; i < (size_t)s->count;
             rest /= json_array_size(s->axes[i++].values)) {
            const json_t *values = s->axes[i].values;
            grd_spec_set(&s->spec, s->axes[i].name,
                         json_string_value(json_array_get(values, rest % json_array_size(values))),
                         error);
        }
        json_t *text = text_of(&s->spec);
        if (text && !json_object_get(seen, json_string_value(text)))
            json_array_append(candidates->texts, text);
        json_object_set_new(seen, json_string_value(text), text);
    }
    json_decref(seen);
    for (int i = 0; i < s->count; i++) grd_spec_set(&s->spec, s->axes[i].name, NULL, error);
    candidates->label = text_of(&s->spec);
    return candidates->label || GRD_REFUSE(error, "its name is not UTF-8");
}

bool grd_candidates_make(grd_candidates *candidates, const char *text, const grd_config *config,
                         grd_error *error) {
    *candidates = (grd_candidates){.texts = json_array()};
    char copy[GRD_SPEC_LENGTH] = "", *pairs = copy;
    if (strlen(text) >= sizeof copy) return GRD_REFUSE(error, "the optimizer's text is too long");
    grd_append(copy, sizeof copy, "%s", text);
    search s = {.count = 0};
    if (!grd_parse_rule(&s.spec, strsep(&pairs, ":"), config, "optimizer", error)) return false;
    bool made = true;
    while (made && pairs) made = add_pair(&s, strsep(&pairs, ","), error);
    candidates->sets_rates = s.count == 0 && grd_config_text(config, "tune");
    made = made && (!candidates->sets_rates || spread_rates(&s, config, error)) &&
           combine(&s, candidates, error);
    for (int i = 0; i < s.count; i++) json_decref(s.axes[i].values);
    return made || GRD_REFUSE(error, "optimizer %s: %s", s.spec.name, error->message);
}

void grd_candidates_free(grd_candidates *candidates) {
    json_decref(candidates->texts);
    json_decref(candidates->label);
}

// All the texts have the same keys in the same order.
void grd_candidates_edges(const grd_candidates *candidates, int winner, char *names,
                          size_t capacity) {
    const char *chosen = json_string_value(json_array_get(candidates->texts, winner));
    for (const char *key = strchr(chosen, ':'); key; key = strchr(key + 1, ',')) {
        char pattern[GRD_NAME_LENGTH] = "";
        grd_append(pattern, sizeof pattern, "%.*s", (int)strcspn(key, "=") + 1, key);
        const double value = strtod(key + strlen(pattern), NULL);
        bool below = false, above = false;
        for (size_t i = 0; i < json_array_size(candidates->texts); i++) {
            const char *other =
                strstr(json_string_value(json_array_get(candidates->texts, i)), pattern);
            below |= other && strtod(other + strlen(pattern), NULL) < value;
            above |= other && strtod(other + strlen(pattern), NULL) > value;
        }
        if (below != above)
            grd_append(names, capacity, "%s%.*s", *names ? " and " : "", (int)strlen(pattern) - 2,
                       pattern + 1);
    }
}
