#include "apps/report/report.h"

#include "apps/command.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { PAGE, RESULTS, TRIALS, MARKDOWN, LATEX };
static const char *const names[] = {"report.html", "results.csv", "tuning.csv", "table.md",
                                    "table.tex"};

static bool is_our_page(const char *path) {
    char opening[sizeof PAGE_OPENING] = "";
    FILE *file = fopen(path, "r");
    if (!file) return false;
    opening[fread(opening, 1, sizeof opening - 1, file)] = '\0';
    fclose(file);
    return strcmp(opening, PAGE_OPENING) == 0;
}

// The page is written first, so it vouches for the rest.
bool check_report_folder(const char *folder, grd_error *error) {
    if (is_our_page(grd_path_join(folder, names[PAGE]).text) ||
        grd_exists(grd_path_join(folder, GRD_MANIFEST).text))
        return true;
    for (int i = 0; i < GRD_COUNT(names); i++)
        if (grd_exists(grd_path_join(folder, names[i]).text))
            return GRD_FAIL(error,
                            "%s holds a %s that is not from a report; give --out another folder",
                            folder, names[i]);
    return true;
}

grd_path relative_path(const report *r, const grd_result *run) {
    const grd_path from = grd_path_join(r->folder.text, ""),
                   to = grd_path_join(json_string_value(run->path), "");
    size_t shared = 0;
    for (size_t i = 0; from.text[i] && from.text[i] == to.text[i]; i++)
        if (from.text[i] == '/') shared = i + 1;
    grd_path path = {""};
    for (const char *c = from.text + shared; *c; c++)
        if (*c == '/') grd_append(path.text, sizeof path.text, "../");
    if (!*path.text && strchr("=+-@", to.text[shared]))
        grd_append(path.text, sizeof path.text, "./"); // also if it is empty
    grd_append(path.text, sizeof path.text, "%s", to.text + shared);
    path.text[strlen(path.text) - 1] = '\0';
    return path;
}

static bool save(const report *r, int name, void (*write)(FILE *, const void *),
                 const void *content, grd_error *error) {
    return grd_write_file(grd_path_join(r->folder.text, names[name]).text, write, content, error);
}

static bool write_files(report *r, grd_path *folder, grd_error *error) {
    if (*folder->text
            ? !check_report_folder(folder->text, error) || !grd_make_folders(folder->text, error)
            : !grd_make_new_folder(folder, "report", error))
        return false;
    if (!realpath(folder->text, r->folder.text))
        return GRD_FAIL(error, "cannot open %s: %s", folder->text, strerror(errno));
    bool tuned = grd_exists(grd_path_join(folder->text, names[TRIALS]).text);
    for (int i = 0; i < r->standings.count; i++) tuned |= r->standings.entrants[i].trial;
    r->sheets = make_sheets(&r->standings);
    return draw_figures(r, error) && save(r, PAGE, write_page, r, error) &&
           save(r, RESULTS, write_results, r, error) &&
           (!tuned || save(r, TRIALS, write_trials, r, error)) &&
           save(r, MARKDOWN, write_markdown_tables, &r->sheets, error) &&
           save(r, LATEX, write_latex_tables, &r->sheets, error);
}

bool make_report(const char *const *paths, int count, grd_path *folder, presentation asked,
                 bool json, grd_error *error) {
    grd_results results = {};
    report r = {};
    bool made = true;
    for (int i = 0; made && i < count; i++) made = grd_results_add(&results, paths[i], error);
    grd_results_sort(&results);
    made =
        made && rank_runs(&r.standings, &results, asked, error) && write_files(&r, folder, error);
    if (made && json) {
        json_t *value = report_json(&r);
        print_json(value);
        json_decref(value);
    } else if (made) {
        write_terminal_tables(stdout, &r.sheets);
        printf("\nThe report is %s\n", grd_path_join(folder->text, names[PAGE]).text);
    }
    json_decref(r.figures);
    free_sheets(&r.sheets);
    free_standings(&r.standings);
    grd_results_free(&results);
    return made;
}
