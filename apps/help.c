// The option tables in words, for --help, `list` and the man page.
#include "apps/command.h"

#include <string.h>

enum { HELP_COLUMN = 28, LINE_WIDTH = 100 };

help_text flag_label(const grd_option *option) {
    const grd_option_type type = grd_item_type(option);
    const char *value = option->type & GRD_SIZES   ? "SIZE"
                        : option->type & GRD_SHARE ? "I/N"
                        : type == GRD_INTEGER      ? "N"
                        : type == GRD_REAL         ? "X"
                                                   : option->range;
    help_text label = {""};
    grd_append(label.text, sizeof label.text, "--%s %s%s", option->name, value ? value : "",
               (option->type & (GRD_LIST | GRD_SIZES | GRD_SHARE)) == GRD_LIST ? ",..." : "");
    return label;
}

help_text key_label(const grd_option *option) {
    help_text label = {""};
    grd_append(label.text, sizeof label.text, "%s=%s", option->name,
               option->type == GRD_SWITCH   ? "true"
               : option->type == GRD_CHOICE ? option->range
                                            : "");
    return label;
}

help_text option_help(const grd_option *option) {
    help_text help = {""};
    grd_append(help.text, sizeof help.text, "%s", option->help);
    if (option->initial && option->type != GRD_SWITCH)
        grd_append(help.text, sizeof help.text, " (default %s)", option->initial);
    return help;
}

help_text kind_help(const grd_kind *kind) {
    help_text help = {""};
    grd_append(help.text, sizeof help.text, "%s%s%s", kind->help, kind->defaults ? "; " : "",
               kind->defaults ? kind->defaults : "");
    return help;
}

void print_option(int indent, const char *label, const grd_option *option) {
    int column = printf("%*s%s", indent, "", label);
    help_text help = option_help(option);
    for (char *rest = help.text; rest;) {
        const char *word = strsep(&rest, " ");
        if (column + (int)strlen(word) >= LINE_WIDTH || (word == help.text && column > HELP_COLUMN))
            column = printf("\n") - 1;
        column += printf("%*s%s", grd_max(HELP_COLUMN - column, 0) + 1, "", word);
    }
    putchar('\n');
}

void print_help(const command *c) {
    printf("gradus %s: %s\n\nUsage: gradus %s %s\n\n", c->kind.name, c->kind.help, c->kind.name,
           c->usage);
    const flag_list flags = flags_of(c);
    for (int i = 0; i < flags.count; i++)
        print_option(2, flag_label(flags.options[i]).text, flags.options[i]);
    printf("\nExamples:\n%s", c->examples);
}
