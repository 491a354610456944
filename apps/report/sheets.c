// What the tables say.
#include "apps/report/sheets.h"

#include "apps/command.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define APPEND(to, ...) grd_append((to).text, sizeof(to).text, __VA_ARGS__)

static void add(json_t *texts, const char *text) {
    json_array_append_new(texts, json_string_nocheck(text));
}

__attribute__((format(printf, 2, 3))) static void say(json_t *texts, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    json_array_append_new(texts, json_vsprintf(format, arguments));
    va_end(arguments);
}

static json_t *new_row(const sheet *table, const char *first) {
    json_array_append_new(table->rows, json_array());
    json_t *row = json_array_get(table->rows, json_array_size(table->rows) - 1);
    add(row, first);
    return row;
}

static const grd_result *first_run(const cell *c) { return c->seed_count ? c->seeds->run : NULL; }

static label accuracy_text(const cell *c) {
    label result = {""}, flags = {""};
    if (c->accuracy.count > 0) APPEND(result, "%.2f", c->accuracy.mean);
    if (c->accuracy.count > 1) APPEND(result, " ± %.2f", grd_sample_deviation(c->accuracy));
    const int counts[] = {c->diverged, c->near_chance, c->unfinished};
    const char *const words[] = {"diverged", "near chance", "unfinished"};
    for (int i = 0; i < GRD_COUNT(counts); i++)
        if (counts[i])
            APPEND(flags, "%s%d of %d %s", *flags.text ? ", " : "", counts[i], c->seed_count,
                   words[i]);
    if (*flags.text) APPEND(result, c->accuracy.count ? " (%s)" : "%s", flags.text);
    return result;
}

static label lead_text(const standings *s, int row, int column) {
    const grd_sample lead = cell_at(s, row, column)->lead;
    const double margin = grd_sample_margin(lead);
    label result = {""};
    if (row == s->baseline) APPEND(result, "baseline");
    if (lead.count > 0) APPEND(result, "%+.2f", lead.mean);
    if (lead.count > 1) APPEND(result, " [%+.2f, %+.2f]", lead.mean - margin, lead.mean + margin);
    return result;
}

// One value if the row has the same in every column, else each column's.
static label across(const standings *s, int row, label (*label_of)(const grd_result *)) {
    label first = {""}, all = {""};
    bool same = true;
    for (int column = 0; column < s->columns; column++) {
        const grd_result *run = first_run(cell_at(s, row, column));
        const label one = run ? label_of(run) : (label){"-"};
        if (run && !*first.text) first = one;
        same &= !run || strcmp(one.text, first.text) == 0;
        APPEND(all, "%s%s", column ? " / " : "", one.text);
    }
    return same ? first : all;
}

static const json_t *published_figures(const standings *s) {
    return json_object_get(json_array_get(s->results->manifests, 0), "published");
}

static double published(const standings *s, int row, int column) {
    const grd_result *run = first_run(cell_at(s, row, column));
    const json_t *figures = published_figures(s);
    if (!run || !grd_names_match(grd_json_text(figures, "data"), data_label(run).text)) return NAN;
    const json_t *of_model = json_object_get(json_object_get(figures, "test_accuracy"),
                                             name_in(grd_json_text(run->config, "model")).text);
    return grd_json_number(of_model, name_in(grd_json_text(run->config, "optimizer")).text);
}

static bool has_published(const standings *s, int column) {
    for (int row = 0; row < s->rows; row++)
        if (!isnan(published(s, row, column))) return true;
    return false;
}

static void add_caption(const standings *s, json_t *notes) {
    static const char *const epochs[] = {"the last epoch", "the epoch of best validation accuracy",
                                         "the epoch of best test accuracy, which flatters it"};
    int fewest = INT_MAX, most = 0;
    for (const cell *c = s->cells; c < s->cells + (size_t)s->rows * s->columns; c++) {
        if (c->seed_count) fewest = grd_min(fewest, c->seed_count);
        most = grd_max(most, c->seed_count);
    }
    label caption = {""};
    APPEND(caption, "Test accuracy in percent at %s: ", epochs[s->choice]);
    if (most == 1)
        APPEND(caption, "one seed, so no deviation.");
    else if (fewest == most)
        APPEND(caption, "mean ± sample standard deviation over %d seeds.", most);
    else
        APPEND(caption, "mean ± sample standard deviation over %d to %d seeds.", fewest, most);
    if (s->rows > 1) APPEND(caption, " The best mean is marked.");
    add(notes, caption.text);
}

