// Reads a run's CSV files.
#include "train/results.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool read_names(grd_log *log, char *line, grd_error *error) {
    if (strncmp(line, "\xef\xbb\xbf", 3) == 0) line += 3;
    while (line && log->columns < GRD_MAX_LOG_COLUMNS) {
        char *name = strsep(&line, ",");
        name += strspn(name, "\" ");
        json_array_append_new(log->names, json_stringn_nocheck(name, strcspn(name, "\" \r\n")));
        log->columns++;
    }
    return grd_log_column(log, "step") >= 0 ||
           GRD_FAIL(error, "its first line is not the header that Gradus wrote, with commas");
}

static bool read_row(const grd_log *log, char *line, double *values) {
    for (int i = 0; i < log->columns; i++) {
        char *field = strsep(&line, ","), *end = NULL;
        if (!field) return false;
        field += strspn(field, "\" ");
        values[i] = strtod(field, &end);
        if (end == field) values[i] = NAN;
        if (end[strspn(end, "\" \r\n")]) return false;
    }
    return true;
}

static bool make_room(grd_log *log, grd_error *error) {
    if (log->rows & (log->rows - 1)) return true; // it doubles at each power of two
    double *values =
        realloc(log->values, sizeof *values * log->columns * grd_max(2 * log->rows, 1));
    if (values) log->values = values;
    return values || GRD_FAIL(error, "out of memory");
}

static void drop_every_second_row(grd_log *log) {
    log->rows = grd_ceil_div(log->rows, 2);
    for (size_t row = 1; row < (size_t)log->rows; row++)
        memcpy(log->values + row * log->columns, log->values + 2 * row * log->columns,
               sizeof(double) * log->columns);
}

// A running or killed run may have left half a line at the end.
static bool read_rows(grd_log *log, FILE *file, int most_rows, grd_error *error) {
    char *line = NULL;
    size_t capacity = 0;
    const bool named = getline(&line, &capacity, file) > 0;
    bool read = !named || read_names(log, line, error);
    for (long index = 0, stride = 1; named && read && getline(&line, &capacity, file) > 0;
         index++) {
        if (log->rows == most_rows && index % stride == 0) {
            drop_every_second_row(log);
            stride *= 2;
        }
        if (index % stride || !line[strspn(line, " \r\n")]) continue;
        read = make_room(log, error);
        if (read && read_row(log, line, log->values + (size_t)log->rows * log->columns))
            log->rows++;
        else if (read && !feof(file))
            read = GRD_FAIL(error, "line %ld is not %d numbers between commas", index + 2,
                            log->columns);
    }
    read = read && (feof(file) || GRD_FAIL(error, "%s", strerror(errno)));
    free(line);
    return read;
}

bool grd_log_read(grd_log *log, const char *path, int most_rows, grd_error *error) {
    *log = (grd_log){.names = json_array()};
    FILE *file = fopen(path, "r");
    const bool read =
        file ? read_rows(log, file, most_rows, error) : GRD_FAIL(error, "%s", strerror(errno));
    if (file) fclose(file);
    return read || GRD_FAIL(error, "cannot read %s: %s", path, error->message);
}

void grd_log_free(grd_log *log) {
    json_decref(log->names);
    free(log->values);
}

int grd_log_column(const grd_log *log, const char *name) {
    for (size_t i = 0; i < json_array_size(log->names); i++)
        if (strcmp(json_string_value(json_array_get(log->names, i)), name) == 0) return (int)i;
    return -1;
}

double grd_log_value(const grd_log *log, int row, int column) {
    return column < 0 ? NAN : log->values[(size_t)row * log->columns + column];
}
