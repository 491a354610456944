#include "datasets/table.h"

#include <ctype.h>
#include <iconv.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool from_utf16(grd_bytes *file, grd_error *error) {
    size_t left = file->size, room = file->size / 2 * 3;
    char *from = (char *)file->data, *converted = grd_alloc(room + 1, 1, error), *to = converted;
    if (!converted) return false;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    const bool opened = (intptr_t)converter != -1,
               done = opened && iconv(converter, &from, &left, &to, &room) != (size_t)-1;
    if (opened) iconv_close(converter);
    free(file->data);
    *file = (grd_bytes){(uint8_t *)converted, (size_t)(to - converted)};
    return done || GRD_FAIL(error, "its UTF-16 text is damaged");
}

static int count_in(const char *line, size_t length, char c) {
    size_t count = 0;
    for (size_t i = 0; i < length; i++) count += line[i] == c;
    return (int)(count < INT_MAX ? count : INT_MAX);
}

// From the last long line near the start, which is data. With a decimal comma, there are about as
// many commas as delimiters.
static char choose_delimiter(const char *text) {
    const char *line = text;
    size_t length = 0, longest = 0;
    for (int i = 0; i < 50 && *text; i++, text += strspn(text, "\r\n")) {
        const size_t size = strcspn(text, "\r\n");
        longest = grd_larger(longest, size);
        if (*text != '#' && 8 * size >= longest && strcspn(text, "0123456789") < size) {
            line = text;
            length = size;
        }
        text += size;
    }
    const int commas = count_in(line, length, ',');
    for (const char *c = ";\t|"; *c; c++)
        if (count_in(line, length, *c) > commas / 2) return *c;
    return commas > count_in(line, length, ' ') / 8 ? ',' : ' ';
}

bool grd_table_read(gzFile file, void *context, grd_error *error) {
    grd_table *table = context;
    if (!grd_read_bytes(file, &table->file, error)) return false;
    const char *text = (const char *)table->file.data;
    if ((strncmp(text, "\xff\xfe", 2) == 0 || strncmp(text, "\xfe\xff", 2) == 0) &&
        !from_utf16(&table->file, error))
        return false;
    text = (const char *)table->file.data;
    if (strlen(text) < table->file.size)
        return GRD_FAIL(error, "it is not text in UTF-8, or in UTF-16 with a byte-order mark");
    table->delimiter = choose_delimiter(text);
    for (size_t length = 0; *text; text += length + (text[length] != '\0')) {
        length = strcspn(text, "\r\n");
        table->capacity = grd_max(table->capacity, count_in(text, length, table->delimiter));
    }
    if (table->capacity++ >= GRD_MAX_FIELDS)
        return GRD_FAIL(error, "a line has more than the limit of %d fields", GRD_MAX_FIELDS);
    table->fields = grd_alloc((size_t)table->capacity, sizeof *table->fields, error);
    grd_table_rewind(table);
    return table->fields != NULL;
}

void grd_table_free(grd_table *table) {
    free(table->file.data);
    free(table->fields);
}

void grd_table_rewind(grd_table *table) {
    table->next = (const char *)table->file.data;
    if (strncmp(table->next, "\xef\xbb\xbf", 3) == 0) table->next += 3;
    table->line = 0;
}

static double number_in(const char *text, int length) {
    char copy[48], *end = NULL;
    int whole = 0, digits = 0;
    for (; digits < length && digits < 9 && isdigit((unsigned char)text[digits]); digits++)
        whole = 10 * whole + text[digits] - '0';
    if (length == 0 || length >= (int)sizeof copy) return NAN;
    if (digits == length) return whole;
    for (int i = 0; i < length; i++) copy[i] = (char)(text[i] == ',' ? '.' : text[i]);
    copy[length] = '\0';
    const double number = grd_strtod(copy, &end);
    return *end || !isfinite(number) || strpbrk(copy, "xX") ? NAN : number;
}

static bool ends_line(char c) { return c == '\0' || c == '\n' || c == '\r'; }
static bool is_padding(char c, char delimiter) {
    return c == ' ' || (c == '\t' && delimiter != '\t');
}

// Returns what follows the field: a delimiter, or the end of the line.
static const char *take_field(const char *at, char delimiter, grd_field *field) {
    while (is_padding(*at, delimiter)) at++;
    const char *begin = at + (*at == '"'), *end = NULL;
    if (*at == '"') {
        for (at++; !ends_line(*at) && (*at != '"' || at[1] == '"'); at += *at == '"' ? 2 : 1) {
        }
        end = at;
    }
    while (!ends_line(*at) && *at != delimiter) at++;
    if (!end) end = at;
    while (begin < end && is_padding(*begin, '\0')) begin++;
    while (end > begin && is_padding(end[-1], '\0')) end--;
    const int length = (int)(end - begin < INT_MAX ? end - begin : INT_MAX);
    *field = (grd_field){begin, length, number_in(begin, length)};
    return at;
}

bool grd_table_next(grd_table *table) {
    for (table->count = 0; table->count == 0 && *table->next;) {
        const char *at = table->next;
        const bool marked = *at == '#';
        table->numbers = 0;
        for (int i = 0; i == 0 || *at++ == table->delimiter; i++) {
            at = take_field(at, table->delimiter, &table->fields[i]);
            table->numbers += !isnan(table->fields[i].number);
            if (table->fields[i].length > 0) table->count = i + 1;
        }
        if (marked && 2 * table->numbers <= table->count)
            table->count = 0; // a comment, unlike #N/A
        table->next = at[-1] == '\0' ? at - 1 : at + (at[-1] == '\r' && *at == '\n');
        table->line++;
    }
    return table->count > 0;
}
