#include "apps/escape.h"

#include <limits.h>

typedef const char *const replacements[SCHAR_MAX + 1];

// Control characters become spaces.
static void put_replacing(FILE *file, const char *text, replacements table) {
    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        if (*c <= SCHAR_MAX && table[*c])
            fputs(table[*c], file);
        else
            fputc(*c < ' ' || *c == SCHAR_MAX ? ' ' : *c, file);
}

void put_xml(FILE *file, const char *text) {
    static replacements table = {['<'] = "&lt;", ['>'] = "&gt;", ['&'] = "&amp;", ['"'] = "&quot;"};
    put_replacing(file, text, table);
}

int text_width(const char *text) {
    int width = 0;
    for (; *text; text++) width += (*text & 0xc0) != 0x80;
    return width;
}
