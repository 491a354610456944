#include "tests/support/support.h"
#include "train/statistics.h"

#include <math.h>

// The expected figures are SciPy 1.17's: mean, tstd, and half of ttest_1samp's interval.
static void a_sample_agrees_with_scipy(void **) {
    const struct {
        int count;
        double values[5], mean, deviation, margin; // without values: (37 i mod 101) / 7
    } cases[] = {{2, {91.1, 91.39}, 91.245, 0.205060966544, 1.84239968675},
                 {3, {91.12, 91.25, 91.4}, 91.2566666667, 0.140118997047, 0.348074884696},
                 {4, {0.3, -0.12, 0.55, 0.08}, 0.2025, 0.288256251739, 0.458680021661},
                 {5,
                  {1e6 + .1, 1e6 + .4, 1e6 - .2, 1e6 + .3, 1e6},
                  1000000.12,
                  0.238746727727,
                  0.296443216503},
                 {30, {}, 6.90476190476, 4.22774145319, 1.57866460325},
                 {1000, {}, 7.14428571429, 4.17059237754, 0.258804798927}};
    for (int n = 0; n < GRD_COUNT(cases); n++) {
        grd_sample sample = {};
        for (int i = 0; i < cases[n].count; i++)
            grd_sample_add(&sample, cases[n].count > 5 ? i * 37 % 101 / 7.0 : cases[n].values[i]);
        assert_near(sample.mean, cases[n].mean, 1e-9);
        assert_near(grd_sample_deviation(sample), cases[n].deviation, 1e-9);
        assert_near(grd_sample_margin(sample), cases[n].margin, 1e-9);
    }
}

static void one_value_has_no_deviation(void **) {
    grd_sample sample = {};
    grd_sample_add(&sample, 91.25);
    assert_true(sample.mean == 91.25 && isnan(grd_sample_deviation(sample)) &&
                isnan(grd_sample_margin(sample)));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_sample_agrees_with_scipy),
                                       cmocka_unit_test(one_value_has_no_deviation)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
