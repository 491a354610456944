// Small helpers for the whole library: integers, text, memory and time.
#ifndef GRADUS_BASE_H
#define GRADUS_BASE_H

#include <gradus/error.h>

#include <stddef.h>
#include <stdint.h>

#define GRD_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

enum { GRD_LINE = 16 }; // floats per cache line

GRD_INLINE int grd_min(int a, int b) { return a < b ? a : b; }
GRD_INLINE int grd_max(int a, int b) { return a > b ? a : b; }
GRD_INLINE int grd_clamp(int x, int low, int high) { return grd_max(low, grd_min(x, high)); }
GRD_INLINE int grd_ceil_div(int a, int b) { return (a + b - 1) / b; }
static inline int grd_round_up(int a, int unit) { return grd_ceil_div(a, unit) * unit; }
static inline size_t grd_larger(size_t a, size_t b) { return a > b ? a : b; }

// Where piece `index` begins when `total` is cut into `pieces` nearly equal ones.
static inline int grd_cut(int total, int pieces, int index) {
    return (int)((long long)total * index / pieces);
}

static inline size_t grd_whole_lines(size_t floats) {
    return (floats + GRD_LINE - 1) / GRD_LINE * GRD_LINE;
}

// The arguments may include error->message, to add context to an earlier failure.
void grd_error_set(grd_error *error, grd_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

// For `return GRD_FAIL(error, "...");` and `return GRD_REFUSE(error, "...");`.
#define GRD_FAIL(error, ...) (grd_error_set(error, GRD_FAILED, __VA_ARGS__), false)
#define GRD_REFUSE(error, ...) (grd_error_set(error, GRD_BAD_USAGE, __VA_ARGS__), false)

// Numbers in text have a decimal point, whatever locale the host program has chosen.
double grd_strtod(const char *text, char **end);

// Appends to the string in `text`, and cuts it at the capacity.
void grd_append(char *text, size_t capacity, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

// Zeroed, for free().
void *grd_alloc(size_t count, size_t size, grd_error *error);

// Zeroed memory for bulk data: page-aligned, on huge pages where the system has them, and costing
// nothing until it is touched.
typedef struct {
    void *data;
    size_t bytes;
    const struct grd_gpu *gpu; // that mirrors them, or NULL
} grd_pages;

bool grd_pages_alloc(grd_pages *pages, size_t bytes, const char *purpose, grd_error *error);
void grd_pages_free(grd_pages *pages);

// From IEEE half precision.
float grd_from_half(uint16_t bits);

// On a monotonic clock.
double grd_seconds(void);

#endif
