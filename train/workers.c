#include "train/workers.h"

#include "train/loop.h"

#include <pthread.h>

typedef struct {
    grd_grid *grid;
    const grd_grid_observer *observer;
    pthread_mutex_t lock; // on all of this
    pthread_cond_t job_ended;
    int running;
    bool interrupted;
} pool;

// Trials go first, since seeds wait for them. One worker then takes a seed of every cell before the
// next, so that a table can be read early. Several take the longest, so that they finish together.
static bool goes_before(const grd_grid *grid, const grd_job *a, const grd_job *b) {
    if (grd_is_trial(a) != grd_is_trial(b)) return grd_is_trial(a);
    if (grid->workers > 1) return a->seconds > b->seconds;
    return !grd_is_trial(a) && a->index - a->cell->trials < b->index - b->cell->trials;
}

static grd_job *next_job(pool *p) {
    for (; !p->interrupted; pthread_cond_wait(&p->job_ended, &p->lock)) {
        grd_job *next = NULL;
        for (grd_job *job = p->grid->jobs; job < p->grid->jobs + p->grid->job_count; job++)
            if (job->state == GRD_JOB_READY && (!next || goes_before(p->grid, job, next)))
                next = job;
        if (next || p->running == 0) return next;
    }
    return NULL;
}

typedef struct {
    pool *pool;
    grd_job *job;
} assignment;

static bool on_step(void *context, const grd_run *run, const grd_progress *progress) {
    const assignment *a = context;
    pool *p = a->pool;
    pthread_mutex_lock(&p->lock);
    a->job->done = (double)progress->steps / (double)run->learner.schedule.steps;
    p->interrupted |= !p->observer->on_step(p->observer->context, a->job);
    const bool goes_on = !p->interrupted;
    pthread_mutex_unlock(&p->lock);
    return goes_on;
}

static json_t *train(assignment *a, grd_job_run *opened, grd_error *warning, grd_error *error) {
    grd_run *run = &opened->run;
    grd_run_folder folder = {0};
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
    grd_job_run opened = {0};
    grd_error error = {.status = GRD_OK}, warning = {.status = GRD_OK};
    job->state = GRD_JOB_RUNS;
    p->running++;
    if (grd_job_open(p->grid, job, &opened, &error) && !job->summary) {
        pthread_mutex_unlock(&p->lock);
        json_t *summary = train(&(assignment){p, job}, &opened, &warning, &error);
        pthread_mutex_lock(&p->lock);
        job->summary = summary;
    }
    grd_job_close(&opened);
    p->running--;
    if (grd_summary_status(job->summary) != GRD_INTERRUPTED) {
        grd_job_end(p->grid, job);
        p->observer->on_end(p->observer->context, job,
                            !job->summary              ? &error
                            : warning.status != GRD_OK ? &warning
                                                       : NULL);
    }
    pthread_cond_broadcast(&p->job_ended);
}

static void *work(void *context) {
    pool *p = context;
    pthread_mutex_lock(&p->lock);
    for (grd_job *job = NULL; (job = next_job(p));) run_job(p, job);
    pthread_mutex_unlock(&p->lock);
    return NULL;
}

// Each worker has a team of OpenMP threads of its own. If one cannot start, the others do its part.
void grd_grid_run(grd_grid *grid, const grd_grid_observer *observer) {
    pool p = {grid, observer, PTHREAD_MUTEX_INITIALIZER, .job_ended = PTHREAD_COND_INITIALIZER};
    pthread_t helpers[GRD_MAX_THREADS];
    int started = 0;
    while (started < grid->workers - 1 && pthread_create(&helpers[started], NULL, work, &p) == 0)
        started++;
    work(&p);
    while (started > 0) pthread_join(helpers[--started], NULL);
}
