// Defines a residual network, watches a gradient as it trains, and saves the weights for PyTorch
// (see load_weights.py):  residual DATA WEIGHTS
#include <gradus/gradus.h>

#include <math.h>
#include <stdio.h>

static grd_tensor *conv_norm(grd_tensor *x, const char *name, int channels) {
    const grd_conv_options conv = {channels, .size = 3, .padding = 1, .init = grd_init_he};
    x = grd_conv_layer(x, grd_layer_name("%s.conv", name).text, conv);
    return grd_norm_layer(x, grd_layer_name("%s.norm", name).text);
}

static grd_tensor *network(grd_tensor *x, int classes, const void *context) {
    const int width = *(const int *)context;
    x = grd_relu(conv_norm(x, "stem", width));
    for (int i = 0; i < 3; i++) {
        x = grd_pool_layer(x);
        grd_tensor *y = grd_relu(conv_norm(x, grd_layer_name("blocks.%d.first", i).text, width));
        y = conv_norm(y, grd_layer_name("blocks.%d.second", i).text, width);
        x = grd_relu(grd_add(x, y));
    }
    return grd_linear_layer(grd_adaptive_avg_pool(x, 1), "head", classes, NULL);
}

static double gradient_norm(const grd_param *param) {
    double sum = 0;
    for (size_t i = 0; i < param->size; i++) sum += param->grad[i] * param->grad[i];
    return sqrt(sum);
}

// One epoch. Each step comes in two halves, with the gradients in plain sight between them.
static bool train(grd_learner *learner, grd_loader *loader, grd_error *error) {
    const grd_param *stem = grd_graph_find(grd_learner_graph(learner), "stem.conv.weight");
    grd_batch batch;
    for (int step = 0; grd_loader_next(loader, &batch); step++) {
        grd_score score = {0};
        if (!grd_learner_differentiate(learner, batch, &score, error)) return false;
        if (step % 100 == 0)
            printf("step %3d: loss %.3f, the stem's gradient %.3f\n", step, grd_mean_loss(score),
                   gradient_norm(stem));
        if (!grd_learner_update(learner, error)) return false;
    }
    return true;
}

int main(int argc, char **argv) {
    grd_error error = {GRD_BAD_USAGE, "usage: residual DATA WEIGHTS"};
    const grd_loader_options batches = {.batch_size = 32, .augment = "crop"};
    grd_dataset *data = argc == 3 ? grd_dataset_open(argv[1], NULL, &error) : NULL;
    grd_loader *loader = data ? grd_loader_create(data, &batches, &error) : NULL;

    const int width = 32;
    const grd_learner_options options = {.network = network,
                                         .context = &width,
                                         .loader = loader,
                                         .optimizer = "sgdf:lr=0.2",
                                         .schedule = "cosine:warmup=5%",
                                         .epochs = 1};
    grd_learner *learner = loader ? grd_learner_create(&options, &error) : NULL;
    grd_score test = {0};
    const bool done =
        learner && train(learner, loader, &error) &&
        grd_learner_evaluate(learner, grd_batch_of_images(&data->test), &test, &error) &&
        grd_learner_save(learner, argv[2], &error);
    if (done)
        printf("test accuracy %.2f%%\n", grd_accuracy(test));
    else
        fprintf(stderr, "%s\n", error.message);
    grd_learner_free(learner);
    grd_loader_free(loader);
    grd_dataset_free(data);
    return !done;
}
