// What a run leaves when it ends: its weights and its summary.
#include "train/folder.h"

#include "src/gpu.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *const grd_status_names[] = {"running", "finished", "diverged", "interrupted", NULL};

grd_run_status grd_summary_status(const json_t *summary) {
    for (int i = 0; grd_status_names[i]; i++)
        if (strcmp(grd_json_text(summary, "status"), grd_status_names[i]) == 0)
            return (grd_run_status)i;
    return GRD_RUNNING;
}

// Of always naming the commonest class.
static double chance_accuracy(const grd_images *images) {
    int *counts = calloc(GRD_MAX_CLASSES, sizeof *counts), most = 0;
    if (!counts) return NAN;
    for (int i = 0; i < images->count; i++) most = grd_max(most, ++counts[images->labels[i]]);
    free(counts);
    return 100.0 * most / images->count;
}

static double plain_accuracy(grd_run *run) {
    grd_learner_begin_evaluation(&run->learner);
    const grd_score score = grd_learner_score(&run->learner, grd_batch_of_subset(&run->test));
    grd_learner_end_evaluation(&run->learner);
    return grd_accuracy(score);
}

static json_t *summarise(grd_run *run, const grd_progress *p) {
    const bool finished = p->status == GRD_FINISHED;
    const grd_score validation = finished ? p->validation : (grd_score){},
                    test = finished ? p->test : (grd_score){};
    json_t *summary = json_object();
    json_object_set_new(summary, "status", json_string(grd_status_names[p->status]));
    json_object_set_new(summary, "test_accuracy", grd_json_measure(grd_accuracy(test)));
    json_object_set_new(summary, "test_loss", grd_json_measure(grd_mean_loss(test)));
    if (finished && run->learner.views.count > 1)
        json_object_set_new(summary, "test_accuracy_without_tta",
                            grd_json_measure(plain_accuracy(run)));
    json_object_set_new(summary, "val_accuracy", grd_json_measure(grd_accuracy(validation)));
    json_object_set_new(summary, "val_loss", grd_json_measure(grd_mean_loss(validation)));
    json_object_set_new(summary, "chance_accuracy",
                        grd_json_measure(chance_accuracy(&run->dataset->test)));
    json_object_set_new(summary, "steps", json_integer(p->steps));
    json_object_set_new(summary, "train_seconds", grd_json_measure(p->train_seconds));
    json_object_set_new(summary, "images_per_second",
                        grd_json_measure((double)p->images / p->train_seconds));
    json_object_set_new(summary, "isa", json_string(grd_isa_name(run->learner.device.isa)));
    if (run->learner.device.gpu)
        json_object_set_new(summary, "gpu", json_string(run->learner.device.gpu->name));
    json_object_set_new(summary, "precision", json_string(grd_precision_name(&run->learner)));
    json_object_set_new(summary, "threads", json_integer(run->learner.device.threads));
    json_object_set_new(summary, "version", json_string(GRD_VERSION));
    json_object_update(summary, run->fingerprints);
    return summary;
}

json_t *grd_folder_finish(const grd_run_folder *folder, grd_run *run, const grd_progress *progress,
                          grd_error *error) {
    const char *path = folder->path.text;
    if (progress->status == GRD_DIVERGED)
        unlink(grd_run_path(path, GRD_WEIGHTS_FILE).text); // an interruption's
    else if (!grd_learner_save(&run->learner, grd_run_path(path, GRD_WEIGHTS_FILE).text, error))
        return NULL;
    json_t *summary = summarise(run, progress);
    if (grd_write_file(grd_run_path(path, GRD_SUMMARY_FILE).text, grd_write_json, summary, error)) {
        if (progress->status == GRD_FINISHED)
            unlink(grd_run_path(path, GRD_PREVIOUS_CHECKPOINT_FILE).text);
        return summary;
    }
    json_decref(summary);
    return NULL;
}