static void add_tuning_notes(const standings *s, int row, int column, json_t *notes) {
    const grd_result *run = first_run(cell_at(s, row, column));
    const json_t *tuned = run ? json_object_get(run->role, "tuned") : NULL;
    const char *edge = grd_json_text(tuned, "at_edge"), *winner = grd_json_text(tuned, "winner");
    const char *optimizer = text_at(s->row_labels, row), *task = text_at(s->column_labels, column);
    if (json_is_true(json_object_get(tuned, "all_diverged")))
        say(notes, "Warning: every trial of %s diverged on %s, and the first ran.", optimizer,
            task);
    else if (*edge)
        say(notes,
            "Warning: on %s, the best %s of %s lies at the edge of the range that was tried.", task,
            edge, optimizer);
    const char *second = strchr(winner, ',');
    if (tuned && (second || !strstr(winner, ":lr=")))
        say(notes, "On %s, tuning chose %s.", task, winner);
}

static void add_notes(const standings *s, json_t *notes) {
    bool diverged = false, tuned = false, has_figures = false;
    for (int i = 0; i < s->count; i++) {
        diverged |= !s->entrants[i].trial && s->entrants[i].run->status == GRD_DIVERGED;
        tuned |= json_object_get(s->entrants[i].run->role, "tuned") != NULL;
    }
    for (int column = 0; column < s->columns; column++) has_figures |= has_published(s, column);
    if (diverged)
        add(notes,
            "Diverged runs are counted but not averaged, and their cells cannot be the best.");
    if (has_figures) say(notes, "Published: %s.", grd_json_text(published_figures(s), "source"));
    if (tuned)
        add(notes, "Tuned settings were chosen on a validation split, under a seed of their own.");
    for (int column = 0; column < s->columns; column++)
        for (int row = 0; row < s->rows; row++) add_tuning_notes(s, row, column, notes);
    if (s->results->missing > 0) say(notes, "Runs that have not begun: %d.", s->results->missing);
    if (s->count < s->results->count)
        say(notes, "Runs left out because they repeat another's seed and settings: %d.",
            s->results->count - s->count);
}

static void add_lead_caption(const standings *s, json_t *notes) {
    say(notes,
        "The difference from %s in points is paired by seed. Brackets give its 95%% interval "
        "(Student's t), from two pairs on.",
        text_at(s->row_labels, s->baseline));
}

static label trials_label(const grd_result *run) {
    label result = {""};
    APPEND(result, "%lld",
           (long long)json_integer_value(
               json_object_get(json_object_get(run->role, "tuned"), "trials")));
    return result;
}

// The settings that every row shows. The last, only if something was tuned.
static void add_settings(const standings *s, const sheet *table) {
    static const struct {
        const char *name;
        label (*of)(const grd_result *run);
    } settings[] = {{"Rate", rate_label},
                    {"Decay", decay_label},
                    {"Schedule", schedule_label},
                    {"Trials", trials_label}};
    bool tuned = false;
    for (int row = 0; row < s->rows; row++)
        tuned |= strcmp(across(s, row, trials_label).text, "0") != 0;
    for (int i = 0; i < GRD_COUNT(settings) - !tuned; i++) {
        add(json_array_get(table->rows, 0), settings[i].name);
        for (int row = 0; row < s->rows; row++)
            add(json_array_get(table->rows, row + 1), across(s, row, settings[i].of).text);
    }
}

static sheet new_sheet(const standings *s) {
    const sheet table = {json_array(), json_array()};
    new_row(&table, "Optimizer");
    for (int row = 0; row < s->rows; row++) new_row(&table, text_at(s->row_labels, row));
    return table;
}

static void add_column(const standings *s, const sheet *table, const char *header, int column,
                       label (*text_of)(const standings *s, int row, int column)) {
    add(json_array_get(table->rows, 0), header);
    for (int row = 0; row < s->rows; row++)
        add(json_array_get(table->rows, row + 1), text_of(s, row, column).text);
}

