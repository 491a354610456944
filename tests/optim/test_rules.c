// Each rule against its reference.
#include "tests/support/subject.h"

#include <jansson.h>

static float noise(int t, int i) {
    return 0.05F * grd_random_normal(grd_key_for(t, "gradient"), i) + 0.01F;
}

enum { CASE_SIZE = 24 };

static void read_vector(const json_t *array, double vector[CASE_SIZE]) {
    assert_int_equal(json_array_size(array), CASE_SIZE);
    for (size_t i = 0; i < CASE_SIZE; i++) vector[i] = json_number_value(json_array_get(array, i));
}

// Lion's steps have one size, so the errors of storing p as a float add up instead of cancelling.
// Running the rule in double, with and without that rounding, tells what they come to.
typedef struct {
    double m, exact, stored;
} lion_value;

static void lion_step(lion_value *x, const grd_spec *spec, double g) {
    const double lr = grd_number(spec, "lr"), kept = 1 - lr * grd_number(spec, "weight-decay");
    const double change = copysign(lr, 0.9 * x->m + 0.1 * g);
    *x = (lion_value){0.99 * x->m + 0.01 * g, x->exact * kept - change,
                      (float)(x->stored * kept - change)};
}

static void follow_case(const grd_device *device, const json_t *problem, const json_t *one) {
    const subject s =
        make_subject(device, json_string_value(json_object_get(one, "optimizer")), 6, 4, NULL);
    double start[CASE_SIZE], vector[CASE_SIZE];
    read_vector(json_object_get(problem, "start"), start);
    for (int i = 0; i < s.size; i++) *value_at(&s, i) = i < CASE_SIZE ? (float)start[i] : 0;
    const bool is_lion = strcmp(s.options.spec.name, "lion") == 0;
    lion_value lion[CASE_SIZE];
    for (int i = 0; i < CASE_SIZE; i++) lion[i] = (lion_value){0, start[i], (float)start[i]};
    int checked = 0;
    for (int t = 1; t <= 30; t++) {
        read_vector(json_array_get(json_object_get(problem, "gradients"), t - 1), vector);
        step_on(&s, 1, vector, CASE_SIZE, json_number_value(json_object_get(one, "curvature")));
        for (int i = 0; is_lion && i < CASE_SIZE; i++)
            lion_step(&lion[i], &s.options.spec, vector[i]);
        char key[16] = "";
        grd_append(key, sizeof key, "%d", t);
        const json_t *after = json_object_get(json_object_get(one, "after"), key);
        if (!after) continue;
        read_vector(after, vector);
        for (int i = 0; is_lion && i < CASE_SIZE; i++) vector[i] += lion[i].stored - lion[i].exact;
        grd_optimizer_begin_evaluation(s.optimizer);
        assert_tracks(&s, CASE_SIZE, start, vector, t);
        grd_optimizer_end_evaluation(s.optimizer);
        checked++;
    }
    assert_int_equal(checked, 4);
    free_subject(&s);
}

static void rules_match_other_implementations(void **) {
    json_t *problem = json_load_file(TESTS_FOLDER "/data/optimizer-steps.json", 0, NULL),
           *more = json_load_file(TESTS_FOLDER "/data/more-optimizer-steps.json", 0, NULL);
    json_t *cases = json_object_get(problem, "cases");
    json_array_extend(cases, json_object_get(more, "cases"));
    assert_int_equal(json_array_size(cases), 16 + 8);
    grd_device device;
    for (int isa = 0; isa < GRD_ISA_COUNT; isa++)
        for (size_t i = 0; device_for(isa, 1, &device) && i < json_array_size(cases); i++)
            follow_case(&device, problem, json_array_get(cases, i));
    json_decref(problem);
    json_decref(more);
}

enum { ROWS = 43, COLUMNS = 97, SIZE = ROWS * (COLUMNS + 2) };

typedef struct {
    double p[SIZE], m[SIZE], v[SIZE], S, G, M, rho, gamma;
} optema_state;

// The rule, line for line.
static void optema_step(optema_state *o, const grd_spec *spec, int t) {
    const bool is_m = strcmp(spec->kind->name, "optema-m") == 0;
    double g[SIZE], g_squared = 0, m_squared = 0;
    for (int i = 0; i < SIZE; i++) {
        g[i] = noise(t, i) + grd_number(spec, "weight-decay") * o->p[i];
        g_squared += g[i] * g[i];
    }
    o->S += g_squared;
    o->G = fmax(o->G, sqrt(g_squared));
    const double top = 1 + grd_number(spec, "tau") * o->S / t;
    const double rho = o->rho = strcmp(grd_spec_get(spec, "rho")->text, "whole") == 0
                                    ? sqrt(top / (1 + o->S))
                                    : sqrt(top) / (1 + o->S);
    const double a = is_m ? rho : grd_number(spec, "alpha"),
                 b = is_m ? grd_number(spec, "beta") : rho;
    for (int i = 0; i < SIZE; i++) {
        o->m[i] = (1 - a) * o->m[i] + a * g[i];
        o->v[i] = (1 - b) * o->v[i] + b * g[i] * g[i];
        m_squared += o->m[i] * o->m[i];
    }
    o->M += is_m ? m_squared / a : m_squared;
    const double damping = 1 + grd_number(spec, "mu") * pow(o->G, 4);
    const double gamma = o->gamma =
        is_m ? fmin(a / damping, pow(1 + o->M, -0.5)) : pow(1 + o->M, -0.5) / damping;
    for (int i = 0; i < SIZE; i++)
        o->p[i] -=
            grd_number(spec, "lr") * gamma * o->m[i] / (grd_number(spec, "eps") + sqrt(o->v[i]));
}

