// gradus predict
#include "apps/command.h"
#include "datasets/picture.h"
#include "train/classifier.h"

#include <stdlib.h>

// A batch of files at a time, so that memory does not grow with their number.
typedef struct {
    const grd_classifier *classifier;
    bool json;
    grd_tree files; // with whole paths
    int first;      // of the batch
    grd_images batch;
    const char **causes;
    double *probabilities;
    int printed, failures;
} predictor;

static bool add_files(predictor *p, const char *path, grd_error *error) {
    grd_tree tree = {.count = 0};
    const bool is_folder = grd_is_folder(path);
    const int before = p->files.count;
    bool added = grd_tree_list(&tree, path, GRD_MAX_DEPTH, error);
    grd_shape shape;
    for (const grd_member *m = tree.members; added && m && m < tree.members + tree.count; m++)
        if (!is_folder || grd_is_picture_name(m->path) ||
            (grd_may_be_picture(m->path) && !grd_picture_measure(&tree, m, &shape)))
            added = grd_tree_add(&p->files, grd_member_path(&tree, m).text, NULL, 0, error);
    grd_tree_free(&tree);
    return added && (p->files.count > before || GRD_FAIL(error, "%s holds no images", path));
}

static void load(const void *context, int index, int) {
    const predictor *p = context;
    p->causes[index] =
        grd_picture_load(&p->files, &p->files.members[p->first + index], p->batch.shape,
                         p->batch.pixels + grd_shape_size(p->batch.shape) * index);
}

static void print_prediction(predictor *p, const char *path, const float *logits) {
    const grd_classifier *c = p->classifier;
    grd_softmax(logits, c->classes, p->probabilities);
    const int best = grd_best_class(logits, c->classes);

    json_t *label = json_array_get(c->class_names, best);
    if (!p->json) {
        put_plain(stdout, path);
        putchar('\t');
        put_plain(stdout, json_string_value(label));
        printf("\t%.1f%%\n", 100 * p->probabilities[best]);
        return;
    }
    json_t *probabilities = json_array(), *scores = json_array();
    for (int i = 0; i < c->classes; i++) {
        json_array_append_new(probabilities, grd_json_measure(p->probabilities[i]));
        json_array_append_new(scores, grd_json_measure(logits[i]));
    }
    json_t *result = json_pack("{ss sO so so}", "file", grd_as_utf8(path).text, "label", label,
                               "probabilities", probabilities, "logits", scores);
    fputs(p->printed++ ? ",\n" : "\n", stdout);
    json_dumpf(result, stdout, JSON_REAL_PRECISION(7));
    json_decref(result);
}

static void predict_all(predictor *p, grd_error *error) {
    const grd_classifier *c = p->classifier;
    if (p->json) putchar('[');
    for (; p->first < p->files.count; p->first += c->max_batch) {
        const int count = p->batch.count = grd_min(c->max_batch, p->files.count - p->first);
        grd_parallel(&c->device, count, load, p);
        const float *logits = grd_views_run(&c->views, grd_batch_of_images(&p->batch));
        if (!grd_device_check(&c->device, error)) return;
        for (int i = 0; i < count; i++) {
            const char *path = p->files.members[p->first + i].path;
            p->failures += p->causes[i] != NULL;
            if (p->causes[i])
                fprintf(stderr, "gradus: cannot read %s: %s\n", path, p->causes[i]);
            else
                print_prediction(p, path, logits + (size_t)i * c->classes);
        }
    }
    if (p->json) puts("\n]");
}

static bool prepare(predictor *p, const arguments *args, grd_error *error) {
    const grd_classifier *c = p->classifier;
    for (int i = 1; i < args->word_count; i++)
        if (!add_files(p, args->words[i], error)) return false;
    p->batch = (grd_images){
        c->shape, .pixels = grd_alloc((size_t)c->max_batch, grd_shape_size(c->shape), error)};
    p->causes = grd_alloc((size_t)c->max_batch, sizeof *p->causes, error);
    p->probabilities = grd_alloc((size_t)c->classes, sizeof(double), error);
    return p->batch.pixels && p->causes && p->probabilities;
}

static int predict(arguments *args, grd_error *error) {
    grd_classifier classifier = {};
    predictor p = {&classifier, .json = is_on(args, "json")};
    if (args->word_count < 2)
        grd_error_set(
            error, GRD_BAD_USAGE,
            "name a run and some images, as in 'gradus predict runs/first cat.jpg photos/'");
    else if (grd_classifier_load(&classifier, args->words[0], &args->config, error) &&
             prepare(&p, args, error))
        predict_all(&p, error);
    if (p.failures)
        grd_error_set(error, GRD_FAILED, "%d of the %d files could not be read", p.failures,
                      p.files.count);
    free(p.batch.pixels);

    free(p.causes);
    free(p.probabilities);
    grd_tree_free(&p.files);
    grd_classifier_close(&classifier);
    return EXIT_SUCCESS;
}

static const grd_option options[] = {
    {"json", GRD_SWITCH, "false", NULL, "print every class's probability and logit, as JSON"}, {}};

const command predict_command = {
    .kind = {"predict", "classify image files with a trained model", .options = options},
    .usage = "RUN|WEIGHTS FILE|FOLDER... [OPTIONS]\n\nOnly weights from elsewhere need --model, "
             "--image-size, --mean and --std.",
    .examples = "  gradus predict runs/first cat.jpg photos/\n",
    .run_options = (const char *const[]){"image-size", "channels", "model", "batch-size", "mean",
                                         "std", "tta", "precision", "device", "threads", NULL},
    .most_words = INT_MAX,
    .run = predict};
