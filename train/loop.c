// The training loop. An epoch's order and augmentation depend on the seed and its number alone.
#include "train/run.h"

#include "src/base.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// Fills the phase's inputs from `first` on, and counts them.
static int fill(const grd_run *run, const grd_phase *phase, const grd_subset *images, int first,
                const grd_transform *transform) {
    const grd_subset batch = {images->images, images->indices + first,
                              grd_min(run->learner.max_batch, images->count - first)};
    grd_make_batch(&run->learner.device, &batch, transform, phase->images, phase->labels);
    return batch.count;
}

static grd_score evaluate(const grd_run *run, const grd_subset *images) {
    const grd_transform plain = {.normalisation = run->transform.normalisation};
    grd_score score = {0};
    while (score.images < images->count)
        grd_learner_evaluate(&run->learner,
                             fill(run, &run->learner.evaluation, images, (int)score.images, &plain),
                             &score);
    return score;
}

static grd_key epoch_key(const grd_run *run, const char *purpose, int epoch) {
    return grd_key_at(grd_key_for((uint64_t)grd_config_number(run->config, "seed"), purpose),
                      (uint64_t)epoch);
}

static void train_epoch(grd_run *run, const grd_subset *order, const grd_observer *observer,
                        grd_progress *p) {
    memcpy(order->indices, run->train.indices, sizeof(int) * order->count);
    if (grd_config_number(run->config, "no-shuffle") == 0)
        grd_shuffle(epoch_key(run, "shuffle", p->epoch), order->indices, order->count);
    run->transform.key = epoch_key(run, "augment", p->epoch);

    const double start = grd_seconds() - p->train_seconds;
    while (p->status == GRD_RUNNING && p->train.images < order->count &&
           p->steps < run->schedule.steps) {
        const int batch =
            fill(run, &run->learner.training, order, (int)p->train.images, &run->transform);
        p->lr =
            grd_number(&run->learner.rule, "lr") * grd_schedule_factor(&run->schedule, p->steps);
        grd_learner_train(&run->learner, batch, p->lr, &p->train);
        p->steps++;
        p->images += batch;
        p->train_seconds = grd_seconds() - start;
        if (!isfinite(p->train.loss))
            p->status = GRD_DIVERGED;
        else if (!observer->on_step(observer->context, p))
            p->status = GRD_INTERRUPTED;
    }
}

// A ReLU or a vanishing scale can hide an overflow from the loss.
static bool weights_are_finite(const grd_graph *graph) {
    int overflows = 0;
    for (const grd_param *param = grd_graph_params(graph); param; param = param->next)
        for (size_t i = 0; i < param->size; i++) overflows |= !isfinite(param->value[i]);
    return !overflows;
}

static void run_epoch(grd_run *run, const grd_subset *order, const grd_observer *observer,
                      grd_progress *p) {
    const double start = grd_seconds();
    p->epoch++;
    p->train = p->validation = p->test = (grd_score){0};
    train_epoch(run, order, observer, p);
    if (!weights_are_finite(run->learner.graph)) p->status = GRD_DIVERGED;
    if (p->status != GRD_RUNNING) return;
    p->validation = evaluate(run, &run->validation);
    p->test = evaluate(run, &run->test);
    p->epoch_seconds = grd_seconds() - start;
    if (!isfinite(p->validation.loss + p->test.loss)) p->status = GRD_DIVERGED;
}

bool grd_run_train(grd_run *run, const grd_run_folder *folder, const grd_observer *observer,
                   grd_progress *progress, grd_error *error) {
    *progress = (grd_progress){.status = GRD_RUNNING};
    grd_subset order = run->train;
    order.indices = grd_alloc((size_t)order.count, sizeof(int), error);
    bool recorded = order.indices != NULL;
    while (recorded && progress->status == GRD_RUNNING) {
        run_epoch(run, &order, observer, progress);
        if (progress->status != GRD_RUNNING) break;
        recorded = grd_folder_add_epoch(folder, progress, error);
        observer->on_epoch(observer->context, progress);
        if (progress->epoch == run->epochs) progress->status = GRD_FINISHED;
    }
    grd_subset_free(&order);
    return recorded;
}
