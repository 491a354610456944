// gradus manual
#include "apps/command.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

// As text, whatever roff would make of it, and with a line break after it.
static void put_line(const char *text) {
    for (const char *c = text; *c; c++) {
        if ((c == text || c[-1] == '\n') && *c == '.') fputs("\\&", stdout);
        const char *escape = *c == '-'    ? "\\-"
                             : *c == '\\' ? "\\e"
                             : *c == '\'' ? "\\(aq"
                             : *c == '~'  ? "\\(ti"
                                          : NULL;
        fputs(escape ? escape : (char[]){*c, '\0'}, stdout);
    }
    if (!*text || text[strlen(text) - 1] != '\n') putchar('\n');
}

static void put_entry(const char *label, const char *text) {
    puts(".TP\n.B");
    put_line(label);
    put_line(text);
}

static void put_sentence(const char *before, const char *text) {
    printf("%s%c", before, toupper((unsigned char)*text));
    char rest[512] = "";
    grd_append(rest, sizeof rest, "%s.", text + 1);
    put_line(rest);
}

// The run options, which commands share, are only named here.
static void put_command_page(const command *c) {
    const char *remarks = strstr(c->usage, "\n\n");
    char text[2048] = "";
    grd_append(text, sizeof text, "gradus %s %.*s", c->kind.name, (int)strcspn(c->usage, "\n"),
               c->usage);
    printf(".SS %s\n.B\n", c->kind.name);
    put_line(text);
    put_sentence(".PP\n", c->kind.help);
    if (remarks) put_line(remarks + 2);

    const flag_list flags = flags_of(c);
    for (int i = flags.run_options; i < flags.count - 1; i++)
        put_entry(flag_label(flags.options[i]).text, option_help(flags.options[i]).text);
    text[0] = '\0';
    for (int i = 0; i < flags.run_options; i++)
        grd_append(text, sizeof text, "%s--%s", i ? ", " : "", flags.options[i]->name);
    if (*text) put_entry("From OPTIONS:", text);
    puts(".PP\n.EX");
    put_line(c->examples);
    puts(".EE");
}

static void put_keys(const grd_option *options) {
    for (; options && options->name; options++)
        put_entry(key_label(options).text, option_help(options).text);
}

static void put_topic(const topic *t) {
    fputs(".SH ", stdout);
    for (const char *c = t->kind.name; *c; c++) putchar(toupper((unsigned char)*c));
    putchar('\n');
    put_keys(t->registry->common);
    for (int i = 0; t->registry->at(i); i++) {
        const grd_kind *kind = t->registry->at(i);
        put_entry(kind->name, kind_help(kind).text);
        puts(".RS");
        put_keys(kind->options);
        puts(".RE");
    }
}

static int manual(arguments *args, grd_error *error) {
    (void)args, (void)error;
    puts(".nr HY 0\n.TH GRADUS 1 \"\" \"gradus " GRD_VERSION "\"\n.ad l\n"
         ".SH NAME\ngradus \\- train neural networks on the CPU, to compare optimizers\n"
         ".SH SYNOPSIS\n.B gradus\n.I COMMAND\n.RI [ OPTIONS ]\n.SH DESCRIPTION");
    put_line(
        "An optimizer, model or schedule is written name or name:key=value,key=value. Progress "
        "goes to standard error, and results to standard output. Every command takes --help.");
    puts(".SH COMMANDS");
    for (int i = 0; commands.at(i); i++) put_command_page((const command *)commands.at(i));
    puts(".SH OPTIONS");
    for (const grd_option *option = grd_run_options; option->name; option++)
        put_entry(flag_label(option).text, option_help(option).text);
    for (int i = 0; topics.at(i); i++) put_topic((const topic *)topics.at(i));
    puts(".SH ENVIRONMENT");
    put_entry("GRADUS_DATA_DIR", "where named datasets are looked for first, and downloaded to");
    put_entry("GRADUS_MIRROR", "the default of --mirror");
    put_entry("GRADUS_ISA", "portable, avx2 or avx512: forces an instruction set");
    put_entry("OMP_NUM_THREADS", "the default of --threads");
    puts(".SH EXIT STATUS\n0 done, 1 failed, 2 wrong usage, 3 diverged, and 128 plus the signal's "
         "number after an interruption.");
    return EXIT_SUCCESS;
}

const command manual_command = {.kind = {.name = "manual", .help = "print the man page"},
                                .usage = "",
                                .examples = "  gradus manual | man -l -\n",
                                .run_options = (const char *const[]){NULL},
                                .run = manual};
