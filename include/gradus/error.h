// How calls fail. The library never prints or exits: a call that can fail on user input returns
// false or NULL and fills a grd_error.
#ifndef GRADUS_ERROR_H
#define GRADUS_ERROR_H

#include <stdbool.h>

typedef enum {
    GRD_OK,
    GRD_FAILED,    // a file, the memory or the machine let us down
    GRD_BAD_USAGE, // the request itself is wrong
    GRD_DAMAGED,   // a stored file is not as it was written
} grd_status;

typedef struct {
    grd_status status;
    char message[1024]; // names the file or option, the cause and the cure
} grd_error;

// The arguments may include error->message, to add context to an earlier failure.
void grd_error_set(grd_error *error, grd_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

// For `return GRD_FAIL(error, "...");` and `return GRD_REFUSE(error, "...");`.
#define GRD_FAIL(error, ...) (grd_error_set(error, GRD_FAILED, __VA_ARGS__), false)
#define GRD_REFUSE(error, ...) (grd_error_set(error, GRD_BAD_USAGE, __VA_ARGS__), false)

#endif
