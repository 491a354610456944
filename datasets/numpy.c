// NumPy arrays, as Keras and MedMNIST save them in .npz files: x_train and y_train, or train_images
// and train_labels, and so on. An .npy file is a Python dictionary as its header, then the values.
#include "datasets/format.h"

#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_RANK = 4 };

typedef struct {
    grd_bytes file;
    const uint8_t *values;
    char kind; // b, u, i or f
    int width, rank;
    bool big_endian;
    size_t count, dims[MAX_RANK], strides[MAX_RANK];
} array;

static const char *value_of(const char *header, const char *key) {
    const char *at = strstr(header, key);
    return at ? at + strlen(key) + strspn(at + strlen(key), "'\": ") : "";
}

static bool parse_shape(array *a, const char *text, bool by_columns, grd_error *error) {
    if (*text != '(') return GRD_FAIL(error, "its header is damaged");
    double count = 1;
    for (char *end = NULL; *text != ')'; text = end + strspn(end, "L ")) {
        text += 1 + strspn(text + 1, " ");
        const double size = grd_strtod(text, &end);
        if (end == text && *text == ')') break;
        if (end == text || !(size >= 1 && size <= GRD_MAX_IMAGES) || a->rank == MAX_RANK ||
            !strchr(",)L", *end) || !*end)
            return GRD_FAIL(error, "its shape is not 1 to %d sizes between 1 and %d", MAX_RANK,
                            GRD_MAX_IMAGES);
        count *= (double)(a->dims[a->rank++] = (size_t)size);
        if (!end[strspn(end, "L ")]) return GRD_FAIL(error, "its header is damaged");
    }
    if (a->rank == 0) return GRD_FAIL(error, "it holds one number, not an array");
    if (count * a->width > (double)(a->file.data + a->file.size - a->values))
        return GRD_FAIL(error, "it is truncated");
    a->count = 1;
    for (int i = 0; i < a->rank; i++) {
        const int axis = by_columns ? i : a->rank - 1 - i;
        a->strides[axis] = a->count;
        a->count *= a->dims[axis];
    }
    return true;
}

static bool parse_array(array *a, grd_error *error) {
    const uint8_t *bytes = a->file.data;
    if (a->file.size < 12 || memcmp(bytes, "\x93NUMPY", 6) != 0)
        return GRD_FAIL(error, "it is not an .npy file");
    const size_t start = bytes[6] == 1 ? 10 : 12;
    uint32_t length = 0;
    memcpy(&length, bytes + 8, start - 8);
    if (length > a->file.size - start) return GRD_FAIL(error, "it is truncated");
    char header[512] = "";
    grd_append(header, sizeof header, "%.*s", grd_min((int)(length % INT_MAX), sizeof header),
               bytes + start);
    const char *type = value_of(header, "descr");
    if (fnmatch("[<>|=]@([bui]1|[ui][248]|f[248])['\"]*", type, FNM_EXTMATCH) != 0)
        return GRD_FAIL(error, "it holds no plain numbers; its type is %.*s",
                        (int)strcspn(type, "'\""), type);
    *a = (array){a->file, bytes + start + length, type[1], type[2] - '0',
                 .big_endian = type[0] == '>'};
    return parse_shape(a, value_of(header, "shape"), *value_of(header, "fortran_order") == 'T',
                       error);
}

static double number_at(const array *a, size_t index) {
    const uint8_t *bytes = a->values + index * a->width;
    union {
        uint64_t bits;
        float single;
        double wide;
    } value = {};
    for (int i = 0; i < a->width; i++)
        value.bits = value.bits << 8 | bytes[a->big_endian ? i : a->width - 1 - i];
    if (a->kind == 'f')
        return a->width == 8   ? value.wide
               : a->width == 4 ? value.single
                               : grd_from_half((uint16_t)value.bits);
    const bool negative = a->kind == 'i' && value.bits >> (8 * a->width - 1);
    return negative ? -(double)((~value.bits & (UINT64_MAX >> (64 - 8 * a->width))) + 1)
                    : (double)value.bits;
}

// The shape, and the strides of its channels, rows and columns. Flat rows come out as 1 x 1 x N.
static bool find_layout(const array *a, grd_shape *shape, size_t strides[3], grd_error *error) {
    const bool last = a->rank == 4 && a->dims[3] <= GRD_MAX_CHANNELS;
    const int axes[][3] = {{0, 0, 1}, {0, 1, 2}, {last ? 3 : 1, last ? 1 : 2, last ? 2 : 3}};
    int sizes[3];
    if (a->rank < 2) return GRD_FAIL(error, "it holds a list, not images");
    for (int i = 0; i < 3; i++) {
        const int axis = axes[a->rank - 2][i];
        sizes[i] = axis ? (int)a->dims[axis] : 1;
        strides[i] = a->strides[axis];
    }
    *shape = (grd_shape){sizes[0], sizes[1], sizes[2]};
    return (sizes[0] <= GRD_MAX_CHANNELS &&
            (a->rank == 2 || grd_max(sizes[1], sizes[2]) <= GRD_MAX_SIDE)) ||
           GRD_FAIL(error,
                    "its items are %s, and an image has at most %d channels and %d pixels a side",
                    grd_shape_text(*shape).text, GRD_MAX_CHANNELS, GRD_MAX_SIDE);
}

