// Delimited text with a label and an image's pixels on each row.
#include "datasets/format.h"
#include "datasets/table.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { FEWEST_NUMBERS = 3, LARGEST_PLAIN_LABEL = 127 };

// What a column at either end holds, for files that do not name their label.
typedef struct {
    int counts[LARGEST_PLAIN_LABEL + 1], words, others;
} census;

typedef struct {
    const grd_loading *loading;
    grd_table table;
    json_t *classes;
    long header_line; // 0 without a header
    int width;        // of a row of data
    int index, label; // columns; -1 for none
    int rows, worded_labels;
    int *places; // [width]: of each column's value in an image, or -1
    int pixels;
    grd_images *images;
    bool label_was_last; // in the training file
} sheet;

// Titles, headers and footers are mostly words.
static bool is_data(const sheet *s) {
    return s->table.line != s->header_line && s->table.numbers >= FEWEST_NUMBERS &&
           2 * s->table.numbers > s->table.count;
}

static bool next_data(sheet *s) {
    while (grd_table_next(&s->table))
        if (is_data(s)) return true;
    return false;
}

// pandas names its columns 0, 1, 2 and so on.
static bool counts_up(const grd_table *t) {
    for (int i = 3; i < t->count - 1; i++)
        if (t->fields[i].number != t->fields[i - 1].number + 1) return false;
    return t->count > 8 && t->fields[2].number <= 2;
}

static bool is_named(const grd_field *field, const char *const *names) {
    char text[64] = "";
    grd_append(text, sizeof text, "%.*s", field->length, field->text);
    while (*names && !grd_names_match(text, *names)) names++;
    return *names != NULL;
}

static void read_header(sheet *s) {
    static const char *const usual[] = {"label", "labels",   "class",     "target", "y",
                                        "digit", "category", "character", NULL};
    static const char *const indices[] = {"",    "id",   "index",    "unnamed: 0", "imageid",
                                          "row", "file", "filename", "path",       NULL};
    const char *asked = s->loading->options->labels;
    const grd_table *t = &s->table;
    s->header_line = t->line;
    s->label = -1;
    s->index = is_named(&t->fields[0], indices) ? 0 : -1;
    for (int i = 0; s->label < 0 && i < t->count; i++)
        if (is_named(&t->fields[i], asked ? (const char *const[]){asked, NULL} : usual))
            s->label = i;
}

// The header is the line of words before the data that is as wide: the one that names the label, or
// else the last.
static bool find_header(sheet *s, grd_error *error) {
    int header_width = 0;
    s->index = s->label = -1;
    while (grd_table_next(&s->table) && (!is_data(s) || (!header_width && counts_up(&s->table)))) {
        if (s->table.count < header_width || (s->label >= 0 && s->table.count == header_width) ||
            s->table.count < FEWEST_NUMBERS)
            continue;
        read_header(s);
        header_width = s->table.count;
    }
    s->width = s->table.count;
    if (s->width == 0)
        return GRD_FAIL(error,
                        "it has no rows of a label and pixels, with a column for each pixel");
    if (2 * header_width > s->width)
        s->width = header_width;
    else
        s->index = s->label = -1, s->header_line = 0;
    return true;
}

static void add_to_census(census *c, double number) {
    if (isnan(number))
        c->words++;
    else if (number >= 0 && number <= LARGEST_PLAIN_LABEL && number == floor(number))
        c->counts[(int)number]++;
    else
        c->others++;
}

// Labels are words, or small whole numbers with few gaps. A corner pixel is nearly constant, or
// wide.
static bool looks_like_labels(const census *c, int rows) {
    int distinct = 0, largest = 0, commonest = 0;
    for (int i = 0; i <= LARGEST_PLAIN_LABEL; i++) {
        distinct += c->counts[i] > 0;
        largest = c->counts[i] ? i : largest;
        commonest = grd_max(commonest, c->counts[i]);
    }
    return 2 * c->words > rows ||
           (c->others == 0 && distinct > 1 && (2 * distinct > largest || largest < 10) &&
            commonest <= 0.9 * rows);
}

// Checks each row's width, counts the rows, and finds the columns that the header did not name.
static bool survey(sheet *s, grd_error *error) {
    census first = {.words = 0}, second = first, last = first;
    bool numbered = true, blank = true;
    double start = NAN;
    const grd_table *t = &s->table;
    for (grd_table_rewind(&s->table); grd_table_next(&s->table);) {
        if (!is_data(s) && (s->rows == 0 || t->numbers < FEWEST_NUMBERS)) continue;
        if (!is_data(s) || t->count != s->width)
            return GRD_FAIL(error, "line %ld has %d fields and %d numbers, where %d fields are due",
                            t->line, t->count, t->numbers, s->width);
        if (s->rows == 0) start = t->fields[0].number;
        numbered &= t->fields[0].number == start + s->rows++;
        blank &= t->fields[0].length == 0;
        add_to_census(&first, t->fields[0].number);
        add_to_census(&second, t->fields[1].number);
        add_to_census(&last, t->fields[t->count - 1].number);
    }
    if (blank || (numbered && s->rows > LARGEST_PLAIN_LABEL && s->label != 0)) s->index = 0;

    const char *asked = s->loading->options->labels;
    const int trained = s->loading->dataset->train.shape.width;
    if (s->label >= 0 || trained == s->width - s->index - 1) return true;
    bool at_start = looks_like_labels(s->index ? &first : &second, s->rows),
         at_end = looks_like_labels(&last, s->rows);
    if (asked) at_start = grd_names_match(asked, "first"), at_end = grd_names_match(asked, "last");
    if (!asked && at_start == at_end && trained) at_start = !(at_end = s->label_was_last);
    s->label = at_start ? s->index + 1 : s->width - 1;
    if (at_start != at_end) return true;
    if (asked)
        return GRD_REFUSE(
            error, "labels: no column is named '%s'; give a column's name, 'first' or 'last'",
            asked);
    return GRD_REFUSE(error, "it is not clear which column holds the labels; give --labels first, "
                             "last or a column's name");
}

