// Which runs belong in one row, and which in one column.
#include "apps/report/standings.h"

#include <stdlib.h>
#include <string.h>

// Keys and their numbers, in the order in which they came.
static int number_for(json_t *numbers, const char *key, bool adds) {
    if (adds && !json_object_get(numbers, key))
        json_object_set_new_nocheck(numbers, key,
                                    json_integer((json_int_t)json_object_size(numbers)));
    const json_t *number = json_object_get(numbers, key);
    return number ? (int)json_integer_value(number) : -1;
}

// The settings that make a task, as text, less those at their defaults. The normalisation of a part
// of the data follows the seed.
static json_t *task_of(const grd_result *run) {
    const bool partial =
        grd_json_number(run->config, "val-split") > 0 || json_object_get(run->config, "train-size");
    static const char *const others[] = {"data",  "data-dir", "model", "optimizer",
                                         "group", "schedule", "seed",  NULL};
    json_t *task =
        json_pack("{ssss}", "data", data_label(run).text, "model", model_label(run).text);
    for (const grd_option *option = grd_run_options; option->name; option++) {
        const json_t *value = json_object_get(run->config, option->name);
        bool counts =
            value &&
            !(partial && (strcmp(option->name, "mean") == 0 || strcmp(option->name, "std") == 0));
        for (int i = 0; others[i]; i++) counts &= strcmp(option->name, others[i]) != 0;
        label text = {""};
        if (counts) grd_append_json(text.text, sizeof text.text, value);
        if (counts && (!option->initial || strcmp(text.text, option->initial) != 0))
            json_object_set_new(task, option->name, json_string(text.text));
    }
    return task;
}

typedef struct {
    json_t *rows, *columns;             // keys and numbers
    json_t *first_rows, *first_columns; // by their labels alone, for the trials
    json_t *tasks, *fingerprints;       // of each column
} places;

static label task_name(const grd_result *run) {
    label name = data_label(run);
    grd_append(name.text, sizeof name.text, "\n%s", model_label(run).text);
    return name;
}

static int number_for_task(places *p, json_t *task) {
    char *key = json_dumps(task, JSON_COMPACT);
    const int column = key ? number_for(p->columns, key, true) : -1;
    free(key);
    if (column == (int)json_array_size(p->tasks)) {
        json_array_append_new(p->tasks, json_copy(task));
        json_array_append_new(p->fingerprints, json_null());
    }
    return column;
}

// Datasets of one name may differ. A run that has not ended has no fingerprint yet.
static int column_for(places *p, const grd_result *run) {
    json_t *task = task_of(run), *fingerprint = json_object_get(run->summary, "data_fingerprint");
    int column = number_for_task(p, task);
    if (json_is_string(fingerprint) && json_is_null(json_array_get(p->fingerprints, column)))
        json_array_set(p->fingerprints, column, fingerprint);
    if (json_is_string(fingerprint) &&
        !json_equal(fingerprint, json_array_get(p->fingerprints, column))) {
        json_object_set(task, "content", fingerprint);
        column = number_for_task(p, task);
    }
    json_decref(task);
    const label name = task_name(run);
    if (!json_object_get(p->first_columns, name.text))
        json_object_set_new(p->first_columns, name.text, json_integer(column));
    return column;
}

// A tuned optimizer is one row, whichever setting won in each column.
static int row_for(places *p, standings *s, const grd_result *run) {
    const label name = optimizer_label(run);
    json_t *key = json_sprintf(
        "%s\n%s\n%s\n%s", name.text,
        json_object_get(run->role, "tuned") ? "" : grd_json_text(run->config, "optimizer"),
        grd_json_text(run->config, "schedule"), grd_json_text(run->config, "group"));
    const int row = key ? number_for(p->rows, json_string_value(key), true) : -1;
    json_decref(key);
    if (row < (int)json_array_size(s->row_labels)) return row;
    const bool repeated = json_object_get(p->first_rows, name.text);
    json_array_append_new(s->row_labels, repeated ? json_sprintf("%s (row %d)", name.text, row + 1)
                                                  : json_string(name.text));
    if (!repeated) json_object_set_new(p->first_rows, name.text, json_integer(row));
    return row;
}

// Says what tells a column from the others of its data and model.
static json_t *column_label(const json_t *tasks, json_t *task) {
    const char *data = grd_json_text(task, "data"), *model = grd_json_text(task, "model"),
               *key = NULL;
    json_t *differing = json_object(), *other = NULL, *value = NULL;
    size_t i = 0;
    json_array_foreach(tasks, i, other) {
        if (strcmp(grd_json_text(other, "data"), data) != 0 ||
            strcmp(grd_json_text(other, "model"), model) != 0)
            continue;
        json_object_foreach(task, key, value) if (!json_equal(value, json_object_get(other, key)))
            json_object_set(differing, key, value);
    }
    label result = {""};
    grd_append(result.text, sizeof result.text, "%s %s", data, model);
    json_object_foreach(differing, key, value)
        grd_append(result.text, sizeof result.text, ", %s=%s", key, json_string_value(value));
    json_decref(differing);
    return json_string_nocheck(result.text);
}

bool place_entrants(standings *s, grd_error *error) {
    places p = {json_object(), json_object(), json_object(),
                json_object(), json_array(),  json_array()};
    entrant *const end = s->entrants + s->results->count;
    s->row_labels = json_array();
    s->column_labels = json_array();
    bool placed = true;
    for (entrant *e = s->entrants; e < end; e++) {
        if (e->trial) continue;
        e->row = row_for(&p, s, e->run);
        e->column = column_for(&p, e->run);
        placed &= e->row >= 0 && e->column >= 0;
    }
    for (entrant *e = s->entrants; e < end; e++) {
        if (!e->trial) continue;
        e->row = number_for(p.first_rows, optimizer_label(e->run).text, false);
        e->column = number_for(p.first_columns, task_name(e->run).text, false);
        if (e->row < 0 || e->column < 0) e->row = e->column = -1;
    }
    s->rows = (int)json_object_size(p.rows);
    s->columns = (int)json_object_size(p.columns);
    for (int i = 0; i < s->columns && s->columns <= MAX_COLUMNS; i++)
        json_array_append_new(s->column_labels, column_label(p.tasks, json_array_get(p.tasks, i)));
    json_t *const all[] = {p.rows,          p.columns, p.first_rows,
                           p.first_columns, p.tasks,   p.fingerprints};
    for (int i = 0; i < GRD_COUNT(all); i++) json_decref(all[i]);
    if (s->columns > MAX_COLUMNS || s->rows > MAX_ROWS)
        return GRD_REFUSE(error,
                          "these runs make %d rows and %d columns, and a table has at most %d and "
                          "%d; name fewer folders",
                          s->rows, s->columns, MAX_ROWS, MAX_COLUMNS);
    return placed || GRD_FAIL(error, "out of memory");
}
