// What EMNIST does differently, in its IDX files and in the CSV files made from them.
#include "datasets/format.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    grd_dataset *dataset;
    int first_label;
} mapping;

// Each line has a label, and the code of its character.
static bool read_mapping(gzFile file, void *context, grd_error *error) {
    const mapping *m = context;
    char line[64], *rest = NULL;
    while (gzgets(file, line, sizeof line)) {
        const long label = strtol(line, &rest, 10) - m->first_label, code = strtol(rest, NULL, 10);
        if (label >= 0 && label <= UINT8_MAX && code > ' ' && code < SCHAR_MAX &&
            !grd_name_class(m->dataset, (int)label, &(char){(char)code}, 1, error))
            return false;
    }
    return true;
}

static void transpose(const grd_images *images) {
    const size_t side = images->shape.width;
    for (uint8_t *image = images->pixels; image < images->pixels + side * side * images->count;
         image += side * side)
        for (size_t y = 0; y < side; y++)
            for (size_t x = 0; x < y; x++) {
                const uint8_t kept = image[y * side + x];
                image[y * side + x] = image[x * side + y];
                image[x * side + y] = kept;
            }
}

bool grd_adapt_emnist(const grd_loading *loading, const grd_member *first, grd_error *error) {
    grd_dataset *dataset = loading->dataset;
    const char *name = basename(first->path);
    const grd_shape shape = dataset->train.shape;
    if (strncasecmp(name, "emnist-", 7) != 0 || shape.channels != 1 || shape.height != shape.width)
        return true;
    mapping m = {dataset, strncasecmp(name + 7, "letters", 7) == 0};
    for (int part = 0; part < GRD_NO_PART; part++) {
        const grd_images *images = grd_part_of(dataset, (grd_part)part);
        for (int i = 0; i < images->count; i++)
            if ((images->labels[i] -= m.first_label) < 0)
                return GRD_FAIL(error, "EMNIST's letters count from 1, and it has a label of 0");
        if (images->count && images->shape.height == images->shape.width) transpose(images);
    }
    for (int c = 0; m.first_label && c < 26; c++)
        if (!grd_name_class(dataset, c, &(char){(char)('A' + c)}, 1, error)) return false;
    char file[NAME_MAX] = "";
    grd_append(file, sizeof file, "%.*s-mapping.txt", 7 + (int)strcspn(name + 7, "-"), name);
    const grd_member *names = grd_tree_sibling(loading->tree, first, file);
    return !names || grd_member_read(loading->tree, names, read_mapping, &m, error);
}
