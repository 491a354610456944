// The statistics of a few seeds.
#ifndef GRADUS_STATISTICS_H
#define GRADUS_STATISTICS_H

// Start from {}.
typedef struct {
    int count;
    double mean, squares; // of the distances from the mean
} grd_sample;

void grd_sample_add(grd_sample *sample, double value);

// Both are NaN for fewer than two values. The mean's 95% interval reaches a margin to each side.
double grd_sample_deviation(grd_sample sample);
double grd_sample_margin(grd_sample sample);

#endif
