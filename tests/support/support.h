// What every test uses.
#ifndef GRADUS_TEST_SUPPORT_H
#define GRADUS_TEST_SUPPORT_H

#include <gradus/graph.h>

#include "src/base.h"
#include "src/files.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

// Ends the test, in a way that compilers and analysers can see.
#define FAIL(...)                                                                                  \
    do {                                                                                           \
        fail_msg(__VA_ARGS__);                                                                     \
        abort();                                                                                   \
    } while (0)

extern grd_error error;

// For calls that take &error.
#define MUST(call)                                                                                 \
    do {                                                                                           \
        if (!(call)) FAIL("%s", error.message);                                                    \
    } while (0)
#define MUST_FAIL(call, words)                                                                     \
    do {                                                                                           \
        assert_false(call);                                                                        \
        assert_contains(error.message, words);                                                     \
    } while (0)

void assert_contains(const char *text, const char *words);
void assert_near(double value, double expected, double tolerance);

// Zeroed; never NULL.
void *allocate(size_t count, size_t size);

// The norm of the error over the norm of the reference.
double relative_error(const float *values, const double *reference, size_t count);

// False if this CPU lacks the instruction set. With $GRADUS_TEST_CUDA, the only device is the GPU.
bool device_for(int isa, int threads, grd_device *device);
grd_device best_device(void);

// A seeded stream of choices.
typedef struct {
    grd_key key;
    uint64_t next;
} dice;

int roll(dice *d, int low, int high);
#define PICK(d, ...)                                                                               \
    ((const int[]){__VA_ARGS__}[roll(d, 0, GRD_COUNT(((const int[]){__VA_ARGS__})) - 1)])

// cmocka fixtures: each test works in an empty folder of its own.
int enter_scratch_folder(void **state);
int leave_scratch_folder(void **state);
#define IN_SCRATCH_FOLDER(test)                                                                    \
    cmocka_unit_test_setup_teardown(test, enter_scratch_folder, leave_scratch_folder)

void write_bytes(const char *path, const void *bytes, size_t count);
void write_text(const char *path, const char *text);

// With a zero after the end. For free().
char *read_bytes(const char *path, size_t *count);
bool files_match(const char *a, const char *b);

#endif
