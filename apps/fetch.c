// gradus fetch
#include "apps/command.h"
#include "datasets/known.h"

#include <stdlib.h>

static int fetch(arguments *args, grd_error *error) {
    grd_data_options options;
    if (args->word_count == 0)
        grd_error_set(error, GRD_BAD_USAGE,
                      "name a dataset, as in 'gradus fetch cifar10'; see 'gradus list datasets'");
    if (args->word_count == 0 || !grd_config_data(&args->config, &options, error))
        return EXIT_USAGE;
    for (int i = 0; i < args->word_count; i++) {
        const grd_known *known =
            (const grd_known *)grd_find_kind(&grd_datasets, args->words[i], error);
        grd_path path;
        if (!known || !grd_known_locate(known, &options, &path, error)) return EXIT_FAILURE;
        printf("%s is in %s\n", known->kind.name, path.text);
    }
    return EXIT_SUCCESS;
}

const command fetch_command = {
    .kind = {.name = "fetch", .help = "download datasets that are not on disk yet"},
    .usage = "NAME... [OPTIONS]",
    .examples =
        "  gradus fetch cifar10\n  gradus fetch mnist fashion-mnist --data-dir /scratch/data\n",
    .run_options = (const char *const[]){"data-dir", "mirror", NULL},
    .words = &grd_datasets,
    .most_words = INT_MAX,
    .run = fetch};
