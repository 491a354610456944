// A rank asks, and rank 0 answers at once. Both speak JSON:
//
//     hello                            -> folder and jobs, or nothing if there is no work after all
//     take                             -> job and winner, or later, or nothing
//     step: job, path, done            -> go, or nothing to interrupt it
//     end: job, path, summary, problem -> nothing
//     bye                              -> nothing
//
// Any request with `stop` interrupts the whole grid.
#include "train/ranks.h"

#include "train/results.h"

#include <stdlib.h>
#include <string.h>

static const double seconds_between_steps = 0.5;

// Takes over the message. The other side waits for it, so something goes out in any case.
static void send_json(const grd_transport *transport, int rank, json_t *message) {
    char text[GRD_LONGEST_MESSAGE] = "";
    json_dumpb(message, text, sizeof text - 1, JSON_COMPACT);
    json_decref(message);
    transport->send(rank, text);
}

static grd_job *job_in(const json_t *message, const grd_grid *grid) {
    const double index = grd_json_number(message, "job");
    return index >= 0 && index < grid->job_count ? &grid->jobs[(int)index] : NULL;
}

static bool is_set(const json_t *message, const char *key) {
    return json_is_true(json_object_get(message, key));
}

// ---- Rank 0 ----

static json_t *hand_out(grd_queue *queue) {
    bool later = false;
    const grd_job *job = queue->dispatcher.take(&queue->dispatcher, &later);
    return job ? json_pack("{sisi}", "job", (int)(job - queue->grid->jobs), "winner",
                           job->cell->winner)
               : json_pack("{sb}", "later", later);
}

static json_t *answer(grd_queue *queue, const json_t *request) {
    const grd_grid *grid = queue->grid;
    queue->interrupted |= is_set(request, "stop");
    if (is_set(request, "hello"))
        return json_pack("{sssi}", "folder", grid->folder.text, "jobs", grid->job_count);
    if (is_set(request, "take")) return hand_out(queue);

    grd_job *job = job_in(request, grid);
    if (!job) return NULL;
    if (!job->path) job->path = json_incref(json_object_get(request, "path"));
    if (is_set(request, "step")) {
        job->done = grd_json_number(request, "done");
        return json_pack("{sb}", "go", queue->dispatcher.step(&queue->dispatcher, job));
    }
    grd_error problem;
    grd_error_set(&problem, GRD_FAILED, "%s", grd_json_text(request, "problem"));
    job->summary = json_incref(json_object_get(request, "summary"));
    queue->dispatcher.end(&queue->dispatcher, job, *problem.message ? &problem : NULL);
    return NULL;
}

bool grd_hub_serve(void *context) {
    grd_hub *hub = context;
    char text[GRD_LONGEST_MESSAGE];
    for (int rank = 0, turn = 0;
         turn < hub->transport->place.ranks && (rank = hub->transport->receive(text)) >= 0;
         turn++) {
        json_t *request = json_loads(text, 0, NULL);
        hub->gone += is_set(request, "bye");
        send_json(hub->transport, rank, hub->queue ? answer(hub->queue, request) : NULL);
        json_decref(request);
    }
    return hub->gone < hub->transport->place.ranks - 1;
}

void grd_hub_close(grd_hub *hub) {
    hub->queue = NULL;
    while (grd_hub_serve(hub)) grd_pause();
}

// ---- The others ----

typedef struct {
    grd_dispatcher dispatcher;
    const grd_transport *transport;
    bool (*goes_on)(void);
    grd_grid grid;
    double stepped_at;
    bool stopped;
} spoke;

// Takes over `details`, which may be NULL. The caller owns the answer, which may be NULL too.
static json_t *ask(const spoke *s, const char *what, json_t *details) {
    json_t *request = json_pack("{sbsb}", what, true, "stop", !s->goes_on());
    json_object_update_new(request, details);
    send_json(s->transport, 0, request);
    char text[GRD_LONGEST_MESSAGE];
    while (s->transport->receive(text) < 0) grd_pause();
    return json_loads(text, 0, NULL);
}

static json_t *describe(const spoke *s, const grd_job *job, const grd_error *problem) {
    return json_pack("{si sO* sf sO* ss*}", "job", (int)(job - s->grid.jobs), "path", job->path,
                     "done", job->done, "summary", job->summary, "problem",
                     problem ? grd_as_utf8(problem->message).text : NULL);
}

static grd_job *spoke_take(grd_dispatcher *self, bool *later) {
    spoke *s = (spoke *)self;
    json_t *reply = ask(s, "take", NULL);
    grd_job *job = job_in(reply, &s->grid);
    *later = is_set(reply, "later");
    if (job) {
        job->state = GRD_JOB_RUNS;
        job->cell->winner = (int)grd_json_number(reply, "winner");
    }
    json_decref(reply);
    return job;
}

static bool spoke_step(grd_dispatcher *self, grd_job *job) {
    spoke *s = (spoke *)self;
    if (!s->stopped && grd_seconds() - s->stepped_at >= seconds_between_steps) {
        json_t *reply = ask(s, "step", describe(s, job, NULL));
        s->stopped = !is_set(reply, "go");
        s->stepped_at = grd_seconds();
        json_decref(reply);
    }
    return !s->stopped && s->goes_on();
}

static void spoke_end(grd_dispatcher *self, grd_job *job, const grd_error *problem) {
    const spoke *s = (const spoke *)self;
    json_decref(ask(s, "end", describe(s, job, problem)));
}

// A rank that lacks the data or the folder would fail one job after another, and so take them all.
static bool join(spoke *s, grd_config *config, const json_t *welcome, grd_error *error) {
    const char *folder = grd_json_text(welcome, "folder");
    if (!grd_exists(grd_path_join(folder, GRD_MANIFEST).text))
        return GRD_FAIL(error, "it does not see the folder %s, which all ranks must share", folder);
    return grd_config_set(config, "out", folder, GRD_FLAG, error) &&
           grd_grid_open(&s->grid, config, s->transport->place, error) &&
           (s->grid.job_count == grd_json_number(welcome, "jobs") ||
            GRD_FAIL(error, "its options make another grid than those of rank 0")) &&
           grd_grid_load(&s->grid, error);
}

bool grd_rank_work(const grd_transport *transport, grd_config *config, bool (*goes_on)(void),
                   grd_error *error) {
    spoke s = {{spoke_take, spoke_step, spoke_end}, transport, .goes_on = goes_on};
    json_t *welcome = ask(&s, "hello", NULL);
    const bool joined = welcome && join(&s, config, welcome, error);
    if (joined) grd_workers_run(&s.grid, &s.dispatcher, NULL);
    const bool failed = welcome && !joined;
    json_decref(ask(&s, "bye", NULL));
    json_decref(welcome);
    grd_grid_close(&s.grid);
    return !failed;
}
