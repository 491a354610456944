#include "apps/escape.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

typedef const char *const replacements[SCHAR_MAX + 1];

// Control characters become spaces.
static void put_byte(FILE *file, unsigned char c, replacements table) {
    if (c <= SCHAR_MAX && table[c])
        fputs(table[c], file);
    else
        fputc(c < ' ' || c == SCHAR_MAX ? ' ' : c, file);
}

static void put_replacing(FILE *file, const char *text, replacements table) {
    for (; *text; text++) put_byte(file, (unsigned char)*text, table);
}

void put_plain(FILE *file, const char *text) {
    static replacements table = {NULL};
    put_replacing(file, text, table);
}

void put_markdown(FILE *file, const char *text) {
    static replacements table = {['<'] = "&lt;", ['>'] = "&gt;", ['&'] = "&amp;"};
    for (; *text; text++) {
        if (strchr("\\`*_|~$", *text) || (*text == ']' && text[1] == '(')) fputc('\\', file);
        put_byte(file, (unsigned char)*text, table);
    }
}

// Takes the character that begins with a byte above 127.
static unsigned next_code_point(const char **text) {
    unsigned code = (unsigned char)*(*text)++;
    code &= code < 0xe0 ? 0x1f : code < 0xf0 ? 0x0f : 0x07;
    for (; (**text & 0xc0) == 0x80; ++*text) code = code << 6 | (**text & 0x3f);
    return code;
}

// pdflatex's usual fonts have Western Europe's accents and little else, so the rest is spelled out.
void put_latex(FILE *file, const char *text) {
    static replacements table = {['#'] = "\\#",          ['$'] = "\\$",
                                 ['%'] = "\\%",          ['&'] = "\\&",
                                 ['_'] = "\\_",          ['{'] = "\\{",
                                 ['}'] = "\\}",          ['['] = "{[}",
                                 ['*'] = "{*}",          ['\\'] = "\\textbackslash{}",
                                 ['^'] = "\\^{}",        ['~'] = "\\~{}",
                                 ['<'] = "\\textless{}", ['>'] = "\\textgreater{}",
                                 ['|'] = "\\textbar{}",  ['"'] = "\\texttt{\\char34}",
                                 ['`'] = "\\`{}"};
    for (const char *start = text; *text;) {
        const char *from = text;
        const bool is_minus = *text == '-' && isdigit((unsigned char)text[1]) &&
                              (text == start || strchr(" [", text[-1]));
        if (is_minus || (*text == '-' && text[1] == '-')) {
            fputs(is_minus ? "$-$" : "-{}", file);
            text++;
        } else if ((unsigned char)*text <= SCHAR_MAX) {
            put_byte(file, (unsigned char)*text++, table);
        } else {
            const unsigned code = next_code_point(&text), lower = code | 0x20;
            if (code == 0xb1)
                fputs("$\\pm$", file);
            else if (code >= 0xc0 && code <= 0xff && lower != 0xf0 && lower != 0xfe)
                fwrite(from, 1, (size_t)(text - from), file);
            else
                fprintf(file, "{[}U+%04X]", code);
        }
    }
}

void put_csv(FILE *file, const char *text) {
    static replacements table = {['"'] = "\"\""};
    const char first = text[strspn(text, " \t\r\n")];
    const bool quoted = strpbrk(text, ",\";");
    fprintf(file, "%s%s", quoted ? "\"" : "", first && strchr("=+-@", first) ? "'" : "");
    put_replacing(file, text, table);
    if (quoted) fputc('"', file);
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
