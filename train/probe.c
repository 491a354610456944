#include "train/probe.h"
#include "src/params.h"

#include <stdlib.h>
#include <string.h>

static grd_key key_for(const grd_probe *probe, const char *purpose) {
    return grd_key_for((uint64_t)grd_config_number(probe->run->config, "seed"), purpose);
}

// One at random from each of `watched` equal stretches of the trained values.
static void choose_positions(const grd_probe *probe, size_t watched) {
    const grd_graph *graph = probe->run->learner.graph;
    const grd_key key = key_for(probe, "watched values");
    const grd_param *param = grd_graph_params(graph);
    const size_t all = grd_graph_size(graph);
    for (size_t i = 0, passed = 0; i < watched; i++) {
        const size_t first = all * i / watched, end = all * (i + 1) / watched;
        const size_t index = first + grd_random_below(key, i, (int)(end - first));
        for (; !grd_param_trains(param) || index >= passed + param->size; param = param->next)
            passed += grd_param_trains(param) ? param->size : 0;
        probe->positions[i] = param->offset + index - passed;
    }
}

bool grd_probe_open(grd_probe *probe, grd_run *run, grd_probe_options options, grd_error *error) {
    const grd_learner *learner = &run->learner;
    const size_t all = grd_graph_size(learner->graph);
    const size_t watched = all < (size_t)options.watched ? all : (size_t)options.watched;
    probe->run = run;
    probe->batches = grd_min(options.batches, run->train.count / learner->max_batch);
    if (probe->batches < 2)
        return GRD_REFUSE(error,
                          "%d training images make fewer than two batches, which have no "
                          "noise; give a smaller --batch-size",
                          run->train.count);
    probe->positions = grd_alloc(watched, sizeof *probe->positions, error);
    probe->gradients = grd_alloc(watched * probe->batches, sizeof(float), error);
    probe->truth = grd_alloc(watched, sizeof(float), error);
    if (!probe->positions || !probe->gradients || !probe->truth) return false;
    choose_positions(probe, watched);
    grd_device cpu = learner->device;
    cpu.gpu = NULL;
    return grd_estimators_open(&probe->estimators, &cpu, (int)watched, options.replicas,
                               options.beta, error);
}

void grd_probe_close(grd_probe *probe) {
    grd_estimators_close(&probe->estimators);
    free(probe->positions);
    free(probe->gradients);
    free(probe->truth);
}

typedef struct {
    const grd_run *run;
    int index;
} fixed_batch;

static double differentiate(void *context) {
    const fixed_batch *batch = context;
    const grd_run *run = batch->run;
    const int images = run->learner.max_batch;
    const grd_batch part =
        grd_batch_part(grd_loader_epoch(run->loader), batch->index * images, images);
    return grd_mean_loss(grd_learner_gradient(&run->learner, part, batch->index));
}

static grd_finding take_gradients(const grd_probe *probe) {
    const size_t watched = probe->estimators.size;
    grd_finding finding = {.loss = 0};
    for (int b = 0; b < probe->batches; b++) {
        finding.loss += differentiate(&(fixed_batch){probe->run, b}) / probe->batches;
        const float *grads = grd_graph_flat(probe->run->learner.graph).grads;
        for (size_t i = 0; i < watched; i++)
            probe->gradients[b * watched + i] = grads[probe->positions[i]];
    }
    for (size_t i = 0; i < watched; i++) {
        double mean = 0;
        for (int b = 0; b < probe->batches; b++) mean += probe->gradients[b * watched + i];
        mean /= probe->batches;
        probe->truth[i] = (float)mean;
        finding.true_squared += mean * mean / (double)watched;
    }
    return finding;
}

grd_finding grd_probe_step(const grd_probe *probe, float *samples) {
    grd_learner *learner = &probe->run->learner;
    const grd_estimators *estimators = &probe->estimators;
    const size_t watched = estimators->size;
    const grd_key draws = grd_key_at(key_for(probe, "replicas"), (uint64_t)learner->steps);
    grd_finding finding = take_gradients(probe);
    for (int r = 0; r < estimators->replicas; r++)
        memcpy(estimators->gradients + r * watched,
               probe->gradients + grd_random_below(draws, r, probe->batches) * watched,
               sizeof(float) * watched);
    for (int i = 0; i < GRD_ESTIMATORS; i++)
        finding.errors[i] = grd_estimators_step(estimators, (grd_estimator)i, probe->truth,
                                                samples ? samples + i * watched : NULL);

    fixed_batch batch = {probe->run, grd_random_below(draws, 0, probe->batches)};
    grd_learner_apply(learner, grd_learner_factor(learner),
                      &(grd_objective){differentiate, &batch});

    return finding;
}
