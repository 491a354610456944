// Delimited text with a label and an image's pixels on each row.
#include "datasets/columns.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool find_scale(grd_columns *s, double *scale, grd_error *error) {
    double most = 0;
    for (grd_table_rewind(&s->table); most <= 1 && grd_next_data(s);)
        for (int i = 0; i < s->width; i++)
            if (grd_is_pixel(s, i) && s->table.fields[i].number > most)
                most = s->table.fields[i].number;
    return grd_pixel_scale(0, fmin(most, UINT8_MAX), scale, error);
}

// 3, 3.0 and 3.000e+00 are one label. A stray word among numbers is a mistake, not a class.
static int label_of(const grd_columns *s, json_t *classes, grd_error *error) {
    const grd_field *field = &s->table.fields[s->label];
    char text[NAME_MAX + 1] = "";
    size_t length = 0;
    static const char *const missing[] = {"nan", "n/a", "#n/a", "null", "?", NULL};
    if (isnan(field->number) && 10 * s->worded_labels > s->rows && !grd_field_is(field, missing))
        for (int i = 0; i < field->length && length < NAME_MAX;
             i += 1 + (field->text[i] == '"' && field->text[i + 1] == '"'))
            text[length++] = field->text[i];
    else if (field->number == floor(field->number))
        length = (size_t)snprintf(text, sizeof text, "%.0f", field->number + 0.0);
    if (length > 0) return grd_class_number(classes, text, strlen(text), error);
    grd_error_set(error, GRD_FAILED,
                  "line %ld has the label '%.*s', which is not a class like the others",
                  s->table.line, field->length, field->text);
    return -1;
}

static bool take_rows(grd_columns *s, json_t *classes, grd_images *images, grd_error *error) {
    double scale = 1;
    images->shape = (grd_shape){1, 1, s->pixels};
    if (!find_scale(s, &scale, error) || !grd_images_reserve(images, (size_t)s->rows, error))
        return false;
    uint8_t *to = images->pixels;
    for (grd_table_rewind(&s->table); grd_next_data(s); to += s->pixels) {
        if ((images->labels[images->count++] = label_of(s, classes, error)) < 0) return false;
        for (int i = 0; i < s->width; i++) {
            const grd_field *field = &s->table.fields[i];
            if (!grd_is_pixel(s, i)) continue;
            if (!(field->number >= 0 && field->number <= UINT8_MAX))
                return GRD_FAIL(error,
                                "line %ld has '%.*s' in column %d; a pixel is a number from 0 to "
                                "255, or from 0 to 1",
                                s->table.line, grd_min(field->length, 40), field->text, i + 1);
            to[s->places[i]] = (uint8_t)lrint(scale * field->number);
        }
    }
    return true;
}

typedef struct {
    grd_columns columns;
    json_t *classes;
    grd_images *images;
} sheet;

static bool read_sheet(gzFile file, void *context, grd_error *error) {
    sheet *s = context;
    grd_columns *columns = &s->columns;
    const bool read = grd_table_read(file, &columns->table, error) &&
                      grd_find_columns(columns, error) &&
                      (columns->label < 0 || take_rows(columns, s->classes, s->images, error));
    grd_table_free(&columns->table);
    free(columns->places);
    return read;
}

// Kaggle's sample submissions have no pixels.
static bool claims(const grd_member *member, grd_path *set) {
    if (!grd_has_suffix(member->path, ".csv .tsv .csv.gz .tsv.gz") ||
        strcasestr(basename(member->path), "submission"))
        return false;
    *set = grd_folder_of(member);
    return true;
}

// A lone file is the training part, whatever its name.
static bool choose_files(const grd_tree *tree, const grd_member *first,
                         const grd_member *files[GRD_NO_PART + 1], grd_error *error) {
    grd_path set;
    int count = 0;
    for (const grd_member *m = first; m < tree->members + tree->count; m++) {
        if (m != first && (!claims(m, &set) || strcmp(set.text, grd_folder_of(first).text) != 0))
            continue;
        const grd_part part = grd_part_named(basename(m->path), strlen(basename(m->path)));
        if (files[part] && part != GRD_NO_PART)
            return GRD_REFUSE(error, "both %s and %s could be meant; choose with --data-part TEXT",
                              files[part]->path, m->path);
        files[part] = m;
        count++;
    }
    if (count == 1)
        memcpy(files, (const grd_member *[GRD_NO_PART]){first}, sizeof(void *) * GRD_NO_PART);
    return files[GRD_TRAIN] ||
           GRD_REFUSE(error, "none of its %d CSV files has 'train' in its name; name one of them",
                      count);
}

static bool load(const grd_loading *loading, const grd_member *first, grd_error *error) {
    const grd_member *files[GRD_NO_PART + 1] = {NULL};
    json_t *classes = json_object();
    bool loaded = choose_files(loading->tree, first, files, error), label_was_last = false;
    for (int part = 0; loaded && part < GRD_NO_PART; part++) {
        if (!files[part]) continue;
        sheet s = {{loading->dataset, loading->options->labels, .label_was_last = label_was_last},
                   classes,
                   grd_part_of(loading->dataset, (grd_part)part)};
        loaded = grd_member_read(loading->tree, files[part], read_sheet, &s, error);
        if (loaded && s.columns.label < 0)
            grd_dataset_note(loading->dataset, "%s has no labels, and is left out",
                             files[part]->path);
        if (part == GRD_TRAIN) label_was_last = s.columns.label == s.columns.width - 1;
    }
    loaded = loaded && grd_sort_classes(loading->dataset, classes, true, error) &&
             grd_shape_rows(loading, error) && grd_adapt_emnist(loading, files[GRD_TRAIN], error);
    json_decref(classes);
    return loaded;
}

const grd_format grd_csv_format = {
    "CSV",         "CSV files with a label and the pixels on each row",
    claims,        load,
    .loose = true, .has_label_choice = true};
