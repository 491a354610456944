// From a config to a learner that is ready to train.
#include "src/gpu.h"
#include "src/params.h"
#include "train/learner.h"
#include "train/memory.h"

#include <stdlib.h>

enum { SAMPLED_IMAGES = 5000, SAMPLED_VALUES = 1 << 24 }; // at most

bool grd_learner_configure(grd_learner *learner, grd_config *config, grd_shape input, int classes,
                           int max_batch, grd_error *error) {
    learner->config = config;
    learner->input = input;
    learner->classes = classes;
    learner->max_batch = max_batch;
    learner->accumulate = (int)grd_config_number(config, "accumulate");
    learner->rate_scale = 1;
    return grd_config_device(config, &learner->device, &learner->precision, error) &&
           grd_config_model(config, &learner->model, error);
}

bool grd_learner_normalise(grd_learner *learner, grd_normalisation measured, grd_error *error) {
    const int channels = learner->input.channels;
    return grd_config_set_normalisation(learner->config, &measured, channels, GRD_DEFAULT, error) &&
           grd_config_normalisation(learner->config, channels, &learner->normalisation, error);
}

static bool schedule_groups(grd_learner *learner, grd_error *error) {
    for (int i = 0; i < learner->rules.group_count; i++) {
        const grd_group *group = &learner->rules.groups[i];
        const char *text = grd_spec_get(&group->spec, "schedule")->text;
        if (!*text) continue;
        grd_schedule *own = &learner->group_schedules[i];
        *own = learner->schedule;
        if (!grd_spec_parse(&own->spec, &grd_schedules, text, error) ||
            !grd_schedule_check(own, error))
            return GRD_REFUSE(error, "group %s: %s", group->pattern, error->message);
    }
    return true;
}

bool grd_learner_schedule(grd_learner *learner, int64_t steps_per_epoch, grd_error *error) {
    grd_config *config = learner->config;
    const grd_entry *epochs = grd_config_get(config, "epochs"),
                    *steps = grd_config_get(config, "steps");
    if (epochs->origin == steps->origin)
        return GRD_REFUSE(error, "give either epochs or steps, not both");
    const bool in_steps = steps->origin > epochs->origin;
    grd_schedule *schedule = &learner->schedule;
    schedule->unit = in_steps ? GRD_STEPS : GRD_EPOCHS;
    schedule->steps_per_epoch = steps_per_epoch;
    schedule->steps = in_steps ? (int64_t)steps->value.numbers[0]
                               : (int64_t)epochs->value.numbers[0] * steps_per_epoch;
    return grd_config_set(config, in_steps ? "epochs" : "steps", NULL, GRD_RESOLVED, error) &&
           grd_config_spec(config, &grd_schedules, &schedule->spec, error) &&
           grd_schedule_check(schedule, error) && schedule_groups(learner, error);
}

static grd_plan_options plan_options(const grd_learner *learner, bool training) {
    return (grd_plan_options){learner->max_batch, training,
                              .seed = (uint64_t)grd_config_number(learner->config, "seed"),
                              .precision = learner->precision};
}

static bool plan_phase(grd_learner *learner, grd_phase *phase, const grd_tensor *images,
                       const grd_tensor *labels, grd_error *error) {
    const grd_tensor *outputs[] = {phase->loss, learner->logits};
    phase->plan = grd_plan_create(&learner->device, outputs, 2,
                                  plan_options(learner, phase == &learner->training), error);
    if (!phase->plan) return false;
    phase->images = grd_plan_values(phase->plan, images);
    phase->labels = grd_plan_values(phase->plan, labels);
    return true;
}

static bool check_memory(const grd_learner *learner, grd_error *error) {
    const int per_parameter = 2 + (learner->accumulate > 1) + grd_optimizer_floats(&learner->rules);
    return grd_check_memory((grd_demand){&learner->device, learner->training.loss,
                                         plan_options(learner, true), per_parameter,
                                         1 + learner->companions},
                            error);
}

