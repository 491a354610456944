// What the reader and the writer of safetensors files share. A file is the length of a JSON header
// as 8 little-endian bytes, the header, then the data.
#ifndef GRADUS_SAFETENSORS_LAYOUT_H
#define GRADUS_SAFETENSORS_LAYOUT_H

#include "src/safetensors.h"

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "tensors are stored as they are held");

// How a sealed file's header begins.
#define BEFORE_SEAL "{\"__metadata__\":{\"format\":\"pt\",\"crc32\":\""
static const char blank_seal[] = "00000000";
enum { SEAL_AT = sizeof(uint64_t) + sizeof BEFORE_SEAL - 1, SEAL_BYTES = sizeof blank_seal - 1 };

static inline bool is_counter(const grd_param *param) { return param->role == GRD_COUNTER; }

static inline json_t *shape_of(const grd_param *param) {
    json_t *shape = json_array();
    for (int i = 0; i < param->rank; i++)
        json_array_append_new(shape, json_integer(param->dims[i]));
    return shape;
}

#endif
