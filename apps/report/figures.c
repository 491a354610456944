// The plots of each column: curves over the epochs, sensitivity to the rate, and traces.
#include "apps/plot.h"
#include "apps/report/report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// The page stays small: it has this many points for each quantity, and plots this many columns.
enum { POINT_BUDGET = 20000, FINEST = 200, COARSEST = 8, PLOTTED_COLUMNS = 24, TRACE_ROWS = 2000 };

typedef struct {
    report *report;
    int column;
    json_t *figures;
    curve *curves; // [rows]; the first `count` have points of their own
    int count;
    grd_log *traces; // [rows], of each cell's first seed
} easel;

static point *add_curve(easel *e, int row, int points, grd_error *error) {
    point *line = grd_alloc((size_t)points, sizeof *line, error);
    if (line)
        e->curves[e->count++] =
            (curve){text_at(e->report->standings.row_labels, row), row, points, line};
    return line;
}

static void clear(easel *e) {
    while (e->count > 0) free((void *)e->curves[--e->count].points);
}

static void write_text(FILE *file, const void *text) { fputs(text, file); }

// Draws the curves that have been added, if there are any.
static bool finish(easel *e, const char *name, chart c, grd_error *error) {
    const standings *s = &e->report->standings;
    if (e->count == 0) return true;
    c.title = text_at(s->column_labels, e->column);
    c.detail = grd_clamp(POINT_BUDGET / (s->rows * grd_min(s->columns, PLOTTED_COLUMNS)), COARSEST,
                         FINEST);
    c.count = e->count;
    c.curves = e->curves;
    char *svg = NULL, file_name[NAME_MAX] = "";
    size_t size = 0;
    FILE *stream = open_memstream(&svg, &size);
    if (stream) write_chart(stream, &c);
    clear(e);
    label stem = {""};
    for (const char *letter = c.title; *letter; letter++)
        grd_append(stem.text, sizeof stem.text, "%c", *letter == ' ' ? '-' : *letter);
    grd_append(file_name, sizeof file_name, "plots/%s-%.80s.svg", grd_file_name(stem.text).text,
               grd_file_name(name).text);
    const bool drawn = stream && fclose(stream) == 0 &&
                               json_array_append_new(e->figures, json_string_nocheck(svg)) == 0
                           ? grd_write_file(grd_path_join(e->report->folder.text, file_name).text,
                                            write_text, svg, error)
                           : GRD_FAIL(error, "out of memory");
    free(svg);
    return drawn;
}

// Over the finished runs. A cell without any shows how far its first run got.
static bool add_epoch_curve(easel *e, int row, const char *quantity, grd_error *error) {
    const cell *c = cell_at(&e->report->standings, row, e->column);
    const int runs = c->accuracy.count ? c->seed_count : grd_min(c->seed_count, 1);
    int epochs = 0;
    for (int i = 0; i < runs; i++) epochs = grd_max(epochs, c->seeds[i].run->metrics.rows);
    grd_sample *samples = grd_alloc((size_t)epochs, sizeof *samples, error);
    for (int i = 0; samples && i < runs; i++) {
        const grd_log *log = &c->seeds[i].run->metrics;
        const int column = grd_log_column(log, quantity);
        for (int epoch = 0; (c->seeds[i].epoch >= 0 || !c->accuracy.count) && epoch < log->rows;
             epoch++)
            grd_sample_add(&samples[epoch], grd_log_value(log, epoch, column));
    }
    point *line = samples && epochs ? add_curve(e, row, epochs, error) : NULL;
    for (int epoch = 0; line && epoch < epochs; epoch++)
        line[epoch] = (point){epoch + 1, samples[epoch].count ? samples[epoch].mean : NAN,
                              grd_sample_deviation(samples[epoch])};
    const bool added = samples && (line || !epochs);
    free(samples);
    return added;
}

// The first epochs, and curves that never learn, would squeeze the rest into a corner. So the axis
// starts below where three quarters of the curves are after a tenth of the run.
static double accuracy_floor(const easel *e) {
    double floor = -INFINITY, top = -INFINITY;
    for (const curve *c = e->curves; c < e->curves + e->count; c++) {
        const double early = c->points[c->count / 10].y;
        int below = 0;
        for (const curve *other = e->curves; other < e->curves + e->count; other++)
            below += other->points[other->count / 10].y < early;
        if (4 * below <= e->count - 2 || below == 0) floor = fmax(floor, early);
        top = fmax(top, c->points[c->count - 1].y);
    }
    return floor - 0.5 * fabs(top - floor) - 1;
}

