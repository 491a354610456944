#include "src/base.h"
#include "src/gpu.h"

#include <locale.h>
#include <math.h>
#include <omp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static locale_t c_locale(void) { return newlocale(LC_ALL_MASK, "C", (locale_t)0); }

double grd_strtod(const char *text, char **end) {
    const locale_t plain = c_locale();
    const double number = strtod_l(text, end, plain);
    freelocale(plain);
    return number;
}

static void print_plainly(char *text, size_t capacity, const char *format, va_list arguments) {
    const locale_t plain = c_locale(), hosts = uselocale(plain);
    vsnprintf(text, capacity, format, arguments);
    uselocale(hosts);
    freelocale(plain);
}

void grd_error_set(grd_error *error, grd_status status, const char *format, ...) {
    grd_error fresh = {.status = status};
    va_list arguments;
    va_start(arguments, format);
    print_plainly(fresh.message, sizeof fresh.message, format, arguments);
    va_end(arguments);
    *error = fresh;
}

void grd_append(char *text, size_t capacity, const char *format, ...) {
    const size_t length = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    print_plainly(text + length, capacity - length, format, arguments);
    va_end(arguments);
}

void *grd_alloc(size_t count, size_t size, grd_error *error) {
    void *memory = calloc(grd_larger(count, 1), size);
    if (!memory) grd_error_set(error, GRD_FAILED, "out of memory");
    return memory;
}

bool grd_pages_alloc(grd_pages *pages, size_t bytes, const char *purpose, grd_error *error) {
    bytes = grd_larger(bytes, 1);
    void *data = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED)
        return GRD_FAIL(error, "out of memory: %.0f MB needed for %s", (double)bytes / 1e6,
                        purpose);
#ifdef MADV_HUGEPAGE
    madvise(data, bytes, MADV_HUGEPAGE);
#endif
    *pages = (grd_pages){data, bytes, NULL};
    return true;
}

void grd_pages_free(grd_pages *pages) {
    if (pages->gpu) pages->gpu->unmirror(pages->data);
    if (pages->data) munmap(pages->data, pages->bytes);
    *pages = (grd_pages){};
}

float grd_from_half(uint16_t bits) {
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    const float size =
        exponent == 31 ? fraction ? NAN : INFINITY
                       : ldexpf((float)(exponent ? fraction + 1024 : 2 * fraction), exponent - 25);
    return bits >> 15 ? -size : size;
}

double grd_seconds(void) { return omp_get_wtime(); }
