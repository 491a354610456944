#include "train/estimators.h"

#include "src/base.h"
#include "src/params.h"

#include <stdio.h>
#include <string.h>

bool grd_estimators_open(grd_estimators *e, const grd_device *device, int size, int replicas,
                         double beta, grd_error *error) {
    *e = (grd_estimators){size, replicas, .graph = grd_graph_create(error)};
    if (!e->graph) return false;
    grd_graph_param(e->graph, "probe", "steps", (grd_param){.rank = 1, .dims = {size * replicas}});
    if (!grd_graph_finish(e->graph, device, 0, error)) return false;
    e->gradients = grd_graph_flat(e->graph).grads;

    char texts[GRD_ESTIMATORS][128] = {[GRD_PLAIN_SGD] = "sgd:momentum=0"};
    snprintf(texts[GRD_MOVING_AVERAGE], sizeof *texts, "sgd:momentum=%.17g,gain=%.17g", beta,
             1 - beta);
    snprintf(texts[GRD_CLASSICAL_MOMENTUM], sizeof *texts, "sgd:momentum=%.17g", beta);
    snprintf(texts[GRD_SGDF_FILTER], sizeof *texts, "sgdf:beta1=%.17g", beta);
    for (int i = 0; i < GRD_ESTIMATORS; i++) {
        grd_optimizer_options options = {.group_count = 0};
        grd_append(texts[i], sizeof *texts, ",lr=1,weight-decay=0");
        if (!grd_spec_parse(&options.spec, &grd_optimizers, texts[i], error)) return false;
        e->rules[i] = grd_optimizer_create(device, &options, e->graph, error);
        if (!e->rules[i]) return false;
    }
    return true;
}

void grd_estimators_close(grd_estimators *e) {
    for (int i = 0; i < GRD_ESTIMATORS; i++) grd_optimizer_free(e->rules[i]);
    grd_graph_free(e->graph);
}

grd_estimate_error grd_estimators_step(const grd_estimators *e, grd_estimator which,
                                       const float *truth, float *sample) {
    float *steps = grd_graph_flat(e->graph).values; // from zero, so the estimates negated
    const size_t size = e->size;
    memset(steps, 0, sizeof(float) * size * e->replicas);
    grd_optimizer_step(e->rules[which], 1, NULL);
    for (size_t i = 0; sample && i < size; i++) sample[i] = -steps[i];

    enum { BLOCK = 256 };
    double offsets = 0, spreads = 0;
    for (size_t first = 0; first < size; first += BLOCK) {
        const int count = grd_min(BLOCK, (int)(size - first));
        double sums[BLOCK] = {}, squares[BLOCK] = {}; // of the errors
        for (int r = 0; r < e->replicas; r++)
            for (int i = 0; i < count; i++) {
                const double miss = (double)steps[r * size + first + i] + truth[first + i];
                sums[i] += miss;
                squares[i] += miss * miss;
            }
        for (int i = 0; i < count; i++) {
            const double mean = sums[i] / e->replicas;
            offsets += mean * mean;
            spreads += (squares[i] - mean * sums[i]) / (e->replicas - 1);
        }
    }
    // The replicas' mean has a variance of its own, which is no bias.
    return (grd_estimate_error){(offsets - spreads / e->replicas) / (double)size,
                                spreads / (double)size};
}
