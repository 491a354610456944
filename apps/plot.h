// Plots as SVG, each fit to stand alone or inside a page. The writers suit grd_write_file.
#ifndef GRADUS_PLOT_H
#define GRADUS_PLOT_H

#include <stdio.h>

typedef struct {
    double x, y;   // the line breaks where y cannot be drawn
    double spread; // the band reaches this far above and below; 0 or NaN for none
} point;

typedef struct {
    const char *name;
    int style; // the first 21 differ in colour or dashes, for colour-blind readers too
    int count;
    const point *points; // in the order of x
} curve;

typedef struct {
    const char *title, *x_label, *y_label;
    bool log_x, log_y, whole_x; // the last: x is a count
    double floor;   // the y axis need not reach below this; the legend names what ends there
    double ceiling; // the y axis need not reach above this, unless it is 0
    int detail;     // longer curves are averaged down to about this many points; 0 for no limit
    int count;
    const curve *curves;
} chart;

void write_chart(FILE *file, const void *content);

// Histograms, one behind the other.
typedef struct {
    const char *title, *x_label, *y_label;
    int style;
    double limit; // the bins lie evenly from -limit to limit
    int ridges, bins;
    const double *labels;  // [ridges]
    const double *heights; // [ridges][bins], from 0 to 1
} ridge_plot;

void write_ridges(FILE *file, const void *content);

#endif
