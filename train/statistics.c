#include "train/statistics.h"

#include <math.h>

// Welford's update.
void grd_sample_add(grd_sample *sample, double value) {
    const double distance = value - sample->mean;
    sample->mean += distance / ++sample->count;
    sample->squares += distance * (value - sample->mean);
}

double grd_sample_deviation(grd_sample sample) {
    return sample.count < 2 ? NAN : sqrt(sample.squares / (sample.count - 1));
}

// The chance that Student's t lies within sqrt(freedom) * tan(angle) of zero. For whole degrees of
// freedom it is a finite series in the angle's cosine.
static double chance_within(double angle, int freedom) {
    const double c = cos(angle);
    double sum = 0, term = freedom % 2 ? c : 1;
    for (int power = freedom % 2; power < freedom - 1; power += 2) {
        sum += term;
        term *= c * c * (power + 1) / (power + 2);
    }
    return freedom % 2 ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum;
}

double grd_sample_margin(grd_sample sample) {
    if (sample.count < 2) return NAN;
    const int freedom = sample.count - 1;
    double low = 0, high = M_PI_2;
    for (int i = 0; i < 60; i++) {
        const double middle = (low + high) / 2;
        *(chance_within(middle, freedom) < 0.95 ? &low : &high) = middle;
    }
    return sqrt(freedom) * tan(low) * grd_sample_deviation(sample) / sqrt(sample.count);
}