static bool take_images(const array *a, grd_images *images, grd_error *error) {
    const bool plain = a->kind == 'u' && a->width == 1;
    double least = 0, most = plain ? UINT8_MAX : 0, scale = 1;
    for (size_t i = 0; !plain && i < a->count; i++) {
        if (isnan(number_at(a, i))) return GRD_FAIL(error, "one of its pixels is NaN");
        least = fmin(least, number_at(a, i));
        most = fmax(most, number_at(a, i));
    }
    size_t strides[3];
    if (!find_layout(a, &images->shape, strides, error) ||
        !grd_pixel_scale(least, most, &scale, error) ||
        !grd_images_reserve(images, a->dims[0], error))
        return false;
    const grd_shape shape = images->shape;
    uint8_t *to = images->pixels;
    for (; (size_t)images->count < a->dims[0]; images->count++)
        for (int row = 0; row < shape.channels * shape.height; row++) {
            size_t at = images->count * a->strides[0] + row / shape.height * strides[0] +
                        row % shape.height * strides[1];
            for (int x = 0; x < shape.width; x++, at += strides[2])
                *to++ = plain ? a->values[at] : (uint8_t)lrint(scale * number_at(a, at));
        }
    return true;
}

// A number for each image, or a one-hot row.
static bool take_labels(const array *a, const grd_images *images, grd_error *error) {
    const size_t columns = a->count / a->dims[0];
    if (a->dims[0] != (size_t)images->count || a->rank > 2)
        return GRD_FAIL(error, "it is not a label for each of %d images", images->count);
    for (int i = 0; i < images->count; i++) {
        double label = number_at(a, i * a->strides[0]), sum = 0;
        for (size_t c = 0; columns > 1 && c < columns; c++) {
            const double weight = number_at(a, i * a->strides[0] + c * a->strides[1]);
            if (weight == 1) label = (double)c;
            sum += weight == 1 ? 1 : weight == 0 ? 0 : 2;
        }
        if (columns > 1 && sum != 1)
            return GRD_FAIL(error, "image %d does not have exactly one class, as Gradus needs",
                            i + 1);
        if (!(label >= 0 && label < GRD_MAX_CLASSES && label == floor(label)))
            return GRD_FAIL(error,
                            "image %d has the label %g; labels are whole numbers from 0 to %d",
                            i + 1, label, GRD_MAX_CLASSES - 1);
        images->labels[i] = (int)label;
    }
    return true;
}

// The images come first.
static bool read_array(gzFile file, void *context, grd_error *error) {
    grd_images *images = context;
    array a = {.rank = 0};
    const bool read =
        grd_read_bytes(file, &a.file, error) && parse_array(&a, error) &&
        (images->count ? take_labels(&a, images, error) : take_images(&a, images, error));
    free(a.file.data);
    return read;
}

static bool holds(const grd_member *member, bool labels) {
    const char *pattern = labels ? "?(*[-_])@(y|label?(s)|target?(s))?([-_]*).npy"
                                 : "?(*[-_])@(x|image?(s)|img?(s)|data)?([-_]*).npy";
    return fnmatch(pattern, basename(member->path), FNM_CASEFOLD | FNM_EXTMATCH) == 0;
}

static bool claims(const grd_member *member, grd_path *set) {
    if (!grd_has_suffix(member->path, ".npy")) return false;
    *set = grd_folder_of(member);
    return true;
}

// Arrays that name no part are the training part.
static const grd_member *find(const grd_tree *tree, const grd_member *first, grd_part part,
                              bool labels) {
    grd_path set;
    for (const grd_member *m = first; m < tree->members + tree->count; m++) {
        const grd_part named = grd_part_named(basename(m->path), strlen(basename(m->path)));
        if (claims(m, &set) && strcmp(set.text, grd_folder_of(first).text) == 0 &&
            holds(m, labels) && (labels || !holds(m, true)) && named == part)
            return m;
    }
    return NULL;
}

static bool load(const grd_loading *loading, const grd_member *first, grd_error *error) {
    const grd_tree *tree = loading->tree;
    for (int part = 0; part < GRD_NO_PART; part++) {
        const grd_part named = part == GRD_TRAIN && !find(tree, first, GRD_TRAIN, false)
                                   ? GRD_NO_PART
                                   : (grd_part)part;
        const grd_member *images = find(tree, first, named, false),
                         *labels = find(tree, first, named, true);
        grd_images *to = grd_part_of(loading->dataset, (grd_part)part);
        if (part == GRD_TRAIN && !(images && labels))
            return GRD_FAIL(
                error,
                "it needs arrays named x_train and y_train, or train_images and train_labels");
        if (images && !labels)
            grd_dataset_note(loading->dataset, "%s has no labels, and is left out", images->path);
        if (images && labels &&
            (!grd_member_read(tree, images, read_array, to, error) ||
             !grd_member_read(tree, labels, read_array, to, error)))
            return false;
    }
    return loading->dataset->train.shape.height > 1 || loading->dataset->train.shape.channels > 1 ||
           grd_shape_rows(loading, error);
}

const grd_format grd_numpy_format = {
    "NumPy", "an .npz file with x_train and y_train, or train_images and train_labels", claims,
    load, .loose = true};
