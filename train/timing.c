#include "train/timing.h"

#include "src/gpu.h"

#include <math.h>
#include <stdlib.h>

enum { WARM_UP_STEPS = 2, FEWEST_STEPS = 3 };

static void fill_at_random(const grd_learner *learner, grd_timed what) {
    const grd_phase *phase =
        what == GRD_TIME_EVALUATION ? &learner->evaluation : &learner->training;
    const grd_key key = grd_key_for(0, "timing");
    const size_t values = grd_shape_size(learner->input) * learner->max_batch;
    for (size_t i = 0; i < values; i++) phase->images[i] = grd_random_normal(key, i);
    for (int i = 0; i < learner->max_batch; i++)
        phase->labels[i] =
            (float)grd_random_below(grd_key_at(key, 0), (uint64_t)i, learner->classes);
    grd_send(&learner->device, phase->images, values);
    grd_send(&learner->device, phase->labels, learner->max_batch);
}

static double keep_gradients(void *) { return 1; }

static double time_step(grd_learner *learner, grd_timed what) {
    const grd_batch batch = {.count = learner->max_batch};
    const double start = grd_seconds();
    if (what == GRD_TIME_TRAINING)
        grd_learner_train(learner, batch, 1);
    else if (what == GRD_TIME_EVALUATION)
        grd_learner_score(learner, batch);
    else
        grd_optimizer_step(learner->optimizer, 1, &(grd_objective){keep_gradients, NULL});
    // A step of training waits for its own forward pass, and so for the whole step before it.
    if (what == GRD_TIME_UPDATE && learner->device.gpu) learner->device.gpu->finish();
    return grd_seconds() - start;
}

static int shorter_first(const void *a, const void *b) {
    const double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

grd_timing grd_time(grd_learner *learner, grd_timed what, int steps, double seconds) {
    fill_at_random(learner, what);
    if (what == GRD_TIME_UPDATE) time_step(learner, GRD_TIME_TRAINING); // for real gradients
    grd_timing timing = {};
    for (int i = 0; i < WARM_UP_STEPS; i++) time_step(learner, what);

    double times[GRD_MAX_TIMED_STEPS];
    const double end = steps ? 0 : grd_seconds() + seconds;
    while (timing.steps < GRD_MAX_TIMED_STEPS &&
           (timing.steps < (steps ? steps : FEWEST_STEPS) || grd_seconds() < end))
        times[timing.steps++] = time_step(learner, what);
    qsort(times, (size_t)timing.steps, sizeof *times, shorter_first);
    timing.median_seconds = (times[(timing.steps - 1) / 2] + times[timing.steps / 2]) / 2;
    return timing;
}

// For an estimate, one long step after the first will do.
static double rough_seconds(grd_learner *learner, grd_timed what, double seconds) {
    fill_at_random(learner, what);
    return time_step(learner, what) > 2 * seconds
               ? time_step(learner, what)
               : grd_time(learner, what, 0, seconds).median_seconds;
}

grd_pace grd_time_pace(grd_learner *learner) {
    const double training = rough_seconds(learner, GRD_TIME_TRAINING, 0.3);
    return (grd_pace){training, rough_seconds(learner, GRD_TIME_EVALUATION, 0.1)};
}

double grd_estimate_seconds(const grd_run *run, grd_pace pace) {
    const int views = grd_config_views(run->config);
    const double trained = (double)run->learner.schedule.steps /
                           (double)run->learner.schedule.steps_per_epoch * run->train.count;
    const double evaluated =
        (double)(run->epochs + (views > 1 ? views : 0)) * (run->validation.count + run->test.count);
    return (pace.training * trained + pace.evaluation * evaluated) / run->learner.max_batch;
}

typedef struct {
    const grd_learner *learner;
    double *multiply_adds; // of one task
} limit_job;

static void multiply(const void *context, int index, int) {
    const limit_job *job = context;
    const double done =
        job->learner->device.kernels->multiply_in_cache(job->learner->precision == GRD_BF16);
    if (index == 0) *job->multiply_adds = done;
}

double grd_time_limit(const grd_learner *learner) {
    double best = 0, multiply_adds = 0;
    for (int trial = 0; trial < 100; trial++) {
        const double start = grd_seconds();
        grd_parallel(&learner->device, learner->device.threads, multiply,
                     &(limit_job){learner, &multiply_adds});
        best = fmax(best, 2 * multiply_adds * learner->device.threads / (grd_seconds() - start));
    }
    return best;
}
