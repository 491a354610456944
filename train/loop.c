#include "train/loop.h"

#include "src/params.h"

#include <math.h>

enum { SECONDS_BETWEEN_SAVES = 180, SAVING_SHARE = 60 };

static void take_step(grd_run *run, grd_batch batch, grd_progress *p) {
    grd_learner *learner = &run->learner;
    const double factor = grd_learner_factor(learner), start = grd_seconds();
    grd_score_add(&p->train, grd_learner_train(learner, batch, factor));
    p->lr = factor * grd_number(&learner->rules.spec, "lr");
    p->steps++;
    p->images += batch.count;
    const double seconds = grd_seconds() - start;
    p->train_seconds += seconds;
    p->epoch_seconds += seconds;
    if (!isfinite(p->train.loss)) p->status = GRD_DIVERGED;
}

// Test-time augmentation costs several passes, so only the last epoch has it.
static grd_score evaluate(const grd_run *run, const grd_subset *images, const grd_progress *p) {
    const grd_batch batch = grd_batch_of_subset(images);
    return p->epoch == run->epochs ? grd_learner_score_views(&run->learner, batch)
                                   : grd_learner_score(&run->learner, batch);
}

static void end_epoch(grd_run *run, grd_progress *p) {
    const double start = grd_seconds();
    grd_learner_begin_evaluation(&run->learner);
    p->validation = evaluate(run, &run->validation, p);
    p->test = evaluate(run, &run->test, p);
    grd_learner_end_evaluation(&run->learner);
    p->epoch_seconds += grd_seconds() - start;
    if (!isfinite(p->validation.loss + p->test.loss)) p->status = GRD_DIVERGED;
}

typedef struct {
    grd_run *run;
    const grd_run_folder *folder;
    const grd_observer *observer;
    grd_progress *progress;
    double saved_at, save_seconds; // of the last checkpoint
} trainer;

// Saving takes at most 1 part in SAVING_SHARE of the time, so very short epochs go without.
static bool checkpoint_after(trainer *t, double seconds, grd_error *error) {
    const double start = grd_seconds();
    const bool last = t->progress->status != GRD_RUNNING;
    if (!last && start - t->saved_at < fmax(seconds, SAVING_SHARE * t->save_seconds)) return true;
    if (t->progress->status == GRD_DIVERGED || !grd_graph_is_finite(t->run->learner.graph))
        return true;
    const bool saved = grd_folder_checkpoint(t->folder, t->run, t->progress, error);
    t->saved_at = grd_seconds();
    t->save_seconds = t->saved_at - start;
    return saved;
}

static bool run_epoch(trainer *t, grd_error *error) {
    grd_run *run = t->run;
    grd_progress *p = t->progress;
    const grd_observer *observer = t->observer;
    if (p->epoch == p->epochs_done) {
        p->epoch++;
        p->epoch_seconds = 0;
        p->train = p->validation = p->test = (grd_score){};
    }
    grd_loader_seek(run->loader, p->epoch, (int)p->train.images);
    for (grd_batch batch; p->status == GRD_RUNNING && p->steps < run->learner.schedule.steps &&
                          grd_loader_next(run->loader, &batch);) {
        if (!checkpoint_after(t, SECONDS_BETWEEN_SAVES, error)) return false;
        take_step(run, batch, p);
        if (!grd_device_check(&run->learner.device, error) ||
            !grd_folder_add_step(t->folder, run, p, error))
            return false;
        if (p->status == GRD_RUNNING && !observer->on_step(observer->context, run, p))
            p->status = GRD_INTERRUPTED;
    }
    if (!grd_graph_is_finite(run->learner.graph)) p->status = GRD_DIVERGED;
    if (p->status == GRD_RUNNING) end_epoch(run, p);
    if (!grd_device_check(&run->learner.device, error)) return false;
    if (p->status == GRD_RUNNING) {
        if (!grd_folder_add_epoch(t->folder, p, error)) return false;
        if (++p->epochs_done == run->epochs) p->status = GRD_FINISHED;
        if (observer->on_epoch) observer->on_epoch(observer->context, run, p);
    }
    return checkpoint_after(t, 0, error);
}

json_t *grd_run_train(grd_run *run, const grd_run_folder *folder, const grd_observer *observer,
                      grd_progress *progress, grd_error *error) {
    trainer t = {run, folder, observer, progress, grd_seconds(), 0};
    progress->status = progress->epochs_done == run->epochs ? GRD_FINISHED : GRD_RUNNING;
    while (progress->status == GRD_RUNNING)
        if (!run_epoch(&t, error)) return NULL;
    grd_loader_seek(run->loader, progress->epoch, 0); // saving may refresh the statistics from it
    return grd_folder_finish(folder, run, progress, error);
}
