// Softmax cross-entropy against a target that has `smoothing` of its mass spread over all classes.
#include "src/op.h"

#include <math.h>

enum { LOGITS, LABELS };
enum { SMOOTHING };

typedef struct {
    int classes, label;
    const float *logits;
    float largest;
    double others; // the sum of exp(logit - largest), less the largest's own 1
    double smoothing;
} sample;

static float read_number(const grd_row *row, const grd_source *source) {
    grd_read_row(row, source, row->call->node->shape, 0, row->spare[1]);
    return row->spare[1][0];
}

static sample read_sample(const grd_row *row) {
    const grd_call *call = row->call;
    const grd_shape shape = call->node->inputs[LOGITS]->shape;
    grd_read_row(row, &call->in[LOGITS], shape, 0, row->spare[0]);
    sample s = {.classes = shape.channels,
                .label = (int)read_number(row, &call->in[LABELS]),
                .logits = row->spare[0],
                .smoothing = call->node->settings[SMOOTHING]};
    int top = 0;
    for (int c = 1; c < s.classes; c++)
        if (s.logits[c] > s.logits[top]) top = c;
    s.largest = s.logits[top];
    for (int c = 0; c < s.classes; c++)
        if (c != top) s.others += expf(s.logits[c] - s.largest);
    return s;
}

static double target(const sample *s, int c) {
    return s->smoothing / s->classes + (c == s->label ? 1 - s->smoothing : 0);
}

static void forward_row(const grd_row *row) {
    const sample s = read_sample(row);
    double loss = log1p(s.others);
    for (int c = 0; c < s.classes; c++) loss += target(&s, c) * (s.largest - s.logits[c]);
    row->values[0] = s.label >= 0 && s.label < s.classes ? (float)loss : NAN;
}

static void backward_row(const grd_row *row) {
    const sample s = read_sample(row);
    const double grad = read_number(row, &row->call->out_grad);
    for (int c = 0; c < s.classes; c++) {
        const double probability = expf(s.logits[c] - s.largest) / (1 + s.others);
        row->values[c] = (float)(grad * (probability - target(&s, c)));
    }
}

static const grd_op op = {
    .name = "cross-entropy", .traits = GRD_REREADS, GRD_BY_ROWS(forward_row, backward_row)};

grd_tensor *grd_cross_entropy(grd_tensor *logits, grd_tensor *labels, float smoothing) {
    if (!grd_usable(logits) || !grd_usable(labels)) return NULL;
    if (logits->shape.height * logits->shape.width != 1 || grd_shape_size(labels->shape) != 1 ||
        labels->differentiable)
        return grd_graph_refuse(logits->graph, "cross-entropy: each sample needs one vector of "
                                               "logits and one constant label");
    if (!(smoothing >= 0 && smoothing <= 1))
        return grd_graph_refuse(logits->graph, "cross-entropy: the smoothing %g is outside [0, 1]",
                                smoothing);
    return grd_graph_add((grd_tensor){
        .op = &op, .inputs = {logits, labels}, .shape = {1, 1, 1}, .settings = {smoothing}});
}
