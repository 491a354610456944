// Things declare their options in a table. Parsing, checking, help and the resolved form that a run
// records all follow from it.
#ifndef GRADUS_OPTIONS_H
#define GRADUS_OPTIONS_H

#include "error.h"

#include <stddef.h>

GRD_BEGIN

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
    GRD_SHARE = 128,  // with a list: help writes it as I/N
} grd_option_type;

// Tables of options end with a zeroed entry.
typedef struct {
    const char *name;
    grd_option_type type;
    const char *initial; // the default, as a user would type it, or NULL
    const char *range;   // "[0, 1)" for numbers, "whole|numerator" for a choice
    const char *help;
} grd_option;

typedef enum { GRD_PLAIN, GRD_PERCENT, GRD_EPOCHS, GRD_STEPS } grd_unit;

typedef struct {
    int count; // 0 for text, and where no value is set
    double numbers[GRD_MAX_LIST];
    grd_unit units[GRD_MAX_LIST];
} grd_value;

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

// Names match in any letter case and with '-', '_' or neither.
bool grd_spec_parse(grd_spec *spec, const grd_registry *registry, const char *text,
                    grd_error *error);

// Likewise for a kind from elsewhere than the registry. It keeps the name that the text gives it.
bool grd_spec_parse_as(grd_spec *spec, const grd_registry *registry, const grd_kind *kind,
                       const char *text, grd_error *error);

// A NULL text leaves the option without a value.
bool grd_spec_set(grd_spec *spec, const char *name, const char *text, grd_error *error);

// `name` must be an option of the spec's kind.
const grd_setting *grd_spec_get(const grd_spec *spec, const char *name);
double grd_number(const grd_spec *spec, const char *name);

// Writes the spec as a user would type it, with or without the settings left at their defaults.
void grd_spec_format(const grd_spec *spec, bool defaults_too, char text[GRD_SPEC_LENGTH]);

GRD_END

#endif
