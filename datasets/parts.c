// A dataset's training, validation and test images.
#include "datasets/format.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { HELD_OUT_PERCENT = 20 };

grd_part grd_part_named(const char *name, size_t length) {
    static const char *const words[] = {
        [GRD_TRAIN] = " train training trainset trainingset traindata trn ",
        [GRD_VALIDATION] = " val valid validation validate valset dev eval evaluation ",
        [GRD_TEST] = " test testing testset testdata tst "};
    unsigned found = 0;
    for (size_t at = 0; at < length; at++) {
        char word[32] = " ";
        for (; at < length && isalpha((unsigned char)name[at]); at++)
            grd_append(word, sizeof word, "%c", tolower((unsigned char)name[at]));
        grd_append(word, sizeof word, " ");
        for (int part = 0; part < GRD_NO_PART; part++)
            found |= (strstr(words[part], word) != NULL) << part;
    }
    int part = 0;
    while (part < GRD_NO_PART && found != 1U << part) part++;
    return (grd_part)part;
}

grd_images *grd_part_of(grd_dataset *dataset, grd_part part) {
    return part == GRD_TRAIN  ? &dataset->train
           : part == GRD_TEST ? &dataset->test
                              : &dataset->validation;
}

bool grd_images_reserve(grd_images *images, size_t count, grd_error *error) {
    if (count > GRD_MAX_IMAGES)
        return GRD_FAIL(error, "%zu images are over the limit of %d", count, GRD_MAX_IMAGES);
    if (count > (size_t)images->count &&
        !grd_check_room(count - images->count, images->shape, false, error))
        return false;
    uint8_t *pixels = realloc(images->pixels, grd_larger(count, 1) * grd_shape_size(images->shape));
    if (pixels) images->pixels = pixels;
    int *labels = realloc(images->labels, grd_larger(count, 1) * sizeof *labels);
    if (labels) images->labels = labels;
    if (pixels && labels) images->capacity = (int)count;
    return (pixels && labels) || GRD_FAIL(error, "out of memory for %zu images", count);
}

bool grd_images_grow(grd_images *images, grd_error *error) {
    return images->count < images->capacity ||
           grd_images_reserve(images, (size_t)images->count + images->count / 2 + 1, error);
}

void grd_images_free(grd_images *images) {
    free(images->pixels);
    free(images->labels);
    *images = (grd_images){.shape = images->shape};
}

// The indices rise, so `to` may be the subset's own images.
static void gather(grd_images *to, const grd_subset *subset) {
    const size_t size = grd_shape_size(to->shape);
    for (int i = 0; i < subset->count; i++) {
        memmove(to->pixels + size * i, subset->images->pixels + size * subset->indices[i], size);
        to->labels[i] = subset->images->labels[subset->indices[i]];
    }
    to->count = subset->count;
}

// The same for every run, whatever its seed, so that all are judged on the same images.
static bool hold_out(grd_dataset *dataset, grd_error *error) {
    const int all = dataset->train.count,
              count = grd_max(grd_cut(all, 100, HELD_OUT_PERCENT), all > 1);
    grd_subset taken = {}, rest = {};
    dataset->test.shape = dataset->train.shape;
    const bool held = grd_subset_all(&rest, &dataset->train, error) &&
                      grd_subset_take(&taken, &rest, count, grd_key_for(0, "test part"), error) &&
                      grd_images_reserve(&dataset->test, (size_t)count, error);
    if (held) {
        gather(&dataset->test, &taken);
        gather(&dataset->train, &rest);
    }
    grd_subset_free(&taken);
    grd_subset_free(&rest);
    dataset->held_out = true;
    return held;
}

bool grd_settle_parts(grd_dataset *dataset, grd_error *error) {
    const grd_shape shape = dataset->train.shape;
    if (dataset->train.count == 0) return GRD_FAIL(error, "it has no training images");
    for (int part = GRD_VALIDATION; part <= GRD_TEST; part++) {
        grd_images *images = grd_part_of(dataset, (grd_part)part);
        if (images->count && memcmp(&images->shape, &shape, sizeof shape) != 0)
            return GRD_FAIL(error, "its training images are %s, and its %s images %s",
                            grd_shape_text(shape).text, part == GRD_TEST ? "test" : "validation",
                            grd_shape_text(images->shape).text);
        images->shape = shape;
    }
    if (dataset->test.count > 0) return true;
    if (dataset->validation.count == 0) return hold_out(dataset, error);
    grd_images_free(&dataset->test);
    dataset->test = dataset->validation;
    dataset->validation = (grd_images){.shape = shape};
    grd_dataset_note(dataset, "there is no test part, so the validation part serves as one");
    return true;
}

void grd_dataset_note(grd_dataset *dataset, const char *format, ...) {
    char line[2 * PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    for (char *c = line; *c; c++)
        if (iscntrl((unsigned char)*c)) *c = '?';
    grd_append(dataset->notes, sizeof dataset->notes, "%s\n", line);
}