static label published_text(const standings *s, int row, int column) {
    label result = {""};
    if (!isnan(published(s, row, column))) APPEND(result, "%.2f", published(s, row, column));
    return result;
}

static sheet accuracy_sheet(const standings *s) {
    const sheet table = new_sheet(s);
    add_settings(s, &table);
    add_caption(s, table.notes);
    for (int column = 0; column < s->columns; column++) {
        add(json_array_get(table.rows, 0), text_at(s->column_labels, column));
        for (int row = 0; row < s->rows; row++) {
            const cell *c = cell_at(s, row, column);
            json_array_append_new(json_array_get(table.rows, row + 1),
                                  json_pack(c->best ? "[s]" : "s", accuracy_text(c).text));
        }
        if (has_published(s, column)) add_column(s, &table, "Published", column, published_text);
    }
    if (s->columns == 1 && s->rows > 1) {
        add_column(s, &table, "Difference", 0, lead_text);
        add_lead_caption(s, table.notes);
    }
    add_notes(s, table.notes);
    return table;
}

static sheet lead_sheet(const standings *s) {
    if (s->columns == 1 || s->rows == 1) return (sheet){NULL, NULL};
    const sheet table = new_sheet(s);
    for (int column = 0; column < s->columns; column++)
        add_column(s, &table, text_at(s->column_labels, column), column, lead_text);
    add_lead_caption(s, table.notes);
    return table;
}

// The whole number that lies a point or more below the median cell.
static double target_of(const standings *s, int column) {
    if (!isnan(s->target)) return s->target;
    int counts[101] = {}, cells = 0, target = 0;
    for (int row = 0; row < s->rows; row++) {
        const grd_sample accuracy = cell_at(s, row, column)->accuracy;
        counts[(int)fmin(fmax(accuracy.mean - 1, 0), 100)] += accuracy.count > 0;
        cells += accuracy.count > 0;
    }
    for (int below = counts[0]; 2 * below < cells; below += counts[target]) target++;
    return target;
}

static label time_text(const cell *c, double target) {
    grd_sample steps = {}, seconds = {};
    for (int i = 0; i < c->seed_count; i++) {
        const grd_log *log = &c->seeds[i].run->metrics;
        const int test = grd_log_column(log, "test_accuracy"),
                  time = grd_log_column(log, "seconds");
        double elapsed = 0;
        for (int epoch = 0; epoch < log->rows; epoch++) {
            elapsed += grd_log_value(log, epoch, time);
            if (!(grd_log_value(log, epoch, test) >= target)) continue;
            grd_sample_add(&steps, grd_log_value(log, epoch, grd_log_column(log, "step")));
            grd_sample_add(&seconds, elapsed);
            break;
        }
    }
    label result = {""};
    if (steps.count)
        APPEND(result, "%s steps, %s", with_commas(steps.mean).text,
               as_duration(seconds.mean).text);
    if (steps.count < c->seed_count)
        APPEND(result, steps.count ? " (%d of %d)" : "not reached", steps.count, c->seed_count);
    return result;
}

static sheet time_sheet(const standings *s) {
    const sheet table = new_sheet(s);
    for (int column = 0; column < s->columns; column++) {
        const double target = target_of(s, column);
        say(json_array_get(table.rows, 0), "%s, to %g%%", text_at(s->column_labels, column),
            target);
        for (int row = 0; row < s->rows; row++)
            add(json_array_get(table.rows, row + 1),
                time_text(cell_at(s, row, column), target).text);
    }
    add(table.notes, "Steps and time until the end of the first epoch whose test accuracy reaches "
                     "the target: the mean over the runs that reach it. Times include evaluation, "
                     "and depend on the machine and its load.");
    return table;
}

sheets make_sheets(const standings *s) {
    return (sheets){accuracy_sheet(s), lead_sheet(s), time_sheet(s)};
}

void free_sheets(sheets *all) {
    const sheet *const each[] = {&all->accuracy, &all->leads, &all->time_to_target};
    for (int i = 0; i < GRD_COUNT(each); i++) {
        json_decref(each[i]->rows);
        json_decref(each[i]->notes);
    }
}
