#include "apps/command.h"
#include "apps/launch.h"
#include "apps/progress.h"

#include "src/base.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const command *const all_commands[] = {
    &train_command,   &compare_command, &report_command,  &eval_command,
    &predict_command, &probe_command,   &inspect_command, &fetch_command,
    &bench_command,   &list_command,    &manual_command,  &complete_command};

static const grd_kind *command_at(int index) {
    return index < GRD_COUNT(all_commands) ? &all_commands[index]->kind : NULL;
}

const grd_registry commands = {.noun = "command", .at = command_at};

static void print_version(grd_isa isa) {
    printf("gradus %s (%s)\n", GRD_VERSION, grd_isa_name(isa));
    printf("archives   %s\n", GRD_HAS_LIBARCHIVE ? "yes" : "no; it was built without libarchive");
    printf("downloads  %s\n", GRD_HAS_CURL ? "yes" : "no; it was built without libcurl and libmd");
    grd_error error = {.status = GRD_OK};
    printf("mpi        %s%s\n", find_mpi(&error) ? "yes" : "no; ", error.message);
    printf("cuda       %s\n", GRD_HAS_CUDA ? "yes" : "no; it was built without -DGRADUS_CUDA=ON");
}

static void print_overview(FILE *to) {
    fputs("Gradus trains neural networks on a CPU or GPU, to compare optimizers.\n\n"
          "Usage: gradus COMMAND [OPTIONS]\n\n",
          to);
    for (int i = 0; i < GRD_COUNT(all_commands); i++)
        fprintf(to, "  %-8s %s\n", all_commands[i]->kind.name, all_commands[i]->kind.help);
    fputs(
        "\nExamples:\n"
        "  gradus train --data cifar10 --model resnet20 --optimizer sgdf\n"
        "  gradus compare --data cifar10 --model resnet20 --optimizer sgd,adam,sgdf --seeds 3\n"
        "  gradus bench --model resnet18\n"
        "  gradus list optimizers\n\n"
        "'gradus COMMAND --help' gives a command's options, and 'gradus --version' the version.\n",
        to);
}

static bool is_dry_run(const grd_spec *own) {
    for (const grd_setting *s = own->settings; s < own->settings + own->count; s++)
        if (strcmp(s->option->name, "dry-run") == 0) return s->value.numbers[0] != 0;
    return false;
}

// Only the first rank explains it, and the others end well, lest mpirun cut its message short.
static bool may_run(const command *c, grd_error *error) {
    const launch how = how_launched();
    if (how.ranks <= 1 || (c->takes_grid && GRD_HAS_MPI)) return true;
    if (how.rank > 0) return false;
    if (c->takes_grid) return join_ranks(how, NULL, error); // which says what is missing
    return GRD_REFUSE(
        error,
        "under mpirun, '%s' would run as %d copies of the same work (%s=%d). Run it alone, where "
        "it uses all the machine's cores. Only 'gradus compare' spreads over ranks%s",
        c->kind.name, how.ranks, how.variable, how.ranks,
        GRD_HAS_MPI ? "" : ", in a build with MPI, which this is not");
}

static int run_command(int argc, char **argv, grd_error *error) {
    arguments args = {.words = grd_alloc((size_t)argc, sizeof(char *), error), .argv = argv};
    int code = EXIT_SUCCESS;
    if (args.words && grd_spec_parse(&args.own, &commands, argv[0], error) &&
        parse_flags(&args, argc, argv, error)) {
        const command *c = (const command *)args.own.kind;
        if (!is_dry_run(&args.own)) args.config.on_download = show_download;
        if (args.help)
            print_help(c);
        else if (may_run(c, error))
            code = c->run(&args, error);
    }
    grd_config_free(&args.config);
    free(args.words);
    return code;
}

static int run(int argc, char **argv, grd_error *error) {
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    const bool help = grd_names_match(argv[1], "help") || strcmp(argv[1], "-h") == 0;
    if (help && argc > 2) return run_command(2, (char *[]){argv[2], "--help", NULL}, error);
    grd_device device;
    if (help)
        print_overview(stdout);
    else if (!grd_names_match(argv[1], "version"))
        return run_command(argc - 1, argv + 1, error);
    else if (grd_device_open(&device, 0, error))
        print_version(device.isa);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv) {
    grd_error error = {.status = GRD_OK};
    const int code = run(argc, argv, &error);
    if ((fflush(stdout) != 0 || ferror(stdout)) && error.status == GRD_OK)
        grd_error_set(&error, GRD_FAILED, "cannot write to standard output: %s", strerror(errno));
    if (error.status == GRD_OK) return code;
    fprintf(stderr, "gradus: %s\n", error.message);
    return error.status == GRD_BAD_USAGE ? EXIT_USAGE : EXIT_FAILURE;
}
