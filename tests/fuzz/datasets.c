// Every dataset format. The input is some files: each has its path on a line, then its content, and
// ends at a separator.
#include "datasets/format.h"
#include "tests/fuzz/fuzz.h"

static const char separator[] = "\n==>";

static void check_part(const grd_dataset *dataset, const grd_images *images) {
    for (int i = 0; i < images->count; i++)
        if (images->labels[i] < 0 || images->labels[i] >= dataset->classes) abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    grd_error error = {.status = GRD_OK};
    grd_tree tree = {.count = 0};
    for (const uint8_t *const end = data + size; data < end;) {
        const uint8_t *next = memmem(data, (size_t)(end - data), separator, strlen(separator));
        if (!next) next = end;
        const uint8_t *content = memchr(data, '\n', (size_t)(next - data));
        char path[128] = "";
        if (content && content - data < (ptrdiff_t)sizeof path) {
            memcpy(path, data, (size_t)(content - data));
            content++;
            const size_t length = (size_t)(next - content);
            uint8_t *bytes = grd_alloc(length, 1, &error);
            if (bytes) grd_tree_add(&tree, path, memcpy(bytes, content, length), length, &error);
        }
        data = next == end ? end : next + strlen(separator);
    }
    grd_tree_sort(&tree);
    grd_dataset *dataset =
        grd_dataset_of_tree(&tree, "input", &(grd_data_options){.threads = 1}, &error);
    check_outcome(dataset, &error);
    for (int part = 0; dataset && part < GRD_NO_PART; part++)
        check_part(dataset, grd_part_of(dataset, (grd_part)part));
    if (dataset) grd_dataset_fingerprint(dataset); // reads every pixel
    grd_dataset_free(dataset);
    grd_tree_free(&tree);
    return 0;
}
