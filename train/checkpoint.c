#include "train/checkpoint.h"

#include <gradus/rule.h>

#include "src/files.h"
#include "src/safetensors.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const char format[] = "1";

// The model's tensors, each followed by its states: NAME.state0 and so on. For free().
static grd_param *list_tensors(const grd_learner *learner, grd_error *error) {
    size_t most = 0, count = 0;
    for (const grd_param *param = grd_graph_params(learner->graph); param; param = param->next)
        most += 1 + GRD_MAX_STATES;
    grd_param *list = grd_alloc(most, sizeof *list, error);
    for (const grd_param *param = grd_graph_params(learner->graph); list && param;
         param = param->next) {
        list[count++] = *param;
        for (int i = 0; grd_optimizer_state(learner->optimizer, param, i); i++) {
            grd_param *state = &list[count++];
            *state = *param;
            state->value = grd_optimizer_state(learner->optimizer, param, i);
            grd_append(state->name, sizeof state->name, ".state%d", i);
        }
    }
    for (size_t i = 0; i < count; i++) list[i].next = i + 1 < count ? &list[i + 1] : NULL;
    return list;
}

// One description serves json_pack and json_unpack.
#define SCORE "{sf sI sI}"
#define PROGRESS_FORMAT "{si si sI sI sf s" SCORE " s" SCORE " s" SCORE " sf sf}"
#define SCORE_FIELDS(of, score)                                                                    \
    "loss", of(score).loss, "correct", of(score).correct, "images", of(score).images
#define PROGRESS_FIELDS(of, p)                                                                     \
    "epoch", of(p)->epoch, "epochs_done", of(p)->epochs_done, "steps", of(p)->steps, "images",     \
        of(p)->images, "lr", of(p)->lr, "train", SCORE_FIELDS(of, (p)->train), "validation",       \
        SCORE_FIELDS(of, (p)->validation), "test", SCORE_FIELDS(of, (p)->test), "epoch_seconds",   \
        of(p)->epoch_seconds, "train_seconds", of(p)->train_seconds
static_assert(sizeof(json_int_t) == sizeof(int64_t), "the counts are packed as they are");

bool grd_checkpoint_save(const char *path, const grd_run *run, const grd_progress *progress,
                         grd_error *error) {
    int count = 0;
    const double *scalars = grd_optimizer_scalars(run->learner.optimizer, &count);
    char numbers[32 * (GRD_MAX_GROUPS + 2) * GRD_MAX_SCALARS] = ""; // JSON has no infinity
    for (int i = 0; i < count; i++)
        grd_append(numbers, sizeof numbers, "%s%.17g", i ? " " : "", scalars[i]);
    char *texts[] = {grd_dump_json(grd_config_json(run->config, error)),
                     grd_dump_json(json_incref(run->fingerprints)),
                     grd_dump_json(json_pack(PROGRESS_FORMAT, PROGRESS_FIELDS(, progress)))};
    const char *const metadata[] = {"gradus_checkpoint", format,   "config",   texts[0],
                                    "fingerprints",      texts[1], "progress", texts[2],
                                    "optimizer",         numbers,  NULL};
    grd_param *tensors = list_tensors(&run->learner, error);
    const bool saved = tensors && grd_device_check(&run->learner.device, error) &&
                       grd_tensors_save(tensors, path, metadata, true, error);
    free(tensors);
    for (int i = 0; i < GRD_COUNT(texts); i++) free(texts[i]);
    return saved;
}

static bool check_run(const grd_tensor_file *file, const grd_run *run, grd_error *error) {
    const char *version = grd_tensor_file_note(file, "gradus_checkpoint");
    if (!version) return GRD_FAIL(error, "it is not a checkpoint");
    if (strcmp(version, format) != 0)
        return GRD_REFUSE(
            error, "it has format %.20s, and this release reads format %s; use a later release",
            version, format);
    json_t *config = grd_tensor_file_json(file, "config"),
           *fingerprints = grd_tensor_file_json(file, "fingerprints");
    const bool same = grd_run_matches(run, config, fingerprints, error);
    json_decref(config);
    json_decref(fingerprints);
    return same;
}

static bool read_progress(const grd_tensor_file *file, const grd_run *run, grd_progress *p,
                          grd_error *error) {
    json_t *json = grd_tensor_file_json(file, "progress");
    const bool read = json_unpack(json, PROGRESS_FORMAT, PROGRESS_FIELDS(&, p)) == 0;
    json_decref(json);
    return (read && p->epochs_done >= 0 && p->epochs_done <= p->epoch && p->epoch <= run->epochs &&
            p->steps >= 0 && p->steps <= run->learner.schedule.steps && p->train.images >= 0 &&
            p->train.images <= run->train.count) ||
           GRD_FAIL(error, "its progress does not fit the run");
}

static bool read_scalars(const grd_tensor_file *file, grd_optimizer *optimizer, grd_error *error) {
    int count = 0;
    double *scalars = grd_optimizer_scalars(optimizer, &count);
    const char *text = grd_tensor_file_note(file, "optimizer");
    for (int i = 0; i < count; i++) {
        char *end = NULL;
        if (text) scalars[i] = strtod(text, &end);
        if (end == text) return GRD_FAIL(error, "it lacks some of the optimizer's state");
        text = end;
    }
    return true;
}

// A failure of the system says nothing about the file.
static bool open_whole(grd_tensor_file *file, const char *path, grd_error *error) {
    errno = 0;
    if (grd_tensor_file_open(file, path, error) && grd_tensor_file_check_seal(file, error))
        return true;
    if (errno == 0 || (file->bytes && errno != ENOMEM)) error->status = GRD_DAMAGED;
    return false;
}

bool grd_checkpoint_load(const char *path, grd_run *run, grd_progress *progress, grd_error *error) {
    grd_learner *learner = &run->learner;
    grd_tensor_file file = {};
    grd_param *tensors = list_tensors(learner, error);
    const bool loaded = tensors && open_whole(&file, path, error) && check_run(&file, run, error) &&
                        read_progress(&file, run, progress, error) &&
                        read_scalars(&file, learner->optimizer, error) &&
                        grd_tensor_file_load(&file, tensors, false, error);
    grd_tensor_file_close(&file);
    free(tensors);
    learner->steps = progress->steps;
    if (!loaded) grd_error_set(error, error->status, "cannot use %s: %s", path, error->message);
    return loaded;
}

bool grd_checkpoint_fingerprints(const char *path, json_t **fingerprints, grd_error *error) {
    grd_tensor_file file = {};
    grd_error problem = {GRD_DAMAGED, ""};
    const bool whole = grd_exists(path) && open_whole(&file, path, &problem);
    *fingerprints = whole ? grd_tensor_file_json(&file, "fingerprints") : NULL;
    grd_tensor_file_close(&file);
    return problem.status == GRD_DAMAGED ||
           GRD_FAIL(error, "cannot read %s: %s", path, problem.message);
}
