// gradus inspect
#include "apps/command.h"
#include "datasets/format.h"

#include <stdlib.h>
#include <string.h>

// The default never replaces a file.
static grd_path sheet_path(const arguments *args) {
    const char *given = grd_config_text(&args->config, "out");
    grd_path path = {""}, data;
    if (given) grd_append(path.text, sizeof path.text, "%s", given);
    if (given) return grd_is_folder(given) ? grd_path_join(given, "sheet.png") : path;
    if (!realpath(grd_config_text(&args->config, "data"), data.text))
        data = grd_path_join(".", grd_config_text(&args->config, "data"));
    const grd_safe_name name = grd_file_name(basename(data.text));
    for (int number = 1; number == 1 || grd_exists(path.text); number++)
        snprintf(path.text, sizeof path.text, number > 1 ? "%s-sheet-%d.png" : "%s-sheet.png",
                 name.text, number);
    return path;
}

typedef struct {
    const grd_dataset *dataset;
    int (*counts)[GRD_NO_PART]; // of each class
    grd_normalisation normalisation;
    grd_path sheet;
} findings;

static void print_as_json(const findings *f) {
    const grd_dataset *d = f->dataset;
    json_t *classes = json_array(), *mean = json_array(), *std = json_array();
    for (int c = 0; c < d->classes; c++)
        json_array_append_new(classes, json_pack("{sssisisi}", "name", d->class_names[c], "train",
                                                 f->counts[c][GRD_TRAIN], "validation",
                                                 f->counts[c][GRD_VALIDATION], "test",
                                                 f->counts[c][GRD_TEST]));
    for (int c = 0; c < d->train.shape.channels; c++) {
        json_array_append_new(mean, grd_json_measure(f->normalisation.mean[c]));
        json_array_append_new(std, grd_json_measure(f->normalisation.std[c]));
    }
    json_t *result =
        json_pack("{ss ss si si si sb so so so so ss}", "format", d->format, "shape",
                  grd_shape_text(d->train.shape).text, "train", d->train.count, "validation",
                  d->validation.count, "test", d->test.count, "held_out", d->held_out, "mean", mean,
                  "std", std, "data_fingerprint", grd_json_crc(grd_dataset_fingerprint(d)),
                  "classes", classes, "sheet", grd_as_utf8(f->sheet.text).text);
    print_json(result);
    json_decref(result);
}

static void print_as_table(const findings *f) {
    const grd_dataset *d = f->dataset;
    printf("format     %s\nimages     %s, in %d classes", d->format,
           grd_shape_text(d->train.shape).text, d->classes);
    for (int i = 0; i < 2; i++)
        for (int c = 0; c < d->train.shape.channels; c++)
            printf("%s%.4f",
                   c   ? ","
                   : i ? "\ndeviation  "
                       : "\nmean       ",
                   (i ? f->normalisation.std : f->normalisation.mean)[c]);
    printf("\n\n%5s %10s %10s %10s  class\n", "", "training", "validation", "test");
    for (int c = 0; c < d->classes; c++)
        printf("%5d %10d %10d %10d  %s\n", c, f->counts[c][GRD_TRAIN], f->counts[c][GRD_VALIDATION],
               f->counts[c][GRD_TEST], d->class_names[c]);
    printf("%5s %10d %10d %10d  all\n\nThe contact sheet, with a row for each class, is %s\n", "",
           d->train.count, d->validation.count, d->test.count, f->sheet.text);
}

static void inspect_dataset(const arguments *args, grd_dataset *dataset, grd_error *error) {
    findings f = {dataset, grd_alloc((size_t)dataset->classes, sizeof *f.counts, error),
                  .sheet = sheet_path(args)};
    grd_subset all = {};
    grd_device device;
    print_notes(dataset);
    note_held_out(dataset);
    if (f.counts &&
        grd_device_open(&device, (int)grd_config_number(&args->config, "threads"), error) &&
        grd_subset_all(&all, &dataset->train, error) &&
        save_contact_sheet(dataset, f.sheet.text, error)) {
        f.normalisation = grd_subset_measure(&device, &all);
        for (int part = 0; part < GRD_NO_PART; part++) {
            const grd_images *images = grd_part_of(dataset, (grd_part)part);
            for (int i = 0; i < images->count; i++) f.counts[images->labels[i]][part]++;
        }
        (is_on(args, "json") ? print_as_json : print_as_table)(&f);
    }
    grd_subset_free(&all);
    free(f.counts);
}

static int inspect(arguments *args, grd_error *error) {
    const char *out = grd_config_text(&args->config, "out");
    if (out && !grd_is_folder(out) && !grd_has_suffix(out, ".png")) {
        grd_error_set(error, GRD_BAD_USAGE, "out: name a folder, or a file that ends in .png");
        return EXIT_USAGE;
    }
    grd_dataset *dataset =
        !args->word_count || grd_config_set(&args->config, "data", args->words[0], GRD_FLAG, error)
            ? grd_config_dataset(&args->config, error)
            : NULL;
    if (dataset) inspect_dataset(args, dataset, error);
    grd_dataset_free(dataset);
    return EXIT_SUCCESS;
}

static const grd_option options[] = {
    {"json", GRD_SWITCH, "false", NULL, "print the figures as JSON"}, {}};

const command inspect_command = {
    .kind = {"inspect", "show how a dataset is read, and draw a contact sheet", .options = options},
    .usage =
        "NAME|PATH [OPTIONS]\n\nThe contact sheet goes to --out, or else to a new NAME-sheet.png.",
    .examples =
        "  gradus inspect cifar10\n  gradus inspect photos.zip --image-size 96 --out sheet.png\n",
    .run_options =
        (const char *const[]){"data", "data-dir", "data-part", "labels", "row-shape", "image-size",
                              "channels", "mirror", "threads", "out", NULL},
    .words = &grd_datasets,
    .most_words = 1,
    .run = inspect};
