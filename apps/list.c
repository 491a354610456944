// gradus list
#include "apps/command.h"

#include <gradus/nn.h>

#include "src/base.h"

#include <stdlib.h>

static const char *const topics[] = {"optimizers", "models",  "schedules",
                                     "datasets",   "recipes", NULL};
static const grd_registry *const registries[] = {&grd_optimizers, &grd_models, &grd_schedules,
                                                 &grd_datasets, &grd_recipes};

static void print_options(const grd_option *options) {
    for (; options && options->name; options++) {
        char label[128] = "";
        const char *value = options->type == GRD_SWITCH   ? "true"
                            : options->type == GRD_CHOICE ? options->range
                                                          : "";
        grd_append(label, sizeof label, "    %s=%s", options->name, value);
        print_option(label, options);
    }
}

static void print_registry(const grd_registry *registry) {
    for (int i = 0; registry->at(i); i++) {
        const grd_kind *kind = registry->at(i);
        printf("%-15s %s%s%s\n", kind->name, kind->help, kind->defaults ? "; " : "",
               kind->defaults ? kind->defaults : "");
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
    const char *topic = args->words[0];
    const int only = topic ? grd_find_name("topic", topic, grd_word_at, topics, error) : -1;
    if (topic && only < 0) return EXIT_USAGE;
    if (is_on(args, "json")) {
        json_t *result = topic ? registry_json(registries[only], error) : json_object();
        for (int i = 0; !topic && topics[i]; i++)
            json_object_set_new(result, topics[i], registry_json(registries[i], error));
        print_json(result);
        json_decref(result);
    } else if (topic) {
        print_registry(registries[only]);
    } else {
        for (int i = 0; topics[i]; i++) {
            printf("%s== %s ==\n", i ? "\n" : "", topics[i]);
            print_registry(registries[i]);
        }
    }
    return EXIT_SUCCESS;
}

static const grd_option options[] = {{"json", GRD_SWITCH, "false", NULL, "print the list as JSON"},
                                     {0}};

const command list_command = {
    .kind = {"list",
             "show the optimizers, models, schedules, datasets and recipes, with their options",
             .options = options},
    .usage = "[optimizers|models|schedules|datasets|recipes]",
    .examples = "  gradus list optimizers\n  gradus list models --json\n",
    .run_options = (const char *const[]){NULL},
    .most_words = 1,
    .run = list};
