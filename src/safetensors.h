// Safetensors files, to and from lists of parameters. Files hold PyTorch's shapes and order.
#ifndef GRADUS_SAFETENSORS_H
#define GRADUS_SAFETENSORS_H

#include <gradus/graph.h>

#include <jansson.h>

// metadata: key, value, key, value ... NULL, all UTF-8. The file appears whole or not at all. A
// sealed one gains the note "crc32": the CRC-32 of all its bytes, with that note as eight zeros.
bool grd_tensors_save(const grd_param *tensors, const char *path, const char *const *metadata,
                      bool sealed, grd_error *error);

typedef struct {
    const char *bytes; // all of the file
    size_t size, data_at;
    json_t *header;
} grd_tensor_file;

// These name the cause of a failure, but not the path. Close the file even if opening fails.
bool grd_tensor_file_open(grd_tensor_file *file, const char *path, grd_error *error);
void grd_tensor_file_close(grd_tensor_file *file);
bool grd_tensor_file_check_seal(const grd_tensor_file *file, grd_error *error);

// A value of the metadata, or NULL.
const char *grd_tensor_file_note(const grd_tensor_file *file, const char *key);

// Likewise, parsed as JSON, for the caller to own.
json_t *grd_tensor_file_json(const grd_tensor_file *file, const char *key);

// The first size of the file's matrix of this name, if its second is the same; else 0.
int grd_tensor_file_rows(const grd_tensor_file *file, const grd_param *matrix);

// The file must hold exactly these tensors; only counters may be missing. On failure they are
// unchanged.
bool grd_tensor_file_load(const grd_tensor_file *file, grd_param *tensors, bool only_finite,
                          grd_error *error);

#endif
