// The run folder: config.json, metrics.csv, model.safetensors and summary.json.
#include "train/run.h"

#include <gradus/weights.h>

#include "src/base.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { CONFIG, METRICS, TRACE, WEIGHTS, SUMMARY };
static const char *const names[] = {"config.json", "metrics.csv", "trace.csv", "model.safetensors",
                                    "summary.json"};

static grd_path path_of(const grd_run_folder *folder, int file) {
    return grd_path_join(folder->path.text, names[file]);
}

json_t *grd_json_measure(double number) {
    char text[32] = "";
    grd_append(text, sizeof text, "%.7g", number);
    return isfinite(number) ? json_real(strtod(text, NULL)) : json_null();
}

void grd_write_json(FILE *file, const void *json) {
    json_dumpf(json, file, GRD_JSON_STYLE);
    fputc('\n', file);
}

bool grd_make_out_folder(grd_path *path, const grd_run *run, const char *prefix, grd_error *error) {
    const char *out = grd_config_text(run->config, "out");
    *path = (grd_path){""};
    if (out) grd_append(path->text, sizeof path->text, "%s", out);
    if (out) return grd_make_folders(out, error);
    char name[NAME_MAX] = "";
    grd_append(name, sizeof name, "%s%.100s-%s-%s", prefix,
               basename(grd_config_text(run->config, "data")), run->learner.model.kind->name,
               run->learner.rules.spec.kind->name);
    return grd_make_new_folder(path, name, error);
}

static bool flush_metrics(const grd_run_folder *folder, grd_error *error) {
    return fflush(folder->metrics) == 0 ||
           GRD_FAIL(error, "cannot write %s: %s", path_of(folder, METRICS).text, strerror(errno));
}

// Creating metrics.csv exclusively decides between two runs that start at once.
static bool claim(grd_run_folder *folder, const grd_run *run, grd_error *error) {
    if (!grd_make_out_folder(&folder->path, run, "", error)) return false;
    for (int file = 0; file < GRD_COUNT(names); file++)
        if (grd_exists(path_of(folder, file).text))
            return GRD_FAIL(error, "%s already holds a run's %s; give --out another folder",
                            folder->path.text, names[file]);
    folder->metrics = fopen(path_of(folder, METRICS).text, "wx");
    if (!folder->metrics)
        return GRD_FAIL(error, "cannot write %s: %s", path_of(folder, METRICS).text,
                        strerror(errno));
    fputs("epoch,step,lr,train_loss,train_accuracy,val_loss,val_accuracy,test_loss,test_accuracy,"
          "seconds\n",
          folder->metrics);
    return flush_metrics(folder, error);
}

static bool begin_trace(grd_run_folder *folder, const grd_run *run, grd_error *error) {
    if (!run->learner.rules.traced) return true;
    folder->trace = fopen(path_of(folder, TRACE).text, "w");
    if (!folder->trace)
        return GRD_FAIL(error, "cannot write %s: %s", path_of(folder, TRACE).text, strerror(errno));
    fputs("step,loss,lr,grad_norm,update_norm", folder->trace);
    for (const char *const *name = grd_optimizer_trace(run->learner.optimizer)->names; *name;
         name++)
        fprintf(folder->trace, ",%s", *name);
    fputc('\n', folder->trace);
    return true;
}

bool grd_folder_create(grd_run_folder *folder, const grd_run *run, grd_error *error) {
    *folder = (grd_run_folder){0};
    json_t *config = grd_config_json(run->config, error);
    const bool created =
        config && claim(folder, run, error) &&
        grd_write_file(path_of(folder, CONFIG).text, grd_write_json, config, error) &&
        begin_trace(folder, run, error);
    json_decref(config);
    return created;
}

void grd_folder_close(grd_run_folder *folder) {
    if (folder->metrics) fclose(folder->metrics);
    if (folder->trace) fclose(folder->trace);
    folder->metrics = folder->trace = NULL;
}

