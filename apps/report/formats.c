// A sheet for the terminal, Markdown, LaTeX and HTML.
#include "apps/escape.h"
#include "apps/report/sheets.h"

#include <string.h>

static int height_of(const sheet *table) { return (int)json_array_size(table->rows); }
static int width_of(const sheet *table) {
    return (int)json_array_size(json_array_get(table->rows, 0));
}

static bool is_best(const sheet *table, int row, int column) {
    return json_is_array(json_array_get(json_array_get(table->rows, row), column));
}

static const char *text_in(const sheet *table, int row, int column) {
    const json_t *texts = json_array_get(table->rows, row);
    return is_best(table, row, column) ? text_at(json_array_get(texts, column), 0)
                                       : text_at(texts, column);
}

typedef struct {
    text_writer *put;
    const char *begin, *between, *end; // of a row
    const char *best[2];               // around it
} markup;

static void put_row(FILE *file, const sheet *table, int row, const markup *m) {
    for (int column = 0; column < width_of(table); column++) {
        const bool best = is_best(table, row, column);
        fprintf(file, "%s%s", column ? m->between : m->begin, best ? m->best[0] : "");
        m->put(file, text_in(table, row, column));
        if (best) fputs(m->best[1], file);
    }
    fputs(m->end, file);
}

static void put_notes(FILE *file, const sheet *table, text_writer *put, const char *before,
                      const char *after) {
    for (int i = 0; i < (int)json_array_size(table->notes); i++) {
        fputs(before, file);
        put(file, text_at(table->notes, i));
        fputs(after, file);
    }
}

static void put_both(FILE *file, const sheets *all, void (*put)(FILE *file, const sheet *table)) {
    put(file, &all->accuracy);
    if (!all->leads.rows) return;
    fputc('\n', file);
    put(file, &all->leads);
}

static void put_wrapped(FILE *file, const char *text) {
    enum { LINE = 100 };
    for (int column = 0; *text; text += strspn(text, " ")) {
        label word = {""};
        grd_append(word.text, sizeof word.text, "%.*s", (int)strcspn(text, " "), text);
        const bool breaks = column + text_width(word.text) >= LINE;
        if (column > 0) fputc(breaks ? '\n' : ' ', file);
        column = (breaks ? 0 : column + (column > 0)) + text_width(word.text);
        put_plain(file, word.text);
        text += strlen(word.text);
    }
}

static void put_terminal_table(FILE *file, const sheet *table) {
    enum { GAP = 2 };
    int widths[2 * MAX_COLUMNS + 8] = {};
    for (int row = 0; row < height_of(table); row++)
        for (int column = 0; column < width_of(table); column++)
            widths[column] = grd_max(widths[column], text_width(text_in(table, row, column)) +
                                                         2 * is_best(table, row, column));
    for (int row = 0; row < height_of(table); row++) {
        for (int column = 0, owed = 0; column < width_of(table); column++) {
            const char *text = text_in(table, row, column),
                       *mark = is_best(table, row, column) ? " *" : "";
            if (*text) fprintf(file, "%*s", owed, "");
            put_plain(file, text);
            fputs(mark, file);
            owed = (*text ? 0 : owed) + widths[column] + GAP - text_width(text) - text_width(mark);
        }
        fputc('\n', file);
    }
    fputc('\n', file);
    put_notes(file, table, put_wrapped, "", "\n");
}

void write_terminal_tables(FILE *file, const void *content) {
    put_both(file, content, put_terminal_table);
}

static void put_markdown_table(FILE *file, const sheet *table) {
    static const markup m = {put_markdown, "| ", " | ", " |\n", {"**", "**"}};
    put_row(file, table, 0, &m);
    for (int column = 0; column < width_of(table); column++) fputs("| --- ", file);
    fputs("|\n", file);
    for (int row = 1; row < height_of(table); row++) put_row(file, table, row, &m);
    put_notes(file, table, put_markdown, "\n", "\n");
}

void write_markdown_tables(FILE *file, const void *content) {
    put_both(file, content, put_markdown_table);
}

static void put_latex_table(FILE *file, const sheet *table) {
    static const markup m = {put_latex, "", " & ", " \\\\\n", {"\\textbf{\\boldmath ", "}"}};
    fputs("\\begin{table}[htbp]\n\\centering\n\\caption{%\n", file);
    put_notes(file, table, put_latex, "", "\n");
    fputs("}\n\\smallskip\n\\resizebox{\\ifdim\\width>\\linewidth\\linewidth\\else\\width\\fi}{!}{%"
          "\n\\begin{tabular}{",
          file);
    for (int column = 0; column < width_of(table); column++) fputc('l', file);
    fputs("}\n\\toprule\n", file);
    put_row(file, table, 0, &m);
    fputs("\\midrule\n", file);
    for (int row = 1; row < height_of(table); row++) put_row(file, table, row, &m);
    fputs("\\bottomrule\n\\end{tabular}}\n\\end{table}\n", file);
}

// LaTeX sets \@nodocument to \relax once a document has begun.
void write_latex_tables(FILE *file, const void *content) {
    fputs("% Run pdflatex on this file, or \\input it in a document that uses booktabs and "
          "graphicx.\n"
          "\\expandafter\\ifx\\csname @nodocument\\endcsname\\relax\n"
          "  \\def\\gradusbegin{}\\def\\gradusend{}\n"
          "\\else\n"
          "  "
          "\\def\\gradusbegin{\\documentclass{article}\\usepackage{booktabs,graphicx}\\begin{"
          "document}}\n"
          "  \\def\\gradusend{\\end{document}}\n"
          "\\fi\n\\gradusbegin\n\n",
          file);
    put_both(file, content, put_latex_table);
    fputs("\n\\gradusend\n", file);
}

void write_html_table(FILE *file, const sheet *table) {
    static const markup header = {put_xml, "<tr><th>", "<th>", "\n", {"", ""}},
                        body = {put_xml, "<tr><td>", "<td>", "\n", {"<b>", "</b>"}};
    if (!table->rows) return;
    fputs("<div class='wide'><table>\n", file);
    for (int row = 0; row < height_of(table); row++)
        put_row(file, table, row, row ? &body : &header);
    fputs("</table></div>\n", file);
    put_notes(file, table, put_xml, "<p class='note'>", "</p>\n");
}
