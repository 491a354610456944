// Commands for a user to paste into a shell.
#include "apps/command.h"

#include <ctype.h>
#include <string.h>

static void put_word(FILE *file, const char *word, text_writer *put) {
    bool plain = *word;
    for (const char *c = word; *c; c++)
        plain &= isalnum((unsigned char)*c) || strchr("%+,-./:=@_", *c);
    if (!plain) put(file, "'");
    for (; *word; word++) put(file, *word == '\'' ? "'\\''" : (char[]){*word, '\0'});
    if (!plain) put(file, "'");
}

void put_command(FILE *file, const json_t *words, text_writer *put) {
    for (size_t i = 0; json_is_string(json_array_get(words, i)); i++) {
        if (i > 0) fputc(' ', file);
        put_word(file, json_string_value(json_array_get(words, i)), put);
    }
    fputc('\n', file);
}

void put_train_command(FILE *file, const char *flag, const char *path, const json_t *config,
                       bool on_gpu, text_writer *put) {
    const char *optimizer = grd_json_text(config, "optimizer"),
               *groups = grd_json_text(config, "group");
    json_t *words = json_pack("[ssso]", "gradus", "train", flag, json_string_nocheck(path));
    if (grd_names_plugin(optimizer)) {
        json_array_append_new(words, json_string("--optimizer"));
        json_array_append_new(words, json_stringn(optimizer, strcspn(optimizer, ":")));
    }
    bool loads = false;
    for (const char *at = groups; (at = strstr(at, ":optimizer=")); at++) {
        char name[GRD_NAME_LENGTH] = "";
        grd_append(name, sizeof name, "%.*s", (int)strcspn(strchr(at, '=') + 1, ","),
                   strchr(at, '=') + 1);
        loads |= grd_names_plugin(name);
    }
    if (loads) {
        json_array_append_new(words, json_string("--group"));
        json_array_append_new(words, json_string(groups));
    }
    if (on_gpu) {
        json_array_append_new(words, json_string("--device"));
        json_array_append_new(words, json_string("cuda"));
    }
    put_command(file, words, put);
    json_decref(words);
}
