// How calls fail. The library never prints or exits: a call that can fail on user input returns
// false or NULL and fills a grd_error.
#ifndef GRADUS_ERROR_H
#define GRADUS_ERROR_H

#include "export.h"

#include <stdbool.h>

GRD_BEGIN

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

GRD_END

#endif
