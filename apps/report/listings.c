// The report for programs to read: results.csv, tuning.csv and JSON.
#include "apps/escape.h"
#include "apps/report/report.h"

#include <math.h>
#include <stdlib.h>

static void put_field(FILE *file, const char *text) {
    fputc(',', file);
    put_csv(file, text);
}

static void put_number(FILE *file, double number) {
    if (isfinite(number))
        fprintf(file, ",%.7g", number);
    else
        fputc(',', file);
}

// data,model,optimizer,seed,status,ACCURACY,run,lr,weight_decay,schedule,settings
static void put_run(FILE *file, const report *r, const entrant *e, double accuracy) {
    const grd_result *run = e->run;
    put_csv(file, data_label(run).text);
    put_field(file, model_label(run).text);
    put_field(file,
              e->row < 0 ? optimizer_label(run).text : text_at(r->standings.row_labels, e->row));
    fprintf(file, ",%.0f,%s", e->seed,
            grd_status_names[run->status == GRD_RUNNING ? GRD_INTERRUPTED : run->status]);
    put_number(file, accuracy);
    put_field(file, relative_path(r, run).text);
    put_field(file, rate_label(run).text);
    put_number(file, strtod(decay_label(run).text, NULL));
    put_field(file, schedule_label(run).text);
    put_field(file, grd_json_text(run->config, "optimizer"));
}

void write_results(FILE *file, const void *content) {
    const report *r = content;
    const standings *s = &r->standings;
    fputs("data,model,optimizer,seed,status,test_accuracy,run,lr,weight_decay,schedule,settings,"
          "task,epoch,last_test_accuracy,near_chance\n",
          file);
    for (const entrant *e = s->entrants; e < s->entrants + s->count; e++) {
        if (e->trial) continue;
        put_run(file, r, e, e->accuracy);
        put_field(file, text_at(s->column_labels, e->column));
        put_number(file, e->epoch < 0 ? NAN : e->epoch + 1.0);
        put_number(file, grd_json_number(e->run->summary, "test_accuracy"));
        fputs(e->near_chance ? ",true\n" : ",false\n", file);
    }
}

void write_trials(FILE *file, const void *content) {
    const report *r = content;
    const standings *s = &r->standings;
    fputs("data,model,optimizer,seed,status,val_accuracy,run,lr,weight_decay,schedule,settings,val_"
          "loss\n",
          file);
    for (const entrant *e = s->entrants; e < s->entrants + s->count; e++) {
        if (!e->trial) continue;
        put_run(file, r, e, grd_json_number(e->run->summary, "val_accuracy"));
        put_number(file, grd_json_number(e->run->summary, "val_loss"));
        fputc('\n', file);
    }
}

static json_t *cell_json(const standings *s, int row, int column) {
    const cell *c = cell_at(s, row, column);
    const grd_result *run = c->seeds->run;
    const double lead = c->lead.count ? c->lead.mean : NAN, margin = grd_sample_margin(c->lead);
    return json_pack("{ss ss ss ss ss si si si si so so sb so s[oo]}", "data", data_label(run).text,
                     "model", model_label(run).text, "task", text_at(s->column_labels, column),
                     "optimizer", text_at(s->row_labels, row), "settings",
                     grd_json_text(run->config, "optimizer"), "runs", c->seed_count, "diverged",
                     c->diverged, "unfinished", c->unfinished, "near_chance", c->near_chance,
                     "mean", grd_json_measure(c->accuracy.count ? c->accuracy.mean : NAN),
                     "deviation", grd_json_measure(grd_sample_deviation(c->accuracy)), "best",
                     c->best, "difference", grd_json_measure(lead), "interval",
                     grd_json_measure(lead - margin), grd_json_measure(lead + margin));
}

json_t *report_json(const report *r) {
    static const char *const choices[] = {"last", "best-val", "best-test"};
    const standings *s = &r->standings;
    json_t *cells = json_array();
    for (int column = 0; column < s->columns; column++)
        for (int row = 0; row < s->rows; row++)
            if (cell_at(s, row, column)->seed_count)
                json_array_append_new(cells, cell_json(s, row, column));
    return json_pack("{so? ss ss so}", "folder", json_string(r->folder.text), "select",
                     choices[s->choice], "baseline", text_at(s->row_labels, s->baseline), "cells",
                     cells);
}
