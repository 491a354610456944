// The transforms of Winograd's F(4x4, 3x3) at the points 0, 1, -1, 2, -2 and infinity (Lavin and
// Gray, "Fast Algorithms for Convolutional Neural Networks"). With d a 6x6 tile of the input, g a
// filter and y a 4x4 tile of the output:
//
//     y  = A' [(G g G') . (B' d B)] A        dg = G' [(A dy A') . (B' d B)] G
//
// Each lane of a vector is one channel.
#ifndef GRADUS_TRANSFORMS_H
#define GRADUS_TRANSFORMS_H

#include "src/cpu/simd.h"

enum { FILTER = 3, TILE = 4, SPAN = 6, POINTS = SPAN * SPAN };

INLINE vec times_plus(float factor, vec a, vec b) { return mul_add(splat(factor), a, b); }

// B' d
INLINE void input_to_points(const vec *d, vec *out) {
    const vec even1 = times_plus(-4, d[2], d[4]), odd1 = times_plus(-4, d[1], d[3]);
    const vec even2 = d[4] - d[2], odd2 = d[3] - d[1];
    out[0] = times_plus(4, d[0] - d[2], even2);
    out[1] = even1 + odd1;
    out[2] = even1 - odd1;
    out[3] = times_plus(2, odd2, even2);
    out[4] = times_plus(-2, odd2, even2);
    out[5] = times_plus(-4, odd2, d[5] - d[3]);
}

// G g
INLINE void filter_to_points(const vec *g, vec *out) {
    const vec even1 = (g[0] + g[2]) * (-1.0F / 6), even2 = times_plus(4, g[2], g[0]) * (1.0F / 24);
    out[0] = g[0] * 0.25F;
    out[1] = times_plus(-1.0F / 6, g[1], even1);
    out[2] = times_plus(1.0F / 6, g[1], even1);
    out[3] = times_plus(1.0F / 12, g[1], even2);
    out[4] = times_plus(-1.0F / 12, g[1], even2);
    out[5] = g[2];
}

// G' m
INLINE void points_to_filter(const vec *m, vec *g) {
    const vec even1 = (m[1] + m[2]) * (-1.0F / 6), even2 = m[3] + m[4];
    g[0] = times_plus(0.25F, m[0], times_plus(1.0F / 24, even2, even1));
    g[1] = times_plus(1.0F / 12, m[3] - m[4], (m[2] - m[1]) * (1.0F / 6));
    g[2] = times_plus(1.0F / 6, even2, even1) + m[5];
}

// A y
INLINE void output_to_points(const vec *y, vec *out) {
    const vec even1 = y[0] + y[2], odd1 = y[1] + y[3];
    const vec even2 = times_plus(4, y[2], y[0]), odd2 = times_plus(4, y[3], y[1]);
    out[0] = y[0];
    out[1] = even1 + odd1;
    out[2] = even1 - odd1;
    out[3] = times_plus(2, odd2, even2);
    out[4] = times_plus(-2, odd2, even2);
    out[5] = y[3];
}

// A' m
INLINE void points_to_output(const vec *m, vec *y) {
    const vec even1 = m[1] + m[2], odd1 = m[1] - m[2], even2 = m[3] + m[4], odd2 = m[3] - m[4];
    y[0] = m[0] + even1 + even2;
    y[1] = times_plus(2, odd2, odd1);
    y[2] = times_plus(4, even2, even1);
    y[3] = times_plus(8, odd2, odd1) + m[5];
}

// A square of vectors in memory.
typedef struct {
    float *corner;
    int side;
    ptrdiff_t down, right;
} square;

// Element (i, j) lies in plane i * side + j.
INLINE square across_planes(float *corner, int side, size_t plane) {
    return (square){corner, side, (ptrdiff_t)plane * side, (ptrdiff_t)plane};
}

typedef void transform_rule(const vec *in, vec *out);

// Applies the rule down each column, then along each row.
INLINE void transform(transform_rule *rule, square from, square to) {
    vec half[SPAN][SPAN], in[SPAN], out[SPAN];
    for (int j = 0; j < from.side; j++, from.corner += from.right) {
        UNROLL
        for (int i = 0; i < from.side; i++) in[i] = load(from.corner + i * from.down);
        rule(in, out);
        UNROLL
        for (int i = 0; i < to.side; i++) half[i][j] = out[i];
    }
    for (int i = 0; i < to.side; i++, to.corner += to.down) {
        rule(half[i], out);
        UNROLL
        for (int j = 0; j < to.side; j++) store(to.corner + j * to.right, out[j]);
    }
}

#endif
