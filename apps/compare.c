// gradus compare
#include "apps/command.h"
#include "apps/launch.h"
#include "apps/report/report.h"
#include "apps/watch.h"
#include "train/ranks.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// With the folder, if that was left to Gradus. For the `whole` grid, it leaves out any --shard.
static json_t *command_words(const arguments *args, const grd_grid *grid, bool whole) {
    json_t *words = json_pack("[s]", "gradus");
    for (char **word = args->argv; *word; word++)
        if (whole && strncmp(*word, "--sh", 4) == 0)
            word += !strchr(*word, '=');
        else
            json_array_append_new(words, json_string(*word));
    if (grd_config_text(&args->config, "out")) return words;
    json_array_append_new(words, json_string("--out"));
    json_array_append_new(words, json_string(grid->folder.text));
    return words;
}

// Shards may share the folder, so each writes under a name of its own first.
static bool save_manifest(const arguments *args, const grd_grid *grid, grd_error *error) {
    const grd_path path = grd_path_join(grid->folder.text, GRD_MANIFEST);
    grd_path own = path;
    if (grid->shard) grd_append(own.text, sizeof own.text, ".%d", grid->shard);
    json_t *manifest = grd_grid_manifest(grid);
    const bool saved =
        json_object_set_new(manifest, "command", command_words(args, grid, true)) == 0
            ? grd_write_file(own.text, grd_write_json, manifest, error)
            : GRD_FAIL(error,
                       "cannot write " GRD_MANIFEST ": out of memory, or an option is not UTF-8");
    json_decref(manifest);
    return saved && (!grid->shard || rename(own.text, path.text) == 0 ||
                     GRD_FAIL(error, "cannot write %s: %s", path.text, strerror(errno)));
}

static bool check_baseline(const grd_grid *grid, grd_error *error) {
    const char *baseline = grd_config_text(grid->config, "baseline");
    json_t *labels = json_array();
    for (int i = 0; i < grid->optimizer_count; i++)
        json_array_append(labels, grid->optimizers[i].label);
    const bool found = !baseline || find_baseline(labels, baseline, error) >= 0;
    json_decref(labels);
    return found;
}

static bool claim_folder(grd_grid *grid, grd_error *error) {
    const char *folder = grid->folder.text;
    if (!*folder) return grd_make_new_folder(&grid->folder, "compare", error);
    if (grd_exists(grd_run_path(folder, GRD_METRICS_FILE).text))
        return GRD_FAIL(error, "%s holds a single run; give --out another folder", folder);
    return check_report_folder(folder, error) && grd_make_folders(folder, error);
}

// Takes over the words.
static void suggest(const char *text, json_t *words) {
    fprintf(stderr, "%s:\n  ", text);
    put_command(stderr, words, put_plain);
    json_decref(words);
}

static bool present(const arguments *args, grd_grid *grid, grd_error *error) {
    const char *const path = grid->folder.text;
    if (!grid->shard)
        return make_report(&path, 1, &grid->folder, (presentation){}, is_on(args, "json"), error);
    if (is_on(args, "json")) print_counts(grid, 0);
    suggest("This shard has ended. Once all have, make the table from their folder or folders",
            json_pack("[sss]", "gradus", "report", path));
    return true;
}

// Trials decide the folders of the runs that follow them. Saving the manifest as those begin lets
// `gradus report` find them while the grid trains, or after a kill.
typedef struct {
    const arguments *args;
    const grd_grid *grid;
    grd_grid_observer shown;
    bool outdated;
} recorder;

static bool record_step(void *context, const grd_job *job) {
    recorder *r = context;
    if (r->outdated && !grd_is_trial(job)) {
        grd_error ignored; // the save at the grid's end reports a lasting failure
        save_manifest(r->args, r->grid, &ignored);
        r->outdated = false;
    }
    return r->shown.on_step(r->shown.context, job);
}

static void record_end(void *context, const grd_job *job, const grd_error *problem) {
    recorder *r = context;
    r->outdated |= grd_is_trial(job);
    r->shown.on_end(r->shown.context, job, problem);
}

// `hub` is NULL without other ranks.
static int run_grid(const arguments *args, grd_queue *queue, grd_hub *hub, grd_error *error) {
    grd_grid *grid = queue->grid;
    watcher w;
    recorder r = {args, grid, watch_grid(&w, grid), false};
    queue->observer = (grd_grid_observer){&r, record_step, record_end};
    catch_signals();
    if (hub) hub->queue = queue;
    grd_workers_run(grid, &queue->dispatcher, hub ? &(grd_server){grd_hub_serve, hub} : NULL);
    clear_bar(&w.bar);
    grd_grid_survey(grid);
    if (!save_manifest(args, grid, error)) return EXIT_FAILURE;

    const tally t = count_jobs(grid);
    if (t.ended + t.failed < t.all) {
        suggest(hub ? "gradus: interrupted, and saved. To go on, alone or on any number of ranks"
                    : "gradus: interrupted, and saved. To go on",
                command_words(args, grid, false));
        return EXIT_SIGNALLED + (caught_signal() ? caught_signal() : SIGTERM); // or another rank's
    }
    if (w.seconds_at_start > 0) fputc('\n', stderr);
    if (present(args, grid, error) && t.failed)
        grd_error_set(error, GRD_FAILED,
                      "%d of the runs failed, as told above; repeat the command to try them again",
                      t.failed);
    return EXIT_SUCCESS;
}

