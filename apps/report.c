// gradus report
#include "apps/report/report.h"
#include "apps/command.h"

#include <stdlib.h>

static int rebuild(arguments *args, grd_error *error) {
    const grd_config *config = &args->config;
    if (args->word_count == 0) {
        grd_error_set(error, GRD_BAD_USAGE, "name a folder of runs, as in 'gradus report runs'");
        return EXIT_USAGE;
    }
    const char *out = grd_config_text(config, "out");
    grd_path folder = {""};
    if (out || args->word_count == 1)
        grd_append(folder.text, sizeof folder.text, "%s", out ? out : args->words[0]);
    const presentation asked = {grd_config_text(config, "select"),
                                grd_config_text(config, "baseline"),
                                grd_config_text(config, "target")};
    return make_report(args->words, args->word_count, &folder, asked, is_on(args, "json"), error)
               ? EXIT_SUCCESS
               : EXIT_FAILURE;
}

static const grd_option options[] = {{"json", GRD_SWITCH, "false", NULL, "print the table as JSON"},
                                     {}};

const command report_command = {
    .kind = {"report", "make tables, plots and a page from run folders", .options = options},
    .usage = "FOLDER... [OPTIONS]\n\nA folder is a run, a comparison, or holds some of those. The "
             "report goes into it, or for\nseveral folders into a new one.",
    .examples = "  gradus report runs/table --select best-test\n"
                "  gradus report runs/first runs/second --out runs/both\n",
    .run_options = (const char *const[]){"select", "baseline", "target", "out", NULL},
    .most_words = INT_MAX,
    .run = rebuild};
