// CIFAR-10 and CIFAR-100. The binary files are records of label bytes and 3x32x32 pixels. The
// Python files are pickled dictionaries, with the pixels in one array and the labels in a list.
#include "datasets/format.h"
#include "datasets/pickle.h"
#include "src/spec.h"

#include <stdlib.h>
#include <string.h>

enum { PIXELS = 3 * 32 * 32, COARSE_CLASSES = 20 };

typedef struct {
    int classes;
    const char *suffix;   // "" for pickles
    const char *files[7]; // the test file, then the training files
} variant;

#define BATCHES                                                                                    \
    {"test_batch", "data_batch_1", "data_batch_2", "data_batch_3", "data_batch_4", "data_batch_5"}
static const variant variants[] = {{10, ".bin", BATCHES},
                                   {100, ".bin", {"test", "train"}},
                                   {10, "", BATCHES},
                                   {100, "", {"test", "train"}}};

typedef struct {
    const variant *variant;
    bool coarse;
    int classes;
    grd_images *images;
    grd_dataset *dataset;
} reading;

static bool check_label(const reading *r, int64_t label, int record, grd_error *error) {
    return (label >= 0 && label < r->classes) ||
           GRD_FAIL(error, "it is not a CIFAR-%d file: record %d has the label %lld",
                    r->variant->classes, record + 1, (long long)label);
}

static bool read_records(gzFile file, void *context, grd_error *error) {
    const reading *r = context;
    grd_images *images = r->images;
    const int label_bytes = r->variant->classes == 100 ? 2 : 1;
    uint8_t labels[2];
    int count = 0;
    for (; gzread(file, labels, 1) == 1; count++) {
        if (!grd_images_grow(images, error) ||
            (count % 1024 == 1023 && !grd_check_stream(file, error)))
            return false;
        if (!grd_read_exactly(file, labels + 1, (size_t)label_bytes - 1, error) ||
            !grd_read_exactly(file, images->pixels + (size_t)images->count * PIXELS, PIXELS, error))
            return GRD_FAIL(error, "%s, or not a series of %d-byte records", error->message,
                            PIXELS + label_bytes);
        if (!check_label(r,
                         images->labels[images->count++] = labels[r->coarse ? 0 : label_bytes - 1],
                         count, error))
            return false;
    }
    return grd_check_stream(file, error) &&
           (count > 0 || GRD_FAIL(error, "it is empty or truncated"));
}

static bool token_is(grd_pickle_token token, const char *text) {
    return token.size == strlen(text) && memcmp(token.bytes, text, token.size) == 0;
}

// The dictionary's key that the token is, or else the one before.
static const char *key_after(grd_pickle_token token, const char *before) {
    static const char *const keys[] = {"data",
                                       "labels",
                                       "fine_labels",
                                       "coarse_labels",
                                       "filenames",
                                       "batch_label",
                                       "label_names",
                                       "fine_label_names",
                                       "coarse_label_names",
                                       "num_cases_per_batch",
                                       "num_vis"};
    for (int i = 0; token.size > 0 && i < GRD_COUNT(keys); i++)
        if (token_is(token, keys[i])) return keys[i];
    return before;
}

// Python 3 writes bytes as Latin-1 text under protocol 2.
static bool add_pixels(grd_images *images, grd_pickle_token token, int first, grd_error *error) {
    if (!grd_images_reserve(images, first + token.size / PIXELS + 1, error)) return false;
    uint8_t *to = images->pixels + (size_t)first * PIXELS;
    size_t count = 0;
    for (size_t i = 0; i < token.size; i++) {
        const bool wide = token.kind == GRD_PICKLE_TEXT && token.bytes[i] > SCHAR_MAX;
        to[count++] =
            wide ? (uint8_t)(token.bytes[i] << 6 | (token.bytes[i + 1] & 0x3f)) : token.bytes[i];
        i += wide;
    }
    images->count = first + (int)(count / PIXELS);
    return count % PIXELS == 0 || GRD_FAIL(error, "its array is not of 3x32x32 bytes");
}

// Takes the pixels, the labels or the names, whichever the key has.
static bool take_values(const reading *r, grd_bytes pickle, const char *wanted, int first,
                        int *count, grd_error *error) {
    const char *key = "";
    grd_pickle_token token = {.kind = GRD_PICKLE_OTHER};
    for (size_t at = 0; token.kind != GRD_PICKLE_END;) {
        const bool by_columns =
            token.kind == GRD_PICKLE_TRUE; // an array's flag comes before its bytes
        if (!grd_pickle_next(pickle, &at, &token, error)) return false;
        if (key_after(token, NULL) || strcmp(key, wanted) != 0) {
            key = key_after(token, key);
        } else if (!r->images) {
            const bool names = token.size && !token_is(token, "latin1") && *count < r->classes;
            if (names && !grd_name_class(r->dataset, (*count)++, (const char *)token.bytes,
                                         token.size, error))
                return false;
        } else if (strcmp(key, "data") == 0) {
            if (token.size >= PIXELS && by_columns)
                return GRD_FAIL(error, "its array is in Fortran order; save it in C order");
            if (token.size >= PIXELS && !add_pixels(r->images, token, first, error)) return false;
        } else if (token.kind == GRD_PICKLE_INTEGER) {
            if (!check_label(r, token.integer, *count, error)) return false;
            if (first + *count < r->images->count)
                r->images->labels[first + *count] = (int)token.integer;
            ++*count;
        }
    }
    return true;
}

