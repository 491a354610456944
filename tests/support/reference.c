#include "tests/support/reference.h"

#include "tests/support/support.h"

#include <math.h>

// One op, run one way.
typedef struct {
    const reference *r;
    const grd_tensor *node;
    bool backward;
    grd_shape in_shape;
    reference_array in, second, out;
} visit;

typedef struct {
    int n, y, x, c;
} place;

static size_t index_of(grd_shape s, int n, int y, int x, int c) {
    return (((size_t)n * s.height + y) * s.width + x) * s.channels + c;
}

static place place_of(grd_shape s, size_t i) {
    const size_t pixel = i / s.channels;
    return (place){(int)(pixel / s.width / s.height), (int)(pixel / s.width % s.height),
                   (int)(pixel % s.width), (int)(i % s.channels)};
}

static size_t param_at(const visit *v, int param, size_t index) {
    return v->node->params[param]->offset + index;
}

// out[o] += factor * from[i], or that term's share of the gradient.
static void join(const visit *v, size_t o, double factor, reference_array from, size_t i) {
    if (v->backward)
        from.grads[i] += factor * v->out.grads[o];
    else
        v->out.values[o] += factor * from.values[i];
}

static bool inside(grd_shape s, int y, int x) {
    return y >= 0 && y < s.height && x >= 0 && x < s.width;
}

static void conv(const visit *v, size_t o, place p) {
    const grd_axis y = v->node->y, x = v->node->x;
    const reference_array params = v->r->params;
    if (v->node->params[1]) join(v, o, 1, params, param_at(v, 1, p.c));
    for (int tap = 0; tap < y.size * x.size; tap++) {
        const int in_y = p.y * y.stride - y.padding + tap / x.size,
                  in_x = p.x * x.stride - x.padding + tap % x.size;
        for (int c = 0; inside(v->in_shape, in_y, in_x) && c < v->in_shape.channels; c++) {
            const size_t i = index_of(v->in_shape, p.n, in_y, in_x, c);
            const size_t w = param_at(
                v, 0, ((size_t)tap * v->in_shape.channels + c) * v->node->shape.channels + p.c);
            join(v, o, params.values[w], v->in, i);
            if (v->backward) join(v, o, v->in.values[i], params, w);
        }
    }
}

static void relu(const visit *v, size_t o, place) { join(v, o, v->in.values[o] > 0, v->in, o); }

static void gelu(const visit *v, size_t o, place) {
    const double x = v->in.values[o], below = erfc(-x / sqrt(2)) / 2;
    join(v, o, v->backward ? below + x * exp(-x * x / 2) / sqrt(2 * M_PI) : below, v->in, o);
}

static void add(const visit *v, size_t o, place) {
    join(v, o, 1, v->in, o);
    join(v, o, 1, v->second, o);
}

// The op of weighted_product, in trial.c.
static void custom(const visit *v, size_t o, place p) {
    const size_t w = param_at(v, 0, p.c);
    const double a = v->in.values[o], b = v->second.values[o], weight = v->r->params.values[w];
    join(v, o, weight * b, v->in, o);
    if (v->backward) join(v, o, weight * a, v->second, o);
    if (v->backward) join(v, o, a * b, v->r->params, w);
}

static void dropout(const visit *v, size_t o, place p) {
    const grd_key key = grd_key_at(grd_key_at(v->r->key, v->node->id), p.n);
    const float rate = v->r->training ? v->node->settings[0] : 0;
    const bool kept = grd_random_uniform(key, o % grd_shape_size(v->in_shape)) >= rate;
    join(v, o, kept / (1.0 - rate), v->in, o);
}

static void shortcut(const visit *v, size_t o, place p) {
    const int stride = v->node->x.stride,
              c = p.c - (v->node->shape.channels - v->in_shape.channels) / 2;
    if (c >= 0 && c < v->in_shape.channels)
        join(v, o, 1, v->in, index_of(v->in_shape, p.n, p.y * stride, p.x * stride, c));
}

static void max_pool(const visit *v, size_t o, place p) {
    const grd_axis a = v->node->x;
    size_t best = SIZE_MAX;
    for (int tap = 0; tap < a.size * a.size; tap++) {
        const int y = p.y * a.stride - a.padding + tap / a.size,
                  x = p.x * a.stride - a.padding + tap % a.size;
        if (!inside(v->in_shape, y, x)) continue;
        const size_t i = index_of(v->in_shape, p.n, y, x, p.c);
        if (best == SIZE_MAX || v->in.values[i] > v->in.values[best]) best = i;
    }
    join(v, o, 1, v->in, best);
}

static void concat(const visit *v, size_t o, place p) {
    const int first = v->in_shape.channels;
    if (p.c < first)
        join(v, o, 1, v->in, index_of(v->in_shape, p.n, p.y, p.x, p.c));
    else
        join(v, o, 1, v->second, index_of(v->node->inputs[1]->shape, p.n, p.y, p.x, p.c - first));
}

static int window_begin(grd_axis a, int out) {
    return a.size ? out * a.stride : (int)floor((double)out * a.in / a.out);
}
static int window_end(grd_axis a, int out) {
    return a.size ? out * a.stride + a.size : (int)ceil((out + 1.0) * a.in / a.out);
}

static void avg_pool(const visit *v, size_t o, place p) {
    const int top = window_begin(v->node->y, p.y), bottom = window_end(v->node->y, p.y);
    const int left = window_begin(v->node->x, p.x), right = window_end(v->node->x, p.x);
    for (int y = top; y < bottom; y++)
        for (int x = left; x < right; x++)
            join(v, o, 1.0 / ((bottom - top) * (right - left)), v->in,
                 index_of(v->in_shape, p.n, y, x, p.c));
}

