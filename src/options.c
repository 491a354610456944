// From the text of one option to its checked value.
#include "src/base.h"
#include "src/spec.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_ITEM = 64, MAX_CHOICES = 16 };

static bool in_range(const char *range, double number) {
    char *comma = NULL;
    const double low = grd_strtod(range + 1, &comma), high = grd_strtod(comma + 1, NULL);
    return (range[0] == '[' ? number >= low : number > low) &&
           (strchr(range, ']') ? number <= high : number < high);
}

static bool parse_choice(const char *choices, const char *item, double *number, grd_error *error) {
    char copy[256] = "", *rest = copy;
    const char *words[MAX_CHOICES + 1] = {};
    grd_append(copy, sizeof copy, "%s", choices);
    for (int i = 0; rest && i < MAX_CHOICES; i++) words[i] = strsep(&rest, "|");
    *number = grd_find_name("value", item, grd_word_at, words, error);
    return *number >= 0;
}

static bool parse_unit(const char *suffix, grd_unit *unit) {
    static const char *const suffixes[][2] = {[GRD_PLAIN] = {"", ""},
                                              [GRD_PERCENT] = {"%", "%"},
                                              [GRD_EPOCHS] = {"epochs", "epoch"},
                                              [GRD_STEPS] = {"steps", "step"}};
    for (int i = 0; i < GRD_COUNT(suffixes); i++) {
        *unit = (grd_unit)i;
        if (strcmp(suffix, suffixes[i][0]) == 0 || strcmp(suffix, suffixes[i][1]) == 0) return true;
    }
    return false;
}

static bool parse_item(const grd_option *option, const char *item, double *number, grd_unit *unit,
                       grd_error *error) {
    if (grd_item_type(option) == GRD_SWITCH) return parse_choice("false|true", item, number, error);
    if (grd_item_type(option) == GRD_CHOICE)
        return parse_choice(option->range, item, number, error);

    char *end = NULL;
    *number = grd_strtod(item, &end);
    const bool numeric = end != item && isfinite(*number);
    if (grd_item_type(option) == GRD_MOMENT) {
        if (numeric && parse_unit(end, unit) && *number >= 0 &&
            (*unit != GRD_PERCENT || *number <= 100))
            return true;
        return GRD_REFUSE(error, "'%s' is not a point of a run, such as 50%%, 5epochs or 500steps",
                          item);
    }
    if (!numeric || *end) return GRD_REFUSE(error, "'%s' is not a number", item);
    if (grd_item_type(option) == GRD_INTEGER && *number != floor(*number))
        return GRD_REFUSE(error, "'%s' is not a whole number", item);
    if (!in_range(option->range, *number))
        return GRD_REFUSE(error, "%s is outside the range %s", item, option->range);
    return true;
}

static bool parse_items(const grd_option *option, const char *text, grd_value *value,
                        grd_error *error) {
    if (!*text) return GRD_REFUSE(error, "the value is missing");
    if (grd_item_type(option) == GRD_TEXT) return true;
    for (;; text++) {
        if (value->count == GRD_MAX_LIST)
            return GRD_REFUSE(error, "a list holds at most %d values", GRD_MAX_LIST);
        text += strspn(text, " ");
        const size_t length = strcspn(text, option->type & GRD_SIZES  ? "xX/,"
                                            : option->type & GRD_LIST ? "/,"
                                                                      : "");
        if (length >= LONGEST_ITEM) return GRD_REFUSE(error, "the value is too long");
        char item[LONGEST_ITEM] = "";
        memcpy(item, text, length);
        if (!parse_item(option, item, &value->numbers[value->count], &value->units[value->count],
                        error))
            return false;
        value->count++;
        text += length;
        if (!*text) return true;
    }
}

bool grd_option_parse(const grd_option *option, const char *text, grd_value *value,
                      grd_error *error) {
    *value = (grd_value){};
    return parse_items(option, text, value, error) ||
           GRD_REFUSE(error, "%s: %s", option->name, error->message);
}
