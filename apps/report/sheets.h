// The report's tables as plain text, and the formats that they are written in.
#ifndef GRADUS_SHEETS_H
#define GRADUS_SHEETS_H

#include "apps/report/standings.h"

typedef struct {
    json_t
        *rows; // arrays of strings, the header first; a string in an array of its own is the best
    json_t *notes; // sentences; the first is the caption
} sheet;

// `leads` has no rows if it is part of `accuracy`, or there is nothing to compare.
typedef struct {
    sheet accuracy, leads, time_to_target;
} sheets;

sheets make_sheets(const standings *s);
void free_sheets(sheets *all);

// For grd_write_file, of sheets. They leave out the times, so the same runs give the same bytes.
void write_terminal_tables(FILE *file, const void *content);
void write_markdown_tables(FILE *file, const void *content);
void write_latex_tables(FILE *file, const void *content);

void write_html_table(FILE *file, const sheet *table);

#endif
