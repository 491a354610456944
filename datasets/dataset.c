// Finds a dataset by name or path, and hands it to the format that recognises it.
#include "datasets/format.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

static const grd_format *const formats[] = {&grd_idx_format, &grd_cifar10_format,
                                            &grd_cifar100_format};

typedef struct {
    grd_kind kind;
    const grd_format *format;
    const char *folders[4];      // under a data folder; the first is the one to recommend
    const char *class_names[11]; // where the files have none
} known;

static const known datasets[] = {
    {{.name = "mnist", .help = "handwritten digits, 1x28x28 (LeCun, Cortes and Burges)"},
     &grd_idx_format,
     {"mnist", "MNIST/raw"},
     {NULL}},
    {{.name = "fashion-mnist", .help = "10 kinds of clothing, 1x28x28 (Xiao, Rasul and Vollgraf)"},
     &grd_idx_format,
     {"fashion-mnist", "FashionMNIST/raw"},
     {"T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag",
      "Ankle boot"}},
    {{.name = "cifar10", .help = "photos in 10 classes, 3x32x32 (Krizhevsky, Nair and Hinton)"},
     &grd_cifar10_format,
     {"cifar-10-batches-bin", "cifar10"},
     {NULL}},
    {{.name = "cifar100", .help = "photos in 100 classes, 3x32x32 (Krizhevsky, Nair and Hinton)"},
     &grd_cifar100_format,
     {"cifar-100-binary", "cifar100"},
     {NULL}},
};

static const grd_kind *dataset_at(int index) {
    return index < GRD_COUNT(datasets) ? &datasets[index].kind : NULL;
}

const grd_registry grd_datasets = {.noun = "dataset", .at = dataset_at};

bool grd_images_reserve(grd_images *images, size_t count, grd_error *error) {
    if (count > GRD_MAX_IMAGES)
        return GRD_FAIL(error, "%zu images are over the limit of %d", count, GRD_MAX_IMAGES);
    uint8_t *pixels = realloc(images->pixels, count * grd_shape_size(images->shape));
    if (pixels) images->pixels = pixels;
    int *labels = realloc(images->labels, count * sizeof *labels);
    if (labels) images->labels = labels;
    return (pixels && labels) || GRD_FAIL(error, "out of memory for %zu images", count);
}

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

enum { MAX_ROOTS = 3 };

static int data_folders(const char *given, grd_path roots[MAX_ROOTS]) {
    int count = 0;
    const char *first = given ? given : variable("GRADUS_DATA_DIR");
    if (first) roots[count++] = grd_path_join(first, "");
    if (given) return count;
    const char *cache = variable("XDG_CACHE_HOME"), *home = variable("HOME");
    if (cache || home)
        roots[count++] =
            cache ? grd_path_join(cache, "gradus") : grd_path_join(home, ".cache/gradus");
    roots[count++] = grd_path_join("/usr/share/datasets", "");
    return count;
}

static bool load_known(grd_dataset *dataset, const known *k, const char *given, grd_error *error) {
    grd_path roots[MAX_ROOTS];
    const int count = data_folders(given, roots);
    char tried[512] = "";
    for (int i = 0; i < count; i++) {
        grd_append(tried, sizeof tried, "%s%s", i ? " or " : "",
                   grd_path_join(roots[i].text, k->folders[0]).text);
        for (const char *const *name = k->folders; *name; name++) {
            const grd_path folder = grd_path_join(roots[i].text, *name);
            if (!k->format->recognises(folder.text)) continue;
            dataset->name = k->kind.name;
            for (int c = 0; k->class_names[c]; c++)
                grd_append(dataset->class_names[c], sizeof *dataset->class_names, "%s",
                           k->class_names[c]);
            return k->format->load(folder.text, dataset, error);
        }
    }
    return GRD_FAIL(error,
                    "%s was not found. Put %s in %s, or give --data the folder that holds them",
                    k->kind.name, k->format->files, tried);
}

static bool load_path(grd_dataset *dataset, const char *path, grd_error *error) {
    if (access(path, R_OK) != 0)
        return GRD_FAIL(error, "cannot read %s: %s", path, strerror(errno));
    char wanted[512] = "";
    for (int i = 0; i < GRD_COUNT(formats); i++) {
        if (formats[i]->recognises(path)) return formats[i]->load(path, dataset, error);
        grd_append(wanted, sizeof wanted, "\n  %s", formats[i]->files);
    }
    return GRD_FAIL(error, "%s is %s. Name a folder that holds one of:%s", path,
                    grd_is_folder(path) ? "not a known kind of dataset" : "a file", wanted);
}

static bool load(grd_dataset *dataset, const char *what, const char *folder, grd_error *error) {
    if (strchr(what, '/')) return load_path(dataset, what, error);
    grd_error by_name = {0};
    const known *k = (const known *)grd_find_kind(&grd_datasets, what, &by_name);
    if (k && load_known(dataset, k, folder, &by_name)) return true;
    if (!dataset->name && grd_exists(what)) return load_path(dataset, what, error);
    *error = by_name;
    return false;
}

static void name_classes(grd_dataset *dataset) {
    const grd_images *parts[] = {&dataset->train, &dataset->test};
    for (int part = 0; part < GRD_COUNT(parts); part++)
        for (int i = 0; i < parts[part]->count; i++)
            dataset->classes = grd_max(dataset->classes, parts[part]->labels[i] + 1);
    for (int c = 0; c < dataset->classes; c++)
        if (!dataset->class_names[c][0])
            grd_append(dataset->class_names[c], sizeof *dataset->class_names, "%d", c);
}

grd_dataset *grd_dataset_open(const char *what, const char *folder, grd_error *error) {
    grd_dataset *dataset = grd_alloc(1, sizeof *dataset, error);
    if (!dataset || !load(dataset, what, folder, error)) {
        grd_dataset_free(dataset);
        return NULL;
    }
    name_classes(dataset);
    return dataset;
}

void grd_dataset_free(grd_dataset *dataset) {
    if (!dataset) return;
    free(dataset->train.pixels);
    free(dataset->train.labels);
    free(dataset->test.pixels);
    free(dataset->test.labels);
    free(dataset);
}

static uLong add_to_crc(uLong crc, const grd_images *images) {
    crc = crc32_z(crc, images->pixels, grd_shape_size(images->shape) * images->count);
    return crc32_z(crc, (const Bytef *)images->labels, sizeof(int) * images->count);
}

uint32_t grd_dataset_fingerprint(const grd_dataset *dataset) {
    return (uint32_t)add_to_crc(add_to_crc(0, &dataset->train), &dataset->test);
}
