#include "train/workers.h"

#include "train/loop.h"

#include <pthread.h>
#include <unistd.h>

enum { PAUSE_MICROSECONDS = 2000, IDLE_MICROSECONDS = 50000 };

typedef struct {
    grd_grid *grid;
    grd_dispatcher *dispatcher;
    const grd_server *server;
    pthread_mutex_t lock; // on all three
} pool;

void grd_pause(void) { usleep(PAUSE_MICROSECONDS); }

typedef struct {
    pool *pool;
    grd_job *job;
} assignment;

static bool on_step(void *context, const grd_run *run, const grd_progress *progress) {
    const assignment *a = context;
    pool *p = a->pool;
    pthread_mutex_lock(&p->lock);
    a->job->done = (double)progress->steps / (double)run->learner.schedule.steps;
    const bool goes_on = p->dispatcher->step(p->dispatcher, a->job);
    pthread_mutex_unlock(&p->lock);
    return goes_on;
}

static json_t *train(assignment *a, grd_job_run *opened, grd_error *warning, grd_error *error) {
    grd_run *run = &opened->run;
    grd_run_folder folder = {};
    grd_progress progress = {.steps = 0};
    const bool ready =
        grd_learner_build(&run->learner, error) &&
        (opened->resumes ? grd_folder_resume(&folder, grd_config_text(run->config, "out"), run,
                                             &progress, warning, error)
                         : grd_run_load_init(run, error) && grd_folder_create(&folder, run, error));
    json_t *summary = ready ? grd_run_train(run, &folder, &(grd_observer){a, .on_step = on_step},
                                            &progress, error)
                            : NULL;
    grd_folder_close(&folder);
    return summary;
}

// Holds the lock, except while it trains.
static void run_job(pool *p, grd_job *job) {
    grd_job_run opened = {};
    grd_error error = {.status = GRD_OK}, warning = {.status = GRD_OK};

    if (grd_job_open(p->grid, job, &opened, &error) && !job->summary) {
        pthread_mutex_unlock(&p->lock);
        json_t *summary = train(&(assignment){p, job}, &opened, &warning, &error);
        pthread_mutex_lock(&p->lock);
        job->summary = summary;
    }
    grd_job_close(&opened);
    p->dispatcher->end(p->dispatcher, job,
                       !job->summary              ? &error
                       : warning.status != GRD_OK ? &warning
                                                  : NULL);
}

static void *work(void *context) {
    pool *p = context;
    for (bool more = true; more;) {
        pthread_mutex_lock(&p->lock);
        grd_job *job = p->dispatcher->take(p->dispatcher, &more);
        if (job) run_job(p, job);
        pthread_mutex_unlock(&p->lock);
        if (!job && more) usleep(IDLE_MICROSECONDS);
        more |= job != NULL;
    }
    return NULL;
}

static void *serve(void *context) {
    pool *p = context;
    for (bool more = true; more; grd_pause()) {
        pthread_mutex_lock(&p->lock);
        more = p->server->serve(p->server->context);
        pthread_mutex_unlock(&p->lock);
    }
    return NULL;
}

// Each worker has a team of OpenMP threads of its own. If one cannot start, the others do its part.
void grd_workers_run(grd_grid *grid, grd_dispatcher *dispatcher, const grd_server *server) {
    pool p = {grid, dispatcher, server, PTHREAD_MUTEX_INITIALIZER};
    pthread_t helpers[GRD_MAX_THREADS];
    int started = server && pthread_create(&helpers[0], NULL, serve, &p) == 0;
    for (int i = 1; i < grid->workers && pthread_create(&helpers[started], NULL, work, &p) == 0;
         i++)
        started++;
    work(&p);
    while (started > 0) pthread_join(helpers[--started], NULL);
}
