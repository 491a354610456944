// IDX, the format of MNIST: a magic number and the dimensions as big-endian 32-bit integers, then
// the bytes. zlib reads the files whether or not they are gzipped.
#include "datasets/format.h"

#include <arpa/inet.h>
#include <errno.h>
#include <string.h>
#include <zlib.h>

enum { UNSIGNED_BYTES = 0x800, LABEL_RANK = 1, IMAGE_RANK = 3 }; // the magic number is type + rank

static const char *content_of(int rank) { return rank == IMAGE_RANK ? "images" : "labels"; }

// The file under its usual names; if there is none, the first of them.
static grd_path find(const char *folder, const char *part, int rank) {
    grd_path path;
    for (int i = 3; i >= 0; i--) {
        char name[64] = "";
        grd_append(name, sizeof name, "%s-%s%cidx%d-ubyte%s", part, content_of(rank), "-."[i / 2],
                   rank, i % 2 ? ".gz" : "");
        path = grd_path_join(folder, name);
        if (grd_exists(path.text) && !grd_is_folder(path.text)) break;
    }
    return path;
}

static bool check_stream(gzFile file, grd_error *error) {
    int status = Z_OK;
    gzerror(file, &status);
    if (status == Z_OK) return true;
    if (status == Z_ERRNO) return GRD_FAIL(error, "%s", strerror(errno));
    return GRD_FAIL(error, "%s",
                    status == Z_BUF_ERROR ? "it is truncated" : "its gzip data is damaged");
}

static bool read_bytes(gzFile file, void *bytes, size_t count, grd_error *error) {
    return gzfread(bytes, 1, count, file) == count ||
           (check_stream(file, error) && GRD_FAIL(error, "it is truncated"));
}

static bool read_header(gzFile file, int rank, uint32_t dims[IMAGE_RANK], grd_error *error) {
    uint32_t magic = 0;
    if (!read_bytes(file, &magic, sizeof magic, error)) return false;
    if (ntohl(magic) != (uint32_t)(UNSIGNED_BYTES + rank))
        return GRD_FAIL(error, "it is not an IDX file of %s: its magic number is %u, not %d",
                        content_of(rank), ntohl(magic), UNSIGNED_BYTES + rank);
    if (!read_bytes(file, dims, sizeof *dims * rank, error)) return false;
    for (int i = 0; i < rank; i++) {
        const uint32_t limit = i == 0 ? GRD_MAX_IMAGES : GRD_MAX_SIDE;
        dims[i] = ntohl(dims[i]);
        if (dims[i] < 1 || dims[i] > limit)
            return GRD_FAIL(error, "its header has a size of %u, outside the limits of 1 to %u",
                            dims[i], limit);
    }
    return true;
}

// Memory grows with what the file delivers, whatever its header promises.
static bool read_images(gzFile file, const uint32_t dims[IMAGE_RANK], grd_images *images,
                        grd_error *error) {
    images->shape = (grd_shape){1, (int)dims[1], (int)dims[2]};
    const size_t size = grd_shape_size(images->shape);
    while (images->count < (int)dims[0]) {
        const int count = grd_min((int)dims[0], 2 * images->count + 1);
        if (!grd_images_reserve(images, count, error) ||
            !read_bytes(file, images->pixels + size * images->count, size * (count - images->count),
                        error))
            return false;
        images->count = count;
    }
    return true;
}

static bool read_labels(gzFile file, uint32_t count, grd_images *images, grd_error *error) {
    if (count != (uint32_t)images->count)
        return GRD_FAIL(error, "it has %u labels for %d images", count, images->count);
    for (int i = 0; i < images->count; i++) {
        uint8_t label = 0;
        if (!read_bytes(file, &label, 1, error)) return false;
        images->labels[i] = label;
    }
    return true;
}

// Reaching the end also makes zlib check the gzip checksum.
static bool read_end(gzFile file, grd_error *error) {
    return gzgetc(file) < 0 ? check_stream(file, error)
                            : GRD_FAIL(error, "it is longer than its header says");
}

static bool read_file(const char *folder, const char *part, int rank, grd_images *images,
                      grd_error *error) {
    const grd_path path = find(folder, part, rank);
    gzFile file = gzopen(path.text, "rb");
    if (!file) return GRD_FAIL(error, "cannot read %s: %s", path.text, strerror(errno));
    uint32_t dims[IMAGE_RANK] = {0};
    const bool read = read_header(file, rank, dims, error) &&
                      (rank == IMAGE_RANK ? read_images(file, dims, images, error)
                                          : read_labels(file, dims[0], images, error)) &&
                      read_end(file, error);
    gzclose(file);
    return read || GRD_FAIL(error, "cannot read %s: %s", path.text, error->message);
}

static bool load(const char *folder, grd_dataset *dataset, grd_error *error) {
    grd_images *train = &dataset->train, *test = &dataset->test;
    if (!read_file(folder, "train", IMAGE_RANK, train, error) ||
        !read_file(folder, "train", LABEL_RANK, train, error) ||
        !read_file(folder, "t10k", IMAGE_RANK, test, error) ||
        !read_file(folder, "t10k", LABEL_RANK, test, error))
        return false;
    return memcmp(&train->shape, &test->shape, sizeof test->shape) == 0 ||
           GRD_FAIL(error, "%s holds %dx%d images, and the training images are %dx%d",
                    find(folder, "t10k", IMAGE_RANK).text, test->shape.height, test->shape.width,
                    train->shape.height, train->shape.width);
}

static bool recognises(const char *folder) {
    for (int i = 0; i < 4; i++)
        if (grd_exists(
                find(folder, i / 2 ? "t10k" : "train", i % 2 ? LABEL_RANK : IMAGE_RANK).text))
            return true;
    return false;
}

const grd_format grd_idx_format = {
    "{train,t10k}-images-idx3-ubyte and {train,t10k}-labels-idx1-ubyte (gzipped or not)",
    recognises, load};
