// What surrounds the rules: decay, clipping, groups and the trace.
#include "tests/support/subject.h"

enum { HIDDEN, BIAS, OUT, SIZE };

// One step from 1, with a gradient of 2.
static subject after_one_step(const char *text, double factor, const grd_optimizer_options *more) {
    const grd_device device = best_device();
    const subject s = make_subject(&device, text, 1, 1, more);
    for (int i = 0; i < SIZE; i++) *value_at(&s, i) = 1;
    step_on(&s, factor, (double[]){2, 2, 2}, SIZE, 0);
    return s;
}

static void assert_values(subject s, double hidden, double bias, double out) {
    assert_near(*value_at(&s, HIDDEN), hidden, 1e-6);
    assert_near(*value_at(&s, BIAS), bias, 1e-6);
    assert_near(*value_at(&s, OUT), out, 1e-6);
    free_subject(&s);
}

static void decay_can_be_decoupled_and_spare_biases(void **) {
    assert_values(after_one_step("sgd:weight-decay=0.5,gain=0.1", 1, NULL), 0.975, 0.975, 0.975);
    assert_values(after_one_step("sgd:weight-decay=0.5,gain=0.1,decay-on=weights", 1, NULL), 0.975,
                  0.98, 0.975);
    assert_values(
        after_one_step("sgd:weight-decay=0.5,gain=0.1,decoupled=true,decay-on=weights", 1, NULL),
        0.93, 0.98, 0.93);
}

static grd_optimizer_options with_groups(const char *const groups[][2], int count) {
    grd_optimizer_options options = {.group_count = count};
    for (int i = 0; i < count; i++) {
        grd_append(options.groups[i].pattern, sizeof options.groups[i].pattern, "%s", groups[i][0]);
        MUST(grd_spec_parse(&options.groups[i].spec, &grd_optimizers, groups[i][1], &error));
    }
    return options;
}

static void a_parameter_follows_its_first_group_and_the_schedule(void **) {
    const char *const groups[][2] = {{"nothing/biases", "signum:lr=0.5"},
                                     {"hidden.*", "sgd:lr=0.3,weight-decay=0"}};
    const grd_optimizer_options options = with_groups(groups, 2);
    assert_values(after_one_step("sgd:weight-decay=0", 0.5, &options), 0.7, 0.75, 0.9);
}

static void clipping_covers_all_groups_and_comes_before_decay(void **) {
    const char *const groups[][2] = {{"out.*", "sgd:lr=1,weight-decay=0"}};
    const grd_optimizer_options options = with_groups(groups, 1);
    const double g = 1 / sqrt(3);
    assert_values(after_one_step("sgd:clip=1,weight-decay=0.5", 1, &options), 0.95 - 0.1 * g,
                  0.95 - 0.1 * g, 1 - g);
    assert_values(after_one_step("sgd:clip=4,weight-decay=0", 1, NULL), 0.8, 0.8, 0.8);
}

static void the_trace_has_the_steps_measures(void **) {
    const subject s =
        after_one_step("sgdf:weight-decay=0,eps=0.01", 1, &(grd_optimizer_options){.traced = true});
    const grd_trace *trace = grd_optimizer_trace(s.optimizer);
    assert_near(trace->loss, 6, 1e-6);
    assert_near(trace->grad_norm, 2 * sqrt(3), 1e-6);
    assert_near(trace->update_norm, sqrt(3), 1e-6);
    const double s_hat = 0.1 * 0.19 / 1.9 * 1.8 * 1.8;
    assert_string_equal(trace->names[0], "mean_gain");
    assert_near(trace->values[0], s_hat / (s_hat + 0.01), 1e-6);
    free_subject(&s);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(decay_can_be_decoupled_and_spare_biases),
        cmocka_unit_test(a_parameter_follows_its_first_group_and_the_schedule),
        cmocka_unit_test(clipping_covers_all_groups_and_comes_before_decay),
        cmocka_unit_test(the_trace_has_the_steps_measures)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
