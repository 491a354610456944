// Classes: their numbers and their names.
#include "datasets/format.h"

#include <stdlib.h>
#include <string.h>

static bool count_classes(grd_dataset *dataset, int count, grd_error *error) {
    if (count <= dataset->classes) return true;
    if (count > GRD_MAX_CLASSES)
        return GRD_FAIL(error, "it has more than the limit of %d classes", GRD_MAX_CLASSES);
    char **names = realloc(dataset->class_names, sizeof *names * count);
    if (!names) return GRD_FAIL(error, "out of memory");
    dataset->class_names = names;
    while (dataset->classes < count) names[dataset->classes++] = NULL;
    return true;
}

bool grd_name_class(grd_dataset *dataset, int index, const char *name, size_t length,
                    grd_error *error) {
    if (!count_classes(dataset, index + 1, error)) return false;
    char text[1024] = "";
    grd_append(text, sizeof text, "%.*s", (int)(length < sizeof text ? length : sizeof text), name);
    free(dataset->class_names[index]);
    dataset->class_names[index] = strdup(grd_as_utf8(text).text);
    return dataset->class_names[index] || GRD_FAIL(error, "out of memory");
}

static bool read_names(gzFile file, void *context, grd_error *error) {
    grd_dataset *dataset = context;
    char line[1024];
    for (int c = 0; c < dataset->classes && gzgets(file, line, sizeof line);) {
        const char *name = strncmp(line, "\xef\xbb\xbf", 3) == 0 ? line + 3 : line;
        const size_t length = strcspn(name, "\r\n");
        if (length > 0 && !grd_name_class(dataset, c++, name, length, error)) return false;
    }
    return true;
}

bool grd_read_class_names(const grd_loading *loading, const grd_member *member, int classes,
                          grd_error *error) {
    return count_classes(loading->dataset, classes, error) &&
           (!member || grd_member_read(loading->tree, member, read_names, loading->dataset, error));
}

int grd_class_number(json_t *seen, const char *name, size_t length, grd_error *error) {
    const json_t *known = json_object_getn(seen, name, length);
    const int number = known ? (int)json_integer_value(known) : (int)json_object_size(seen);
    if (number == GRD_MAX_CLASSES)
        grd_error_set(error, GRD_FAILED, "it has more than the limit of %d classes",
                      GRD_MAX_CLASSES);
    else if (known || json_object_setn_new_nocheck(seen, name, length, json_integer(number)) == 0)
        return number;
    else
        grd_error_set(error, GRD_FAILED, "out of memory");
    return -1;
}

typedef struct {
    const char *name;
    int number;
} class_entry;

static int by_name(const void *a, const void *b) {
    return strcmp(((const class_entry *)a)->name, ((const class_entry *)b)->name);
}

static bool is_small_number(const char *name) {
    return *name && !name[strspn(name, "0123456789")] && strtod(name, NULL) < GRD_MAX_CLASSES;
}

bool grd_sort_classes(grd_dataset *dataset, json_t *seen, bool keeps_numbers, grd_error *error) {
    const size_t count = json_object_size(seen);
    class_entry *entries = grd_alloc(count, sizeof *entries, error);
    int *labels = grd_alloc(count, sizeof *labels, error);
    bool sorted = entries && labels;
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(seen, name, value) {
        if (sorted)
            entries[json_integer_value(value)] =
                (class_entry){name, (int)json_integer_value(value)};
        keeps_numbers &= is_small_number(name);
    }
    if (sorted) qsort(entries, count, sizeof *entries, by_name);
    for (int i = 0; sorted && i < (int)count; i++) {
        labels[entries[i].number] = keeps_numbers ? (int)strtol(entries[i].name, NULL, 10) : i;
        sorted = keeps_numbers ||
                 grd_name_class(dataset, i, entries[i].name, strlen(entries[i].name), error);
    }
    for (int part = 0; sorted && part < GRD_NO_PART; part++) {
        const grd_images *images = grd_part_of(dataset, (grd_part)part);
        for (int i = 0; i < images->count; i++) images->labels[i] = labels[images->labels[i]];
    }
    free(entries);
    free(labels);
    return sorted;
}

bool grd_settle_classes(grd_dataset *dataset, grd_error *error) {
    for (int part = 0; part < GRD_NO_PART; part++) {
        const grd_images *images = grd_part_of(dataset, (grd_part)part);
        for (int i = 0; i < images->count; i++)
            if (!count_classes(dataset, images->labels[i] + 1, error)) return false;
    }
    for (int c = 0; c < dataset->classes; c++) {
        char number[16];
        const int length = snprintf(number, sizeof number, "%d", c);
        if (!dataset->class_names[c] && !grd_name_class(dataset, c, number, (size_t)length, error))
            return false;
    }
    return true;
}
