#include <gradus/rule.h>

#include "tests/support/support.h"

#include <jansson.h>

// A weight and a bias under one optimizer. The tests address them as one vector.
typedef struct {
    grd_graph *graph;
    grd_param *weight, *bias;
    grd_spec spec;
    grd_optimizer *optimizer;
    int size;
} subject;

static subject make_subject(const grd_device *device, const char *text, int weights, int biases) {
    subject s = {grd_graph_create(&error), .size = weights + biases};
    const grd_init init = {grd_random_normal, 0.3F};
    s.weight = grd_graph_param(s.graph, "layer", "weight",
                               (grd_param){.init = init, .rank = 1, .dims = {weights}});
    s.bias =
        grd_graph_param(s.graph, "layer", "bias",
                        (grd_param){.role = GRD_BIAS, .init = init, .rank = 1, .dims = {biases}});
    MUST(grd_graph_finish(s.graph, device, 0, &error) &&
         grd_spec_parse(&s.spec, &grd_optimizers, text, &error));
    s.optimizer = grd_optimizer_create(device, &s.spec, s.graph, &error);
    MUST(s.optimizer);
    return s;
}

static void free_subject(const subject *s) {
    grd_optimizer_free(s->optimizer);
    grd_graph_free(s->graph);
}

static float *value(const subject *s, size_t i) {
    return i < s->weight->size ? &s->weight->value[i] : &s->bias->value[i - s->weight->size];
}
static float *grad(const subject *s, size_t i) {
    return i < s->weight->size ? &s->weight->grad[i] : &s->bias->grad[i - s->weight->size];
}
static void step(const subject *s) { grd_optimizer_step(s->optimizer, grd_number(&s->spec, "lr")); }

static float noise(int t, int i) {
    return 0.05F * grd_random_normal(grd_key_for(t, "gradient"), i) + 0.01F;
}

// Within a part in 10^5 of the change so far, and the rounding of t float parameters.
static void assert_tracks(const subject *s, const double *start, const double *expected, int t) {
    double miss = 0, change = 0, norm = 0;
    for (int i = 0; i < s->size; i++) {
        miss += pow(*value(s, i) - expected[i], 2);
        change += pow(expected[i] - start[i], 2);
        norm += pow(expected[i], 2);
    }
    assert_near(sqrt(miss), 0, 1e-5 * sqrt(change) + 0x1p-24 * sqrt(t * norm));
}

enum { CASE_SIZE = 24 };

static void read_vector(const json_t *array, double vector[CASE_SIZE]) {
    assert_int_equal(json_array_size(array), CASE_SIZE);
    for (size_t i = 0; i < CASE_SIZE; i++) vector[i] = json_number_value(json_array_get(array, i));
}

static void follow_case(const grd_device *device, const json_t *file, const json_t *one) {
    const subject s =
        make_subject(device, json_string_value(json_object_get(one, "optimizer")), 20, 4);
    double start[CASE_SIZE], vector[CASE_SIZE];
    read_vector(json_object_get(file, "start"), start);
    for (int i = 0; i < CASE_SIZE; i++) *value(&s, i) = (float)start[i];
    int checked = 0;
    for (int t = 1; t <= 30; t++) {
        read_vector(json_array_get(json_object_get(file, "gradients"), t - 1), vector);
        for (int i = 0; i < CASE_SIZE; i++) *grad(&s, i) = (float)vector[i];
        step(&s);
        char key[16] = "";
        grd_append(key, sizeof key, "%d", t);
        const json_t *after = json_object_get(json_object_get(one, "after"), key);
        if (!after) continue;
        read_vector(after, vector);
        assert_tracks(&s, start, vector, t);
        checked++;
    }
    assert_int_equal(checked, 4);
    free_subject(&s);
}

static void rules_match_other_implementations(void **state) {
    (void)state;
    json_t *file = json_load_file(TESTS_FOLDER "/data/optimizer-steps.json", 0, NULL);
    const json_t *cases = json_object_get(file, "cases");
    assert_int_equal(json_array_size(cases), 6);
    grd_device device;
    for (int isa = 0; isa < GRD_ISA_COUNT; isa++)
        for (size_t i = 0; device_for(isa, 1, &device) && i < json_array_size(cases); i++)
            follow_case(&device, file, json_array_get(cases, i));
    json_decref(file);
}

enum { SIZE = 2 * GRD_SLICE + 77 };

