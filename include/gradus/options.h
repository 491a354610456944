// Things declare their options in a table. Parsing, checking, help and the resolved form that a run
// records all follow from it.
#ifndef GRADUS_OPTIONS_H
#define GRADUS_OPTIONS_H

#include "error.h"

#include <stddef.h>

enum { GRD_MAX_LIST = 16, GRD_MAX_OPTIONS = 20, GRD_NAME_LENGTH = 512, GRD_SPEC_LENGTH = 4096 };

typedef enum {
    GRD_SWITCH,  // true or false
    GRD_INTEGER, // within `range`
    GRD_REAL,    // within `range`
    GRD_CHOICE,  // one of the words in `range`; its number is the word's position
    GRD_MOMENT,  // a point of a run: 150, 50%, 5epochs or 500steps
    GRD_TEXT,
    GRD_LIST = 8,     // with one of the above: several values, between slashes or commas
    GRD_REPEATS = 16, // with text: a flag that is given again adds to it, after a line break
    GRD_SIZES = 32,   // with a list: between x's instead, as in 3x32x32
    GRD_BARE = 64,    // with text: a flag without a value means the first word of `range`
} grd_option_type;

// Tables of options end with a zeroed entry.
typedef struct {
    const char *name;
    grd_option_type type;
    const char *initial; // the default, as a user would type it, or NULL
    const char *range;   // "[0, 1)" for numbers, "whole|numerator" for a choice
    const char *help;
} grd_option;

static inline grd_option_type grd_item_type(const grd_option *option) {
    return (grd_option_type)(option->type & (GRD_LIST - 1));
}

typedef enum { GRD_PLAIN, GRD_PERCENT, GRD_EPOCHS, GRD_STEPS } grd_unit;

typedef struct {
    int count; // 0 for text, and where no value is set
    double numbers[GRD_MAX_LIST];
    grd_unit units[GRD_MAX_LIST];
} grd_value;

bool grd_option_parse(const grd_option *option, const char *text, grd_value *value,
                      grd_error *error);

// The first member of every optimizer, model, schedule and dataset descriptor.
typedef struct {
    const char *name;
    const char *help;
    const grd_option *options; // or NULL
    const char *defaults;      // "lr=0.5,...": this kind's defaults for shared options, or NULL
} grd_kind;

typedef struct {
    const char *noun;                 // "optimizer"
    const grd_kind *(*at)(int index); // NULL past the last
    const grd_option *common;         // the options that every kind takes, or NULL
} grd_registry;

// Names match in any letter case and with '-', '_' or neither.
bool grd_names_match(const char *a, const char *b);

// The position of `name` among name_at(items, 0), name_at(items, 1) ... NULL. If there is none: -1,
// and an error that suggests the nearest.
typedef const char *grd_name_at(const void *items, int index);
int grd_find_name(const char *noun, const char *name, grd_name_at *name_at, const void *items,
                  grd_error *error);

// The grd_name_at of an array of strings.
const char *grd_word_at(const void *items, int index);

const grd_kind *grd_find_kind(const grd_registry *registry, const char *name, grd_error *error);

typedef struct {
    const grd_option *option;
    bool given; // by the user, rather than by default
    char text[128];
    grd_value value;
} grd_setting;

// A parsed `name:key=value,key=value`, with a setting for every option of its kind.
typedef struct {
    const grd_kind *kind;
    char name[GRD_NAME_LENGTH]; // the kind's, or the path of a plug-in
    int count;
    grd_setting settings[GRD_MAX_OPTIONS];
} grd_spec;

bool grd_spec_parse(grd_spec *spec, const grd_registry *registry, const char *text,
                    grd_error *error);

// Likewise for a kind from elsewhere than the registry. It keeps the name that the text gives it.
bool grd_spec_parse_as(grd_spec *spec, const grd_registry *registry, const grd_kind *kind,
                       const char *text, grd_error *error);

// Sets `key=value,key=value`, where no key has been given before.
bool grd_spec_add(grd_spec *spec, const char *pairs, grd_error *error);

// The length of the first spec in a list such as `sgd:lr=0.1,momentum=0,adam`. A key=value belongs
// to the name before it, a path keeps its commas, and a line break always parts two specs.
size_t grd_spec_length(const char *list);

// Takes that spec off the list. NULL at the end.
char *grd_spec_list_next(char **list);

// A NULL text leaves the option without a value.
bool grd_spec_set(grd_spec *spec, const char *name, const char *text, grd_error *error);

// `name` must be an option of the spec's kind.
const grd_setting *grd_spec_get(const grd_spec *spec, const char *name);
double grd_number(const grd_spec *spec, const char *name);

// Writes the spec as a user would type it, with or without the settings left at their defaults.
void grd_spec_format(const grd_spec *spec, bool defaults_too, char text[GRD_SPEC_LENGTH]);

#endif
