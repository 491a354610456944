// An optimizer within a program: AdaGrad, in a race with two built-in ones. For the command line,
// see rmsprop.c.  custom_optimizer DATA
#include <gradus/gradus.h>
#include <gradus/rule.h>

#include <stdio.h>

// For one value. Gradus adds the decay, and runs it on every thread and vector lane.
static inline void adapt(const void *lr, grd_element *e) {
    e->state[0] += e->g * e->g;
    e->change = *(const float *)lr * e->g / (sqrtf(e->state[0]) + 1e-10F);
}
GRD_UPDATE(update, adapt, float, 1);

static void step(const grd_step *s) { grd_sweep_run(s, &update, &(float){(float)s->lr}); }

static const grd_rule adagrad = {
    .kind = {"adagrad", "divides by the root of all squared gradients", NULL, "lr=0.01"},
    .states = 1,
    .step = step};

// Every optimizer gets the same first weights and the same batches.
static bool race(const char *optimizer, const grd_dataset *data, grd_error *error) {
    grd_loader *loader = grd_loader_create(data, &(grd_loader_options){.batch_size = 32}, error);
    const grd_learner_options options = {
        .model = "mlp", .loader = loader, .optimizer = optimizer, .rule = &adagrad, .epochs = 1};
    grd_learner *learner = loader ? grd_learner_create(&options, error) : NULL;
    bool done = learner;
    for (grd_batch batch; done && grd_loader_next(loader, &batch);)
        done = grd_learner_step(learner, batch, NULL, error);
    grd_score test = {0};
    done = done && grd_learner_evaluate(learner, grd_batch_of_images(&data->test), &test, error);
    if (done) printf("%-16s %.2f%%\n", optimizer, grd_accuracy(test));
    grd_learner_free(learner);
    grd_loader_free(loader);
    return done;
}

int main(int argc, char **argv) {
    grd_error error;
    grd_dataset *data = grd_dataset_open(argc > 1 ? argv[1] : "mnist", NULL, &error);
    const bool done = data && race("adam", data, &error) && race("optema-v", data, &error) &&
                      race("adagrad:lr=0.02", data, &error);
    if (!done) fprintf(stderr, "%s\n", error.message);
    grd_dataset_free(data);
    return !done;
}
