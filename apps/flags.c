// Flags and --help, both from the option tables.
#include "apps/command.h"

#include "src/base.h"

#include <getopt.h>
#include <string.h>

enum { MAX_FLAGS = GRD_MAX_RUN_OPTIONS + GRD_MAX_OPTIONS + 1, FIRST_CODE = 256 };
enum { HELP_COLUMN = 28, LINE_WIDTH = 100 };

static const grd_option help_option = {"help", GRD_SWITCH, NULL, NULL, "show this text"};

typedef struct {
    const grd_option *options[MAX_FLAGS + 1]; // the run options, the command's own, --help, NULL
    int run_options, count;
} flag_list;

static flag_list flags_of(const command *c) {
    flag_list flags = {0};
    const grd_option *const grid = &grd_run_options[grd_option_index("seeds")]; // follows --resume
    for (const grd_option *option = grd_run_options; option->name; option++)
        if (c->run_options
                ? grd_find_name("", option->name, grd_word_at, c->run_options, &(grd_error){0}) >= 0
            : c->takes_grid ? option != grid - 1
                            : option < grid)
            flags.options[flags.count++] = option;
    flags.run_options = flags.count;
    for (const grd_option *option = c->kind.options; option && option->name; option++)
        flags.options[flags.count++] = option;
    flags.options[flags.count++] = &help_option;
    return flags;
}

static const char *flag_name(const void *flags, int index) {
    const grd_option *option = ((const flag_list *)flags)->options[index];
    return option ? option->name : NULL;
}

static bool refuse_flag(const flag_list *flags, const char *word, grd_error *error) {
    char name[128] = "";
    grd_append(name, sizeof name, "%.*s", (int)strcspn(word, "="), word);
    const int index = grd_find_name("option", name, flag_name, flags, error);
    if (index < 0) return false;
    const grd_option *option = flags->options[index];
    if (optopt < FIRST_CODE)
        return GRD_REFUSE(error, "unknown option '%s'; did you mean '--%s'?", name, option->name);
    return GRD_REFUSE(error, "--%s %s", option->name,
                      option->type == GRD_SWITCH ? "takes no value" : "needs a value");
}

static bool take_flag(arguments *args, const flag_list *flags, int index, const char *next,
                      grd_error *error) {
    const grd_option *option = flags->options[index];
    char usual[32] = "true"; // what a flag means alone
    if (option->type & GRD_BARE)
        snprintf(usual, sizeof usual, "%.*s", (int)strcspn(option->range, "|"), option->range);
    const bool takes_next = option->type & GRD_BARE && !optarg && next && *next != '-';
    const char *text = takes_next ? next : option->type != GRD_SWITCH && optarg ? optarg : usual;
    optind += takes_next;
    if (strncmp(text, "--", 2) == 0) return GRD_REFUSE(error, "--%s needs a value", option->name);
    if (index < flags->run_options)
        return grd_config_set(&args->config, option->name, text, GRD_FLAG, error);
    args->help |= option == &help_option;
    return option == &help_option || grd_spec_set(&args->own, option->name, text, error);
}

bool parse_flags(arguments *args, int argc, char **argv, grd_error *error) {
    const command *c = (const command *)args->own.kind;
    const flag_list flags = flags_of(c);
    struct option table[MAX_FLAGS + 1] = {{0}};
    for (int i = 0; i < flags.count; i++)
        table[i] = (struct option){flags.options[i]->name,
                                   flags.options[i]->type == GRD_SWITCH ? no_argument
                                   : flags.options[i]->type & GRD_BARE  ? optional_argument
                                                                        : required_argument,
                                   NULL, FIRST_CODE + i};

    args->config.is_grid = c->takes_grid;
    opterr = 0;
    for (;;) {
        const char *word = argv[optind];
        const int code = getopt_long(argc, argv, "-h", table, NULL); // '-': keep the words in order
        if (code == -1 && optind >= argc) return true;
        if (code == '?') return refuse_flag(&flags, word, error);
        if (code == 'h')
            args->help = true;
        else if (code == 1 && args->word_count < c->most_words)
            args->words[args->word_count++] = word;
        else if (code < FIRST_CODE)
            return GRD_REFUSE(error, "unexpected argument '%s'; see 'gradus %s --help'", word,
                              c->kind.name);
        else if (!take_flag(args, &flags, code - FIRST_CODE, argv[optind], error))
            return false;
    }
}

void print_option(const char *label, const grd_option *option) {
    int column = printf("%s", label);
    char text[512] = "";
    grd_append(text, sizeof text, "%s", option->help);
    if (option->initial && option->type != GRD_SWITCH)
        grd_append(text, sizeof text, " (default %s)", option->initial);
    for (char *rest = text; rest;) {
        const char *word = strsep(&rest, " ");
        if (column + (int)strlen(word) >= LINE_WIDTH || (word == text && column > HELP_COLUMN))
            column = printf("\n") - 1;
        column += printf("%*s%s", grd_max(HELP_COLUMN - column, 0) + 1, "", word);
    }
    putchar('\n');
}

void print_help(const command *c) {
    printf("gradus %s: %s\n\nUsage: gradus %s %s\n\n", c->kind.name, c->kind.help, c->kind.name,
           c->usage);
    const flag_list flags = flags_of(c);
    for (int i = 0; i < flags.count; i++) {
        const grd_option *option = flags.options[i];
        const grd_option_type type = grd_item_type(option);
        const char *value = option->type & GRD_SIZES ? "SIZE"
                            : type == GRD_INTEGER    ? "N"
                            : type == GRD_REAL       ? "X"
                                                     : option->range;
        char label[128] = "";
        grd_append(label, sizeof label, "  --%s %s%s", option->name, value ? value : "",
                   (option->type & (GRD_LIST | GRD_SIZES)) == GRD_LIST ? ",..." : "");
        print_option(label, option);
    }
    printf("\nExamples:\n%s", c->examples);
}
