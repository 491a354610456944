// The binary CIFAR files: records of label bytes and 3x32x32 pixels, with no header.
#include "datasets/format.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

enum { PIXELS = 3 * 32 * 32 };

typedef struct {
    int classes, label_bytes; // the last label byte is the class
    const char *class_file;
    const char *files[7]; // the test file, then the training files
} variant;

static const variant cifar10 = {10,
                                1,
                                "batches.meta.txt",
                                {"test_batch.bin", "data_batch_1.bin", "data_batch_2.bin",
                                 "data_batch_3.bin", "data_batch_4.bin", "data_batch_5.bin"}};
static const variant cifar100 = {100, 2, "fine_label_names.txt", {"test.bin", "train.bin"}};

static bool count_records(const char *path, const variant *v, size_t *count, grd_error *error) {
    struct stat status;
    if (stat(path, &status) != 0)
        return GRD_FAIL(error, "cannot read %s: %s", path, strerror(errno));
    const size_t bytes = (size_t)status.st_size, record = PIXELS + v->label_bytes;
    *count = bytes / record;
    return (bytes > 0 && bytes % record == 0) ||
           GRD_FAIL(
               error,
               "cannot read %s: it is truncated, or not a binary CIFAR-%d file: its %zu bytes are "
               "not a series of %zu-byte records",
               path, v->classes, bytes, record);
}

static bool read_records(FILE *file, const variant *v, size_t count, grd_images *images,
                         grd_error *error) {
    for (size_t i = 0; i < count; i++, images->count++) {
        uint8_t labels[2];
        if (fread(labels, v->label_bytes, 1, file) != 1 ||
            fread(images->pixels + (size_t)images->count * PIXELS, PIXELS, 1, file) != 1)
            return GRD_FAIL(error, "%s", ferror(file) ? strerror(errno) : "it is truncated");
        const int label = images->labels[images->count] = labels[v->label_bytes - 1];
        if (label >= v->classes)
            return GRD_FAIL(error, "it is not a CIFAR-%d file: record %zu has the label %d",
                            v->classes, i + 1, label);
    }
    return true;
}

static bool read_file(const char *path, const variant *v, size_t count, grd_images *images,
                      grd_error *error) {
    FILE *file = fopen(path, "rb");
    if (!file) return GRD_FAIL(error, "cannot read %s: %s", path, strerror(errno));
    images->shape = (grd_shape){3, 32, 32};
    const bool read = grd_images_reserve(images, images->count + count, error) &&
                      read_records(file, v, count, images, error);
    fclose(file);
    return read || GRD_FAIL(error, "cannot read %s: %s", path, error->message);
}

// One name a line. The file is optional, and the names are plain ASCII: other bytes are dropped.
static void read_class_names(const char *path, grd_dataset *dataset) {
    FILE *file = fopen(path, "r");
    if (!file) return;
    char line[256];
    for (int c = 0; c < dataset->classes && fgets(line, sizeof line, file);) {
        for (const char *letter = line; *letter; letter++)
            if (isprint((unsigned char)*letter))
                grd_append(dataset->class_names[c], sizeof *dataset->class_names, "%c", *letter);
        c += dataset->class_names[c][0] != '\0';
    }
    fclose(file);
}

static bool load(const char *folder, const variant *v, grd_dataset *dataset, grd_error *error) {
    size_t counts[GRD_COUNT(v->files)] = {0}, longest = 0;
    for (int i = 0; v->files[i]; i++) {
        if (!count_records(grd_path_join(folder, v->files[i]).text, v, &counts[i], error))
            return false;
        if (i > 0) longest = grd_larger(longest, counts[i]);
    }
    for (int i = 0; v->files[i]; i++) {
        const grd_path path = grd_path_join(folder, v->files[i]);
        if (i > 0 && counts[i] < longest)
            return GRD_FAIL(
                error,
                "cannot read %s: it is truncated: it has %zu images, and another batch has %zu",
                path.text, counts[i], longest);
        if (!read_file(path.text, v, counts[i], i == 0 ? &dataset->test : &dataset->train, error))
            return false;
    }
    dataset->classes = v->classes;
    read_class_names(grd_path_join(folder, v->class_file).text, dataset);
    return true;
}

static bool recognises(const char *folder, const variant *v) {
    for (int i = 0; v->files[i]; i++)
        if (grd_exists(grd_path_join(folder, v->files[i]).text)) return true;
    return false;
}

static bool recognises_10(const char *folder) { return recognises(folder, &cifar10); }
static bool recognises_100(const char *folder) { return recognises(folder, &cifar100); }

static bool load_10(const char *folder, grd_dataset *dataset, grd_error *error) {
    return load(folder, &cifar10, dataset, error);
}

static bool load_100(const char *folder, grd_dataset *dataset, grd_error *error) {
    return load(folder, &cifar100, dataset, error);
}

const grd_format grd_cifar10_format = {
    "data_batch_{1..5}.bin and test_batch.bin (CIFAR-10, binary version)", recognises_10, load_10};
const grd_format grd_cifar100_format = {"train.bin and test.bin (CIFAR-100, binary version)",
                                        recognises_100, load_100};
