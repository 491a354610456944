// A picture of a dataset.
#include "apps/command.h"
#include "datasets/format.h"

#include <stb_image_write.h>
#include <stdlib.h>
#include <string.h>

enum { SHEET_COLUMNS = 16, SHEET_ROWS = 100, THUMBNAIL = 64, GAP = 2 };

// A row for each class, in their order.
typedef struct {
    int width, height;
    uint8_t *pixels; // [height][width][3]
} contact_sheet;

// Small images are enlarged by whole steps, so that their pixels show as they are.
static bool paste(const contact_sheet *sheet, const grd_images *images, int index, int row,
                  int column) {
    const int longer = grd_max(images->shape.height, images->shape.width),
              zoom = grd_max(THUMBNAIL / longer, 1);
    const int scale = grd_min(longer, THUMBNAIL);
    const grd_shape shape = {3, grd_max(images->shape.height * scale / longer, 1),
                             grd_max(images->shape.width * scale / longer, 1)};
    uint8_t small[3 * THUMBNAIL * THUMBNAIL];
    if (!grd_fit_image(images->pixels + grd_shape_size(images->shape) * index, images->shape, small,
                       shape))
        return false;
    for (int y = 0; y < shape.height * zoom; y++) {
        uint8_t *to = sheet->pixels + 3 * ((size_t)(row * (THUMBNAIL + GAP) + y) * sheet->width +
                                           (size_t)column * (THUMBNAIL + GAP));
        for (int i = 0; i < 3 * shape.width * zoom; i++)
            to[i] = small[(i % 3 * shape.height + y / zoom) * shape.width + i / 3 / zoom];
    }
    return true;
}

static void put_bytes(void *file, void *bytes, int count) { fwrite(bytes, 1, (size_t)count, file); }

static void write_png(FILE *file, const void *content) {
    const contact_sheet *sheet = content;
    stbi_write_png_to_func(put_bytes, file, sheet->width, sheet->height, 3, sheet->pixels, 0);
}

bool save_contact_sheet(const grd_dataset *dataset, const char *path, grd_error *error) {
    const int rows = grd_min(dataset->classes, SHEET_ROWS);
    contact_sheet sheet = {SHEET_COLUMNS * (THUMBNAIL + GAP) - GAP, rows * (THUMBNAIL + GAP) - GAP,
                           NULL};
    const size_t bytes = (size_t)3 * sheet.width * sheet.height;
    if (!(sheet.pixels = grd_alloc(bytes, 1, error))) return false;
    memset(sheet.pixels, UINT8_MAX, bytes);
    int filled[SHEET_ROWS] = {};
    bool saved = true;
    for (int i = 0; saved && i < dataset->train.count; i++) {
        const int row = dataset->train.labels[i];
        if (row < rows && filled[row] < SHEET_COLUMNS)
            saved = paste(&sheet, &dataset->train, i, row, filled[row]++) ||
                    GRD_FAIL(error, "out of memory");
    }
    saved = saved && grd_write_file(path, write_png, &sheet, error);
    free(sheet.pixels);
    return saved;
}
