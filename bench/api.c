// `gradus train`'s steps through the shared library, for pairs.py:  api DATA MODEL AUGMENT STEPS
#include <gradus/gradus.h>

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

int main(int argc, char **argv) {
    grd_error error = {GRD_BAD_USAGE, "usage: api DATA MODEL AUGMENT STEPS"};
    grd_dataset *data = argc == 5 ? grd_dataset_open(argv[1], NULL, &error) : NULL;
    grd_loader *loader =
        data ? grd_loader_create(data, &(grd_loader_options){.augment = argv[3]}, &error) : NULL;
    const int64_t steps = loader ? strtol(argv[4], NULL, 10) : 0;
    grd_learner *learner =
        loader ? grd_learner_create(
                     &(grd_learner_options){argv[2], .loader = loader, .steps = steps}, &error)
               : NULL;
    bool done = learner;
    grd_score score = {};
    const double start = now();
    grd_batch batch;
    for (int64_t step = 0; done && step < steps; step++) {
        if (!grd_loader_next(loader, &batch)) grd_loader_next(loader, &batch);
        done = grd_learner_step(learner, batch, &score, &error);
    }
    if (done)
        printf("{\"images_per_second\": %.1f}\n", (double)score.images / (now() - start));
    else
        fprintf(stderr, "%s\n", error.message);
    grd_learner_free(learner);
    grd_loader_free(loader);
    grd_dataset_free(data);
    return !done;
}
