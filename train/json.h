// JSON, as Gradus reads and writes it.
#ifndef GRADUS_JSON_H
#define GRADUS_JSON_H

#include <gradus/error.h>

#include <jansson.h>
#include <stdint.h>

// An object from a file. A failure names the cause, but not the path.
json_t *grd_read_json(const char *path, grd_error *error);

// Likewise, and a failure names the path.
json_t *grd_read_json_file(const char *path, grd_error *error);

// On one line, for free(). Takes over the value.
char *grd_dump_json(json_t *json);

// A CRC-32, as files and messages have it.
json_t *grd_json_crc(uint32_t crc);

// For grd_write_file. Numbers get 15 digits: they were typed by a user, or rounded to fewer.
void grd_write_json(FILE *file, const void *json);

// A measured number, with 7 significant digits; null unless it is finite.
json_t *grd_json_measure(double number);

// Appends a string or number as it would be typed after a flag.
void grd_append_json(char *text, size_t capacity, const json_t *value);

// Whether two such values would be written alike. Either may be NULL.
bool grd_json_same(const json_t *a, const json_t *b);

// The object's number of this name, or NaN; and its string, or "".
double grd_json_number(const json_t *object, const char *key);
const char *grd_json_text(const json_t *object, const char *key);

#endif