typedef struct {
    double p[SIZE], m[SIZE], v[SIZE], S, G, M;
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
    const double rho = strcmp(grd_spec_get(spec, "rho")->text, "whole") == 0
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
    const double gamma =
        is_m ? fmin(a / damping, pow(1 + o->M, -0.5)) : pow(1 + o->M, -0.5) / damping;
    for (int i = 0; i < SIZE; i++)
        o->p[i] -=
            grd_number(spec, "lr") * gamma * o->m[i] / (grd_number(spec, "eps") + sqrt(o->v[i]));
}

static void optema_matches_its_rule_in_float64(void **state) {
    (void)state;
    const char *const texts[] = {"optema-m",
                                 "optema-v",
                                 "optema-m:lr=1,eps=1e-8,rho=numerator,weight-decay=0",
                                 "optema-v:lr=1,eps=1e-8,rho=numerator,weight-decay=0",
                                 "optema-m:lr=1,mu=0.1,tau=0.3,beta=0.001,weight-decay=0.1",
                                 "optema-v:lr=1,mu=0.1,tau=0,alpha=0.5,weight-decay=0.1"};
    const grd_device device = best_device();
    for (int n = 0; n < GRD_COUNT(texts); n++) {
        const subject s = make_subject(&device, texts[n], SIZE - 9, 9);
        optema_state o = {0};
        double start[SIZE];
        for (int i = 0; i < SIZE; i++) o.p[i] = start[i] = *value(&s, i);
        for (int t = 1; t <= 30; t++) {
            for (int i = 0; i < SIZE; i++) *grad(&s, i) = noise(t, i);
            step(&s);
            optema_step(&o, &s.spec, t);
            assert_tracks(&s, start, o.p, t);
        }
        free_subject(&s);
    }
}

static subject run_on_noise(const grd_device *device, const char *text) {
    const subject s = make_subject(device, text, 40 * GRD_SLICE + 5, 3);
    for (int t = 1; t <= 3; t++) {
        for (int i = 0; i < s.size; i++) *grad(&s, i) = i % 7 ? noise(t, i) : 0;
        step(&s);
    }
    return s;
}

static void every_rule_gives_the_same_bits_on_any_device(void **state) {
    (void)state;
    grd_device device;
    for (int rule = 0; grd_optimizers.at(rule); rule++) {
        device_for(GRD_PORTABLE, 1, &device);
        const subject first = run_on_noise(&device, grd_optimizers.at(rule)->name);
        for (int isa = 0; isa < GRD_ISA_COUNT; isa++) {
            if (!device_for(isa, 3, &device)) continue;
            const subject other = run_on_noise(&device, grd_optimizers.at(rule)->name);
            assert_memory_equal(first.weight->value, other.weight->value,
                                sizeof(float) * first.weight->size);
            free_subject(&other);
        }
        free_subject(&first);
    }
}

static void every_rule_descends_a_bowl(void **state) {
    (void)state;
    const grd_device device = best_device();
    for (int rule = 0; grd_optimizers.at(rule); rule++) {
        const subject s = make_subject(&device, grd_optimizers.at(rule)->name, 4, 1);
        for (int t = 0; t < 5000; t++) {
            for (int i = 0; i < s.size; i++) *grad(&s, i) = *value(&s, i) - 0.5F;
            step(&s);
        }
        for (int i = 0; i < s.size; i++) assert_near(*value(&s, i), 0.5, 0.02);
        free_subject(&s);
    }
}

static void decay_can_be_decoupled_and_spare_biases(void **state) {
    (void)state;
    const struct {
        const char *text;
        double weight, bias; // after one step from 1, with a gradient of 2
    } cases[] = {
        {"sgd:lr=0.1,weight-decay=0.5,gain=0.1", 0.975, 0.975},
        {"sgd:lr=0.1,weight-decay=0.5,gain=0.1,decay-on=weights", 0.975, 0.98},
        {"sgd:lr=0.1,weight-decay=0.5,gain=0.1,decoupled=true,decay-on=weights", 0.93, 0.98}};
    const grd_device device = best_device();
    for (int n = 0; n < GRD_COUNT(cases); n++) {
        const subject s = make_subject(&device, cases[n].text, 1, 1);
        *value(&s, 0) = *value(&s, 1) = 1;
        *grad(&s, 0) = *grad(&s, 1) = 2;
        step(&s);
        assert_near(*value(&s, 0), cases[n].weight, 1e-6);
        assert_near(*value(&s, 1), cases[n].bias, 1e-6);
        free_subject(&s);
    }
}

static void the_inline_power_matches_the_c_library(void **state) {
    (void)state;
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
        cmocka_unit_test(every_rule_gives_the_same_bits_on_any_device),
        cmocka_unit_test(every_rule_descends_a_bowl),
        cmocka_unit_test(decay_can_be_decoupled_and_spare_biases),
        cmocka_unit_test(the_inline_power_matches_the_c_library)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