static const char *label_key(const reading *r, bool names) {
    if (r->variant->classes == 10) return names ? "label_names" : "labels";
    if (r->coarse) return names ? "coarse_label_names" : "coarse_labels";
    return names ? "fine_label_names" : "fine_labels";
}

// Without images to fill, it reads the names.
static bool read_pickle(gzFile file, void *context, grd_error *error) {
    const reading *r = context;
    const int first = r->images ? r->images->count : 0;
    grd_bytes pickle = {};
    int labels = 0;
    const bool read = grd_read_bytes(file, &pickle, error) &&
                      (!r->images || take_values(r, pickle, "data", first, &labels, error)) &&
                      take_values(r, pickle, label_key(r, !r->images), first, &labels, error);
    free(pickle.data);
    if (!read || !r->images) return read;
    return (labels > 0 && labels == r->images->count - first) ||
           GRD_FAIL(error, "it is not a CIFAR-%d batch: it has %d images, and a list of %d labels",
                    r->variant->classes, r->images->count - first, labels);
}

static const variant *variant_of(const grd_member *member) {
    const char *name = basename(member->path);
    for (const variant *v = variants; v < variants + GRD_COUNT(variants); v++)
        for (const char *const *file = v->files; *file; file++)
            if (strncmp(name, *file, strlen(*file)) == 0 &&
                strcmp(name + strlen(*file), v->suffix) == 0)
                return v;
    return NULL;
}

static bool claims(const grd_member *member, grd_path *set) {
    if (!variant_of(member)) return false;
    *set = grd_folder_of(member);
    return true;
}

static bool read_names(const grd_loading *loading, const grd_member *first, reading r,
                       grd_error *error) {
    const bool ten = r.variant->classes == 10, binary = *r.variant->suffix;
    const char *text = ten        ? "batches.meta.txt"
                       : r.coarse ? "coarse_label_names.txt"
                                  : "fine_label_names.txt";
    const grd_member *pickle =
        binary ? NULL : grd_tree_sibling(loading->tree, first, ten ? "batches.meta" : "meta");
    r.images = NULL;
    return grd_read_class_names(loading, grd_tree_sibling(loading->tree, first, text), r.classes,
                                error) &&
           (!pickle || grd_member_read(loading->tree, pickle, read_pickle, &r, error));
}

static bool load(const grd_loading *loading, const grd_member *first, grd_error *error) {
    const variant *v = variant_of(first);
    const char *labels = loading->options->labels;
    const bool coarse = labels && grd_names_match(labels, "coarse");
    if (labels && (v->classes == 10 || !(coarse || grd_names_match(labels, "fine"))))
        return GRD_REFUSE(error,
                          "labels: CIFAR-100 has 'fine' and 'coarse' ones, and CIFAR-10 no choice");
    reading r = {v, coarse, coarse ? COARSE_CLASSES : v->classes, .dataset = loading->dataset};
    const grd_member *shortest = NULL;
    int fewest = INT_MAX, most = 0;
    for (int i = 0; v->files[i]; i++) {
        char name[32] = "";
        grd_append(name, sizeof name, "%s%s", v->files[i], v->suffix);
        const grd_member *member = grd_tree_sibling(loading->tree, first, name);
        if (!member) return GRD_FAIL(error, "it lacks %s", name);
        r.images = grd_part_of(loading->dataset, i ? GRD_TRAIN : GRD_TEST);
        r.images->shape = (grd_shape){3, 32, 32};
        const int before = r.images->count;
        if (!grd_member_read(loading->tree, member, *v->suffix ? read_records : read_pickle, &r,
                             error))
            return false;
        if (i > 0) most = grd_max(most, r.images->count - before);
        if (i > 0 && r.images->count - before < fewest) {
            shortest = member;
            fewest = r.images->count - before;
        }
    }
    if (shortest && fewest < most)
        return GRD_FAIL(
            error, "cannot read %s: it is truncated: it has %d images, and another batch has %d",
            grd_member_path(loading->tree, shortest).text, fewest, most);
    return read_names(loading, first, r, error);
}

const grd_format grd_cifar_format = {"CIFAR", "the binary or Python files of CIFAR-10 or CIFAR-100",
                                     claims, .load = load, .has_label_choice = true};
