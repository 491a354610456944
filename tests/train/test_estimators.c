#include "tests/support/support.h"
#include "train/estimators.h"

#include <math.h>

enum { SIZE = 3000, REPLICAS = 16 };

// At a fixed point with Gaussian noise, once the start has been forgotten.
static void momentum_has_its_exact_bias_and_variance(void **) {
    const grd_device device = best_device();
    const double sigma = 0.7, gradient = 0.2, betas[] = {0.5, 0.9};
    float truth[SIZE];
    for (int i = 0; i < SIZE; i++) truth[i] = (float)gradient;
    for (int n = 0; n < GRD_COUNT(betas); n++) {
        const double beta = betas[n];
        grd_estimators e = {};
        MUST(grd_estimators_open(&e, &device, SIZE, REPLICAS, beta, &error));
        grd_estimate_error last[GRD_ESTIMATORS];
        for (int t = 0; t < 100; t++) {
            const grd_key key = grd_key_for(t, "noise");
            for (int i = 0; i < SIZE * REPLICAS; i++)
                e.gradients[i] = (float)(gradient + sigma * grd_random_normal(key, i));
            for (int i = 0; i < GRD_ESTIMATORS; i++)
                last[i] = grd_estimators_step(&e, (grd_estimator)i, truth, NULL);
        }
        // The limits are three standard errors: 0.67% of a variance, and for no bias 0.17% of it.
        const double variances[] = {sigma * sigma, (1 - beta) * sigma * sigma / (1 + beta),
                                    sigma * sigma / (1 - beta * beta)};
        for (int i = 0; i < GRD_COUNT(variances); i++)
            assert_near(last[i].variance / variances[i], 1, 0.02);
        for (int i = 0; i <= GRD_MOVING_AVERAGE; i++)
            assert_near(last[i].bias_squared / variances[i], 0, 0.005);
        assert_near(sqrt(last[GRD_CLASSICAL_MOMENTUM].bias_squared), gradient * beta / (1 - beta),
                    0.025);
        assert_true(last[GRD_SGDF_FILTER].variance > last[GRD_MOVING_AVERAGE].variance);
        assert_true(last[GRD_SGDF_FILTER].variance < last[GRD_PLAIN_SGD].variance);
        grd_estimators_close(&e);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(momentum_has_its_exact_bias_and_variance)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
