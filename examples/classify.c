// Classifies image files with a run folder or its weights:  classify RUN IMAGE...
#include <gradus/gradus.h>

#include <math.h>
#include <stdio.h>

int main(int argc, char **argv) {
    grd_error error = {GRD_BAD_USAGE, "usage: classify RUN IMAGE..."};
    const grd_classifier_options options = {.batch_size = 1};
    grd_classifier *classifier = argc > 2 ? grd_classifier_open(argv[1], &options, &error) : NULL;
    bool done = classifier;
    for (int i = 2; done && i < argc; i++) {
        static float logits[GRD_MAX_CLASSES];
        done = grd_classify_file(classifier, argv[i], logits, &error);
        const int classes = grd_classifier_classes(classifier);
        const int best = grd_best_class(logits, classes);
        if (done)
            printf("%s\t%s\t%.1f%%\n", argv[i], grd_class_name(classifier, best),
                   100 * exp(logits[best] - grd_softmax(logits, classes, NULL)));
    }
    if (!done) fprintf(stderr, "%s\n", error.message);
    grd_classifier_free(classifier);
    return !done;
}
