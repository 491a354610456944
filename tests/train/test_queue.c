// The order of a grid's jobs, and the time that they take together.
#include "tests/support/support.h"
#include "train/queue.h"

// A cell with trials of 1 and 2 seconds and a seed of 8, and two cells with a seed of 4 and of 5.
typedef struct {
    grd_cell cells[3];
    grd_job jobs[5];
    grd_grid grid;
    grd_queue queue;
} example;

static void open_example(example *e, int ranks) {
    *e = (example){{{.trials = 2, .trials_left = 2, .jobs = e->jobs}},
                   {{&e->cells[0], 0, GRD_JOB_READY, .seconds = 1},
                    {&e->cells[0], 1, GRD_JOB_READY, .seconds = 2},
                    {&e->cells[0], 2, GRD_JOB_WAITS, .seconds = 8},
                    {&e->cells[1], 0, GRD_JOB_READY, .seconds = 4},
                    {&e->cells[2], 0, GRD_JOB_READY, .seconds = 5}},
                   .grid = {.cells = e->cells,
                            .jobs = e->jobs,
                            .cell_count = 3,
                            .job_count = 5,
                            .seeds = 1,
                            .ranks = ranks,
                            .workers = 1,
                            .cores = 1}};
    MUST(grd_queue_open(&e->queue, &e->grid, &error));
}

static void trials_go_first_and_then_the_longest_that_is_ready(void **) {
    example e;
    open_example(&e, 2);
    grd_dispatcher *d = &e.queue.dispatcher;
    bool later = false;
    const int order[] = {1, 0, 4, 3};
    for (int i = 0; i < GRD_COUNT(order); i++)
        assert_ptr_equal(d->take(d, &later), &e.jobs[order[i]]);
    assert_null(d->take(d, &later));
    assert_true(later);
    grd_queue_close(&e.queue);
}

static void the_estimate_waits_for_the_trials(void **) {
    const double cases[][2] = {{1, 20}, {2, 10}, {3, 10}, {1000, 10}};
    for (int i = 0; i < GRD_COUNT(cases); i++) {
        example e;
        double seconds = 0;
        open_example(&e, (int)cases[i][0]);
        MUST(grd_queue_seconds(&e.queue, &seconds, &error));
        assert_near(seconds, cases[i][1], 0);
        grd_queue_close(&e.queue);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(trials_go_first_and_then_the_longest_that_is_ready),
        cmocka_unit_test(the_estimate_waits_for_the_trials)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
