#include "train/learner.h"

#include <gradus/nn.h>
#include <gradus/weights.h>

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

bool grd_learner_open(grd_learner *learner, grd_config *config, grd_shape input, int classes,
                      int max_batch, grd_error *error) {
    if (!grd_device_open(&learner->device, (int)grd_config_number(config, "threads"), error) ||
        !grd_config_spec(config, &grd_models, &learner->model, error) ||
        !grd_config_optimizer(config, &learner->rule, error))
        return false;
    learner->max_batch = max_batch;
    learner->precision = grd_device_precision(
        &learner->device, (grd_precision)grd_config_number(config, "precision"));
    grd_graph *graph = learner->graph = grd_graph_create(error);
    if (!graph) return false;

    grd_tensor *images = grd_input(graph, input, false);
    grd_tensor *labels = grd_input(graph, (grd_shape){1, 1, 1}, false);
    learner->logits = grd_model_build(&learner->model, images, classes);
    learner->training.loss = grd_cross_entropy(learner->logits, labels,
                                               (float)grd_config_number(config, "label-smoothing"));
    learner->evaluation.loss = grd_cross_entropy(learner->logits, labels, 0);

    const uint64_t seed = (uint64_t)grd_config_number(config, "seed");
    const char *init = grd_config_text(config, "init");
    if (!grd_graph_finish(graph, &learner->device, seed, error) ||
        (init && !grd_weights_load(graph, init, error)) ||
        !plan_phase(learner, &learner->training, images, labels, seed, error) ||
        !plan_phase(learner, &learner->evaluation, images, labels, seed, error))
        return false;
    learner->optimizer = grd_optimizer_create(&learner->device, &learner->rule, graph, error);
    return learner->optimizer != NULL;
}

void grd_learner_close(grd_learner *learner) {
    grd_optimizer_free(learner->optimizer);
    grd_plan_free(learner->training.plan);
    grd_plan_free(learner->evaluation.plan);
    grd_graph_free(learner->graph);
}

static void forward(const grd_learner *learner, const grd_phase *phase, int batch,
                    grd_score *score) {
    grd_plan_forward(phase->plan, batch, (uint64_t)learner->steps);
    const int classes = grd_tensor_shape(learner->logits).channels;
    const float *losses = grd_plan_values(phase->plan, phase->loss);
    const float *logits = grd_plan_values(phase->plan, learner->logits);
    for (int i = 0; i < batch; i++, logits += classes) {
        int best = 0;
        for (int c = 1; c < classes; c++)
            if (logits[c] > logits[best]) best = c;
        score->correct += best == (int)phase->labels[i];
        score->loss += losses[i];
    }
    score->images += batch;
}

void grd_learner_train(grd_learner *learner, int batch, double lr, grd_score *score) {
    const grd_phase *phase = &learner->training;
    forward(learner, phase, batch, score);
    float *shares = grd_plan_gradient(phase->plan, phase->loss);
    for (int i = 0; i < batch; i++) shares[i] = 1 / (float)batch;
    grd_plan_backward(phase->plan);
    grd_optimizer_step(learner->optimizer, lr);
    learner->steps++;
}

void grd_learner_evaluate(const grd_learner *learner, int batch, grd_score *score) {
    forward(learner, &learner->evaluation, batch, score);
}

size_t grd_learner_bytes(const grd_learner *learner) {
    return 2 * sizeof(float) * grd_graph_size(learner->graph) +
           grd_optimizer_bytes(learner->optimizer) + grd_plan_bytes(learner->training.plan) +
           grd_plan_bytes(learner->evaluation.plan);
}
