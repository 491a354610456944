#include "src/base.h"
#include "src/files.h"
#include "src/safetensors_layout.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum { MAX_HEADER_BYTES = 16 << 20 };

// The types that are read; only a counter may be the first.
typedef enum { I64, F32, F64, F16, BF16, DTYPES } dtype;
static const struct {
    const char *name;
    size_t width;
} dtypes[] = {{"I64", 8}, {"F32", 4}, {"F64", 8}, {"F16", 2}, {"BF16", 2}};

typedef struct {
    const char *data; // NULL for none
    dtype type;
} stored;

static float float_at(stored tensor, size_t index) {
    union {
        int64_t whole;
        double wide;
        float single;
        uint16_t halves[2];
    } value = {};
    if (tensor.type == F32) {
        memcpy(&value, tensor.data + index * sizeof(float), sizeof(float));
        return value.single;
    }
    memcpy((char *)&value + (tensor.type == BF16 ? 2 : 0),
           tensor.data + index * dtypes[tensor.type].width, dtypes[tensor.type].width);
    return tensor.type == I64   ? (float)value.whole
           : tensor.type == F64 ? (float)value.wide
           : tensor.type == F16 ? grd_from_half(value.halves[0])
                                : value.single;
}

json_t *grd_tensor_file_json(const grd_tensor_file *file, const char *key) {
    const char *text = grd_tensor_file_note(file, key);
    return text ? json_loads(text, 0, NULL) : NULL;
}

int grd_tensor_file_rows(const grd_tensor_file *file, const grd_param *matrix) {
    json_int_t rows = 0, columns = 0;
    json_unpack(json_object_get(file->header, matrix->name), "{s[II!]}", "shape", &rows, &columns);
    return columns == matrix->dims[1] && rows > 0 && rows <= INT_MAX ? (int)rows : 0;
}

static bool check_shape(const grd_param *param, const json_t *shape, grd_error *error) {
    json_t *wanted = shape_of(param);
    const bool equal = json_equal(shape, wanted);
    if (!equal) {
        char theirs[128] = "", ours[128] = "";
        json_dumpb(shape, theirs, sizeof theirs - 1, JSON_ENCODE_ANY);
        json_dumpb(wanted, ours, sizeof ours - 1, 0);
        grd_error_set(
            error, GRD_FAILED, "%s has the shape %s, and the model needs %s%s", param->name, theirs,
            ours,
            param->offset == 0 && param->rank == 4
                ? ". Weights from ImageNet need --channels 3, and an --image-size above 64"
                : "");
    }
    json_decref(wanted);
    return equal;
}

// The parameter's bytes in the file, or none, with the reason why they will not do.
static stored locate(const grd_tensor_file *file, const grd_param *param, grd_error *error) {
    json_t *entry = json_object_get(file->header, param->name), *shape = NULL;
    const char *type_name = "", *name = param->name;
    json_int_t begin = 0, end = 0;
    const bool whole = json_unpack(entry, "{sssos[II]}", "dtype", &type_name, "shape", &shape,
                                   "data_offsets", &begin, &end) == 0;
    int type = is_counter(param) ? I64 : F32;
    while (type < DTYPES && strcmp(type_name, dtypes[type].name) != 0) type++;
    if (!entry)
        grd_error_set(error, GRD_FAILED, "it has no tensor %s; is it for another model?", name);
    else if (!whole)
        grd_error_set(error, GRD_FAILED, "the header's entry for %s is damaged", name);
    else if (type == DTYPES)
        grd_error_set(error, GRD_FAILED, "%s is %s; save it as F32, F16 or BF16", name, type_name);
    else if (!check_shape(param, shape, error))
        return (stored){NULL, F32};
    else if (begin < 0 || end < begin || (size_t)(end - begin) != param->size * dtypes[type].width)
        grd_error_set(error, GRD_FAILED, "the offsets of %s do not fit its shape", name);
    else if ((size_t)end > file->size - file->data_at)
        grd_error_set(error, GRD_FAILED, "it is truncated: it ends before %s does", name);
    else
        return (stored){file->bytes + file->data_at + begin, (dtype)type};
    return (stored){NULL, F32};
}

