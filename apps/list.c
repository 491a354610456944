// gradus list
#include "apps/command.h"

#include <gradus/nn.h>

#include "src/base.h"

#include <stdlib.h>

static const topic all_topics[] = {{{.name = "optimizers"}, &grd_optimizers},
                                   {{.name = "models"}, &grd_models},
                                   {{.name = "schedules"}, &grd_schedules},
                                   {{.name = "datasets"}, &grd_datasets},
                                   {{.name = "recipes"}, &grd_recipes}};

static const grd_kind *topic_at(int index) {
    return index < GRD_COUNT(all_topics) ? &all_topics[index].kind : NULL;
}

const grd_registry topics = {.noun = "topic", .at = topic_at};

static void print_options(const grd_option *options) {
    for (; options && options->name; options++) print_option(4, key_label(options).text, options);
}

static void print_registry(const grd_registry *registry) {
    for (int i = 0; registry->at(i); i++) {
        const grd_kind *kind = registry->at(i);
        printf("%-15s %s\n", kind->name, kind_help(kind).text);
        print_options(kind->options);
    }
    if (!registry->common) return;
    printf("\nEvery %s also takes:\n", registry->noun);
    print_options(registry->common);
}

static json_t *registry_json(const grd_registry *registry, grd_error *error) {
    json_t *list = json_array();
    grd_spec spec;
    for (int i = 0;
         registry->at(i) && grd_spec_parse(&spec, registry, registry->at(i)->name, error); i++) {
        json_t *options = json_object();
        for (const grd_setting *s = spec.settings; s < spec.settings + spec.count; s++)
            json_object_set_new(options, s->option->name,
                                json_pack("{ss?ss?ss}", "default", s->text[0] ? s->text : NULL,
                                          "range", s->option->range, "help", s->option->help));
        json_array_append_new(list, json_pack("{ssssso}", "name", spec.kind->name, "help",
                                              spec.kind->help, "options", options));
    }
    return list;
}

static int list(arguments *args, grd_error *error) {
    const topic *only =
        args->word_count ? (const topic *)grd_find_kind(&topics, args->words[0], error) : NULL;
    const topic *const end = all_topics + GRD_COUNT(all_topics);
    if (args->word_count && !only) return EXIT_USAGE;
    if (is_on(args, "json")) {
        json_t *result = only ? registry_json(only->registry, error) : json_object();
        for (const topic *t = all_topics; !only && t < end; t++)
            json_object_set_new(result, t->kind.name, registry_json(t->registry, error));
        print_json(result);
        json_decref(result);
    } else if (only) {
        print_registry(only->registry);
    } else {
        for (const topic *t = all_topics; t < end; t++) {
            printf("%s== %s ==\n", t > all_topics ? "\n" : "", t->kind.name);
            print_registry(t->registry);
        }
    }
    return EXIT_SUCCESS;
}

static const grd_option options[] = {{"json", GRD_SWITCH, "false", NULL, "print the list as JSON"},
                                     {}};

const command list_command = {
    .kind = {"list",
             "show the optimizers, models, schedules, datasets and recipes, with their options",
             .options = options},
    .usage = "[optimizers|models|schedules|datasets|recipes]",
    .examples = "  gradus list optimizers\n  gradus list models --json\n",
    .run_options = (const char *const[]){NULL},
    .most_words = 1,
    .words = &topics,
    .run = list};