static bool draw_epochs(easel *e, grd_error *error) {
    static const char *const quantities[][2] = {{"test_accuracy", "test accuracy, %"},
                                                {"train_loss", "training loss"},
                                                {"test_loss", "test loss"}};
    for (int i = 0; i < GRD_COUNT(quantities); i++) {
        for (int row = 0; row < e->report->standings.rows; row++)
            if (!add_epoch_curve(e, row, quantities[i][0], error)) return false;
        const chart c = {.x_label = "epoch",
                         .y_label = quantities[i][1],
                         .whole_x = true,
                         .log_y = i > 0,
                         .floor = i > 0 ? 0 : accuracy_floor(e),
                         .ceiling = i > 0 ? 0 : 100};
        if (!finish(e, quantities[i][0], c, error)) return false;
    }
    return true;
}

static int by_x(const void *a, const void *b) {
    const double difference = ((const point *)a)->x - ((const point *)b)->x;
    return (difference > 0) - (difference < 0);
}

// Where other options were tuned too, each rate shows its best trial.
static bool add_rate_curve(easel *e, int row, grd_error *error) {
    const cell *c = cell_at(&e->report->standings, row, e->column);
    if (c->trial_count == 0) return true;
    point *line = add_curve(e, row, c->trial_count, error);
    if (!line) return false;
    for (int i = 0; i < c->trial_count; i++)
        line[i] = (point){strtod(rate_label(c->trials[i].run).text, NULL),
                          grd_json_number(c->trials[i].run->summary, "val_accuracy"), 0};
    qsort(line, (size_t)c->trial_count, sizeof *line, by_x);
    int last = 0;
    for (int i = 1; i < c->trial_count; i++)
        if (line[i].x == line[last].x)
            line[last].y = fmax(line[last].y, line[i].y);
        else
            line[++last] = line[i];
    e->curves[e->count - 1].count = last + 1;
    return true;
}

static bool draw_rates(easel *e, grd_error *error) {
    for (int row = 0; row < e->report->standings.rows; row++)
        if (!add_rate_curve(e, row, error)) return false;
    return finish(e, "sensitivity",
                  (chart){.x_label = "learning rate; a gap is a trial that diverged",
                          .y_label = "validation accuracy, %",
                          .log_x = true},
                  error);
}

static bool draw_trace(easel *e, const char *quantity, grd_error *error) {
    bool positive = true;
    for (int row = 0; row < e->report->standings.rows; row++) {
        const grd_log *log = &e->traces[row];
        const int step = grd_log_column(log, "step"), column = grd_log_column(log, quantity);
        if (column < 0) continue;
        point *line = add_curve(e, row, log->rows, error);
        if (!line) return false;
        for (int i = 0; i < log->rows; i++) {
            line[i] = (point){grd_log_value(log, i, step), grd_log_value(log, i, column), 0};
            positive &= !(line[i].y <= 0);
        }
    }
    label name = {""};
    grd_append(name.text, sizeof name.text, "trace-%s", quantity);
    return finish(e, name.text,
                  (chart){.x_label = "step, of the first seed",
                          .y_label = quantity,
                          .whole_x = true,
                          .log_y = positive,
                          .floor = -INFINITY},
                  error);
}

static bool draw_traces(easel *e, grd_error *error) {
    const standings *s = &e->report->standings;
    json_t *quantities = json_object(), *value = NULL;
    bool drawn = true;
    for (int row = 0; drawn && row < s->rows; row++) {
        const cell *c = cell_at(s, row, e->column);
        const grd_path path =
            c->seed_count ? grd_run_path(json_string_value(c->seeds->run->path), GRD_TRACE_FILE)
                          : (grd_path){""};
        drawn =
            !grd_exists(path.text) || grd_log_read(&e->traces[row], path.text, TRACE_ROWS, error);
        for (int i = grd_log_column(&e->traces[row], "grad_norm");
             i >= 0 && i < e->traces[row].columns; i++)
            json_object_set_new(quantities, text_at(e->traces[row].names, i), json_true());
    }
    const char *quantity = NULL;
    json_object_foreach(quantities, quantity, value) drawn =
        drawn && draw_trace(e, quantity, error);
    json_decref(quantities);
    for (int row = 0; row < s->rows; row++) {
        grd_log_free(&e->traces[row]);
        e->traces[row] = (grd_log){};
    }
    return drawn;
}

bool draw_figures(report *r, grd_error *error) {
    const standings *s = &r->standings;
    easel e = {r, .curves = grd_alloc((size_t)s->rows, sizeof(curve), error),
               .traces = grd_alloc((size_t)s->rows, sizeof(grd_log), error)};
    r->figures = json_array();
    bool drawn = e.curves && e.traces &&
                 grd_make_folders(grd_path_join(r->folder.text, "plots").text, error);
    for (; drawn && e.column < grd_min(s->columns, PLOTTED_COLUMNS); e.column++) {
        json_array_append_new(r->figures, json_array());
        e.figures = json_array_get(r->figures, e.column);
        drawn = draw_epochs(&e, error) && draw_rates(&e, error) && draw_traces(&e, error);
    }
    clear(&e);
    free(e.curves);
    free(e.traces);
    return drawn;
}
