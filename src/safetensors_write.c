#include "src/base.h"
#include "src/files.h"
#include "src/safetensors_layout.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

static const char *dtype_of(const grd_param *param) { return is_counter(param) ? "I64" : "F32"; }

static size_t bytes_of(const grd_param *param) {
    return param->size * (is_counter(param) ? sizeof(int64_t) : sizeof(float));
}

// Counters come first in the data, which keeps every tensor aligned to its element size.
static char *make_header(const grd_param *tensors, const char *const *metadata, bool sealed) {
    json_t *header = json_object(), *notes = json_pack("{ss}", "format", "pt");
    int failures = sealed ? json_object_set_new(notes, "crc32", json_string(blank_seal)) : 0;
    for (; metadata && metadata[0]; metadata += 2)
        failures |= json_object_set_new(notes, metadata[0], json_string(metadata[1]));
    failures |= json_object_set_new(header, "__metadata__", notes);

    json_int_t offset = 0;
    for (int counters = 1; counters >= 0; counters--)
        for (const grd_param *param = tensors; param; param = param->next) {
            if (is_counter(param) != counters) continue;
            const json_int_t end = offset + (json_int_t)bytes_of(param);
            failures |=
                json_object_set_new(header, param->name,
                                    json_pack("{sssos[II]}", "dtype", dtype_of(param), "shape",
                                              shape_of(param), "data_offsets", offset, end));
            offset = end;
        }
    char *text = failures ? NULL : json_dumps(header, JSON_COMPACT);
    json_decref(header);
    return text;
}

typedef struct {
    const grd_param *tensors;
    const char *header;
    bool sealed;
} content;

typedef struct {
    FILE *file;
    uLong crc;
} stream;

static void put(stream *s, const void *bytes, size_t count) {
    fwrite(bytes, 1, count, s->file);
    s->crc = crc32_z(s->crc, bytes, count);
}

static void put_floats(stream *s, const grd_param *param) {
    float piece[4096];
    for (size_t done = 0; done < param->size;) {
        size_t count = 0;
        while (count < GRD_COUNT(piece) && done < param->size)
            piece[count++] = param->value[grd_param_position(param, done++)];
        put(s, piece, sizeof(float) * count);
    }
}

static void write_content(FILE *file, const void *context) {
    const content *what = context;
    stream s = {file, 0};
    const size_t text = strlen(what->header);
    const uint64_t length = (text + 7) / 8 * 8;
    put(&s, &length, sizeof length);
    put(&s, what->header, text);
    put(&s, "       ", length - text);
    for (const grd_param *param = what->tensors; param; param = param->next)
        if (is_counter(param)) put(&s, &(int64_t){(int64_t)*param->value}, sizeof(int64_t));
    for (const grd_param *param = what->tensors; param; param = param->next)
        if (!is_counter(param)) put_floats(&s, param);
    if (what->sealed && fseek(file, SEAL_AT, SEEK_SET) == 0) fprintf(file, "%08lx", s.crc);
}

bool grd_tensors_save(const grd_param *tensors, const char *path, const char *const *metadata,
                      bool sealed, grd_error *error) {
    char *header = make_header(tensors, metadata, sealed);
    if (!header)
        return GRD_FAIL(error, "cannot write %s: out of memory, or a name is not UTF-8", path);
    const bool saved =
        grd_write_file(path, write_content, &(content){tensors, header, sealed}, error);
    free(header);
    return saved;
}