// For initialisers that look at the data: images from all over it, without augmentation.
static bool adapt_to_data(const grd_learner *learner, grd_error *error) {
    grd_param *param = grd_graph_params(learner->graph);
    while (param && !param->init.adapt) param = param->next;
    if (!param || !learner->loader) return true;
    const grd_batch all = grd_batch_of_subset(&learner->loader->source);
    const size_t size = grd_shape_size(learner->input);
    const int count =
        grd_clamp((int)(SAMPLED_VALUES / size), 1, grd_min(SAMPLED_IMAGES, all.count));
    float *values = grd_alloc(size * count, sizeof(float), error);
    for (int i = 0; values && i < count; i++)
        grd_batch_fill(&learner->device, grd_batch_part(all, grd_cut(all.count, count, i), 1),
                       learner->input, &learner->normalisation, values + size * i, NULL);
    bool adapted = values != NULL;
    for (; adapted && param; param = param->next)
        adapted = !param->init.adapt ||
                  param->init.adapt(param, &(grd_samples){values, learner->input, count}, error);
    free(values);
    return adapted;
}

// What would take over half of the GPU's free memory stays on the host, and travels batch by batch.
static void make_resident(grd_learner *learner) {
    const grd_gpu *gpu = learner->device.gpu;
    if (!gpu || !learner->loader) return;
    const grd_dataset *dataset = learner->loader->dataset;
    const grd_images *parts[] = {&dataset->train, &dataset->validation, &dataset->test};
    for (int i = 0; i < GRD_COUNT(parts); i++) {
        const size_t bytes = grd_shape_size(parts[i]->shape) * parts[i]->count;
        if (bytes > 0 && bytes <= gpu->memory_available() / 2 &&
            gpu->mirror(parts[i]->pixels, bytes, true))
            learner->resident[i] = parts[i]->pixels;
    }
}

bool grd_learner_build(grd_learner *learner, grd_error *error) {
    const grd_config *config = learner->config;
    grd_graph *graph = learner->graph = grd_graph_create(error);
    if (!graph) return false;

    grd_tensor *images = grd_input(graph, learner->input, false);
    grd_tensor *labels = grd_input(graph, (grd_shape){1, 1, 1}, false);
    learner->logits = grd_config_logits(config, &learner->model, images, learner->classes);
    learner->training.loss = grd_cross_entropy(learner->logits, labels,
                                               (float)grd_config_number(config, "label-smoothing"));
    learner->evaluation.loss = grd_cross_entropy(learner->logits, labels, 0);
    if (grd_config_text(config, "freeze"))
        grd_graph_freeze(graph, grd_config_text(config, "freeze"));
    if (!grd_graph_check(graph, error)) return false;
    if (grd_graph_size(graph) == 0) return GRD_REFUSE(error, "the network has nothing to train");

    if (!check_memory(learner, error) ||
        !grd_graph_finish(graph, &learner->device, plan_options(learner, true).seed, error) ||
        !adapt_to_data(learner, error) ||
        !plan_phase(learner, &learner->training, images, labels, error) ||
        !plan_phase(learner, &learner->evaluation, images, labels, error))
        return false;
    learner->views =
        (grd_views){&learner->device, &learner->normalisation, learner->evaluation.plan,
                    images,           learner->logits,         .max_batch = learner->max_batch};
    if (!grd_views_open(&learner->views, config, error)) return false;
    learner->optimizer = grd_optimizer_create(&learner->device, &learner->rules, graph, error);
    const size_t summed = learner->accumulate > 1 ? grd_graph_buffers(graph).trained : 0;
    if (!learner->optimizer ||
        !grd_pages_alloc_on(learner->device.gpu, &learner->grad_sum, sizeof(float) * summed, false,
                            "the gradients", error))
        return false;
    make_resident(learner);
    return true;
}

void grd_learner_close(grd_learner *learner) {
    for (int i = 0; i < GRD_COUNT(learner->resident); i++)
        if (learner->resident[i]) learner->device.gpu->unmirror(learner->resident[i]);
    grd_optimizer_free(learner->optimizer);
    grd_plan_free(learner->training.plan);
    grd_plan_free(learner->evaluation.plan);
    grd_views_close(&learner->views);
    grd_pages_free(&learner->grad_sum);
    grd_graph_free(learner->graph);
}

size_t grd_learner_bytes(const grd_learner *learner) {
    const grd_flat flat = grd_graph_buffers(learner->graph);
    return sizeof(float) * (flat.all + flat.trained) + learner->grad_sum.bytes +
           grd_optimizer_bytes(learner->optimizer) + grd_plan_bytes(learner->training.plan) +
           grd_plan_bytes(learner->evaluation.plan);
}
