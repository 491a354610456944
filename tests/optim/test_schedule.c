#include <gradus/optim.h>

#include "tests/support/support.h"

// Ten epochs of ten steps.
static grd_schedule schedule_of(const char *text, grd_unit unit) {
    grd_schedule schedule = {.steps = 100, .steps_per_epoch = 10, .unit = unit};
    MUST(grd_spec_parse(&schedule.spec, &grd_schedules, text, &error));
    return schedule;
}

static void factors_follow_their_definitions(void **) {
    const struct {
        const char *text;
        int step;
        double factor;
    } cases[] = {{"constant", 99, 1},
                 {"cosine", 0, 1},
                 {"cosine", 25, 0.8535534},
                 {"cosine", 99, 0.0002467},
                 {"linear", 30, 0.7},
                 {"step", 49, 1},
                 {"step", 50, 0.1},
                 {"step", 75, 0.01},
                 {"step:at=3,factor=0.5", 29, 1},
                 {"step:at=3,factor=0.5", 30, 0.5},
                 {"step:at=7steps/1epoch", 9, 0.1},
                 {"constant:warmup=2", 0, 0.05},
                 {"constant:warmup=10%", 9, 1},
                 {"linear:warmup=20steps", 60, 0.5},
                 {"cosine:warmup=100%", 99, 1}};
    for (int i = 0; i < GRD_COUNT(cases); i++) {
        const grd_schedule schedule = schedule_of(cases[i].text, GRD_EPOCHS);
        MUST(grd_schedule_check(&schedule, &error));
        assert_near(grd_schedule_factor(&schedule, cases[i].step), cases[i].factor, 1e-7);
    }
}

static void a_bare_number_counts_in_the_runs_unit(void **) {
    const grd_schedule in_steps = schedule_of("step:at=50", GRD_STEPS),
                       in_epochs = schedule_of("step:at=50", GRD_EPOCHS);
    assert_near(grd_schedule_factor(&in_steps, 50), 0.1, 1e-12);
    MUST_FAIL(grd_schedule_check(&in_epochs, &error), "50steps");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(factors_follow_their_definitions),
                                       cmocka_unit_test(a_bare_number_counts_in_the_runs_unit)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
