#include "apps/probe_files.h"

#include "apps/plot.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_RIDGES = 25, BINS = 101 };

const char *const estimator_titles[] = {"plain SGD", "moving average", "classical momentum",
                                        "SGDF"};
static const char *const keys[] = {"sgd", "moving-average", "classical-momentum", "sgdf"};

static size_t watched(const probe_record *record) { return record->probe->estimators.size; }

static int steps_per_ridge(const probe_record *record) {
    return grd_ceil_div((int)record->probe->run->learner.schedule.steps, MOST_RIDGES);
}

bool open_record(probe_record *record, grd_error *error) {
    const grd_run *run = record->probe->run;
    record->findings = grd_alloc((size_t)run->learner.schedule.steps, sizeof(grd_finding), error);
    record->samples =
        grd_alloc(watched(record) * MOST_RIDGES * GRD_ESTIMATORS, sizeof(float), error);
    return record->findings && record->samples &&
           grd_make_out_folder(&record->folder, run, "probe-", error) &&
           (!grd_exists(grd_path_join(record->folder.text, "probe.csv").text) ||
            GRD_FAIL(error, "%s already holds a probe; give --out another folder",
                     record->folder.text));
}

void close_record(probe_record *record) {
    free(record->findings);
    free(record->samples);
}

float *ridge_samples(const probe_record *record, int step) {
    const int every = steps_per_ridge(record);
    return step % every ? NULL
                        : record->samples + watched(record) * GRD_ESTIMATORS * (step / every);
}

grd_estimate_error mean_error(const probe_record *record, grd_estimator which) {
    grd_estimate_error mean = {0, 0};
    for (int step = 0; step < record->steps; step++) {
        mean.bias_squared += record->findings[step].errors[which].bias_squared / record->steps;
        mean.variance += record->findings[step].errors[which].variance / record->steps;
    }
    return mean;
}

static bool save(const probe_record *record, const char *name, void (*write)(FILE *, const void *),
                 const void *content, grd_error *error) {
    return grd_write_file(grd_path_join(record->folder.text, name).text, write, content, error);
}

static void write_findings(FILE *file, const void *content) {
    const probe_record *record = content;
    fputs("step,loss,true_squared,estimator,bias_squared,variance\n", file);
    for (int step = 0; step < record->steps; step++) {
        const grd_finding *f = &record->findings[step];
        for (int i = 0; i < GRD_ESTIMATORS; i++)
            fprintf(file, "%d,%.7g,%.7g,%s,%.7g,%.7g\n", step + 1, f->loss, f->true_squared,
                    keys[i], f->errors[i].bias_squared, f->errors[i].variance);
    }
}

// Plain SGD has no bias, and its measured one is noise about zero, which a log axis cannot show.
static bool save_chart(const probe_record *record, const char *name, const char *title,
                       double bias_weight, double variance_weight, grd_error *error) {
    point *points = grd_alloc((size_t)record->steps * GRD_ESTIMATORS, sizeof *points, error);
    if (!points) return false;
    curve curves[GRD_ESTIMATORS];
    int count = 0;
    for (int i = variance_weight > 0 ? 0 : 1; i < GRD_ESTIMATORS; i++) {
        point *line = points + (size_t)i * record->steps;
        for (int step = 0; step < record->steps; step++) {
            const grd_estimate_error e = record->findings[step].errors[i];
            line[step] =
                (point){step + 1, bias_weight * e.bias_squared + variance_weight * e.variance, 0};
        }
        curves[count++] = (curve){estimator_titles[i], i, record->steps, line};
    }
    const chart c = {title,          "step",          "mean over the gradient's values",
                     .log_y = true,  .whole_x = true, .detail = 500,
                     .count = count, .curves = curves};
    const bool saved = save(record, name, write_chart, &c, error);
    free(points);
    return saved;
}

typedef struct {
    int ridges;
    double limit, steps[MOST_RIDGES];
    double counts[GRD_ESTIMATORS][MOST_RIDGES][BINS]; // values outside the limit are left out
} histograms;

