// Flags, from the option tables.
#include "apps/command.h"

#include "src/base.h"

#include <getopt.h>
#include <string.h>

enum { FIRST_CODE = 256 };

static const grd_option help_option = {"help", GRD_SWITCH, NULL, NULL, "show this text"};

static bool takes(const command *c, int index) {
    if (c->run_options)
        return grd_find_name("", grd_run_options[index].name, grd_word_at, c->run_options,
                             &(grd_error){}) >= 0;
    return c->takes_grid ? index != grd_option_index("resume") : index < grd_option_index("seeds");
}

flag_list flags_of(const command *c) {
    flag_list flags = {};
    for (int i = 0; grd_run_options[i].name; i++)
        if (takes(c, i)) flags.options[flags.count++] = &grd_run_options[i];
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
    struct option table[MAX_FLAGS + 1] = {};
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
