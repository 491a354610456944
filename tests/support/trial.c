#include "tests/support/trial.h"

#include <math.h>
#include <zlib.h>

static const double tolerances[] = {[GRD_FP32] = 2e-5, [GRD_BF16] = 1e-2};
enum { PLAN_SEED = 7, PLAN_STEP = 3 };

int roll_channels(dice *d) {
    return PICK(d, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 24, 31, 32, 33, 48, 63, 64, 65);
}

static void multiply(const grd_op_sample *s) {
    for (size_t i = 0; i < grd_shape_size(s->out_shape); i++)
        s->out[i] += s->in[0][i] * s->in[1][i] * s->params[0][i % s->out_shape.channels];
}

static void multiply_back(const grd_op_sample *s) {
    for (size_t i = 0; i < grd_shape_size(s->out_shape); i++) {
        const size_t c = i % s->out_shape.channels;
        s->in_grads[0][i] += s->out_grad[i] * s->in[1][i] * s->params[0][c];
        s->in_grads[1][i] += s->out_grad[i] * s->in[0][i] * s->params[0][c];
        s->param_grads[0][c] += s->out_grad[i] * s->in[0][i] * s->in[1][i];
    }
}

grd_tensor *weighted_product(grd_tensor *a, grd_tensor *b) {
    const grd_param like = {
        .init = {grd_random_normal, .scale = 1}, .rank = 1, .dims = {a->shape.channels}};
    grd_param *weight =
        grd_graph_param(a->graph, grd_layer_name("product%d", a->id).text, "weight", like);
    return grd_custom(
        (grd_custom_op){"product", multiply, multiply_back, .inputs = {a, b}, .params = {weight}});
}

typedef struct {
    const graph_family *family;
    int seed, batch, max_batch;
    grd_graph *graph;
    const grd_tensor *output;
    reference start, result; // before and after the passes
} trial;

static reference make_start(const trial *t, bool training) {
    const grd_key key = grd_key_for(t->seed, "values");
    reference r = reference_create(t->output, t->batch, training,
                                   grd_key_at(grd_key_for(PLAN_SEED, "ops"), PLAN_STEP));
    for (int id = 0; id <= t->output->id; id++) {
        const grd_tensor *node = grd_graph_tensor(t->graph, id);
        const reference_array a = r.tensors[id];
        for (size_t i = 0; i < a.count; i++) {
            const float draw = grd_random_normal(grd_key_at(key, id), i);
            if (!node->op) a.values[i] = draw + 0.25F;
            if (node == t->output) a.grads[i] = draw;
        }
        if (!node->op || strcmp(node->op->name, "cross-entropy") != 0) continue;
        for (int i = 0; i < t->batch; i++)
            r.tensors[node->inputs[1]->id].values[i] =
                grd_random_below(key, i, node->inputs[0]->shape.channels);
    }
    return r;
}

// Ones and zeros would hide a forgotten factor or term.
static void unsettle_norms(grd_graph *graph, int seed) {
    for (grd_param *p = grd_graph_params(graph); p; p = p->next)
        for (size_t i = 0; (p->role == GRD_NORM || p->role == GRD_STATISTIC) && i < p->size; i++)
            p->value[i] += grd_random_uniform(grd_key_for(seed, p->name), i) - 0.5F;
}

// ---- Finite differences ----

static double direction(const trial *t, size_t i) {
    return grd_random_normal(grd_key_for(t->seed, "direction"), i);
}

// An input, or with id = -1 the parameters.
static reference_array array_of(const reference *r, int id) {
    return id < 0 ? r->params : r->tensors[id];
}

static reference run_moved(const trial *t, int id, double distance) {
    reference r = make_start(t, true);
    const reference_array moved = array_of(&r, id);
    for (size_t i = 0; i < moved.count; i++) moved.values[i] += distance * direction(t, i);
    reference_forward(&r);
    return r;
}

static double measured_slope(const trial *t, int id, double step) {
    reference ahead = run_moved(t, id, step), behind = run_moved(t, id, -step);
    const reference_array a = ahead.tensors[t->output->id], b = behind.tensors[t->output->id];
    double slope = 0;
    for (size_t i = 0; i < a.count; i++)
        slope += (a.values[i] - b.values[i]) / (2 * step) * a.grads[i];
    reference_free(&ahead);
    reference_free(&behind);
    return slope;
}

static void check_finite_differences(const trial *t) {
    for (int id = -1; id < t->output->id; id++) {
        if (id >= 0 &&
            (grd_graph_tensor(t->graph, id)->op || !grd_graph_tensor(t->graph, id)->differentiable))
            continue;
        double slope = 0;
        const reference_array known = array_of(&t->result, id);
        for (size_t i = 0; i < known.count; i++) slope += known.grads[i] * direction(t, i);
        // A long step can pass a ReLU's corner, and a short one drowns in a large tensor's
        // rounding.
        const double allowed = 1e-5 * (1 + fabs(slope));
        double measured = measured_slope(t, id, 1e-5);
        if (fabs(measured - slope) > allowed) measured = measured_slope(t, id, 1e-8);
        if (!(fabs(measured - slope) <= allowed))
            FAIL("%s, seed %d: the reference's slope is %.9g, not %.9g", t->family->name, t->seed,
                 slope, measured);
    }
}