bool grd_folder_add_step(const grd_run_folder *folder, const grd_run *run,
                         const grd_progress *progress, grd_error *error) {
    if (!folder->trace) return true;
    const grd_trace *t = grd_optimizer_trace(run->learner.optimizer);
    fprintf(folder->trace, "%lld,%.7g,%.7g,%.7g,%.7g", (long long)progress->steps, t->loss,
            progress->lr, t->grad_norm, t->update_norm);
    for (int i = 0; t->names[i]; i++) fprintf(folder->trace, ",%.7g", t->values[i]);
    fputc('\n', folder->trace);
    return fflush(folder->trace) == 0 ||
           GRD_FAIL(error, "cannot write %s: %s", path_of(folder, TRACE).text, strerror(errno));
}

bool grd_folder_add_epoch(const grd_run_folder *folder, const grd_progress *progress,
                          grd_error *error) {
    fprintf(folder->metrics, "%d,%lld,%.7g,", progress->epoch, (long long)progress->steps,
            progress->lr);
    const grd_score scores[] = {progress->train, progress->validation, progress->test};
    for (int i = 0; i < GRD_COUNT(scores); i++)
        if (scores[i].images)
            fprintf(folder->metrics, "%.7g,%.7g,", grd_mean_loss(scores[i]),
                    grd_accuracy(scores[i]));
        else
            fputs(",,", folder->metrics);
    fprintf(folder->metrics, "%.3f\n", progress->epoch_seconds);
    return flush_metrics(folder, error);
}

static bool save_weights(const grd_run_folder *folder, const grd_run *run, grd_error *error) {
    json_t *list = json_array();
    for (int c = 0; c < run->dataset->classes; c++)
        json_array_append_new(list, json_string(run->dataset->class_names[c]));
    char *classes = json_dumps(list, JSON_COMPACT), input[64] = "";
    json_decref(list);
    const grd_shape shape = run->dataset->train.shape;
    grd_append(input, sizeof input, "%dx%dx%d", shape.channels, shape.height, shape.width);
    // clang-format off
    const char *const metadata[] = {"gradus_format", "1",
                                    "model", grd_config_text(run->config, "model"),
                                    "input", input,
                                    "classes", classes,
                                    "mean", grd_config_text(run->config, "mean"),
                                    "std", grd_config_text(run->config, "std"), NULL};
    // clang-format on
    const bool saved =
        grd_weights_save(run->learner.graph, path_of(folder, WEIGHTS).text, metadata, error);
    free(classes);
    return saved;
}

static json_t *summarise(const grd_run *run, const grd_progress *p) {
    static const char *const statuses[] = {"running", "finished", "diverged", "interrupted"};
    const bool finished = p->status == GRD_FINISHED;
    const grd_score validation = finished ? p->validation : (grd_score){0},
                    test = finished ? p->test : (grd_score){0};
    json_t *summary = json_object();
    json_object_set_new(summary, "status", json_string(statuses[p->status]));
    json_object_set_new(summary, "test_accuracy", grd_json_measure(grd_accuracy(test)));
    json_object_set_new(summary, "test_loss", grd_json_measure(grd_mean_loss(test)));
    json_object_set_new(summary, "val_accuracy", grd_json_measure(grd_accuracy(validation)));
    json_object_set_new(summary, "val_loss", grd_json_measure(grd_mean_loss(validation)));
    json_object_set_new(summary, "steps", json_integer(p->steps));
    json_object_set_new(summary, "train_seconds", grd_json_measure(p->train_seconds));
    json_object_set_new(summary, "images_per_second",
                        grd_json_measure((double)p->images / p->train_seconds));
    json_object_set_new(summary, "isa", json_string(grd_isa_name(run->learner.device.isa)));
    json_object_set_new(summary, "precision", json_string(grd_precision_name(&run->learner)));
    json_object_set_new(summary, "threads", json_integer(run->learner.device.threads));
    json_object_set_new(summary, "version", json_string(GRD_VERSION));
    json_object_set_new(summary, "data_fingerprint",
                        json_sprintf("crc32:%08x", grd_dataset_fingerprint(run->dataset)));
    return summary;
}

json_t *grd_folder_finish(const grd_run_folder *folder, const grd_run *run,
                          const grd_progress *progress, grd_error *error) {
    if (progress->status != GRD_DIVERGED && !save_weights(folder, run, error)) return NULL;
    json_t *summary = summarise(run, progress);
    if (grd_write_file(path_of(folder, SUMMARY).text, grd_write_json, summary, error))
        return summary;
    json_decref(summary);
    return NULL;
}