// All estimators share one axis: six times plain SGD's root mean square, in its middle ridge.
static double histogram_limit(const probe_record *record, int ridges) {
    const float *values = ridge_samples(record, ridges / 2 * steps_per_ridge(record));
    double squares = 0;
    for (size_t i = 0; i < watched(record); i++) squares += (double)values[i] * values[i];
    return squares > 0 ? 6 * sqrt(squares / (double)watched(record)) : 1;
}

static void count_values(const probe_record *record, histograms *h) {
    h->ridges = grd_ceil_div(record->steps, steps_per_ridge(record));
    h->limit = histogram_limit(record, h->ridges);
    for (int ridge = 0; ridge < h->ridges; ridge++) {
        const int step = ridge * steps_per_ridge(record);
        const float *values = ridge_samples(record, step);
        h->steps[ridge] = step + 1;
        for (size_t i = 0; i < GRD_ESTIMATORS * watched(record); i++) {
            const double bin = (values[i] / h->limit + 1) / 2 * BINS;
            if (bin >= 0 && bin < BINS) h->counts[i / watched(record)][ridge][(int)bin]++;
        }
    }
}

static void write_histograms(FILE *file, const void *content) {
    const histograms *h = content;
    fputs("estimator,step,low,high,count\n", file);
    for (int i = 0; i < GRD_ESTIMATORS; i++)
        for (int ridge = 0; ridge < h->ridges; ridge++)
            for (int bin = 0; bin < BINS; bin++)
                fprintf(file, "%s,%.0f,%.7g,%.7g,%.0f\n", keys[i], h->steps[ridge],
                        h->limit * (2.0 * bin / BINS - 1), h->limit * (2.0 * (bin + 1) / BINS - 1),
                        h->counts[i][ridge][bin]);
}

static bool save_ridges(const probe_record *record, grd_error *error) {
    histograms h = {.ridges = 0};
    count_values(record, &h);
    bool saved = save(record, "histograms.csv", write_histograms, &h, error);
    for (int i = 0; saved && i < GRD_ESTIMATORS; i++) {
        double heights[MOST_RIDGES * BINS];
        for (int j = 0; j < h.ridges * BINS; j++)
            heights[j] = cbrt(h.counts[i][j / BINS][j % BINS] / (double)watched(record));
        char name[64] = "";
        grd_append(name, sizeof name, "ridges-%s.svg", keys[i]);
        const ridge_plot plot = {estimator_titles[i],
                                 "the estimate's values; heights are cube roots of counts",
                                 "step",
                                 i,
                                 h.limit,
                                 h.ridges,
                                 BINS,
                                 h.steps,
                                 heights};
        saved = save(record, name, write_ridges, &plot, error);
    }
    return saved;
}

static json_t *summarise(const probe_record *record, grd_error *error) {
    const grd_probe *probe = record->probe;
    json_t *path = grd_config_json(probe->run->config, error);
    if (!path) return NULL;
    json_t *means = json_object();
    for (int i = 0; i < GRD_ESTIMATORS; i++) {
        const grd_estimate_error mean = mean_error(record, (grd_estimator)i);
        json_object_set_new(means, keys[i],
                            json_pack("{soso}", "bias_squared", grd_json_measure(mean.bias_squared),
                                      "variance", grd_json_measure(mean.variance)));
    }
    return json_pack("{so si si si si sf so}", "estimators", means, "steps", record->steps,
                     "images", probe->batches * probe->run->learner.max_batch, "replicas",
                     probe->estimators.replicas, "values", probe->estimators.size, "beta",
                     record->beta, "path", path);
}

json_t *write_probe_files(const probe_record *record, grd_error *error) {
    json_t *summary = summarise(record, error);
    if (summary && save(record, "probe.csv", write_findings, record, error) &&
        save(record, "probe.json", grd_write_json, summary, error) &&
        save_chart(record, "bias.svg", "Squared bias (plain SGD has none)", 1, 0, error) &&
        save_chart(record, "variance.svg", "Variance", 0, 1, error) &&
        save_chart(record, "error.svg", "Squared bias plus variance", 1, 1, error) &&
        save_ridges(record, error))
        return summary;
    json_decref(summary);
    return NULL;
}