static void note_oddities(const grd_grid *grid) {
    note_precision(grid->precision, grid->config);
    for (size_t i = 0; i < json_array_size(grid->data_names); i++) {
        print_notes(grid->data[i].dataset);
        note_held_out(grid->data[i].dataset);
    }
    // Open MPI ties each of a few ranks to one core, unless it is told otherwise.
    const long cores = sysconf(_SC_NPROCESSORS_ONLN),
               used = (long)grid->neighbours * grid->workers * grid->threads;
    if (getenv("OMPI_MCA_orte_bound_at_launch") && 2 * used <= cores && grid->ranks > 1)
        fprintf(stderr,
                "gradus: the ranks on this machine use %ld of its %ld CPUs; 'mpirun --bind-to "
                "none' lets them share all\n",
                used, cores);
}

static int lead(arguments *args, grd_place place, grd_hub *hub, grd_error *error) {
    grd_grid grid = {};
    grd_queue queue = {};
    double seconds = 0;
    int code = EXIT_SUCCESS;
    const bool planned = grd_grid_open(&grid, &args->config, place, error) &&
                         check_baseline(&grid, error) && grd_grid_plan(&grid, error) &&
                         grd_queue_open(&queue, &grid, error) &&
                         grd_queue_seconds(&queue, &seconds, error);
    if (planned) note_oddities(&grid);
    if (planned && is_on(args, "dry-run")) {
        if (is_on(args, "json"))
            print_counts(&grid, seconds);
        else
            describe_grid(stdout, &grid, seconds);
    } else if (planned && claim_folder(&grid, error) && save_manifest(args, &grid, error)) {
        describe_grid(stderr, &grid, seconds);
        fprintf(stderr, "folder     %s\n\n", grid.folder.text);
        code = run_grid(args, &queue, hub, error);
    }
    if (hub) grd_hub_close(hub);
    grd_queue_close(&queue);
    grd_grid_close(&grid);
    return code;
}

static bool goes_on(void) { return !caught_signal(); }

// Rank 0's exit code is the launch's.
static void follow(arguments *args, const grd_transport *transport) {
    grd_error error;
    catch_signals();
    if (!grd_rank_work(transport, &args->config, goes_on, &error))
        fprintf(stderr, "gradus: rank %d leaves its runs to the others: %s\n",
                transport->place.rank, error.message);
}

static int compare(arguments *args, grd_error *error) {
    const launch how = how_launched();
    const int imagined = (int)grd_number(&args->own, "ranks");
    if (imagined && (!is_on(args, "dry-run") || how.ranks > 1)) {
        grd_error_set(error, GRD_BAD_USAGE,
                      "--ranks is for an estimate by --dry-run, without mpirun. To train on them: "
                      "mpirun -n %d gradus compare ...",
                      imagined);
        return EXIT_USAGE;
    }
    if (how.ranks <= 1) return lead(args, (grd_place){0, grd_max(imagined, 1), 1, 1}, NULL, error);

    grd_transport transport;
    if (!join_ranks(how, &transport, error)) return EXIT_FAILURE;
    grd_hub hub = {.transport = &transport};
    int code = EXIT_SUCCESS;
    if (transport.place.rank == 0)
        code = lead(args, transport.place, &hub, error);
    else
        follow(args, &transport);
    transport.close(grd_pause);
    return code;
}

static const grd_option options[] = {
    {"json", GRD_SWITCH, "false", NULL, "print the table as JSON"},
    {"dry-run", GRD_SWITCH, "false", NULL, "only count the runs, and estimate their time"},
    {"ranks", GRD_INTEGER, NULL, "[1, 1e6]",
     "with --dry-run: estimate for this many MPI ranks, each with the threads that it has here"},
    {}};

const command compare_command = {
    .kind = {"compare",
             "train every optimizer on every model, dataset and seed, and make the table",
             .options = options},
    .usage = "--data NAME,... [--model NAME,...] --optimizer NAME,... [OPTIONS]\n\n"
             "Values between slashes, as in sgd:lr=0.03/0.1/0.3, are tuned on a validation split. "
             "Repeating\n"
             "the command with the same --out runs only what is missing.",
    .examples = "  gradus compare --data cifar10 --model resnet20 --optimizer "
                "sgd,adam,sgdf,optema-m,optema-v\n"
                "  gradus compare --data mnist --model mlp,lenet --optimizer sgd,lion --tune 5 "
                "--out runs/tuned\n"
                "  gradus compare --recipe sgdf-cifar10 --model vgg11 --optimizer sgdf --dry-run\n"
                "  mpirun -n 16 gradus compare --recipe sgdf-cifar10 --out runs/paper\n",
    .takes_grid = true,
    .run = compare};
