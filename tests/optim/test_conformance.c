// What every optimizer must do. The registry enrols its rules, and the example plug-in joins them.
#include "optim/optimizer.h"
#include "src/kernels.h"
#include "src/params.h"
#include "tests/support/subject.h"

static const char *rule_name(int index) {
    if (grd_optimizers.at(index)) return grd_optimizers.at(index)->name;
    return grd_optimizers.at(index - 1) ? BUILD_FOLDER "/examples/rmsprop.so" : NULL;
}

// The bowl's lowest point is at 0.5.
static void noisy_step(const subject *s, int t, double factor) {
    double *fixed = allocate(s->size, sizeof *fixed);
    for (int i = 0; i < s->size; i++)
        fixed[i] = 0.1 * grd_random_normal(grd_key_for(t, "noise"), i) - 0.5;
    step_on(s, factor, fixed, s->size, 1);
    free(fixed);
}

static double distance_from_lowest(const subject *s) {
    double distance = 0;
    for (int i = 0; i < s->size; i++) distance = hypot(distance, *value_at(s, i) - 0.5);
    return distance;
}

static void it_minimises_a_noisy_quadratic(void **state) {
    enum { STEPS = 20000 };
    const grd_device device = best_device();
    const subject s = make_subject(&device, *state, 3, 2, NULL);
    const bool scheduled = !grd_spec_get(&s.options.spec, "schedule")->text[0];
    const double before = distance_from_lowest(&s);
    for (int t = 0; t < STEPS; t++) noisy_step(&s, t, scheduled ? fmin(1, 4 - 4.0 * t / STEPS) : 1);
    grd_optimizer_begin_evaluation(s.optimizer);
    assert_near(distance_from_lowest(&s), 0, 0.05 * before);
    free_subject(&s);
}

static subject subject_with(const char *name, const char *options, const grd_device *device) {
    char text[GRD_SPEC_LENGTH] = "";
    grd_append(text, sizeof text, "%s:%s", name, options);
    return make_subject(device, text, 7, 5, NULL);
}

// Yogi's momentum starts at 1e-6, so it creeps.
static void it_survives_zero_gradients(void **state) {
    const grd_device device = best_device();
    const subject s = subject_with(*state, "weight-decay=0", &device);
    const double before = distance_from_lowest(&s);
    for (int t = 0; t < 20; t++) step_on(&s, 1, NULL, 0, 0);
    assert_near(distance_from_lowest(&s), before, 1e-2);
    for (int t = 0; t < 20; t++) noisy_step(&s, t, 1);
    assert_true(distance_from_lowest(&s) < before);
    for (int t = 0; t < 2000; t++) step_on(&s, 1, NULL, 0, 0);
    assert_true(isfinite(distance_from_lowest(&s)));
    free_subject(&s);
}

static void it_stands_still_at_a_rate_of_zero(void **state) {
    const grd_device device = best_device();
    const subject s = subject_with(*state, "lr=0,weight-decay=0.1", &device);
    const double before = distance_from_lowest(&s);
    for (int t = 0; t < 10; t++) noisy_step(&s, t, 1);
    assert_near(distance_from_lowest(&s), before, 0);
    free_subject(&s);
}

static void assert_same_bits(const subject *a, const subject *b) {
    const grd_flat flat = grd_graph_flat(a->graph);
    assert_memory_equal(flat.values, grd_graph_flat(b->graph).values, sizeof(float) * flat.all);
}

static void copy_state(const subject *to, const subject *from) {
    int count = 0;
    double *scalars = grd_optimizer_scalars(to->optimizer, &count);
    const double *saved = grd_optimizer_scalars(from->optimizer, &count);
    memcpy(scalars, saved, sizeof(double) * count);
    for (const grd_param *p = grd_graph_params(to->graph), *q = grd_graph_params(from->graph); p;
         p = p->next, q = q->next) {
        memcpy(p->value, q->value, sizeof(float) * p->size);
        for (int i = 0; grd_optimizer_state(to->optimizer, p, i); i++)
            memcpy(grd_optimizer_state(to->optimizer, p, i),
                   grd_optimizer_state(from->optimizer, q, i), sizeof(float) * p->size);
    }
}

