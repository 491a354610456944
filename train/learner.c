// A learner's passes: training, evaluation and saving.
#include "train/learner.h"

#include <gradus/weights.h>

#include "src/flat.h"
#include "src/params.h"
#include "src/planner.h"

#include <stdlib.h>

enum { REFRESHING_BATCHES = 50 }; // they leave 0.5% of the old running statistics

// At most max_batch samples.
static void start(const grd_learner *learner, const grd_phase *phase, grd_batch batch,
                  int64_t draw) {
    if (batch.images || batch.values)
        grd_batch_send(&learner->device, batch, learner->input, &learner->normalisation,
                       phase->images, phase->labels);
    grd_plan_start(phase->plan, batch.count, (uint64_t)draw);
}

// Of the batch that was last started.
static void add_score(const grd_learner *learner, const grd_phase *phase, int count,
                      grd_score *score) {
    grd_plan_await(phase->plan);
    const float *losses = grd_plan_values(phase->plan, phase->loss);
    const float *logits = grd_plan_values(phase->plan, learner->logits);
    for (int i = 0; i < count; i++, logits += learner->classes) {
        const bool correct = grd_best_class(logits, learner->classes) == (int)phase->labels[i];
        grd_score_add(score, (grd_score){losses[i], correct, 1});
    }
}

// ---- Training ----

grd_score grd_learner_gradient(const grd_learner *learner, grd_batch batch, int64_t step) {
    const grd_phase *phase = &learner->training;
    const grd_flat flat = grd_graph_buffers(learner->graph);
    float *sum = learner->grad_sum.data, *shares = grd_plan_gradient(phase->plan, phase->loss);
    grd_score score = {};
    for (int first = 0; first < batch.count; first += learner->max_batch) {
        const grd_batch piece = grd_batch_part(batch, first, learner->max_batch);
        if (first > 0) grd_flat_set(&learner->device, sum, 1, flat.grads, flat.trained);
        start(learner, phase, piece, step * learner->accumulate + first / learner->max_batch);
        for (int i = 0; i < piece.count; i++) shares[i] = 1 / (float)batch.count;
        grd_plan_backward(phase->plan);
        add_score(learner, phase, piece.count, &score);
        if (first > 0) grd_flat_add(&learner->device, flat.grads, 1, sum, flat.trained);
    }
    return score;
}

typedef struct {
    const grd_learner *learner;
    grd_batch batch;
    grd_score first; // a rule may ask again, at other weights
} step_job;

static double differentiate(void *context) {
    step_job *job = context;
    const grd_score score = grd_learner_gradient(job->learner, job->batch, job->learner->steps);
    if (job->first.images == 0) job->first = score;
    return grd_mean_loss(score);
}

void grd_learner_apply(grd_learner *learner, double factor, const grd_objective *objective) {
    for (int i = 0; i < learner->rules.group_count; i++)
        if (learner->group_schedules[i].spec.kind)
            grd_optimizer_set_factor(
                learner->optimizer, i,
                learner->rate_scale *
                    grd_schedule_factor(&learner->group_schedules[i], learner->steps));
    grd_optimizer_step(learner->optimizer, factor, objective);
    learner->steps++;
    learner->has_gradients = false;
}

grd_score grd_learner_train(grd_learner *learner, grd_batch batch, double factor) {
    step_job job = {learner, .batch = batch};
    grd_learner_apply(learner, factor, &(grd_objective){differentiate, &job});
    return job.first;
}

double grd_learner_factor(const grd_learner *learner) {
    return learner->rate_scale * grd_schedule_factor(&learner->schedule, learner->steps);
}

void grd_learner_scale_rates(grd_learner *learner, double factor) { learner->rate_scale = factor; }

static bool check_batch(const grd_learner *learner, grd_batch batch, grd_error *error) {
    const int64_t most = (int64_t)learner->max_batch * learner->accumulate;
    return grd_batch_check(batch, learner->input, learner->classes, error) &&
           (batch.count <= most ||
            GRD_REFUSE(error, "the batch holds %d samples, and the learner was made for %lld",
                       batch.count, (long long)most));
}

static bool check_schedule(const grd_learner *learner, grd_error *error) {
    return learner->steps < learner->schedule.steps ||
           GRD_REFUSE(error, "the schedule has ended after its %lld steps; give the learner more",
                      (long long)learner->schedule.steps);
}

bool grd_learner_step(grd_learner *learner, grd_batch batch, grd_score *score, grd_error *error) {
    if (!check_batch(learner, batch, error) || !check_schedule(learner, error)) return false;
    grd_score_add(score, grd_learner_train(learner, batch, grd_learner_factor(learner)));
    return grd_device_check(&learner->device, error);
}

bool grd_learner_differentiate(grd_learner *learner, grd_batch batch, grd_score *score,
                               grd_error *error) {
    if (!check_batch(learner, batch, error)) return false;
    grd_score_add(score, grd_learner_gradient(learner, batch, learner->steps));
    return learner->has_gradients = grd_device_check(&learner->device, error);
}

