// What the fuzz targets share. Each is one of our parsers, under libFuzzer.
#ifndef GRADUS_FUZZ_H
#define GRADUS_FUZZ_H

#include "src/base.h"
#include "src/files.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// The path of a file in memory that holds the input, until the next call.
static inline grd_path as_file(const uint8_t *data, size_t size) {
    static int descriptor = -1;
    if (descriptor < 0) descriptor = memfd_create("input", 0);
    if (ftruncate(descriptor, 0) != 0 || pwrite(descriptor, data, size, 0) != (ssize_t)size)
        abort();
    grd_path path = {""};
    grd_append(path.text, sizeof path.text, "/proc/self/fd/%d", descriptor);
    return path;
}

// Every failure must say why.
static inline void check_outcome(bool succeeded, const grd_error *error) {
    if (!succeeded && (error->status == GRD_OK || !*error->message)) abort();
}

#endif
