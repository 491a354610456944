#include "train/queue.h"

#include <math.h>
#include <stdlib.h>

static int64_t all_workers(const grd_grid *grid) { return (int64_t)grid->workers * grid->ranks; }

// Trials go first, since seeds wait for them. One worker then takes a seed of every cell before the
// next, so that a table can be read early. Several take the longest, so that they finish together.
static int by_urgency(const void *first, const void *second, void *grid) {
    const grd_job *a = *(grd_job *const *)first, *b = *(grd_job *const *)second;
    if (grd_is_trial(a) != grd_is_trial(b)) return grd_is_trial(b) - grd_is_trial(a);
    const double later = all_workers(grid) > 1 ? grd_seconds_left(b) - grd_seconds_left(a)
                         : grd_is_trial(a)
                             ? 0
                             : (a->index - a->cell->trials) - (b->index - b->cell->trials);
    return later < 0 ? -1 : later > 0 ? 1 : (int)(a - b);
}

static grd_job *take(grd_dispatcher *dispatcher, bool *later) {
    grd_queue *q = (grd_queue *)dispatcher;
    while (q->first < q->count && q->order[q->first]->state > GRD_JOB_READY) q->first++;
    for (int i = q->first; !q->interrupted && i < q->count; i++) {
        if (q->order[i]->state != GRD_JOB_READY) continue;
        q->order[i]->state = GRD_JOB_RUNS;
        q->running++;
        return q->order[i];
    }
    *later = !q->interrupted && q->first < q->count && q->running > 0;
    return NULL;
}

static bool step(grd_dispatcher *dispatcher, grd_job *job) {
    grd_queue *q = (grd_queue *)dispatcher;
    q->interrupted |= !q->observer.on_step(q->observer.context, job);
    return !q->interrupted;
}

static void end(grd_dispatcher *dispatcher, grd_job *job, const grd_error *problem) {
    grd_queue *q = (grd_queue *)dispatcher;
    q->running--;
    if (grd_summary_status(job->summary) == GRD_INTERRUPTED) {
        q->interrupted = true;
        return;
    }
    grd_job_end(q->grid, job);
    q->observer.on_end(q->observer.context, job, problem);
}

bool grd_queue_open(grd_queue *queue, grd_grid *grid, grd_error *error) {
    *queue = (grd_queue){{take, step, end}, .grid = grid};
    queue->order = grd_alloc((size_t)grid->job_count, sizeof(grd_job *), error);
    if (!queue->order) return false;
    for (grd_job *job = grid->jobs; job < grid->jobs + grid->job_count; job++)
        if (!job->foreign && job->state <= GRD_JOB_READY) queue->order[queue->count++] = job;
    qsort_r(queue->order, (size_t)queue->count, sizeof(grd_job *), by_urgency, grid);
    return true;
}

void grd_queue_close(grd_queue *queue) { free(queue->order); }

// ---- A rehearsal ----

typedef struct {
    double *free_at;  // of each worker
    double *tuned_at; // of each cell; known by the time of its seeds, since trials go first
    bool *taken;      // in the queue's order
} rehearsal;

// The first job that is ready at this time, or else the one that will be soonest.
static int next_at(const grd_queue *q, const rehearsal *r, int first, double *time) {
    int next = first;
    double soonest = INFINITY;
    for (int i = first; i < q->count && soonest > *time; i++) {
        const grd_job *job = q->order[i];
        const double ready = grd_is_trial(job) ? 0 : r->tuned_at[job->cell - q->grid->cells];
        if (r->taken[i] || ready >= soonest) continue;
        soonest = ready;
        next = i;
    }
    *time = fmax(*time, soonest);
    return next;
}

static double rehearse(const grd_queue *q, const rehearsal *r, int workers) {
    double last = 0;
    for (int first = 0; first < q->count;) {
        double *time = r->free_at;
        for (int i = 1; *time > 0 && i < workers; i++)
            if (r->free_at[i] < *time) time = &r->free_at[i];
        const int next = next_at(q, r, first, time);
        const grd_job *job = q->order[next];
        double *tuned_at = &r->tuned_at[job->cell - q->grid->cells];
        *time += grd_seconds_left(job);
        if (grd_is_trial(job)) *tuned_at = fmax(*tuned_at, *time);
        last = fmax(last, *time);
        for (r->taken[next] = true; first < q->count && r->taken[first];) first++;
    }
    return last;
}

bool grd_queue_seconds(const grd_queue *queue, double *seconds, grd_error *error) {
    const grd_grid *grid = queue->grid;
    const int workers = (int)fmin((double)all_workers(grid), queue->count);
    const rehearsal r = {grd_alloc((size_t)workers, sizeof(double), error),
                         grd_alloc((size_t)grid->cell_count, sizeof(double), error),
                         grd_alloc((size_t)queue->count, sizeof(bool), error)};
    const bool able = r.free_at && r.tuned_at && r.taken;
    if (able) *seconds = rehearse(queue, &r, workers) * fmax(grid->workers / grid->cores, 1);
    free(r.free_at);
    free(r.tuned_at);
    free(r.taken);
    return able;
}
