// Safetensors: the length of a JSON header as 8 little-endian bytes, the header, then the data.
#include <gradus/weights.h>

#include "src/base.h"
#include "src/files.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "tensors are stored as they are held");

enum { MAX_HEADER_BYTES = 16 << 20 };

static bool is_counter(const grd_param *param) { return param->role == GRD_COUNTER; }
static const char *dtype_of(const grd_param *param) { return is_counter(param) ? "I64" : "F32"; }

static size_t bytes_of(const grd_param *param) {
    return param->size * (is_counter(param) ? sizeof(int64_t) : sizeof(float));
}

static json_t *shape_of(const grd_param *param) {
    json_t *shape = json_array();
    for (int i = 0; i < param->rank; i++)
        json_array_append_new(shape, json_integer(param->dims[i]));
    return shape;
}

// ---- Saving ----

// Counters come first in the data, which keeps every tensor aligned to its element size.
static char *make_header(const grd_graph *graph, const char *const *metadata) {
    json_t *header = json_object(), *notes = json_pack("{ss}", "format", "pt");
    int failures = 0;
    for (; metadata && metadata[0]; metadata += 2)
        failures |= json_object_set_new(notes, metadata[0], json_string(metadata[1]));
    failures |= json_object_set_new(header, "__metadata__", notes);

    json_int_t offset = 0;
    for (int counters = 1; counters >= 0; counters--)
        for (const grd_param *param = grd_graph_params(graph); param; param = param->next) {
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
    const grd_graph *graph;
    const char *header;
} content;

static void write_floats(FILE *file, const grd_param *param) {
    float piece[4096];
    for (size_t done = 0; done < param->size;) {
        size_t count = 0;
        while (count < GRD_COUNT(piece) && done < param->size)
            piece[count++] = param->value[grd_param_position(param, done++)];
        fwrite(piece, sizeof(float), count, file);
    }
}

static void write_content(FILE *file, const void *context) {
    const content *what = context;
    const uint64_t length = (strlen(what->header) + 7) / 8 * 8;
    fwrite(&length, sizeof length, 1, file);
    fprintf(file, "%-*s", (int)length, what->header);
    for (const grd_param *param = grd_graph_params(what->graph); param; param = param->next)
        if (is_counter(param)) fwrite(&(int64_t){(int64_t)*param->value}, sizeof(int64_t), 1, file);
    for (const grd_param *param = grd_graph_params(what->graph); param; param = param->next)
        if (!is_counter(param)) write_floats(file, param);
}

bool grd_weights_save(const grd_graph *graph, const char *path, const char *const *metadata,
                      grd_error *error) {
    char *header = make_header(graph, metadata);
    if (!header)
        return GRD_FAIL(error, "cannot write %s: out of memory, or a name is not UTF-8", path);
    const bool saved = grd_write_file(path, write_content, &(content){graph, header}, error);
    free(header);
    return saved;
}

// ---- Loading ----

typedef struct {
    json_t *header;
    const char *data;
    size_t bytes;
} tensors;

static float float_at(const char *data, size_t index) {
    float value = 0;
    memcpy(&value, data + index * sizeof value, sizeof value);
    return value;
}

static bool check_shape(const grd_param *param, const json_t *shape, grd_error *error) {
    json_t *wanted = shape_of(param);
    const bool equal = json_equal(shape, wanted);
    if (!equal) {
        char theirs[128] = "", ours[128] = "";
        json_dumpb(shape, theirs, sizeof theirs - 1, JSON_ENCODE_ANY);
        json_dumpb(wanted, ours, sizeof ours - 1, 0);
        grd_error_set(error, GRD_FAILED, "%s has the shape %s, and the model needs %s", param->name,
                      theirs, ours);
    }
    json_decref(wanted);
    return equal;
}

// The parameter's bytes in the file, or NULL with the reason why they will not do.
static const char *locate(const tensors *file, const grd_param *param, grd_error *error) {
    json_t *entry = json_object_get(file->header, param->name), *shape = NULL;
    const char *dtype = NULL, *name = param->name;
    json_int_t begin = 0, end = 0;
    if (!entry)
        grd_error_set(error, GRD_FAILED, "it has no tensor %s; is it for another model?", name);
    else if (json_unpack(entry, "{sssos[II]}", "dtype", &dtype, "shape", &shape, "data_offsets",
                         &begin, &end) != 0)
        grd_error_set(error, GRD_FAILED, "the header's entry for %s is damaged", name);
    else if (strcmp(dtype, dtype_of(param)) != 0)
        grd_error_set(error, GRD_FAILED, "%s is %s; save it as %s", name, dtype, dtype_of(param));
    else if (!check_shape(param, shape, error))
        return NULL;
    else if (begin < 0 || end < begin || (size_t)(end - begin) != bytes_of(param))
        grd_error_set(error, GRD_FAILED, "the offsets of %s do not fit its shape", name);
    else if ((size_t)end > file->bytes)
        grd_error_set(error, GRD_FAILED, "it is truncated: it ends before %s does", name);
    else
        return file->data + begin;
    return NULL;
}

static bool check_tensors(const tensors *file, const grd_graph *graph, grd_error *error) {
    for (const grd_param *param = grd_graph_params(graph); param; param = param->next) {
        if (is_counter(param) && !json_object_get(file->header, param->name)) continue;
        const char *data = locate(file, param, error);
        if (!data) return false;
        for (size_t i = 0; !is_counter(param) && i < param->size; i++)
            if (!isfinite(float_at(data, i)))
                return GRD_FAIL(error, "%s holds a value that is not finite", param->name);
    }
    const char *name = NULL;
    const json_t *entry = NULL;
    json_object_foreach(file->header, name, entry) {
        const grd_param *param = grd_graph_params(graph);
        while (param && strcmp(param->name, name) != 0) param = param->next;
        if (!param && strcmp(name, "__metadata__") != 0)
            return GRD_FAIL(error, "the model has no tensor %s; is the file for another?", name);
    }
    return true;
}

static void copy_tensors(const tensors *file, grd_graph *graph) {
    for (grd_param *param = grd_graph_params(graph); param; param = param->next) {
        const char *data = locate(file, param, &(grd_error){0});
        if (is_counter(param)) {
            int64_t count = 0;
            if (data) memcpy(&count, data, sizeof count);
            *param->value = (float)(count < 0 || count > INT32_MAX ? 0 : count);
            continue;
        }
        for (size_t i = 0; data && i < param->size; i++)
            param->value[grd_param_position(param, i)] = float_at(data, i);
    }
}

static bool load_bytes(grd_graph *graph, const char *bytes, size_t size, grd_error *error) {
    uint64_t length = 0;
    memcpy(&length, bytes, sizeof length);
    bytes += sizeof length;
    size -= sizeof length;
    if (length > MAX_HEADER_BYTES || bytes[0] != '{')
        return GRD_FAIL(error, "it is not a safetensors file (from PyTorch, write one with "
                               "safetensors.torch.save_file)");
    if (length > size) return GRD_FAIL(error, "it is truncated: it ends inside its header");

    json_error_t problem;
    const tensors file = {json_loadb(bytes, length, JSON_REJECT_DUPLICATES, &problem),
                          bytes + length, size - length};
    if (!file.header) return GRD_FAIL(error, "its header is damaged: %s", problem.text);
    const bool fits = check_tensors(&file, graph, error);
    if (fits) copy_tensors(&file, graph);
    json_decref(file.header);
    return fits;
}

static bool load_file(grd_graph *graph, int descriptor, grd_error *error) {
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status) != 0)
        return GRD_FAIL(error, "%s", strerror(errno));
    if (S_ISDIR(status.st_mode))
        return GRD_FAIL(error, "it is a folder; name a file, such as its model.safetensors");
    const size_t size = (size_t)status.st_size;
    if (size <= sizeof(uint64_t)) return GRD_FAIL(error, "it is empty or truncated");
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (bytes == MAP_FAILED) return GRD_FAIL(error, "%s", strerror(errno));
    const bool loaded = load_bytes(graph, bytes, size, error);
    munmap(bytes, size);
    return loaded;
}

bool grd_weights_load(grd_graph *graph, const char *path, grd_error *error) {
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    const bool loaded = load_file(graph, descriptor, error);
    if (descriptor >= 0) close(descriptor);
    return loaded || GRD_FAIL(error, "cannot load weights from %s: %s", path, error->message);
}
