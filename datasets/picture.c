#include "datasets/picture.h"

#include "datasets/format.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stb_image.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LARGEST_FILE = 1 << 30, HEAD_BYTES = 1 << 17 };

const char grd_no_memory[] = "out of memory";

bool grd_is_picture_name(const char *path) {
    return grd_has_suffix(
        path,
        ".png .jpg .jpeg .jpe .jfif .bmp .gif .ppm .pgm .pnm .webp .heic .heif .avif .tif .tiff");
}

bool grd_may_be_picture(const char *path) {
    return !grd_has_suffix(path, ".txt .csv .tsv .json .xml .md .html .py .ipynb .npy .npz .zip "
                                 ".gz .tar .svg .pdf .tex .safetensors");
}

typedef struct {
    const uint8_t *bytes;
    size_t size;
    uint8_t *owned;
} file_bytes;

// The first `most` bytes. Free `owned` whatever it returns.
static const char *read_start(const grd_tree *tree, const grd_member *member, size_t most,
                              file_bytes *file) {
    *file = (file_bytes){member->bytes, member->size < most ? member->size : most, NULL};
    if (member->bytes) return NULL;
    struct stat status;
    const int descriptor = open(grd_member_path(tree, member).text, O_RDONLY | O_CLOEXEC);
    ssize_t count = -1;
    if (descriptor >= 0 && fstat(descriptor, &status) == 0) {
        const size_t size = (size_t)status.st_size < most ? (size_t)status.st_size : most;
        file->bytes = file->owned = malloc(size + 1);
        if (file->owned) count = read(descriptor, file->owned, size);
    }
    // NOLINTNEXTLINE(clang-analyzer-unix.Errno): malloc sets it too
    const char *cause = count >= 0 ? NULL : errno == ENOMEM ? grd_no_memory : strerror(errno);
    if (descriptor >= 0) close(descriptor);
    file->size = count < 0 ? 0 : (size_t)count;
    return cause;
}

static bool begins_with(file_bytes file, const char *magic) {
    return file.size >= strlen(magic) && memcmp(file.bytes, magic, strlen(magic)) == 0;
}

// stb_image also knows kinds that have no signature, and could take any file for one of those.
static const char *read_header(file_bytes file, grd_shape *shape) {
    static const char *const kinds[] = {"\x89PNG", "\xff\xd8\xff", "GIF8", "BM", "P5", "P6"};
    bool known = false;
    for (int i = 0; i < GRD_COUNT(kinds); i++) known |= begins_with(file, kinds[i]);
    if (!known) return file.size ? "it is not a PNG, JPEG, BMP, GIF or PNM image" : "it is empty";
    if (!stbi_info_from_memory(file.bytes, (int)file.size, &shape->width, &shape->height,
                               &shape->channels))
        return "its header is damaged, or of a kind that cannot be read";
    const double rows = fabs((double)shape->height); // a BMP may run downwards
    if (rows * grd_max(shape->width, 1) > GRD_MAX_PICTURE_PIXELS)
        return "it is over the limit of 200 million pixels";
    shape->height = (int)rows;
    return shape->width > 0 && shape->height > 0 ? NULL : "it has no pixels";
}

static grd_shape upright_shape(grd_shape stored, int orientation) {
    const int channels = stored.channels < 3 ? 1 : 3;
    return orientation < 5 ? (grd_shape){channels, stored.height, stored.width}
                           : (grd_shape){channels, stored.width, stored.height};
}

// Thumbnails and colour profiles can push a photo's header far into it.
const char *grd_picture_measure(const grd_tree *tree, const grd_member *member, grd_shape *shape) {
    const char *cause = NULL;
    for (size_t most = HEAD_BYTES; most;) {
        file_bytes file;
        cause = read_start(tree, member, most, &file);
        if (!cause) cause = read_header(file, shape);
        if (!cause) *shape = upright_shape(*shape, grd_picture_orientation(file.bytes, file.size));
        most =
            cause && file.size == HEAD_BYTES && most == HEAD_BYTES && begins_with(file, "\xff\xd8")
                ? LARGEST_FILE
                : 0;
        free(file.owned);
    }
    return cause;
}