bool grd_learner_update(grd_learner *learner, grd_error *error) {
    if (grd_number(&learner->rules.spec, "sam") > 0)
        return GRD_REFUSE(error, "sam takes the gradient twice, so it needs grd_learner_step");
    if (!learner->has_gradients)
        return GRD_REFUSE(error, "an update needs fresh gradients, from grd_learner_differentiate");
    if (!check_schedule(learner, error)) return false;
    grd_learner_apply(learner, grd_learner_factor(learner), NULL);
    return grd_device_check(&learner->device, error);
}

// ---- Evaluation ----

// Other weights than the trained ones need running statistics of their own.
void grd_learner_begin_evaluation(grd_learner *learner) {
    const grd_flat flat = grd_graph_buffers(learner->graph);
    if (learner->evaluations++ > 0 || !grd_optimizer_begin_evaluation(learner->optimizer) ||
        flat.all == flat.trained || !learner->loader)
        return;
    const grd_batch all = grd_loader_epoch(learner->loader);
    const int size = learner->max_batch, batches = grd_max(all.count / size, 1);
    for (int i = 0; i < REFRESHING_BATCHES; i++)
        start(learner, &learner->training, grd_batch_part(all, i % batches * size, size),
              learner->steps);
}

void grd_learner_end_evaluation(grd_learner *learner) {
    if (--learner->evaluations == 0) grd_optimizer_end_evaluation(learner->optimizer);
}

grd_score grd_learner_score(const grd_learner *learner, grd_batch batch) {
    grd_score score = {};
    for (int first = 0; first < batch.count; first += learner->max_batch) {
        const grd_batch piece = grd_batch_part(batch, first, learner->max_batch);
        start(learner, &learner->evaluation, piece, 0);
        add_score(learner, &learner->evaluation, piece.count, &score);
    }
    return score;
}

grd_score grd_learner_score_views(const grd_learner *learner, grd_batch batch) {
    if (learner->views.count == 1) return grd_learner_score(learner, batch);
    grd_score score = {};
    for (int first = 0; first < batch.count; first += learner->max_batch) {
        const grd_batch piece = grd_batch_part(batch, first, learner->max_batch);
        const float *logits = grd_views_run(&learner->views, piece);
        for (int i = 0; i < piece.count; i++, logits += learner->classes)
            grd_score_add(&score,
                          grd_score_of(logits, learner->classes, grd_batch_label(&piece, i)));
    }
    return score;
}

bool grd_learner_evaluate(grd_learner *learner, grd_batch batch, grd_score *score,
                          grd_error *error) {
    if (!grd_batch_check(batch, learner->input, learner->classes, error)) return false;
    grd_learner_begin_evaluation(learner);
    grd_score_add(score, grd_learner_score_views(learner, batch));
    grd_learner_end_evaluation(learner);
    return grd_device_check(&learner->device, error);
}

bool grd_learner_predict(grd_learner *learner, grd_batch batch, float *logits, grd_error *error) {
    if (!grd_batch_check(batch, learner->input, 0, error)) return false;
    grd_learner_begin_evaluation(learner);
    grd_views_predict(&learner->views, batch, logits);
    grd_learner_end_evaluation(learner);
    return grd_device_check(&learner->device, error);
}

// As JSON, for free().
static char *class_names(const grd_learner *learner) {
    const grd_dataset *dataset = learner->loader ? learner->loader->dataset : NULL;
    json_t *list = json_array();
    for (int c = 0; c < learner->classes; c++)
        json_array_append_new(list, dataset && dataset->class_names && c < dataset->classes
                                        ? json_string(dataset->class_names[c])
                                        : json_sprintf("%d", c));
    return grd_dump_json(list);
}

bool grd_learner_save(grd_learner *learner, const char *path, grd_error *error) {
    if (!grd_graph_is_finite(learner->graph))
        return grd_device_check(&learner->device, error) &&
               GRD_FAIL(error, "%s is not written, since the weights have diverged", path);
    const grd_config *config = learner->config;
    const grd_shape_name input = grd_shape_text(learner->input);
    char *classes = class_names(learner);
    // clang-format off
    const char *const metadata[] = {"gradus_format", "1",
                                    "model", config->network ? GRD_OWN_NETWORK : grd_config_text(config, "model"),
                                    "input", input.text,
                                    "classes", classes,
                                    "mean", grd_config_text(config, "mean"),
                                    "std", grd_config_text(config, "std"), NULL};
    // clang-format on
    grd_learner_begin_evaluation(learner);
    const bool saved = grd_weights_save(learner->graph, path, metadata, error);
    grd_learner_end_evaluation(learner);
    free(classes);
    return saved;
}

grd_graph *grd_learner_graph(const grd_learner *learner) { return learner->graph; }
