// What the rows and columns of a table are: titles, a header and data; an index, labels and pixels.
#ifndef GRADUS_COLUMNS_H
#define GRADUS_COLUMNS_H

#include "datasets/format.h"
#include "datasets/table.h"

// Start from the first four. Free the table and the places whatever fails.
typedef struct {
    grd_dataset *dataset; // with the training part, if that has been read
    const char *asked;    // the label column's name, "first" or "last"; NULL to find it
    bool label_was_last;  // in the training file
    grd_table table;

    long header_line; // 0 without a header
    int width;        // of a row of data
    int index, label; // columns; -1 for none
    int rows, worded_labels, pixels;
    int *places; // [width]: of each column's value in an image, or -1
} grd_columns;

// Checks every row's width too. A table without labels gets no places.
bool grd_find_columns(grd_columns *s, grd_error *error);

static inline bool grd_is_pixel(const grd_columns *s, int column) { return s->places[column] >= 0; }

// Moves the table to its next row of data. False at the end.
bool grd_next_data(grd_columns *s);

// Whether it is one of the names, which end with NULL.
bool grd_field_is(const grd_field *field, const char *const *names);

#endif
