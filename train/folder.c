// Claiming a run folder, for a new run or to go on with one, and keeping its logs.
#include "train/folder.h"

#include "train/checkpoint.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const names[] = {"config.json",
                                    "metrics.csv",
                                    "trace.csv",
                                    "checkpoint.safetensors",
                                    "checkpoint.previous.safetensors",
                                    "model.safetensors",
                                    "summary.json"};

grd_path grd_run_path(const char *folder, grd_run_file file) {
    return grd_path_join(folder, names[file]);
}

static grd_path path_of(const grd_run_folder *folder, grd_run_file file) {
    return grd_run_path(folder->path.text, file);
}

static bool cannot_write(const grd_run_folder *folder, grd_run_file file, grd_error *error) {
    return GRD_FAIL(error, "cannot write %s: %s", path_of(folder, file).text, strerror(errno));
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

// The lock is on metrics.csv, which is never replaced. Some network file systems have no locks.
static bool lock(grd_run_folder *folder, grd_error *error) {
    folder->metrics = fopen(path_of(folder, GRD_METRICS_FILE).text, "a+e");
    if (!folder->metrics) return cannot_write(folder, GRD_METRICS_FILE, error);
    return flock(fileno(folder->metrics), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK ||
           GRD_FAIL(error, "another process is training in %s", folder->path.text);
}

// An empty log is from a run that never began.
static bool check_unused(const grd_run_folder *folder, grd_error *error) {
    struct stat status;
    for (int file = 0; file < GRD_RUN_FILES; file++)
        if (stat(path_of(folder, (grd_run_file)file).text, &status) == 0 &&
            ((file != GRD_METRICS_FILE && file != GRD_TRACE_FILE) || status.st_size > 0))
            return GRD_FAIL(
                error,
                "%s already holds a run's %s; give --out another folder, or go on with --resume",
                folder->path.text, names[file]);
    return true;
}

// Drops the rows whose first number is past `last`, and any that is cut short. Returns the first
// number of the last row that is left: 0 for the header alone, or one of these.
enum { NO_ROWS = -1, UNREADABLE = -2 };
static int64_t keep_rows(FILE *log, int64_t last) {
    char *line = NULL;
    size_t capacity = 0;
    off_t kept = 0;
    int64_t reached = NO_ROWS;
    if (fseek(log, 0, SEEK_SET) != 0) return UNREADABLE;
    ssize_t length = 0;
    for (; (length = getline(&line, &capacity, log)) > 0; kept += length) {
        const int64_t number = strtoll(line, NULL, 10);
        if (line[length - 1] != '\n' || number > last) break;
        if (number > reached) reached = number;
    }
    free(line);
    if (length < 0 && !feof(log)) return UNREADABLE; // and so must stay whole
    return ftruncate(fileno(log), kept) == 0 && fseek(log, 0, SEEK_END) == 0 ? reached : UNREADABLE;
}

static bool start_metrics(const grd_run_folder *folder, const grd_progress *progress,
                          grd_error *error) {
    const int64_t epochs = keep_rows(folder->metrics, progress->epochs_done);
    if (epochs == UNREADABLE) return cannot_write(folder, GRD_METRICS_FILE, error);
    if (progress->epochs_done > 0 && epochs < progress->epochs_done)
        return GRD_FAIL(error,
                        "%s lacks some of the %d epochs that the checkpoint has behind it; put the "
                        "file back as it was",
                        path_of(folder, GRD_METRICS_FILE).text, progress->epochs_done);
    if (epochs == NO_ROWS)
        fputs("epoch,step,lr,train_loss,train_accuracy,val_loss,val_accuracy,test_loss,test_"
              "accuracy,seconds\n",
              folder->metrics);
    return fflush(folder->metrics) == 0 || cannot_write(folder, GRD_METRICS_FILE, error);
}

// The file is there before config.json, since it alone tells --resume to go on tracing.
static bool open_trace(grd_run_folder *folder, const grd_run *run, grd_error *error) {
    if (!run->learner.rules.traced) return true;
    folder->trace = fopen(path_of(folder, GRD_TRACE_FILE).text, "a+e");
    return folder->trace || cannot_write(folder, GRD_TRACE_FILE, error);
}

static bool start_trace(const grd_run_folder *folder, const grd_run *run,
                        const grd_progress *progress, grd_error *error) {
    const int64_t steps = folder->trace ? keep_rows(folder->trace, progress->steps) : 0;
    if (steps != NO_ROWS) return steps != UNREADABLE || cannot_write(folder, GRD_TRACE_FILE, error);
    fputs("step,loss,lr,grad_norm,update_norm", folder->trace);
    for (const char *const *name = grd_optimizer_trace(run->learner.optimizer)->names; *name;
         name++)
        fprintf(folder->trace, ",%s", *name);
    fputc('\n', folder->trace);
    return true;
}

static bool start_logs(const grd_run_folder *folder, const grd_run *run,
                       const grd_progress *progress, grd_error *error) {
    return start_metrics(folder, progress, error) && start_trace(folder, run, progress, error);
}

bool grd_folder_create(grd_run_folder *folder, const grd_run *run, grd_error *error) {
    const grd_progress start = {.steps = 0};
    json_t *config = grd_config_json(run->config, error);
    const bool created =
        config && grd_make_out_folder(&folder->path, run, "", error) &&
        check_unused(folder, error) && lock(folder, error) && check_unused(folder, error) &&
        open_trace(folder, run, error) &&
        grd_write_file(path_of(folder, GRD_CONFIG_FILE).text, grd_write_json, config, error) &&
        start_logs(folder, run, &start, error);
    json_decref(config);
    return created;
}

bool grd_folder_examine(const char *path, const grd_run *run, json_t **summary, grd_error *error) {
    const bool has_summary = grd_exists(grd_run_path(path, GRD_SUMMARY_FILE).text);
    json_t *config = grd_read_json_file(grd_run_path(path, GRD_CONFIG_FILE).text, error);
    json_t *stored = config && has_summary
                         ? grd_read_json_file(grd_run_path(path, GRD_SUMMARY_FILE).text, error)
                         : NULL;
    bool same = config && (stored || !has_summary);
    for (int file = GRD_CHECKPOINT_FILE; same && !stored && file <= GRD_PREVIOUS_CHECKPOINT_FILE;
         file++)
        same = grd_checkpoint_fingerprints(grd_run_path(path, (grd_run_file)file).text, &stored,
                                           error);
    same = same && grd_run_matches(run, config, stored, error);
    const grd_run_status status = grd_summary_status(stored);
    *summary =
        same && (status == GRD_FINISHED || status == GRD_DIVERGED) ? json_incref(stored) : NULL;
    json_decref(config);
    json_decref(stored);
    return same;
}

// A damaged checkpoint is removed once the one before has loaded, lest it take that one's place.
static bool restore(const grd_run_folder *folder, grd_run *run, grd_progress *progress,
                    grd_error *warning, grd_error *error) {
    const grd_path newest = path_of(folder, GRD_CHECKPOINT_FILE),
                   previous = path_of(folder, GRD_PREVIOUS_CHECKPOINT_FILE);
    const bool has_newest = grd_exists(newest.text), has_previous = grd_exists(previous.text);
    *progress = (grd_progress){.status = GRD_RUNNING};
    if (!has_newest && !has_previous) return grd_run_load_init(run, error);
    if (has_newest && grd_checkpoint_load(newest.text, run, progress, error)) return true;
    if (has_newest && error->status != GRD_DAMAGED) return false;
    const grd_error damage = *error;
    if (!has_previous || !grd_checkpoint_load(previous.text, run, progress, error))
        return error->status == GRD_DAMAGED &&
               GRD_FAIL(error,
                        "%s. No other checkpoint is whole; delete them to start the run again",
                        error->message);
    *error = (grd_error){GRD_OK, ""};
    if (has_newest)
        grd_error_set(warning, GRD_FAILED, "%s; going on from the previous checkpoint",
                      damage.message);
    unlink(newest.text);
    return true;
}

bool grd_folder_resume(grd_run_folder *folder, const char *path, grd_run *run,
                       grd_progress *progress, grd_error *warning, grd_error *error) {
    grd_append(folder->path.text, sizeof folder->path.text, "%s", path);
    return lock(folder, error) && restore(folder, run, progress, warning, error) &&
           open_trace(folder, run, error) && start_logs(folder, run, progress, error);
}

void grd_folder_close(grd_run_folder *folder) {
    if (folder->trace) fclose(folder->trace);
    if (folder->metrics) fclose(folder->metrics);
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
    return fflush(folder->trace) == 0 || cannot_write(folder, GRD_TRACE_FILE, error);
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
    return fflush(folder->metrics) == 0 || cannot_write(folder, GRD_METRICS_FILE, error);
}

// The logs reach the disk first, so that a checkpoint is never ahead of them.
bool grd_folder_checkpoint(const grd_run_folder *folder, const grd_run *run,
                           const grd_progress *progress, grd_error *error) {
    const grd_path newest = path_of(folder, GRD_CHECKPOINT_FILE);
    if (fsync(fileno(folder->metrics)) != 0) return cannot_write(folder, GRD_METRICS_FILE, error);
    if (folder->trace && fsync(fileno(folder->trace)) != 0)
        return cannot_write(folder, GRD_TRACE_FILE, error);
    const grd_path next = grd_path_join(folder->path.text, "checkpoint.next");
    if (!grd_checkpoint_save(next.text, run, progress, error)) return false;
    if (rename(newest.text, path_of(folder, GRD_PREVIOUS_CHECKPOINT_FILE).text) != 0 &&
        errno != ENOENT)
        return cannot_write(folder, GRD_PREVIOUS_CHECKPOINT_FILE, error);
    return rename(next.text, newest.text) == 0 || cannot_write(folder, GRD_CHECKPOINT_FILE, error);
}
