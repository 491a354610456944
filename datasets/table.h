// Splits delimited text into rows of fields, as spreadsheets and scripts write it.
#ifndef GRADUS_TABLE_H
#define GRADUS_TABLE_H

#include "datasets/tree.h"

enum { GRD_MAX_FIELDS = 4 * 1024 * 1024 };

typedef struct {
    const char *text; // without its quotes or outer spaces
    int length;
    double number; // NaN if it is none
} grd_field;

// Start from {}, and free it whatever fails.
typedef struct {
    grd_bytes file;
    char delimiter;
    const char *next;
    long line;
    grd_field *fields; // of the last row, without empty ones at its end
    int count, numbers, capacity;
} grd_table;

// A grd_reader of a table: UTF-8, or UTF-16 with its byte-order mark.
grd_reader grd_table_read;
void grd_table_free(grd_table *table);

void grd_table_rewind(grd_table *table);

// Moves to the next row that is not empty or a comment. False at the end.
bool grd_table_next(grd_table *table);

#endif
