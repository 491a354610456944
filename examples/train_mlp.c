// Trains a small network on MNIST:  train_mlp FOLDER
#include <gradus/gradus.h>

#include <stdio.h>
#include <stdlib.h>

static grd_error error;
static void check(bool ok) {
    if (ok) return;
    fprintf(stderr, "%s\n", error.message);
    exit(EXIT_FAILURE);
}

static grd_tensor *mlp(grd_tensor *x, int classes, const void *context) {
    (void)context;
    x = grd_relu(grd_linear_layer(x, "fc1", 512, NULL));
    x = grd_relu(grd_linear_layer(x, "fc2", 256, NULL));
    return grd_linear_layer(x, "fc3", classes, NULL);
}

int main(int argc, char **argv) {
    grd_dataset *data = grd_dataset_open(argc > 1 ? argv[1] : "mnist", NULL, &error);
    grd_loader *loader = data ? grd_loader_create(data, NULL, &error) : NULL;
    check(loader);
    const grd_learner_options options = {
        .network = mlp, .loader = loader, .optimizer = "adam:lr=0.001", .epochs = 3};
    grd_learner *learner = grd_learner_create(&options, &error);
    check(learner);

    for (int epoch = 1; epoch <= options.epochs; epoch++) {
        grd_score train = {0};
        for (grd_batch batch; grd_loader_next(loader, &batch);)
            check(grd_learner_step(learner, batch, &train, &error));
        printf("epoch %d: loss %.4f\n", epoch, grd_mean_loss(train));
    }
    grd_score test = {0};
    check(grd_learner_evaluate(learner, grd_batch_of_images(&data->test), &test, &error));
    printf("test accuracy %.2f%%\n", grd_accuracy(test));
    grd_learner_free(learner);
    grd_loader_free(loader);
    grd_dataset_free(data);
}
