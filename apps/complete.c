// gradus complete
#include "apps/command.h"

#include <stdlib.h>
#include <string.h>

// The word under the cursor. Its `tail` is to be completed, and what comes before that stays.
typedef struct {
    const char *word, *tail;
} cursor;

static void offer(cursor at, const char *before, const char *name, const char *after) {
    char whole[GRD_NAME_LENGTH] = "";
    grd_append(whole, sizeof whole, "%s%s%s", before, name, after);
    if (strncmp(whole, at.tail, strlen(at.tail)) == 0)
        printf("%.*s%s\n", (int)(at.tail - at.word), at.word, whole);
}

static void offer_kinds(cursor at, const grd_registry *registry) {
    for (int i = 0; registry && registry->at(i); i++) offer(at, "", registry->at(i)->name, "");
}

static void offer_keys(cursor at, const grd_option *options) {
    for (; options && options->name; options++) offer(at, "", options->name, "=");
}

// Moves the tail past its last separator.
static cursor past(cursor at, const char *separators) {
    for (const char *c = at.tail; *c; c++)
        if (strchr(separators, *c)) at.tail = c + 1;
    return at;
}

// In a list such as sgd:lr=0.1,momentum=0,adam: a key of the last name with options, or a name.
static void offer_spec(cursor at, const grd_registry *registry) {
    const cursor item = past(at, ",:");
    const char *colon = strrchr(at.tail, ':');
    if (!colon || item.tail != colon + 1) offer_kinds(item, registry);
    if (!colon) return;
    char name[GRD_NAME_LENGTH] = "";
    grd_append(name, sizeof name, "%.*s", (int)(colon - at.tail), at.tail);
    const grd_kind *kind =
        grd_find_kind(registry, past((cursor){name, name}, ",").tail, &(grd_error){});
    if (!kind) return;
    offer_keys(item, registry->common);
    offer_keys(item, kind->options);
}

// --data takes datasets, --model models, and so on.
static void offer_value(cursor at, const grd_option *option) {
    for (int i = 0; topics.at(i); i++) {
        const grd_registry *registry = ((const topic *)topics.at(i))->registry;
        if (strncmp(registry->noun, option->name, strlen(option->name)) == 0)
            offer_spec(at, registry);
    }
    char choices[GRD_NAME_LENGTH] = "", *rest = choices;
    if (grd_item_type(option) != GRD_CHOICE) return;
    grd_append(choices, sizeof choices, "%s", option->range);
    while (rest) offer(past(at, ","), "", strsep(&rest, "|"), "");
}

static bool is_flag(const char *word, size_t length, const grd_option *option) {
    return strncmp(word, "--", 2) == 0 && length == 2 + strlen(option->name) &&
           strncmp(word + 2, option->name, length - 2) == 0;
}

static void offer_argument(const command *c, const char *previous, const char *word) {
    const flag_list flags = flags_of(c);
    const char *equals = strchr(word, '=');
    bool is_value = false;
    for (int i = 0; i < flags.count; i++) {
        const grd_option *option = flags.options[i];
        if (*word == '-' && !equals) {
            offer((cursor){word, word}, "--", option->name, "");
        } else if (equals && is_flag(word, (size_t)(equals - word), option)) {
            offer_value((cursor){word, equals + 1}, option);
        } else if (option->type != GRD_SWITCH && is_flag(previous, strlen(previous), option)) {
            offer_value((cursor){word, word}, option);
            is_value = true;
        }
    }
    if (!is_value) offer_kinds((cursor){word, word}, c->words);
}

static int complete(arguments *args, grd_error *) {
    char line[4 * GRD_SPEC_LENGTH] = "", *rest = line;
    grd_append(line, sizeof line, "%s", args->word_count ? args->words[0] : "");
    strsep(&rest, " "); // the program
    const char *name = "", *previous = "", *word = "";
    while (rest) {
        if (*word) previous = word;
        if (!*name) name = previous;
        word = strsep(&rest, " ");
    }
    const grd_kind *kind = grd_find_kind(&commands, name, &(grd_error){});
    if (kind)
        offer_argument((const command *)kind, previous, word);
    else if (!*name || strcmp(name, "help") == 0)
        offer_kinds((cursor){word, word}, &commands);
    return EXIT_SUCCESS;
}

const command complete_command = {
    .kind = {.name = "complete",
             .help = "print what can end a command line, for a shell's Tab key"},
    .usage = "LINE",
    .examples = "  gradus complete 'gradus train --optimizer sg'\n",
    .run_options = (const char *const[]){NULL},
    .most_words = 1,
    .run = complete};
