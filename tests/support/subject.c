#include "tests/support/subject.h"
#include "optim/optimizer.h"
#include "src/params.h"

subject make_subject(const grd_device *device, const char *text, int rows, int columns,
                     const grd_optimizer_options *more) {
    subject s = {grd_graph_create(&error), .size = rows * (columns + 2)};
    const grd_init init = {grd_random_normal, .scale = 0.3F};
    grd_graph_param(s.graph, "hidden", "weight",
                    (grd_param){.init = init, .rank = 2, .dims = {rows, columns}});
    grd_graph_param(s.graph, "hidden", "bias",
                    (grd_param){.role = GRD_BIAS, .init = init, .rank = 1, .dims = {rows}});
    grd_graph_param(s.graph, "out", "weight",
                    (grd_param){.init = init, .rank = 2, .dims = {1, rows}});
    if (more) s.options = *more;
    MUST(grd_graph_finish(s.graph, device, 0, &error) &&
         grd_optimizer_parse_trusted(&s.options.spec, text, &error));
    s.optimizer = grd_optimizer_create(device, &s.options, s.graph, &error);
    MUST(s.optimizer);
    return s;
}

void free_subject(const subject *s) {
    grd_optimizer_free(s->optimizer);
    grd_graph_free(s->graph);
}

static size_t flat_position(const subject *s, size_t i) {
    const grd_param *param = grd_graph_params(s->graph);
    for (; i >= param->size; param = param->next) i -= param->size;
    return param->offset + grd_param_position(param, i);
}

float *value_at(const subject *s, size_t i) {
    return grd_graph_flat(s->graph).values + flat_position(s, i);
}
float *grad_at(const subject *s, size_t i) {
    return grd_graph_flat(s->graph).grads + flat_position(s, i);
}

typedef struct {
    const subject *subject;
    const double *fixed;
    int count;
    double curvature;
} bowl;

static double differentiate(void *context) {
    const bowl *b = context;
    double loss = 0;
    for (int i = 0; i < b->subject->size; i++) {
        const double p = *value_at(b->subject, i);
        *grad_at(b->subject, i) = i < b->count ? (float)(b->fixed[i] + b->curvature * p) : 0;
        if (i < b->count) loss += (b->fixed[i] + b->curvature * p / 2) * p;
    }
    return loss;
}

void step_on(const subject *s, double factor, const double *fixed, int count, double curvature) {
    grd_optimizer_step(s->optimizer, factor,
                       &(grd_objective){differentiate, &(bowl){s, fixed, count, curvature}});
}

void assert_tracks(const subject *s, int count, const double *start, const double *expected,
                   int t) {
    double miss = 0, change = 0, norm = 0;
    for (int i = 0; i < count; i++) {
        miss += pow(*value_at(s, i) - expected[i], 2);
        change += pow(expected[i] - start[i], 2);
        norm += pow(expected[i], 2);
    }
    const double allowed = 1e-5 * sqrt(change) + 0x1p-24 * sqrt(t * norm);
    if (!(sqrt(miss) <= allowed))
        FAIL("%s misses by %g at step %d; the limit is %g", s->options.spec.name, sqrt(miss), t,
             allowed);
}
