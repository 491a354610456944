// Looking up names, and parsing options and specs, beyond what the public interface needs.
#ifndef GRADUS_SPEC_H
#define GRADUS_SPEC_H

#include <gradus/options.h>

static inline grd_option_type grd_item_type(const grd_option *option) {
    return (grd_option_type)(option->type & (GRD_LIST - 1));
}

bool grd_option_parse(const grd_option *option, const char *text, grd_value *value,
                      grd_error *error);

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

// Sets `key=value,key=value`, where no key has been given before.
bool grd_spec_add(grd_spec *spec, const char *pairs, grd_error *error);

// The length of the first spec in a list such as `sgd:lr=0.1,momentum=0,adam`. A key=value belongs
// to the name before it, a path keeps its commas, and a line break always parts two specs.
size_t grd_spec_length(const char *list);

// Takes that spec off the list. NULL at the end.
char *grd_spec_list_next(char **list);

#endif