static void cross_entropy(const visit *v, size_t o, place) {
    const int classes = v->in_shape.channels;
    const double smoothing = v->node->settings[0], *logits = v->in.values + o * classes;
    double sum = 0;
    for (int c = 0; c < classes; c++) sum += exp(logits[c]);
    for (int c = 0; c < classes; c++) {
        const double target =
            smoothing / classes + (c == (int)v->second.values[o]) * (1 - smoothing);
        if (v->backward)
            join(v, o, exp(logits[c]) / sum - target, v->in, o * classes + c);
        else
            v->out.values[o] -= target * (logits[c] - log(sum));
    }
}

// A channel's first element stands for all of it.
static void batch_norm(const visit *v, size_t c, place p) {
    enum { WEIGHT, BIAS, MEAN, VARIANCE, TRACKED };
    const size_t channels = v->in_shape.channels, count = v->in.count, pixels = count / channels;
    if (c != (size_t)p.c) return;
    double *params = v->r->params.values, *grads = v->r->params.grads;
    double *running_mean = &params[param_at(v, MEAN, c)],
           *running_variance = &params[param_at(v, VARIANCE, c)];
    const double n = (double)pixels, *x = v->in.values, *g = v->out.grads,
                 momentum = v->node->settings[1];
    double mean = *running_mean, variance = *running_variance;
    if (v->r->training) {
        mean = variance = 0;
        for (size_t i = c; i < count; i += channels) mean += x[i] / n;
        for (size_t i = c; i < count; i += channels) variance += (x[i] - mean) * (x[i] - mean) / n;
    }
    const double deviation = sqrt(variance + v->node->settings[0]),
                 weight = params[param_at(v, WEIGHT, c)];
    if (!v->backward) {
        for (size_t i = c; i < count; i += channels)
            v->out.values[i] = (x[i] - mean) / deviation * weight + params[param_at(v, BIAS, c)];
        if (!v->r->training) return;
        *running_mean += momentum * (mean - *running_mean);
        *running_variance += momentum * (variance * n / (n - 1) - *running_variance);
        params[param_at(v, TRACKED, 0)] += c == 0;
        return;
    }
    double sum = 0, sum_against = 0;
    for (size_t i = c; i < count; i += channels) {
        sum += g[i];
        sum_against += g[i] * (x[i] - mean) / deviation;
    }
    grads[param_at(v, WEIGHT, c)] += sum_against;
    grads[param_at(v, BIAS, c)] += sum;
    for (size_t i = c; i < count; i += channels)
        v->in.grads[i] +=
            weight / deviation * (g[i] - sum / n - (x[i] - mean) / deviation * sum_against / n);
}

static const struct {
    const char *name;
    void (*element)(const visit *v, size_t o, place p);
} ops[] = {{"conv", conv},
           {"linear", conv},
           {"relu", relu},
           {"gelu", gelu},
           {"add", add},
           {"custom", custom},
           {"concat", concat},
           {"dropout", dropout},
           {"shortcut", shortcut},
           {"max-pool", max_pool},
           {"avg-pool", avg_pool},
           {"cross-entropy", cross_entropy},
           {"batch-norm", batch_norm}};

static void run_node(const reference *r, int id, bool backward) {
    const grd_tensor *node = grd_graph_tensor(r->output->graph, id);
    if (!node->op) return;
    const grd_tensor *second = node->inputs[1] ? node->inputs[1] : node->inputs[0];
    const visit v = {r,
                     node,
                     backward,
                     node->inputs[0]->shape,
                     r->tensors[node->inputs[0]->id],
                     r->tensors[second->id],
                     r->tensors[id]};
    if (!backward) memset(v.out.values, 0, sizeof(double) * v.out.count);
    int op = 0;
    while (strcmp(ops[op].name, node->op->name) != 0)
        if (++op == GRD_COUNT(ops)) FAIL("%s has no reference", node->op->name);
    for (size_t o = 0; o < v.out.count; o++) ops[op].element(&v, o, place_of(node->shape, o));
}

void reference_forward(reference *r) {
    for (int id = 0; id <= r->output->id; id++) run_node(r, id, false);
}

void reference_backward(reference *r) {
    for (int id = r->output->id; id >= 0; id--) run_node(r, id, true);
}

static reference_array make_array(size_t count) {
    return (reference_array){count, allocate(count, sizeof(double)),
                             allocate(count, sizeof(double))};
}

reference reference_create(const grd_tensor *output, int batch, bool training, grd_key key) {
    reference r = {output, batch, training, .key = key};
    assert_true(output->id < MAX_REFERENCE_TENSORS);
    for (int id = 0; id <= output->id; id++)
        r.tensors[id] =
            make_array(grd_shape_size(grd_graph_tensor(output->graph, id)->shape) * batch);
    size_t floats = 0;
    for (const grd_param *p = grd_graph_params(output->graph); p; p = p->next)
        floats = grd_larger(floats, p->offset + p->size);
    r.params = make_array(floats);
    for (const grd_param *p = grd_graph_params(output->graph); p; p = p->next)
        for (size_t i = 0; i < p->size; i++) r.params.values[p->offset + i] = p->value[i];
    return r;
}

void reference_free(reference *r) {
    for (int id = 0; id <= r->output->id; id++) {
        free(r->tensors[id].values);
        free(r->tensors[id].grads);
    }
    free(r->params.values);
    free(r->params.grads);
}