// The resumed one is also traced and evaluated, neither of which may show.
static void it_resumes_bit_for_bit(void **state) {
    const grd_device device = best_device();
    const subject first = make_subject(&device, *state, 7, 5, NULL),
                  resumed =
                      make_subject(&device, *state, 7, 5, &(grd_optimizer_options){.traced = true});
    for (int t = 0; t < 20; t++) {
        if (t == 10) copy_state(&resumed, &first);
        noisy_step(&first, t, 1);
        if (t < 10) continue;
        grd_optimizer_begin_evaluation(resumed.optimizer);
        grd_optimizer_end_evaluation(resumed.optimizer);
        noisy_step(&resumed, t, 1);
    }
    assert_same_bits(&first, &resumed);
    free_subject(&first);
    free_subject(&resumed);
}

static subject after_three_steps(const char *name, int isa, int threads) {
    grd_device device;
    device_for(isa, threads, &device);
    const subject s = make_subject(&device, name, 40, 1700, NULL);
    for (int t = 0; t < 3; t++) noisy_step(&s, t, 1);
    return s;
}

// Only matrix products round differently between instruction sets.
static void it_gives_the_same_bits_on_any_device(void **state) {
    const int best = (int)best_device().isa;
    const subject first = after_three_steps(*state, best, 1);
    const bool multiplies = ((const grd_rule *)first.options.spec.kind)->orthogonalises;
    for (int isa = multiplies ? best : 0; isa < GRD_ISA_COUNT; isa++) {
        if (!grd_isa_kernels((grd_isa)isa)) continue;
        const subject other = after_three_steps(*state, isa, 3);
        assert_same_bits(&first, &other);
        free_subject(&other);
    }
    free_subject(&first);
}

static void assert_refused(const char *name, const grd_option *option, const char *value) {
    char text[GRD_SPEC_LENGTH] = "", cause[128] = "";
    grd_append(text, sizeof text, "%s:%s=%s", name, option->name, value);
    grd_append(cause, sizeof cause, ": %s: ", option->name);
    MUST_FAIL(grd_optimizer_parse_trusted(&(grd_spec){}, text, &error), cause);
}

static void assert_bound_holds(const char *name, const grd_option *option, double bound,
                               bool closed, double outward) {
    char value[32] = "";
    grd_append(value, sizeof value, "%.17g", closed ? nextafter(bound, outward) : bound);
    assert_refused(name, option, value);
}

static void it_rejects_options_out_of_range_by_name(void **state) {
    grd_spec spec;
    MUST(grd_optimizer_parse_trusted(&spec, *state, &error));
    assert_true(grd_number(&spec, "lr") > 0);
    for (int i = 0; i < spec.count; i++) {
        const grd_option *option = spec.settings[i].option;
        if (option->type != GRD_TEXT) assert_refused(*state, option, "nan");
        if (option->type != GRD_REAL && option->type != GRD_INTEGER) continue;
        const char *range = option->range;
        assert_bound_holds(*state, option, strtod(range + 1, NULL), *range == '[', -INFINITY);
        assert_bound_holds(*state, option, strtod(strchr(range, ',') + 1, NULL), strchr(range, ']'),
                           INFINITY);
    }
}

// An argument picks tests by a pattern of their names.
int main(int count, char **arguments) {
    if (count > 1) cmocka_set_test_filter(arguments[1]);
    int failures = 0;
    for (int i = 0; rule_name(i); i++) {
        void *name = (void *)rule_name(i);
        const struct CMUnitTest tests[] = {
            cmocka_unit_test_prestate(it_minimises_a_noisy_quadratic, name),
            cmocka_unit_test_prestate(it_survives_zero_gradients, name),
            cmocka_unit_test_prestate(it_stands_still_at_a_rate_of_zero, name),
            cmocka_unit_test_prestate(it_resumes_bit_for_bit, name),
            cmocka_unit_test_prestate(it_gives_the_same_bits_on_any_device, name),
            cmocka_unit_test_prestate(it_rejects_options_out_of_range_by_name, name)};
        print_message("%s\n", rule_name(i));
        failures += cmocka_run_group_tests(tests, NULL, NULL);
    }
    return failures > 0;
}
