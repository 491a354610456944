// An op with a backward pass of its own: PReLU, whose slopes below zero are learned. It trains on
// plain floats, to tell the inside of a circle from the outside.
#include <gradus/gradus.h>

#include <stdio.h>

// Tensors are channels-last, so value i is in channel i % channels.
static void forward(const grd_op_sample *s) {
    const float *x = s->in[0], *slopes = s->params[0];
    for (size_t i = 0; i < grd_shape_size(s->out_shape); i++)
        s->out[i] = x[i] > 0 ? x[i] : slopes[i % s->out_shape.channels] * x[i];
}

static void backward(const grd_op_sample *s) {
    const float *x = s->in[0], *slopes = s->params[0];
    for (size_t i = 0; i < grd_shape_size(s->out_shape); i++) {
        const size_t c = i % s->out_shape.channels;
        s->in_grads[0][i] = s->out_grad[i] * (x[i] > 0 ? 1 : slopes[c]);
        s->param_grads[0][c] += s->out_grad[i] * (x[i] > 0 ? 0 : x[i]);
    }
}

static grd_tensor *prelu(grd_tensor *x, const char *name) {
    if (!x) return NULL; // the graph has failed, and will say why
    const grd_param like = {
        .role = GRD_NORM, .init.scale = 0.25F, .rank = 1, .dims = {grd_tensor_shape(x).channels}};
    grd_param *slopes = grd_graph_param(grd_tensor_graph(x), name, "weight", like);
    return grd_custom(
        (grd_custom_op){"prelu", forward, backward, .inputs = {x}, .params = {slopes}});
}

static grd_tensor *network(grd_tensor *x, int classes, const void *context) {
    (void)context;
    x = prelu(grd_linear_layer(x, "hidden", 16, NULL), "prelu");
    return grd_linear_layer(x, "head", classes, NULL);
}

int main(void) {
    enum { TRAIN = 1000, ALL = 2000 };
    static float points[ALL][2];
    static int inside[ALL];
    for (int i = 0; i < ALL; i++) {
        const grd_key key = grd_key_for(i, "points");
        const float x = points[i][0] = grd_random_normal(key, 0);
        const float y = points[i][1] = grd_random_normal(key, 1);
        inside[i] = x * x + y * y < 1.4F;
    }
    const grd_batch all = grd_batch_of_floats((const float *)points, inside, ALL);

    grd_error error;
    const grd_learner_options options = {.network = network,
                                         .input = {2, 1, 1},
                                         .classes = 2,
                                         .batch_size = TRAIN,
                                         .optimizer = "adam:lr=0.05",
                                         .steps = 200};
    grd_learner *learner = grd_learner_create(&options, &error);
    bool done = learner;
    for (int step = 0; done && step < options.steps; step++)
        done = grd_learner_step(learner, grd_batch_part(all, 0, TRAIN), NULL, &error);
    grd_score test = {0};
    done = done && grd_learner_evaluate(learner, grd_batch_part(all, TRAIN, ALL), &test, &error);
    if (done)
        printf("the first slope went from 0.25 to %.2f\ntest accuracy %.2f%%\n",
               grd_graph_find(grd_learner_graph(learner), "prelu.weight")->value[0],
               grd_accuracy(test));
    else
        fprintf(stderr, "%s\n", error.message);
    grd_learner_free(learner);
    return !done;
}
