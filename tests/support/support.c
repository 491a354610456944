#include "tests/support/support.h"
#include "src/kernels.h"

#include <ftw.h>
#include <math.h>
#include <unistd.h>

enum { SKIPPED = 77 }; // the exit code that tells ctest so

grd_error error;

void assert_contains(const char *text, const char *words) {
    if (!strstr(text, words)) FAIL("expected \"%s\" in \"%s\"", words, text);
}

void assert_near(double value, double expected, double tolerance) {
    if (!(fabs(value - expected) <= tolerance))
        FAIL("%.9g is not within %g of %.9g", value, tolerance, expected);
}

void *allocate(size_t count, size_t size) {
    void *memory = grd_alloc(count, size, &error);
    MUST(memory);
    return memory;
}

double relative_error(const float *values, const double *reference, size_t count) {
    double difference = 0, norm = 0;
    for (size_t i = 0; i < count; i++) {
        difference += (values[i] - reference[i]) * (values[i] - reference[i]);
        norm += reference[i] * reference[i];
    }
    return difference == 0 ? 0 : sqrt(difference / norm);
}

// Set by ctest for the runs on a GPU.
static void use_any_gpu(grd_device *device) {
    if (!getenv("GRADUS_TEST_CUDA") || grd_device_use_cuda(device, &error)) return;
    fprintf(stderr, "skipped: %s\n", error.message);
    exit(SKIPPED);
}

bool device_for(int isa, int threads, grd_device *device) {
    *device = (grd_device){(grd_isa)isa, threads, grd_isa_kernels((grd_isa)isa), NULL};
    use_any_gpu(device);
    return device->gpu ? isa == GRD_PORTABLE : device->kernels != NULL;
}

grd_device best_device(void) {
    grd_device device;
    MUST(grd_device_open(&device, 2, &error));
    use_any_gpu(&device);
    return device;
}

int roll(dice *d, int low, int high) {
    return low + grd_random_below(d->key, d->next++, high - low + 1);
}

int enter_scratch_folder(void **state) {
    char *folder = *state = strdup("/tmp/gradus-test-XXXXXX");
    return folder && mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

int leave_scratch_folder(void **state) {
    const int failed = chdir("/") || nftw(*state, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    free(*state);
    return -failed;
}

void write_bytes(const char *path, const void *bytes, size_t count) {
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(bytes, 1, count, file) != count || fclose(file) != 0)
        FAIL("cannot write %s", path);
}

void write_text(const char *path, const char *text) { write_bytes(path, text, strlen(text)); }

char *read_bytes(const char *path, size_t *count) {
    FILE *file = fopen(path, "rb");
    if (!file || fseek(file, 0, SEEK_END) != 0) FAIL("cannot read %s", path);
    const size_t size = (size_t)ftell(file);
    char *bytes = allocate(size + 1, 1);
    if (fseek(file, 0, SEEK_SET) != 0) FAIL("cannot read %s", path);
    assert_int_equal(fread(bytes, 1, size, file), size);
    fclose(file);
    if (count) *count = size;
    return bytes;
}

bool files_match(const char *a, const char *b) {
    size_t sizes[2];
    char *first = read_bytes(a, &sizes[0]), *second = read_bytes(b, &sizes[1]);
    const bool match = sizes[0] == sizes[1] && memcmp(first, second, sizes[0]) == 0;
    free(first);
    free(second);
    return match;
}