static void optema_matches_its_rule_in_float64(void **) {
    const char *const texts[] = {"optema-m",
                                 "optema-v",
                                 "optema-m:lr=1,eps=1e-8,rho=numerator,weight-decay=0",
                                 "optema-v:lr=1,eps=1e-8,rho=numerator,weight-decay=0",
                                 "optema-m:lr=1,mu=0.1,tau=0.3,beta=0.001,weight-decay=0.1",
                                 "optema-v:lr=1,mu=0.1,tau=0,alpha=0.5,weight-decay=0.1"};
    const grd_device device = best_device();
    for (int n = 0; n < GRD_COUNT(texts); n++) {
        const subject s = make_subject(&device, texts[n], ROWS, COLUMNS,
                                       &(grd_optimizer_options){.traced = true});
        optema_state o = {};
        double start[SIZE], gradient[SIZE];
        for (int i = 0; i < SIZE; i++) o.p[i] = start[i] = *value_at(&s, i);
        for (int t = 1; t <= 30; t++) {
            for (int i = 0; i < SIZE; i++) gradient[i] = noise(t, i);
            step_on(&s, 1, gradient, SIZE, 0);
            optema_step(&o, &s.options.spec, t);
            assert_tracks(&s, SIZE, start, o.p, t);
            assert_near(grd_optimizer_trace(s.optimizer)->values[0] / o.rho, 1, 1e-5);
            assert_near(grd_optimizer_trace(s.optimizer)->values[1] / o.gamma, 1, 1e-5);
        }
        free_subject(&s);
    }
}

// X = 3.4445 X + (-4.775 A + 2.0315 A A) X with A = X X', which is the same for a tall X.
static void newton_schulz(double *x, size_t rows, size_t columns) {
    double *a = allocate(rows * rows, sizeof *a), *ax = allocate(rows * columns, sizeof *ax);
    for (size_t i = 0; i < rows * rows; i++)
        for (size_t k = 0; k < columns; k++)
            a[i] += x[i / rows * columns + k] * x[i % rows * columns + k];
    for (size_t i = 0; i < rows * columns; i++)
        for (size_t k = 0; k < rows; k++)
            ax[i] += a[i / columns * rows + k] * x[k * columns + i % columns];
    for (size_t i = 0; i < rows * columns; i++) {
        x[i] = 3.4445 * x[i] - 4.775 * ax[i];
        for (size_t k = 0; k < rows; k++)
            x[i] += 2.0315 * a[i / columns * rows + k] * ax[k * columns + i % columns];
    }
    free(a);
    free(ax);
}

static void muon_orthogonalises_hidden_matrices_and_leaves_the_rest_to_adamw(void **) {
    const grd_device device = best_device();
    const int shapes[][2] = {{1, 1}, {1, 9}, {9, 1}, {16, 27}, {33, 33}, {70, 300}, {140, 17}};
    for (int n = 0; n < GRD_COUNT(shapes); n++) {
        const int rows = shapes[n][0], columns = shapes[n][1], size = rows * columns;
        const subject muon = make_subject(&device, "muon:lr=1,weight-decay=0,adam-ratio=0.25", rows,
                                          columns, NULL),
                      adamw = make_subject(&device, "adamw:lr=0.25,weight-decay=0", rows, columns,
                                           NULL);
        double *x = allocate(muon.size, sizeof *x), norm = 0;
        for (int i = 0; i < muon.size; i++) x[i] = noise(n, i);
        for (int i = 0; i < size; i++) *value_at(&muon, i) = 0;
        step_on(&muon, 1, x, muon.size, 0);
        step_on(&adamw, 1, x, muon.size, 0);
        for (int i = size; i < muon.size; i++)
            assert_true(*value_at(&muon, i) == *value_at(&adamw, i));

        for (int i = 0; i < size; i++) norm = hypot(norm, x[i] *= 1 - 0.95 * 0.95);
        for (int i = 0; i < size; i++) x[i] /= norm + 1e-7;
        for (int i = 0; i < 5; i++) newton_schulz(x, rows, columns);
        float *moved = allocate(size, sizeof *moved);
        for (int i = 0; i < size; i++)
            moved[i] = -*value_at(&muon, i) / sqrtf(fmaxf(1, (float)rows / columns));
        assert_near(relative_error(moved, x, size), 0, 2e-5);
        free(x);
        free(moved);
        free_subject(&muon);
        free_subject(&adamw);
    }
}

static void the_inline_power_matches_the_c_library(void **) {
    const grd_key key = grd_key_for(0, "power");
    for (uint64_t i = 0; i < 20000; i += 2) {
        const float x = expf(-12 * grd_random_uniform(key, i)), y = grd_random_uniform(key, i + 1);
        assert_near(grd_pow(x, y) / pow((double)x, y), 1, 2e-6);
    }
    assert_true(grd_pow(0, 0.3F) == 0 && grd_pow(0, 0) == 1 && grd_pow(1, 7) == 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rules_match_other_implementations),
        cmocka_unit_test(optema_matches_its_rule_in_float64),
        cmocka_unit_test(muon_orthogonalises_hidden_matrices_and_leaves_the_rest_to_adamw),
        cmocka_unit_test(the_inline_power_matches_the_c_library)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
