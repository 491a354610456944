#include "apps/report/standings.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// Of equally good epochs, the first.
static bool choose_epoch(entrant *e, grd_epoch_choice choice, grd_error *error) {
    const grd_log *log = &e->run->metrics;
    const int test = grd_log_column(log, "test_accuracy");
    const int judge = choice == GRD_BEST_TEST ? test : grd_log_column(log, "val_accuracy");
    const double chance = grd_json_number(e->run->summary, "chance_accuracy");
    e->near_chance = grd_log_value(log, log->rows - 1, test) <= 1.1 * chance + 2;
    e->epoch = choice == GRD_LAST_EPOCH ? log->rows - 1 : 0;
    for (int row = 1; choice != GRD_LAST_EPOCH && row < log->rows; row++)
        if (grd_log_value(log, row, judge) > grd_log_value(log, e->epoch, judge)) e->epoch = row;
    e->accuracy = grd_log_value(log, e->epoch, test);
    if (choice == GRD_BEST_VALIDATION && isnan(grd_log_value(log, 0, judge)))
        return GRD_REFUSE(error, "--select best-val: %s was trained without a --val-split",
                          json_string_value(e->run->path));
    return isfinite(e->accuracy) || GRD_FAIL(error, "%s: metrics.csv lacks a test accuracy",
                                             json_string_value(e->run->path));
}

static int by_place(const void *first, const void *second) {
    const entrant *a = first, *b = second;
    const double differences[] = {a->column - b->column,
                                  a->row - b->row,
                                  a->trial - b->trial,
                                  a->trial ? 0 : a->seed - b->seed,
                                  (a->epoch < 0) - (b->epoch < 0),
                                  (double)(a->run - b->run)};
    for (int i = 0; i < GRD_COUNT(differences); i++)
        if (differences[i] < 0 || differences[i] > 0) return differences[i] < 0 ? -1 : 1;
    return 0;
}

// A seed that was run twice is still one seed.
static void drop_repeats(standings *s) {
    for (int i = 0; i < s->results->count; i++) {
        const entrant *e = &s->entrants[i], *last = &s->entrants[grd_max(s->count - 1, 0)];
        if (s->count == 0 || e->trial || last->trial || e->row != last->row ||
            e->column != last->column || e->seed != last->seed)
            s->entrants[s->count++] = *e;
    }
}

static void join(cell *c, const entrant *e) {
    if (e->trial) {
        if (c->trial_count++ == 0) c->trials = e;
        return;
    }
    if (c->seed_count++ == 0) c->seeds = e;
    if (e->epoch >= 0) grd_sample_add(&c->accuracy, e->accuracy);
    c->diverged += e->run->status == GRD_DIVERGED;
    c->unfinished += e->epoch < 0 && e->run->status != GRD_DIVERGED;
    c->near_chance += e->near_chance;
}

static void pair_with(cell *c, const cell *baseline) {
    for (int i = 0, j = 0; i < c->seed_count; i++) {
        while (j < baseline->seed_count && baseline->seeds[j].seed < c->seeds[i].seed) j++;
        const entrant *ours = &c->seeds[i],
                      *theirs = j < baseline->seed_count ? &baseline->seeds[j] : NULL;
        if (theirs && theirs->seed == ours->seed && ours->epoch >= 0 && theirs->epoch >= 0)
            grd_sample_add(&c->lead, ours->accuracy - theirs->accuracy);
    }
}

// The mean of the runs that survived flatters an optimizer that diverges, so it cannot be the best.
static bool contends(const cell *c) { return c->accuracy.count > 0 && c->diverged == 0; }

static void judge_column(cell *cells, int rows, int baseline) {
    double best = -INFINITY;
    for (int row = 0; row < rows; row++) {
        if (row != baseline) pair_with(&cells[row], &cells[baseline]);
        if (contends(&cells[row])) best = fmax(best, cells[row].accuracy.mean);
    }
    for (int row = 0; rows > 1 && row < rows; row++)
        cells[row].best = contends(&cells[row]) && cells[row].accuracy.mean > best - 1e-9;
}

static const char *label_at(const void *labels, int index) {
    return json_string_value(json_array_get(labels, index));
}

int find_baseline(const json_t *labels, const char *name, grd_error *error) {
    for (int i = 0; label_at(labels, i); i++)
        if (strcmp(label_at(labels, i), name) == 0) return i;
    for (int i = 0; label_at(labels, i); i++)
        if (grd_names_match(name_in(label_at(labels, i)).text, name)) return i;
    return grd_find_name("baseline", name, label_at, labels, error);
}

static bool read_setting(const standings *s, const char *name, const char *text, double *number,
                         grd_error *error) {
    if (!text)
        text = json_string_value(json_object_get(json_array_get(s->results->manifests, 0), name));
    grd_value value;
    if (text && !grd_option_parse(&grd_run_options[grd_option_index(name)], text, &value, error))
        return false;
    if (text) *number = value.numbers[0];
    return true;
}

static bool enter(standings *s, grd_error *error) {
    s->entrants = grd_alloc((size_t)s->results->count, sizeof *s->entrants, error);
    for (int i = 0; s->entrants && i < s->results->count; i++) {
        const grd_result *run = &s->results->runs[i];
        entrant *e = &s->entrants[i];
        *e = (entrant){run, .trial = json_is_true(json_object_get(run->role, "trial")),
                       .seed = grd_json_number(run->config, "seed"), .epoch = -1, .accuracy = NAN};
        if (run->status == GRD_FINISHED && !e->trial && !choose_epoch(e, s->choice, error))
            return false;
    }
    return s->entrants && place_entrants(s, error);
}

bool rank_runs(standings *s, const grd_results *results, presentation asked, grd_error *error) {
    *s = (standings){results, .target = NAN};
    double choice = GRD_LAST_EPOCH;
    if (!read_setting(s, "select", asked.select, &choice, error) ||
        !read_setting(s, "target", asked.target, &s->target, error))
        return false;
    s->choice = (grd_epoch_choice)choice;
    if (!enter(s, error)) return false;
    if (s->rows == 0)
        return GRD_FAIL(
            error, "there is no run to report yet; a run folder holds config.json and metrics.csv");

    // A stored baseline may have no runs yet.
    const char *stored = grd_json_text(json_array_get(results->manifests, 0), "baseline");
    if (asked.baseline)
        s->baseline = find_baseline(s->row_labels, asked.baseline, error);
    else if (*stored)
        s->baseline = grd_max(find_baseline(s->row_labels, stored, &(grd_error){}), 0);
    s->cells = grd_alloc((size_t)s->rows * s->columns, sizeof *s->cells, error);
    if (s->baseline < 0 || !s->cells) return false;

    qsort(s->entrants, (size_t)results->count, sizeof *s->entrants, by_place);
    drop_repeats(s);
    for (const entrant *e = s->entrants; e < s->entrants + s->count; e++)
        if (e->row >= 0) join(&s->cells[(size_t)e->column * s->rows + e->row], e);
    for (size_t column = 0; column < (size_t)s->columns; column++)
        judge_column(&s->cells[column * s->rows], s->rows, s->baseline);
    return true;
}

void free_standings(standings *s) {
    free(s->entrants);
    free(s->cells);
    json_decref(s->row_labels);
    json_decref(s->column_labels);
}