// stb_image makes up what is missing from these kinds. A JPEG's last scan ends in a marker.
static bool is_cut_short(file_bytes file, grd_shape shape) {
    const uint8_t *end = file.bytes + file.size, *scan = NULL;
    if (begins_with(file, "BM") && file.size >= 6)
        return file.size < (file.bytes[2] | file.bytes[3] << 8 | file.bytes[4] << 16 |
                            (size_t)file.bytes[5] << 24);
    if (begins_with(file, "P")) return file.size < grd_shape_size(shape) + 9;
    if (!begins_with(file, "\xff\xd8")) return false;
    for (const uint8_t *at = file.bytes + 2; !scan && at + 4 <= end && *at == 0xff;
         at += at[1] == 0xff ? 1 : 2 + (at[2] << 8 | at[3]))
        if (at[1] == 0xda) scan = at;
    return scan && !memmem(scan, (size_t)(end - scan), "\xff\xd9", 2);
}

// Orientations 2 to 4 mirror across, both ways and down; 5 to 8 also swap the axes.
static void make_upright(const uint8_t *decoded, grd_shape stored, int orientation,
                         uint8_t *planes) {
    const grd_shape shape = upright_shape(stored, orientation);
    const bool across = orientation == 2 || orientation == 3 || orientation >= 7,
               down = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
    const ptrdiff_t pixel = stored.channels, row = pixel * stored.width;
    const ptrdiff_t right = across ? -pixel : pixel, below = down ? -row : row;
    const ptrdiff_t x_step = orientation < 5 ? right : below,
                    y_step = orientation < 5 ? below : right;
    decoded += (across ? row - pixel : 0) + (down ? row * (stored.height - 1) : 0);
    for (int c = 0; c < shape.channels; c++)
        for (int y = 0; y < shape.height; y++, planes += shape.width) {
            const uint8_t *from = decoded + y * y_step;
            for (int x = 0; x < shape.width; x++) planes[x] = from[x * x_step + c];
            for (int x = 0; pixel % 2 == 0 && x < shape.width; x++)
                planes[x] =
                    (uint8_t)(UINT8_MAX - ((UINT8_MAX - planes[x]) * from[x * x_step + pixel - 1] +
                                           UINT8_MAX / 2) /
                                              UINT8_MAX);
        }
}

static const char *decode(file_bytes file, grd_shape target, uint8_t *pixels) {
    grd_shape stored;
    const char *cause = read_header(file, &stored);
    if (cause) return cause;
    if (is_cut_short(file, stored)) return "it is truncated";
    // A transparent colour adds a channel that the header does not count.
    const int wanted = begins_with(file, "\x89PNG") && memmem(file.bytes, file.size, "tRNS", 4)
                           ? grd_round_up(stored.channels, 2)
                           : stored.channels;
    errno = 0;
    uint8_t *decoded = stbi_load_from_memory(file.bytes, (int)file.size, &stored.width,
                                             &stored.height, &stored.channels, wanted);
    if (!decoded) return errno == ENOMEM ? grd_no_memory : "it is truncated or damaged";
    stored.channels = wanted;
    const int orientation = grd_picture_orientation(file.bytes, file.size);
    const grd_shape shape = upright_shape(stored, orientation);
    uint8_t *planes = malloc(grd_shape_size(shape));
    if (planes) make_upright(decoded, stored, orientation, planes);
    stbi_image_free(decoded);
    cause = planes && grd_fit_image(planes, shape, pixels, target) ? NULL : grd_no_memory;
    free(planes);
    return cause;
}

const char *grd_picture_load(const grd_tree *tree, const grd_member *member, grd_shape shape,
                             uint8_t *pixels) {
    file_bytes file;
    const char *cause = read_start(tree, member, LARGEST_FILE, &file);
    if (!cause) cause = decode(file, shape, pixels);
    free(file.owned);
    return cause;
}
