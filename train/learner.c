#include "train/learner.h"

#include <gradus/nn.h>

#include "src/flat.h"
#include "train/memory.h"

static bool plan_phase(grd_learner *learner, grd_phase *phase, const grd_tensor *images,
                       const grd_tensor *labels, uint64_t seed, grd_error *error) {
    const grd_tensor *outputs[] = {phase->loss, learner->logits};
    const grd_plan_options options = {learner->max_batch, phase == &learner->training, .seed = seed,
                                      .precision = learner->precision};
    phase->plan = grd_plan_create(&learner->device, outputs, 2, options, error);
    if (!phase->plan) return false;
    phase->images = grd_plan_values(phase->plan, images);
    phase->labels = grd_plan_values(phase->plan, labels);
    return true;
}

bool grd_learner_configure(grd_learner *learner, grd_config *config, int max_batch,
                           grd_error *error) {
    if (!grd_device_open(&learner->device, (int)grd_config_number(config, "threads"), error) ||
        !grd_config_spec(config, &grd_models, &learner->model, error))
        return false;
    learner->max_batch = max_batch;
    learner->accumulate = (int)grd_config_number(config, "accumulate");
    learner->precision = grd_device_precision(
        &learner->device, (grd_precision)grd_config_number(config, "precision"));
    return true;
}

// A graph that has failed is left for grd_graph_finish to report.
static bool check_memory(const grd_learner *learner, grd_error *error) {
    const int per_parameter = 2 + (learner->accumulate > 1) + grd_optimizer_floats(&learner->rules);
    const grd_plan_options options = {learner->max_batch, true, .precision = learner->precision};
    return !learner->evaluation.loss || grd_graph_size(learner->graph) == 0 ||
           grd_check_memory((grd_demand){&learner->device, learner->training.loss, options,
                                         per_parameter, 1 + learner->companions},
                            error);
}

bool grd_learner_build(grd_learner *learner, const grd_config *config, grd_shape input, int classes,
                       grd_error *error) {
    grd_graph *graph = learner->graph = grd_graph_create(error);
    if (!graph) return false;

    grd_tensor *images = grd_input(graph, input, false);
    grd_tensor *labels = grd_input(graph, (grd_shape){1, 1, 1}, false);
    learner->logits = grd_model_build(&learner->model, images, classes);
    learner->training.loss = grd_cross_entropy(learner->logits, labels,
                                               (float)grd_config_number(config, "label-smoothing"));
    learner->evaluation.loss = grd_cross_entropy(learner->logits, labels, 0);

    if (grd_config_text(config, "freeze"))
        grd_graph_freeze(graph, grd_config_text(config, "freeze"));
    const uint64_t seed = (uint64_t)grd_config_number(config, "seed");

    if (!check_memory(learner, error) || !grd_graph_finish(graph, &learner->device, seed, error) ||

        !plan_phase(learner, &learner->training, images, labels, seed, error) ||
        !plan_phase(learner, &learner->evaluation, images, labels, seed, error))
        return false;
    learner->optimizer = grd_optimizer_create(&learner->device, &learner->rules, graph, error);
    const size_t summed = learner->accumulate > 1 ? grd_graph_flat(graph).trained : 0;
    return learner->optimizer &&
           grd_pages_alloc(&learner->grad_sum, sizeof(float) * summed, "the gradients", error);
}

void grd_learner_close(grd_learner *learner) {
    grd_optimizer_free(learner->optimizer);
    grd_plan_free(learner->training.plan);
    grd_plan_free(learner->evaluation.plan);
    grd_pages_free(&learner->grad_sum);
    grd_graph_free(learner->graph);
}

static void forward(const grd_learner *learner, const grd_phase *phase, int batch, int64_t draw,
                    grd_score *score) {
    grd_plan_forward(phase->plan, batch, (uint64_t)draw);
    const int classes = grd_tensor_shape(learner->logits).channels;
    const float *losses = grd_plan_values(phase->plan, phase->loss);
    const float *logits = grd_plan_values(phase->plan, learner->logits);
    for (int i = 0; i < batch; i++, logits += classes) {
        score->correct += grd_best_class(logits, classes) == (int)phase->labels[i];
        score->loss += losses[i];
    }
    score->images += batch;
}

grd_score grd_learner_differentiate(const grd_learner *learner, const grd_feed *feed,
                                    int64_t step) {
    const grd_phase *phase = &learner->training;
    const grd_flat flat = grd_graph_flat(learner->graph);
    float *sum = learner->grad_sum.data, *shares = grd_plan_gradient(phase->plan, phase->loss);
    grd_score score = {0};
    for (int first = 0; first < feed->images; first += learner->max_batch) {
        const int batch = grd_min(learner->max_batch, feed->images - first);
        if (first > 0) grd_flat_set(&learner->device, sum, 1, flat.grads, flat.trained);
        if (feed->fill) feed->fill(feed->context, phase, first, batch);
        forward(learner, phase, batch, step * learner->accumulate + first / learner->max_batch,
                &score);
        for (int i = 0; i < batch; i++) shares[i] = 1 / (float)feed->images;
        grd_plan_backward(phase->plan);
        if (first > 0) grd_flat_add(&learner->device, flat.grads, 1, sum, flat.trained);
    }
    return score;
}

typedef struct {
    const grd_learner *learner;
    const grd_feed *feed;
    grd_score first; // a rule may ask again, at other weights
} step_job;

static double differentiate(void *context) {
    step_job *job = context;
    const grd_score score = grd_learner_differentiate(job->learner, job->feed, job->learner->steps);
    if (job->first.images == 0) job->first = score;
    return grd_mean_loss(score);
}

void grd_learner_train(grd_learner *learner, const grd_feed *feed, double factor,
                       grd_score *score) {
    step_job job = {learner, .feed = feed};
    grd_optimizer_step(learner->optimizer, factor, &(grd_objective){differentiate, &job});
    learner->steps++;
    score->loss += job.first.loss;
    score->correct += job.first.correct;
    score->images += job.first.images;
}

void grd_learner_observe(const grd_learner *learner, int batch) {
    grd_plan_forward(learner->training.plan, batch, (uint64_t)learner->steps);
}

void grd_learner_evaluate(const grd_learner *learner, int batch, grd_score *score) {
    forward(learner, &learner->evaluation, batch, 0, score);
}

size_t grd_learner_bytes(const grd_learner *learner) {
    return sizeof(float) *
               (grd_graph_flat(learner->graph).all + grd_graph_flat(learner->graph).trained) +
           learner->grad_sum.bytes + grd_optimizer_bytes(learner->optimizer) +
           grd_plan_bytes(learner->training.plan) + grd_plan_bytes(learner->evaluation.plan);
}
