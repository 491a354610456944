// Users' text, kept as text in each format that Gradus writes.
#ifndef GRADUS_ESCAPE_H
#define GRADUS_ESCAPE_H

#include <stdio.h>

typedef void text_writer(FILE *file, const char *text);

text_writer put_plain, put_markdown, put_latex;
text_writer put_csv; // a whole field, which no spreadsheet takes for a formula
text_writer put_xml; // also for HTML, and for attributes in double quotes

// In characters, for UTF-8.
int text_width(const char *text);

#endif
