// The training loop. An epoch's order and augmentation depend on the seed and its number alone.
#include "train/run.h"

#include "src/base.h"

#include <math.h>

#include <string.h>

enum { REFRESHING_BATCHES = 50 }; // they leave 0.5% of the old running statistics

void grd_fill_from(const void *queue, const grd_phase *phase, int first, int count) {
    const grd_queue *q = queue;
    const grd_subset batch = {q->images->images, q->images->indices + q->first + first, count};
    grd_make_batch(&q->run->learner.device, &batch, q->transform, phase->images, phase->labels);
}

static grd_score evaluate(const grd_run *run, const grd_subset *images) {
    const grd_transform plain = {.normalisation = run->transform.normalisation};
    const grd_queue queue = {run, images, 0, &plain};
    grd_score score = {0};
    while (score.images < images->count) {
        const int batch = grd_min(run->learner.max_batch, images->count - (int)score.images);
        grd_fill_from(&queue, &run->learner.evaluation, (int)score.images, batch);
        grd_learner_evaluate(&run->learner, batch, &score);
    }
    return score;
}

// Other weights than the trained ones need running statistics of their own.
static void begin_evaluation(const grd_run *run) {
    const grd_learner *learner = &run->learner;
    const grd_flat flat = grd_graph_flat(learner->graph);
    if (!grd_optimizer_begin_evaluation(learner->optimizer) || flat.all == flat.trained) return;
    const grd_queue queue = {run, &run->order, 0, &run->transform};
    const int batch = learner->max_batch, batches = run->order.count / batch;
    for (int i = 0; i < REFRESHING_BATCHES; i++) {
        grd_fill_from(&queue, &learner->training, i % batches * batch, batch);
        grd_learner_observe(learner, batch);
    }
}

static grd_key epoch_key(const grd_run *run, const char *purpose, int epoch) {
    return grd_key_at(grd_key_for((uint64_t)grd_config_number(run->config, "seed"), purpose),
                      (uint64_t)epoch);
}

void grd_run_shuffle(grd_run *run, int epoch) {
    memcpy(run->order.indices, run->train.indices, sizeof(int) * run->order.count);
    if (grd_config_number(run->config, "no-shuffle") == 0)
        grd_shuffle(epoch_key(run, "shuffle", epoch), run->order.indices, run->order.count);
    run->transform.key = epoch_key(run, "augment", epoch);
}

static void take_step(grd_run *run, grd_progress *p) {
    grd_learner *learner = &run->learner;
    const grd_queue queue = {run, &run->order, (int)p->train.images, &run->transform};
    const double most = (double)learner->max_batch * learner->accumulate,
                 factor = grd_schedule_factor(&run->schedule, p->steps), start = grd_seconds();
    const grd_feed feed = {(int)fmin(most, run->order.count - queue.first), grd_fill_from, &queue};
    grd_learner_train(learner, &feed, factor, &p->train);
    p->lr = factor * grd_number(&learner->rules.spec, "lr");
    p->steps++;
    p->images += feed.images;
    const double seconds = grd_seconds() - start;
    p->train_seconds += seconds;
    p->epoch_seconds += seconds;
    if (!isfinite(p->train.loss)) p->status = GRD_DIVERGED;
}

// A ReLU or a vanishing scale can hide an overflow from the loss.
static bool weights_are_finite(const grd_graph *graph) {
    int overflows = 0;
    for (const grd_param *param = grd_graph_params(graph); param; param = param->next)
        for (size_t i = 0; i < param->size; i++) overflows |= !isfinite(param->value[i]);
    return !overflows;
}

static void end_epoch(const grd_run *run, grd_progress *p) {
    const double start = grd_seconds();
    begin_evaluation(run);
    p->validation = evaluate(run, &run->validation);
    p->test = evaluate(run, &run->test);
    grd_optimizer_end_evaluation(run->learner.optimizer);
    p->epoch_seconds += grd_seconds() - start;
    if (!isfinite(p->validation.loss + p->test.loss)) p->status = GRD_DIVERGED;
}

static bool run_epoch(grd_run *run, const grd_run_folder *folder, const grd_observer *observer,
                      grd_progress *p, grd_error *error) {
    p->epoch++;
    p->epoch_seconds = 0;
    p->train = p->validation = p->test = (grd_score){0};
    grd_run_shuffle(run, p->epoch);
    while (p->status == GRD_RUNNING && p->train.images < run->order.count &&
           p->steps < run->schedule.steps) {
        take_step(run, p);
        if (!grd_folder_add_step(folder, run, p, error)) return false;
        if (p->status == GRD_RUNNING && !observer->on_step(observer->context, run, p))
            p->status = GRD_INTERRUPTED;
    }
    if (!weights_are_finite(run->learner.graph)) p->status = GRD_DIVERGED;
    if (p->status == GRD_RUNNING) end_epoch(run, p);
    if (p->status != GRD_RUNNING) return true;
    observer->on_epoch(observer->context, run, p);
    if (p->epoch == run->epochs) p->status = GRD_FINISHED;
    return grd_folder_add_epoch(folder, p, error);
}

bool grd_run_train(grd_run *run, const grd_run_folder *folder, const grd_observer *observer,
                   grd_progress *progress, grd_error *error) {
    *progress = (grd_progress){.status = GRD_RUNNING};
    while (progress->status == GRD_RUNNING)
        if (!run_epoch(run, folder, observer, progress, error)) return false;
    if (progress->status != GRD_DIVERGED) begin_evaluation(run); // these are the weights to keep
    return true;
}
