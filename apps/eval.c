// gradus eval
#include "apps/command.h"
#include "apps/progress.h"
#include "train/classifier.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LARGEST_MATRIX = 1000, LARGEST_PRINTED_MATRIX = 20 };

typedef struct {
    const grd_classifier *classifier;
    int *class_of; // the model's class for each of the data's; -1 for none
    grd_score score;
    int64_t top5;
    int *counts, *correct; // [classes]
    int *confusion;        // [true][predicted]; NULL for too many classes
} marks;

// By name. Where one side has only numbers for names, by position.
static bool match_classes(marks *m, const grd_dataset *dataset, grd_error *error) {
    const grd_classifier *c = m->classifier;
    json_t *numbers = json_object();
    bool model_numbered = true, data_numbered = true;
    for (int i = 0; i < c->classes; i++) {
        json_object_set_new(numbers, grd_class_name(c, i), json_integer(i));
        model_numbered &= !grd_class_name(c, i)[strspn(grd_class_name(c, i), "0123456789")];
    }
    for (int i = 0; i < dataset->classes; i++)
        data_numbered &= !dataset->class_names[i][strspn(dataset->class_names[i], "0123456789")];
    for (int i = 0; i < dataset->classes; i++) {
        const json_t *named = json_object_get(numbers, dataset->class_names[i]);
        const long position = data_numbered ? strtol(dataset->class_names[i], NULL, 10)
                              : dataset->classes == c->classes ? i
                                                               : -1;
        m->class_of[i] = named ? (int)json_integer_value(named)
                         : data_numbered != model_numbered && position < c->classes ? (int)position
                                                                                    : -1;
    }
    const bool complete = json_object_size(numbers) > 0;
    json_decref(numbers);
    return complete || GRD_FAIL(error, "out of memory");
}

// Ties go to the lower class, as in training.
static void mark(marks *m, const float *logits, int truth) {
    const int classes = m->classifier->classes;
    const int best = grd_best_class(logits, classes);
    int ahead = 0;
    for (int c = 0; c < classes; c++)
        ahead += logits[c] > logits[truth] || (logits[c] == logits[truth] && c < truth);

    grd_score_add(&m->score, grd_score_of(logits, classes, truth));
    m->top5 += ahead < 5;
    m->counts[truth]++;
    m->correct[truth] += best == truth;
    if (m->confusion) m->confusion[truth * classes + best]++;
}

static bool mark_part(marks *m, const grd_dataset *dataset, const grd_images *images,
                      grd_error *error) {
    const grd_classifier *c = m->classifier;
    for (int i = 0; i < images->count; i++)
        if (m->class_of[images->labels[i]] < 0)
            return GRD_FAIL(
                error, "the data has the class '%s', and the model does not; its first is '%s'",
                dataset->class_names[images->labels[i]], grd_class_name(c, 0));
    progress_bar bar = start_bar();
    for (int first = 0; first < images->count; first += c->max_batch) {
        const int count = grd_min(c->max_batch, images->count - first);
        const float *logits =
            grd_views_run(&c->views, grd_batch_part(grd_batch_of_images(images), first, count));
        for (int i = 0; i < count; i++)
            mark(m, logits + (size_t)i * c->classes, m->class_of[images->labels[first + i]]);
        show_bar(&bar, "evaluating", (double)(first + count) / images->count, "");
    }
    clear_bar(&bar);
    return grd_device_check(&c->device, error);
}

static double percent(double part, double all) { return all > 0 ? 100 * part / all : NAN; }

static void print_as_json(const marks *m) {
    const int classes = m->classifier->classes;
    json_t *list = json_array(), *matrix = m->confusion ? json_array() : NULL;
    for (int c = 0; c < classes; c++) {
        json_array_append_new(list,
                              json_pack("{sssiso}", "name", grd_class_name(m->classifier, c),
                                        "images", m->counts[c], "accuracy",
                                        grd_json_measure(percent(m->correct[c], m->counts[c]))));
        json_t *row = matrix ? json_array() : NULL;
        for (int other = 0; row && other < classes; other++)
            json_array_append_new(row, json_integer(m->confusion[c * classes + other]));
        json_array_append_new(matrix, row);
    }
    json_t *result =
        json_pack("{so so so sI so so?}", "test_accuracy", grd_json_measure(grd_accuracy(m->score)),
                  "test_loss", grd_json_measure(grd_mean_loss(m->score)), "top5_accuracy",
                  grd_json_measure(percent((double)m->top5, (double)m->score.images)), "images",
                  (json_int_t)m->score.images, "classes", list, "confusion", matrix);
    print_json(result);
    json_decref(result);
}

