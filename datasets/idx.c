// IDX, the format of MNIST: a magic number and the dimensions as big-endian 32-bit integers, then
// the bytes.
#include "datasets/format.h"

#include <arpa/inet.h>
#include <fnmatch.h>
#include <string.h>

enum { UNSIGNED_BYTES = 0x800, LABEL_RANK = 1, IMAGE_RANK = 3 }; // the magic number is type + rank

static const char *content_of(int rank) { return rank == IMAGE_RANK ? "images" : "labels"; }

// A name such as emnist-digits-train-images.idx3-ubyte.gz.
typedef struct {
    int rank; // 0 if it is no such name
    grd_part part;
    size_t prefix; // the length of what comes before the part
} role;

static role role_of(const char *name, size_t length) {
    static const char *const parts[] = {"train", "t10k", "test"};
    char text[NAME_MAX + 1] = "", pattern[64];
    grd_append(text, sizeof text, "%.*s", (int)length, name);
    for (int i = 0; strcasestr(text, "idx") && i < 2 * GRD_COUNT(parts); i++) {
        const int rank = i % 2 ? LABEL_RANK : IMAGE_RANK;
        const char *at = strcasestr(text, parts[i / 2]);
        snprintf(pattern, sizeof pattern, "%s[-_.]%s[-_.]idx*ubyte?(.gz)", parts[i / 2],
                 content_of(rank));
        if (at && fnmatch(pattern, at, FNM_CASEFOLD | FNM_EXTMATCH) == 0)
            return (role){rank, i < 2 ? GRD_TRAIN : GRD_TEST, (size_t)(at - text)};
    }
    return (role){.rank = 0};
}

static role role_of_member(const grd_member *member) {
    return role_of(basename(member->path), strlen(basename(member->path)));
}

// Kaggle puts some files in folders of their own name.
static bool claims(const grd_member *member, grd_path *set) {
    const role r = role_of_member(member);
    if (!r.rank) return false;
    *set = grd_folder_of(member);
    char *folder = basename(set->text);
    if (role_of(folder, strlen(folder)).rank ||
        strcmp(folder, r.part == GRD_TRAIN ? "train" : "test") == 0)
        folder[folder == set->text ? 0 : -1] = '\0';
    if (r.prefix)
        grd_append(set->text, sizeof set->text, "%s%.*s", *set->text ? "/" : "", (int)r.prefix,
                   basename(member->path));
    return true;
}

static bool read_header(gzFile file, int rank, uint32_t dims[IMAGE_RANK], grd_error *error) {
    uint32_t magic = 0;
    if (!grd_read_exactly(file, &magic, sizeof magic, error)) return false;
    if (ntohl(magic) != (uint32_t)(UNSIGNED_BYTES + rank))
        return GRD_FAIL(error, "it is not an IDX file of %s: its magic number is %u, not %d",
                        content_of(rank), ntohl(magic), UNSIGNED_BYTES + rank);
    if (!grd_read_exactly(file, dims, sizeof *dims * rank, error)) return false;
    for (int i = 0; i < rank; i++) {
        const uint32_t limit = i == 0 ? GRD_MAX_IMAGES : GRD_MAX_SIDE;
        dims[i] = ntohl(dims[i]);
        if (dims[i] < 1 || dims[i] > limit)
            return GRD_FAIL(error, "its header has a size of %u, outside the limits of 1 to %u",
                            dims[i], limit);
    }
    return true;
}

static bool read_end(gzFile file, grd_error *error) {
    return gzgetc(file) < 0 ? grd_check_stream(file, error)
                            : GRD_FAIL(error, "it is longer than its header says");
}

// Memory grows with what the file delivers, whatever its header promises.
static bool read_images(gzFile file, void *context, grd_error *error) {
    grd_images *images = context;
    uint32_t dims[IMAGE_RANK] = {};
    if (!read_header(file, IMAGE_RANK, dims, error)) return false;
    images->shape = (grd_shape){1, (int)dims[1], (int)dims[2]};
    const size_t size = grd_shape_size(images->shape);
    while (images->count < (int)dims[0]) {
        const int count = grd_min((int)dims[0], 2 * images->count + 1);
        const bool keeps_promise =
            size * images->count > 1 << 24; // so far; else it may be cut short
        if ((keeps_promise && !grd_check_room(dims[0], images->shape, false, error)) ||
            !grd_images_reserve(images, count, error) ||
            !grd_read_exactly(file, images->pixels + size * images->count,
                              size * (count - images->count), error))
            return false;
        images->count = count;
    }
    return read_end(file, error);
}

static bool read_labels(gzFile file, void *context, grd_error *error) {
    const grd_images *images = context;
    uint32_t dims[IMAGE_RANK] = {};
    if (!read_header(file, LABEL_RANK, dims, error)) return false;
    if (dims[0] != (uint32_t)images->count)
        return GRD_FAIL(error, "it has %u labels for %d images", dims[0], images->count);
    for (int i = 0; i < images->count; i++) {
        uint8_t label = 0;
        if (!grd_read_exactly(file, &label, 1, error)) return false;
        images->labels[i] = label;
    }
    return read_end(file, error);
}

static const grd_member *find(const grd_tree *tree, const char *wanted, grd_part part, int rank) {
    grd_path set;
    for (const grd_member *m = tree->members; m < tree->members + tree->count; m++)
        if (claims(m, &set) && strcmp(set.text, wanted) == 0 && role_of_member(m).part == part &&
            role_of_member(m).rank == rank)
            return m;
    return NULL;
}

static bool load(const grd_loading *loading, const grd_member *first, grd_error *error) {
    const grd_tree *tree = loading->tree;
    grd_path set;
    claims(first, &set);
    for (grd_part part = GRD_TRAIN; part <= GRD_TEST; part += GRD_TEST) {
        const grd_member *images = find(tree, set.text, part, IMAGE_RANK),
                         *labels = find(tree, set.text, part, LABEL_RANK);
        grd_images *to = grd_part_of(loading->dataset, part);
        if (!images && !labels && part == GRD_TEST) break;
        if (!images || !labels)
            return GRD_FAIL(error, "it lacks %s-%s-idx%d-ubyte",
                            part == GRD_TRAIN ? "train" : "t10k", images ? "labels" : "images",
                            images ? LABEL_RANK : IMAGE_RANK);
        if (!grd_member_read(tree, images, read_images, to, error) ||
            !grd_member_read(tree, labels, read_labels, to, error))
            return false;
    }
    return grd_adapt_emnist(loading, first, error);
}

const grd_format grd_idx_format = {
    "IDX", "{train,t10k}-images-idx3-ubyte and {train,t10k}-labels-idx1-ubyte (gzipped or not)",
    claims, .load = load};
