#include "datasets/columns.h"
#include "src/spec.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

enum { FEWEST_NUMBERS = 3, LARGEST_PLAIN_LABEL = 127 };

// What a column at either end holds, for files that do not name their label.
typedef struct {
    int counts[LARGEST_PLAIN_LABEL + 1], words, others;
} census;

typedef struct {
    census first, second, last;
} ends;

// Titles, headers and footers are mostly words.
static bool is_data(const grd_columns *s) {
    return s->table.line != s->header_line && s->table.numbers >= FEWEST_NUMBERS &&
           2 * s->table.numbers > s->table.count;
}

bool grd_next_data(grd_columns *s) {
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

bool grd_field_is(const grd_field *field, const char *const *names) {
    char text[64] = "";
    grd_append(text, sizeof text, "%.*s", field->length, field->text);
    while (*names && !grd_names_match(text, *names)) names++;
    return *names != NULL;
}

static void read_header(grd_columns *s) {
    static const char *const usual[] = {"label", "labels",   "class",     "target", "y",
                                        "digit", "category", "character", NULL};
    static const char *const indices[] = {"",    "id",   "index",    "unnamed: 0", "imageid",
                                          "row", "file", "filename", "path",       NULL};
    const char *asked = s->asked;
    const grd_table *t = &s->table;
    s->header_line = t->line;
    s->label = -1;
    s->index = grd_field_is(&t->fields[0], indices) ? 0 : -1;
    for (int i = 0; s->label < 0 && i < t->count; i++)
        if (grd_field_is(&t->fields[i], asked ? (const char *const[]){asked, NULL} : usual))
            s->label = i;
}

// The header is the line of words before the data that is as wide: the one that names the label, or
// else the last.
static bool find_header(grd_columns *s, grd_error *error) {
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
    if (2 * header_width > s->width) {
        s->width = header_width;
    } else { // it was a title
        s->index = s->label = -1;
        s->header_line = 0;
    }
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

// Checks each row's width, counts the rows, and finds an index that the header did not name.
static bool survey(grd_columns *s, ends *seen, grd_error *error) {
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
        add_to_census(&seen->first, t->fields[0].number);
        add_to_census(&seen->second, t->fields[1].number);
        add_to_census(&seen->last, t->fields[t->count - 1].number);
    }
    if (blank || (numbered && s->rows > LARGEST_PLAIN_LABEL && s->label != 0)) s->index = 0;

    return true;
}

// A later part that is only as wide as the training images has no labels.
static bool choose_label(grd_columns *s, const ends *seen, grd_error *error) {
    const int trained = s->dataset->train.shape.width;
    if (s->label >= 0 || trained == s->width - s->index - 1) return true;
    const bool at_start =
        s->asked ? grd_names_match(s->asked, "first")
                 : looks_like_labels(s->index == 0 ? &seen->second : &seen->first, s->rows);
    const bool at_end =
        s->asked ? grd_names_match(s->asked, "last") : looks_like_labels(&seen->last, s->rows);
    if (at_start == at_end && s->asked)
        return GRD_REFUSE(
            error, "labels: no column is named '%s'; give a column's name, 'first' or 'last'",
            s->asked);
    if (at_start == at_end && !trained)
        return GRD_REFUSE(error, "it is not clear which column holds the labels; give --labels "
                                 "first, last or a column's name");
    s->label = (at_start == at_end ? s->label_was_last : at_end) ? s->width - 1 : s->index + 1;
    return true;
}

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
static bool order_by_names(grd_columns *s, grd_error *error) {
    const grd_table *t = &s->table;
    for (grd_table_rewind(&s->table); t->line < s->header_line && grd_table_next(&s->table);) {
    }
    bool *taken = grd_alloc((size_t)s->pixels, sizeof *taken, error), numbered = s->header_line > 0;
    if (!taken) return false;
    int least = INT_MAX;
    for (int i = 0; numbered && i < s->width; i++)
        if (grd_is_pixel(s, i)) least = grd_min(least, number_ending(&t->fields[i]));
    for (int i = 0; numbered && i < s->width; i++) {
        const int place = number_ending(&t->fields[i]) - least;
        if (grd_is_pixel(s, i) && (numbered = least >= 0 && place < s->pixels && !taken[place]))
            taken[place] = true;
    }
    for (int i = 0; numbered && i < s->width; i++)
        if (grd_is_pixel(s, i)) s->places[i] = number_ending(&t->fields[i]) - least;
    free(taken);
    return true;
}

// A column that never holds a number is a remark, and no pixel.
static bool place_columns(grd_columns *s, grd_error *error) {
    if (!(s->places = grd_alloc((size_t)s->width, sizeof *s->places, error))) return false;
    for (grd_table_rewind(&s->table); grd_next_data(s);) {
        s->worded_labels += isnan(s->table.fields[s->label].number);
        for (int i = 0; i < s->width; i++) s->places[i] |= !isnan(s->table.fields[i].number);
    }
    for (int i = 0; i < s->width; i++) {
        const bool other = i == s->label || i == s->index;
        if (!other && !s->places[i])
            grd_dataset_note(s->dataset, "column %d holds no numbers, and is left out", i + 1);
        s->places[i] = other || !s->places[i] ? -1 : s->pixels++;
    }
    return order_by_names(s, error);
}

bool grd_find_columns(grd_columns *s, grd_error *error) {
    ends seen = {.first.words = 0};
    return find_header(s, error) && survey(s, &seen, error) && choose_label(s, &seen, error) &&
           (s->label < 0 || place_columns(s, error));
}