static bool check_tensors(const grd_tensor_file *file, const grd_param *tensors, bool only_finite,
                          grd_error *error) {
    for (const grd_param *param = tensors; param; param = param->next) {
        if (is_counter(param) && !json_object_get(file->header, param->name)) continue;
        const stored data = locate(file, param, error);
        if (!data.data) return false;
        for (size_t i = 0; only_finite && !is_counter(param) && i < param->size; i++)
            if (!isfinite(float_at(data, i)))
                return GRD_FAIL(error, "%s holds a value that is not finite", param->name);
    }
    const char *name = NULL;
    const json_t *entry = NULL;
    json_object_foreach(file->header, name, entry) {
        const grd_param *param = tensors;
        while (param && strcmp(param->name, name) != 0) param = param->next;
        if (!param && strcmp(name, "__metadata__") != 0)
            return GRD_FAIL(error, "the model has no tensor %s; is the file for another?", name);
    }
    return true;
}

static void copy_tensors(const grd_tensor_file *file, grd_param *tensors) {
    for (grd_param *param = tensors; param; param = param->next) {
        const stored data = locate(file, param, &(grd_error){});
        for (size_t i = 0; data.data && i < param->size; i++)
            param->value[grd_param_position(param, i)] = float_at(data, i);
        if (is_counter(param) && !(data.data && *param->value >= 0 && *param->value <= 0x1p31F))
            *param->value = 0;
    }
}

bool grd_tensor_file_load(const grd_tensor_file *file, grd_param *tensors, bool only_finite,
                          grd_error *error) {
    if (!check_tensors(file, tensors, only_finite, error)) return false;
    copy_tensors(file, tensors);
    return true;
}

static bool read_header(grd_tensor_file *file, grd_error *error) {
    uint64_t length = 0;
    memcpy(&length, file->bytes, sizeof length);
    if (length > MAX_HEADER_BYTES || file->bytes[sizeof length] != '{')
        return GRD_FAIL(error, "it is not a safetensors file (from PyTorch, write one with "
                               "safetensors.torch.save_file)");
    file->data_at = sizeof length + length;
    if (file->data_at > file->size)
        return GRD_FAIL(error, "it is truncated: it ends inside its header");
    json_error_t problem;
    file->header =
        json_loadb(file->bytes + sizeof length, length, JSON_REJECT_DUPLICATES, &problem);
    return file->header || GRD_FAIL(error, "its header is damaged: %s", problem.text);
}

static bool map_file(grd_tensor_file *file, int descriptor, grd_error *error) {
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status) != 0)
        return GRD_FAIL(error, "%s", strerror(errno));
    if (S_ISDIR(status.st_mode))
        return GRD_FAIL(error, "it is a folder; name a file, such as its model.safetensors");
    const size_t size = (size_t)status.st_size;
    if (size <= sizeof(uint64_t)) return GRD_FAIL(error, "it is empty or truncated");
    const void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (bytes == MAP_FAILED) return GRD_FAIL(error, "%s", strerror(errno));
    *file = (grd_tensor_file){bytes, .size = size};
    return true;
}

bool grd_tensor_file_open(grd_tensor_file *file, const char *path, grd_error *error) {
    *file = (grd_tensor_file){};
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    const bool mapped = map_file(file, descriptor, error);
    if (descriptor >= 0) close(descriptor);
    return mapped && read_header(file, error);
}

void grd_tensor_file_close(grd_tensor_file *file) {
    json_decref(file->header);
    if (file->bytes) munmap((void *)file->bytes, file->size);
    *file = (grd_tensor_file){};
}

const char *grd_tensor_file_note(const grd_tensor_file *file, const char *key) {
    return json_string_value(json_object_get(json_object_get(file->header, "__metadata__"), key));
}

bool grd_tensor_file_check_seal(const grd_tensor_file *file, grd_error *error) {
    if (file->size < SEAL_AT + SEAL_BYTES) return GRD_FAIL(error, "it has no checksum");
    const Bytef *bytes = (const Bytef *)file->bytes;
    uLong crc = crc32_z(crc32_z(0, bytes, SEAL_AT), (const Bytef *)blank_seal, SEAL_BYTES);
    crc = crc32_z(crc, bytes + SEAL_AT + SEAL_BYTES, file->size - SEAL_AT - SEAL_BYTES);
    char seal[2 * sizeof crc + 1] = "";
    grd_append(seal, sizeof seal, "%08lx", crc);
    return memcmp(seal, bytes + SEAL_AT, SEAL_BYTES) == 0 ||
           GRD_FAIL(error, "its checksum does not match, so it is cut short or altered");
}
