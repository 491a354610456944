// Reads a Python pickle as a stream of its numbers and strings. Nothing in it is built or called.
#ifndef GRADUS_PICKLE_H
#define GRADUS_PICKLE_H

#include "datasets/tree.h"

typedef enum {
    GRD_PICKLE_END,
    GRD_PICKLE_INTEGER,
    GRD_PICKLE_BYTES,
    GRD_PICKLE_TEXT,
    GRD_PICKLE_TRUE,
    GRD_PICKLE_OTHER
} grd_pickle_kind;

typedef struct {
    grd_pickle_kind kind;
    int64_t integer;
    const uint8_t *bytes; // text is UTF-8
    size_t size;
} grd_pickle_token;

// Takes the token at `*at`, of protocol 1 to 5, and moves past it.
bool grd_pickle_next(grd_bytes pickle, size_t *at, grd_pickle_token *token, grd_error *error);

#endif