static void print_as_table(const marks *m) {
    const grd_classifier *classifier = m->classifier;
    const int classes = classifier->classes,
              columns = classes <= LARGEST_PRINTED_MATRIX ? classes : 0;
    int width = 5, digits = 2;
    for (int c = 0; c < classes; c++) {
        width = grd_max(width, text_width(grd_class_name(classifier, c)));
        digits = grd_max(digits, snprintf(NULL, 0, "%d", m->counts[c]));
    }
    if (columns) printf("%*s  predicted as\n", width + 23, "");
    printf("%5s %-*s %7s %8s ", "", width, "class", "images", "accuracy");
    for (int c = 0; c < columns; c++) printf(" %*d", digits, c);
    for (int c = 0; c < classes; c++) {
        if (m->counts[c] == 0) continue;
        printf("\n%5d ", c);
        put_plain(stdout, grd_class_name(classifier, c));
        printf("%*s %7d %7.2f%% ", width - text_width(grd_class_name(classifier, c)), "",
               m->counts[c], percent(m->correct[c], m->counts[c]));
        for (int other = 0; other < columns; other++)
            printf(" %*d", digits, m->confusion[c * classes + other]);
    }
    printf("\n\ntest accuracy %.2f%%, top-5 %.2f%%, loss %.4f, on %s images\n",
           grd_accuracy(m->score), percent((double)m->top5, (double)m->score.images),
           grd_mean_loss(m->score), with_commas((double)m->score.images).text);
}

// Data without a test part is all new to the model, unless it is what the model was trained on.
static bool marks_all(const grd_classifier *c, const grd_dataset *dataset,
                      const grd_config *config) {
    if (!dataset->held_out) return false;
    json_t *fingerprint = grd_json_crc(grd_dataset_fingerprint(dataset));
    const bool same = json_equal(fingerprint, json_object_get(c->summary, "data_fingerprint"));
    json_decref(fingerprint);
    if (same)
        fputs(
            "gradus: this is the run's own data, so only the part that it held out is evaluated\n",
            stderr);
    else
        fprintf(stderr, "gradus: %s has no test part%s, so all of it is evaluated\n",
                grd_config_text(config, "data"),
                grd_config_get(config, "data")->origin == GRD_FLAG
                    ? ""
                    : " and has changed since the run, which may have trained on some of it");
    return !same;
}

static bool evaluate(const arguments *args, const grd_classifier *c, const grd_dataset *dataset,
                     grd_error *error) {
    const size_t classes = c->classes;
    marks m = {c, grd_alloc((size_t)dataset->classes, sizeof(int), error),
               .counts = grd_alloc(classes, sizeof(int), error),
               .correct = grd_alloc(classes, sizeof(int), error),
               .confusion = classes <= LARGEST_MATRIX
                                ? grd_alloc(classes * classes, sizeof(int), error)
                                : NULL};
    print_notes(dataset);
    const bool marked =
        error->status == GRD_OK && m.class_of && m.counts && m.correct &&
        match_classes(&m, dataset, error) &&
        (!marks_all(c, dataset, &args->config) || mark_part(&m, dataset, &dataset->train, error)) &&
        mark_part(&m, dataset, &dataset->test, error);
    if (marked) (is_on(args, "json") ? print_as_json : print_as_table)(&m);
    free(m.class_of);
    free(m.counts);
    free(m.correct);
    free(m.confusion);
    return marked;
}

// The run's choice of labels may not apply to other data.
static grd_dataset *open_data(grd_config *config, grd_error *error) {
    grd_dataset *dataset = grd_config_dataset(config, error);
    if (dataset || error->status != GRD_BAD_USAGE ||
        grd_config_get(config, "labels")->origin != GRD_RECIPE)
        return dataset;
    *error = (grd_error){GRD_OK, ""};
    return grd_config_set(config, "labels", NULL, GRD_FLAG, error)
               ? grd_config_dataset(config, error)
               : NULL;
}

static int eval(arguments *args, grd_error *error) {
    grd_classifier classifier = {};
    grd_dataset *dataset = NULL;
    if (args->word_count == 0)
        grd_error_set(error, GRD_BAD_USAGE,
                      "name a run folder or a weights file, as in 'gradus eval runs/first'");
    else if (grd_classifier_load(&classifier, args->words[0], &args->config, error) &&
             (dataset = open_data(&args->config, error))) {
        note_precision(classifier.precision, &args->config);
        evaluate(args, &classifier, dataset, error);
    }
    grd_dataset_free(dataset);
    grd_classifier_close(&classifier);
    return EXIT_SUCCESS;
}

static const grd_option options[] = {
    {"json", GRD_SWITCH, "false", NULL, "print the figures and the confusion matrix as JSON"}, {}};

const command eval_command = {
    .kind = {"eval", "measure a trained model on test images, class by class", .options = options},
    .usage = "RUN|WEIGHTS [OPTIONS]\n\nThe data is the run's own, unless --data names other. Only "
             "weights from elsewhere need --model,\n--image-size, --mean and --std.",
    .examples = "  gradus eval runs/first\n  gradus eval runs/first --data new-photos --json\n",
    .run_options =
        (const char *const[]){"data", "data-dir", "data-part", "labels", "row-shape", "image-size",
                              "channels", "model", "batch-size", "mean", "std", "tta", "precision",
                              "mirror", "device", "threads", NULL},
    .most_words = 1,
    .run = eval};
