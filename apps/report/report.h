// The files that present some runs: tables, plots and a page.
#ifndef GRADUS_REPORT_H
#define GRADUS_REPORT_H

#include "apps/report/sheets.h"

// Refuses a folder in which a report would replace files that are not a report's.
bool check_report_folder(const char *folder, grd_error *error);

// Writes the files for the runs under `paths` into the folder, or with "" into a new one. Prints
// the tables, or JSON.
bool make_report(const char *const *paths, int count, grd_path *folder, presentation asked,
                 bool json, grd_error *error);

// ---- Between the report's own files ----

typedef struct {
    standings standings;
    sheets sheets;
    grd_path folder; // absolute
    json_t *figures; // for each column that is plotted, an array of SVG texts
} report;

// From the report's folder.
grd_path relative_path(const report *r, const grd_result *run);

// figures.c: also writes them into plots/.
bool draw_figures(report *r, grd_error *error);

// For grd_write_file, of a report.
void write_page(FILE *file, const void *content);    // page.c
void write_results(FILE *file, const void *content); // listings.c
void write_trials(FILE *file, const void *content);

json_t *report_json(const report *r); // listings.c

#define PAGE_OPENING                                                                               \
    "<!doctype html>\n<meta charset='utf-8'>\n<meta name='generator' content='Gradus'>\n"

#endif