static bool is_pixel(const sheet *s, int column) { return s->places[column] >= 0; }

// The number that a column's name ends in, or -1.
static int number_ending(const grd_field *name) {
    int digits = 0;
    while (digits < grd_min(name->length, 8) &&
           isdigit((unsigned char)name->text[name->length - 1 - digits]))
        digits++;
    int number = digits ? 0 : -1;
    for (; digits > 0; digits--) number = 10 * number + name->text[name->length - digits] - '0';
    return number;
}

// Names such as pixel0 to pixel783 give the order, which sorting them as words would have upset.
static bool order_by_names(sheet *s, grd_error *error) {
    const grd_table *t = &s->table;
    for (grd_table_rewind(&s->table); t->line < s->header_line && grd_table_next(&s->table);) {
    }
    bool *taken = grd_alloc((size_t)s->pixels, sizeof *taken, error), numbered = s->header_line > 0;
    if (!taken) return false;
    int least = INT_MAX;
    for (int i = 0; numbered && i < s->width; i++)
        if (is_pixel(s, i)) least = grd_min(least, number_ending(&t->fields[i]));
    for (int i = 0; numbered && i < s->width; i++) {
        const int place = number_ending(&t->fields[i]) - least;
        if (is_pixel(s, i) && (numbered = least >= 0 && place < s->pixels && !taken[place]))
            taken[place] = true;
    }
    for (int i = 0; numbered && i < s->width; i++)
        if (is_pixel(s, i)) s->places[i] = number_ending(&t->fields[i]) - least;
    free(taken);
    return true;
}

// A column that never holds a number is a remark, and no pixel.
static bool place_columns(sheet *s, grd_error *error) {
    if (!(s->places = grd_alloc((size_t)s->width, sizeof *s->places, error))) return false;
    for (grd_table_rewind(&s->table); next_data(s);) {
        s->worded_labels += isnan(s->table.fields[s->label].number);
        for (int i = 0; i < s->width; i++) s->places[i] |= !isnan(s->table.fields[i].number);
    }
    for (int i = 0; i < s->width; i++) {
        const bool other = i == s->label || i == s->index;
        if (!other && !s->places[i])
            grd_dataset_note(s->loading->dataset, "column %d holds no numbers, and is left out",
                             i + 1);
        s->places[i] = other || !s->places[i] ? -1 : s->pixels++;
    }
    return order_by_names(s, error);
}

static bool find_scale(sheet *s, double *scale, grd_error *error) {
    double most = 0;
    for (grd_table_rewind(&s->table); most <= 1 && next_data(s);)
        for (int i = 0; i < s->width; i++)
            if (is_pixel(s, i) && s->table.fields[i].number > most)
                most = s->table.fields[i].number;
    return grd_pixel_scale(0, fmin(most, UINT8_MAX), scale, error);
}

// 3, 3.0 and 3.000e+00 are one label. A stray word among numbers is a mistake, not a class.
static int label_of(const sheet *s, grd_error *error) {
    const grd_field *field = &s->table.fields[s->label];
    char text[NAME_MAX + 1] = "";
    size_t length = 0;
    static const char *const missing[] = {"nan", "n/a", "#n/a", "null", "?", NULL};
    if (isnan(field->number) && 10 * s->worded_labels > s->rows && !is_named(field, missing))
        for (int i = 0; i < field->length && length < NAME_MAX;
             i += 1 + (field->text[i] == '"' && field->text[i + 1] == '"'))
            text[length++] = field->text[i];
    else if (field->number == floor(field->number))
        length = (size_t)snprintf(text, sizeof text, "%.0f", field->number + 0.0);
    if (length > 0) return grd_class_number(s->classes, text, strlen(text), error);
    grd_error_set(error, GRD_FAILED,
                  "line %ld has the label '%.*s', which is not a class like the others",
                  s->table.line, field->length, field->text);
    return -1;
}

static bool take_rows(sheet *s, grd_images *images, grd_error *error) {
    double scale = 1;
    if (!place_columns(s, error)) return false;
    images->shape = (grd_shape){1, 1, s->pixels};
    if (!find_scale(s, &scale, error) || !grd_images_reserve(images, (size_t)s->rows, error))
        return false;
    uint8_t *to = images->pixels;
    for (grd_table_rewind(&s->table); next_data(s); to += s->pixels) {
        if ((images->labels[images->count++] = label_of(s, error)) < 0) return false;
        for (int i = 0; i < s->width; i++) {
            const grd_field *field = &s->table.fields[i];
            if (!is_pixel(s, i)) continue;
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

static bool read_sheet(gzFile file, void *context, grd_error *error) {
    sheet *s = context;
    const bool read = grd_table_read(file, &s->table, error) && find_header(s, error) &&
                      survey(s, error) && (s->label < 0 || take_rows(s, s->images, error));
    grd_table_free(&s->table);
    free(s->places);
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
        sheet s = {loading, .classes = classes,
                   .images = grd_part_of(loading->dataset, (grd_part)part),
                   .label_was_last = label_was_last};
        loaded = grd_member_read(loading->tree, files[part], read_sheet, &s, error);
        if (loaded && s.label < 0)
            grd_dataset_note(loading->dataset, "%s has no labels, and is left out",
                             files[part]->path);
        if (part == GRD_TRAIN) label_was_last = s.label == s.width - 1;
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