// ---- Plans ----

typedef struct {
    const trial *trial;
    const grd_device *device;
    bool unfused;
    uLong bits; // a checksum of all results
} comparison;

static void compare(comparison *c, const char *what, const float *values, const double *expected,
                    size_t count) {
    MUST(grd_device_check(c->device, &error));
    const double miss = relative_error(values, expected, count);
    if (!(miss <= tolerances[c->trial->family->precision]))
        FAIL("%s, seed %d, %s, %s, %s: %s is off by %.3g", c->trial->family->name, c->trial->seed,
             c->device->gpu ? "cuda" : grd_isa_name(c->device->isa),
             c->trial->start.training ? "training" : "evaluation", c->unfused ? "unfused" : "fused",
             what, miss);
    c->bits = crc32_z(c->bits, (const Bytef *)values, sizeof(float) * count);
}

static void narrow(float *to, const double *from, size_t count) {
    for (size_t i = 0; i < count; i++) to[i] = (float)from[i];
}

static void restore_params(const trial *t) {
    for (grd_param *p = grd_graph_params(t->graph); p; p = p->next) {
        narrow(p->value, t->start.params.values + p->offset, p->size);
        for (size_t i = 0; p->grad && i < p->size; i++)
            p->grad[i] = NAN; // a pass must overwrite it
    }
}

static void compare_backward(comparison *c, grd_plan *plan) {
    const trial *t = c->trial;
    const reference_array seed = t->start.tensors[t->output->id];
    narrow(grd_plan_gradient(plan, t->output), seed.grads, seed.count);
    grd_plan_backward(plan);
    for (int id = 0; id < t->output->id; id++) {
        const grd_tensor *node = grd_graph_tensor(t->graph, id);
        if (node->op || !node->differentiable) continue;
        compare(c, "an input's gradient", grd_plan_gradient(plan, node),
                t->result.tensors[id].grads, t->result.tensors[id].count);
    }
    for (const grd_param *p = grd_graph_params(t->graph); p; p = p->next)
        if (!p->frozen)
            compare(c, p->name, p->grad ? p->grad : p->value,
                    (p->grad ? t->result.params.grads : t->result.params.values) + p->offset,
                    p->size);
}

static uLong check_plan(const trial *t, const grd_device *device, bool unfused) {
    const grd_plan_options options = {t->max_batch, t->start.training, unfused, PLAN_SEED,
                                      t->family->precision};
    grd_plan *plan = grd_plan_create(device, &t->output, 1, options, &error);
    MUST(plan);
    comparison c = {t, device, unfused, 0};
    for (int round = 0; round < 2; round++) { // the second meets what the first left in memory
        restore_params(t);
        for (int id = 0; id < t->output->id; id++) {
            const grd_tensor *node = grd_graph_tensor(t->graph, id);
            if (!node->op)
                narrow(grd_plan_values(plan, node), t->start.tensors[id].values,
                       t->start.tensors[id].count);
        }
        grd_plan_forward(plan, t->batch, PLAN_STEP);
        const reference_array out = t->result.tensors[t->output->id];
        compare(&c, "the output", grd_plan_values(plan, t->output), out.values, out.count);
        if (options.training) compare_backward(&c, plan);
    }
    restore_params(t);
    grd_plan_free(plan);
    return c.bits;
}

static void check_mode(trial *t, bool training) {
    t->start = make_start(t, training);
    t->result = make_start(t, training);
    reference_forward(&t->result);
    if (training) reference_backward(&t->result);
    if (training) check_finite_differences(t);
    grd_device one, three;
    for (int isa = 0; isa < GRD_ISA_COUNT; isa++) {
        if (!device_for(isa, 1, &one) || !device_for(isa, 3, &three) ||
            grd_device_precision(&one, t->family->precision) != t->family->precision)
            continue;
        check_plan(t, &one, true);
        if (check_plan(t, &one, false) != check_plan(t, &three, false))
            FAIL("%s, seed %d, %s: the result depends on the threads", t->family->name, t->seed,
                 grd_isa_name(one.isa));
    }
    reference_free(&t->start);
    reference_free(&t->result);
}

void check_family(void **state) {
    const graph_family *family = *state;
    const grd_device device = best_device();
    for (int seed = 0; seed < family->seeds; seed++) {
        dice d = {grd_key_for(seed, family->name), 0};
        trial t = {family, seed, roll(&d, 2, 5), .graph = grd_graph_create(&error)};
        t.output = family->build(t.graph, &d, &t.batch);
        t.max_batch = t.batch + PICK(&d, 0, 0, 1, 40);
        MUST(grd_graph_finish(t.graph, &device, seed, &error));
        unsettle_norms(t.graph, seed);
        check_mode(&t, true);
        check_mode(&t, false);
        grd_graph_free(t.graph);
    }
}
