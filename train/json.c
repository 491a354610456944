#include "train/json.h"

#include "src/base.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { LARGEST_FILE = 16 << 20 };

json_t *grd_read_json(const char *path, grd_error *error) {
    FILE *file = fopen(path, "r");
    if (!file) {
        grd_error_set(error, GRD_FAILED, "%s", strerror(errno));
        return NULL;
    }
    struct stat status;
    if (fstat(fileno(file), &status) == 0 && status.st_size > LARGEST_FILE) {
        fclose(file);
        grd_error_set(error, GRD_FAILED, "it is over the limit of 16 MB");
        return NULL;
    }
    int skipped = 0; // the byte-order mark that some editors write
    if (fscanf(file, "\xef\xbb\xbf%n", &skipped) == EOF) skipped = 0;
    json_error_t problem;
    json_t *json = json_loadf(file, JSON_REJECT_DUPLICATES, &problem);
    fclose(file);
    if (json_is_object(json)) return json;
    if (json)
        grd_error_set(error, GRD_BAD_USAGE, "it is not a JSON object");
    else
        grd_error_set(error, GRD_FAILED, "it is not JSON in UTF-8: line %d: %s", problem.line,
                      problem.text);
    json_decref(json);
    return NULL;
}

json_t *grd_read_json_file(const char *path, grd_error *error) {
    json_t *json = grd_read_json(path, error);
    if (!json) grd_error_set(error, GRD_FAILED, "cannot read %s: %s", path, error->message);
    return json;
}

char *grd_dump_json(json_t *json) {
    char *text = json_dumps(json, JSON_COMPACT);
    json_decref(json);
    return text;
}

json_t *grd_json_crc(uint32_t crc) { return json_sprintf("crc32:%08x", crc); }

void grd_write_json(FILE *file, const void *json) {
    json_dumpf(json, file, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
    fputc('\n', file);
}

json_t *grd_json_measure(double number) {
    char text[32] = "";
    grd_append(text, sizeof text, "%.7g", number);
    return isfinite(number) ? json_real(strtod(text, NULL)) : json_null();
}

void grd_append_json(char *text, size_t capacity, const json_t *value) {
    char dumped[64] = "";
    if (json_is_number(value))
        grd_append(dumped, sizeof dumped, "%.15g", json_number_value(value));
    else
        json_dumpb(value, dumped, sizeof dumped - 1, JSON_ENCODE_ANY);
    grd_append(text, capacity, "%s", json_is_string(value) ? json_string_value(value) : dumped);
}

bool grd_json_same(const json_t *a, const json_t *b) {
    if (!json_is_number(a) || !json_is_number(b)) return a == b || json_equal(a, b);
    char x[32] = "", y[32] = "";
    grd_append_json(x, sizeof x, a);
    grd_append_json(y, sizeof y, b);
    return strcmp(x, y) == 0;
}

double grd_json_number(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

const char *grd_json_text(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}
