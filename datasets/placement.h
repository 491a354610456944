// What was drawn for one image, and the arithmetic on its pixels that every device shares.
#ifndef GRADUS_PLACEMENT_H
#define GRADUS_PLACEMENT_H

#include "src/base.h"

#include <math.h>

typedef struct {
    int top, left, height, width;
} grd_window;

typedef struct grd_placement {
    int index;       // of the image
    int down, right; // how far it is shifted, with black or its reflection coming in
    bool reflects, flip;
    grd_window part; // to enlarge instead, unless that is empty
    grd_window hole; // to set to the mean, last
} grd_placement;

// The pixel that a place before or past the edges shows. The edge itself is not repeated.
GRD_INLINE int grd_reflect(int at, int size) {
    return grd_clamp(at < 0 ? -at : at >= size ? 2 * size - 2 - at : at, 0, size - 1);
}

// Between two neighbouring pixels.
typedef struct {
    int first, second;
    float share; // of the second
} grd_between;

// Where pixel `at` of `size` lies in the stretch that is enlarged.
GRD_INLINE grd_between grd_locate(int at, int size, int begin, int length) {
    const float place = fmaxf(((float)at + 0.5F) * (float)length / (float)size - 0.5F, 0);
    const grd_between found = {begin + (int)place, begin + grd_min((int)place + 1, length - 1),
                               place - (float)(int)place};
    return found;
}

GRD_INLINE float grd_mix(float first, float second, float share) {
    return first + share * (second - first);
}

// Bilinear, since a part is only ever enlarged. `levels` gives each byte's value.
GRD_INLINE float grd_interpolate(const uint8_t *plane, int width, const float *levels,
                                 grd_between y, grd_between x) {
    const uint8_t *above = plane + (size_t)y.first * width,
                  *below = plane + (size_t)y.second * width;
    return grd_mix(grd_mix(levels[above[x.first]], levels[above[x.second]], x.share),
                   grd_mix(levels[below[x.first]], levels[below[x.second]], x.share), y.share);
}

#endif
