// What a command is, and what commands share.
#ifndef GRADUS_COMMAND_H
#define GRADUS_COMMAND_H

#include "apps/escape.h"
#include "train/folder.h"

enum { EXIT_USAGE = 2, EXIT_DIVERGED = 3, EXIT_SIGNALLED = 128 };

typedef struct {
    grd_spec own;       // the command, with the values of its own options
    grd_config config;  // the run options that it takes
    const char **words; // the arguments that are not options
    int word_count;
    char **argv; // from the command's name on
    bool help;
} arguments;

typedef struct {
    grd_kind kind;
    const char *usage, *examples;
    const char *const *run_options; // the names of those that it takes, or NULL for all of a run's
    bool takes_grid;                // then also those of a comparison
    int most_words;
    const grd_registry *words; // that they may name, for completion
    // Returns the exit code. If it sets the error, that is printed and decides the code.
    int (*run)(arguments *args, grd_error *error);
} command;

extern const command train_command, compare_command, report_command, eval_command, predict_command,
    probe_command, inspect_command, fetch_command, bench_command, list_command, manual_command,
    complete_command;
extern const grd_registry commands;

// list.c: what there is to list.
typedef struct {
    grd_kind kind;
    const grd_registry *registry;
} topic;

extern const grd_registry topics;

// flags.c
enum { MAX_FLAGS = GRD_MAX_RUN_OPTIONS + GRD_MAX_OPTIONS + 1 };

typedef struct {
    const grd_option *options[MAX_FLAGS + 1]; // the run options, the command's own, --help, NULL
    int run_options, count;
} flag_list;

flag_list flags_of(const command *c);

// argv[0] is the command's name, already parsed into args->own.
bool parse_flags(arguments *args, int argc, char **argv, grd_error *error);

// help.c
typedef struct {
    char text[512];
} help_text;

help_text flag_label(const grd_option *option);  // --name VALUE
help_text key_label(const grd_option *option);   // name=
help_text option_help(const grd_option *option); // with its default
help_text kind_help(const grd_kind *kind);

// Prints `label`, then the option's help in a wrapped column.
void print_option(int indent, const char *label, const grd_option *option);
void print_help(const command *c);

static inline bool is_on(const arguments *args, const char *name) {
    return grd_number(&args->own, name) != 0;
}

// text.c
typedef struct {
    char text[64];
} short_text;

short_text with_commas(double number);
short_text as_duration(double seconds);

short_text as_device(const grd_learner *learner);
void note_precision(grd_precision given, const grd_config *config); // if it is not as asked

void print_notes(const grd_dataset *dataset);
void note_held_out(const grd_dataset *dataset); // if a test part was
void print_json(const json_t *value);

// shell.c: a line for the shell, of words that are quoted where they need to be.
void put_command(FILE *file, const json_t *words, text_writer *put);

// `gradus train FLAG PATH`, and the flags that load the plug-ins of the run with this config.json.
void put_train_command(FILE *file, const char *flag, const char *path, const json_t *config,
                       bool on_gpu, text_writer *put);

// signals.c: the first SIGINT or SIGTERM is only noted, and a second ends the program at once.
void catch_signals(void);
int caught_signal(void); // or 0

// contact_sheet.c: a PNG file.
bool save_contact_sheet(const grd_dataset *dataset, const char *path, grd_error *error);

// layers.c
double forward_flops(const grd_graph *graph); // per image
void print_layers(const grd_graph *graph);

#endif
