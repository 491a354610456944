// Winograd's transforms (Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks"). With
// d a tile of the source, g a filter and y a tile of the target:
//
//     y = A' [(G g G') . (B' d B)] A        dg = G' [(A dy A') . (B' d B)] G
//
// Each lane of a vector is one channel.
#include "src/cpu/winograd.h"

enum { MAX_SIDE = 9 };

typedef void rule(const vec *in, vec *out);

// Applies the rule down each column, then along each row.
INLINE void apply(rule *line, int from_side, int to_side, square from, square to, int floats) {
    for (int c = 0; c < floats; c += LANES) {
        vec half[MAX_SIDE][MAX_SIDE], in[MAX_SIDE], out[MAX_SIDE];
        UNROLL
        for (int j = 0; j < from_side; j++) {
            UNROLL
            for (int i = 0; i < from_side; i++)
                in[i] = load(from.corner + c + i * from.down + j * from.right);
            line(in, out);
            UNROLL
            for (int i = 0; i < to_side; i++) half[i][j] = out[i];
        }
        UNROLL
        for (int i = 0; i < to_side; i++) {
            line(half[i], out);
            UNROLL
            for (int j = 0; j < to_side; j++)
                store(to.corner + c + i * to.down + j * to.right, out[j]);
        }
    }
}

#define IN_2D(line, from_side, to_side)                                                            \
    static void line##_2d(const square *from, const square *to, int floats) {                      \
        apply(line, from_side, to_side, *from, *to, floats);                                       \
    }

INLINE vec times_plus(float factor, vec a, vec b) { return mul_add(splat(factor), a, b); }

// ---- Stride 1: F(4, 3), at the points 0, 1, -1, 2, -2 and infinity ----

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

IN_2D(input_to_points, 6, 6)
IN_2D(filter_to_points, 3, 6)
IN_2D(points_to_filter, 6, 3)
IN_2D(output_to_points, 4, 6)
IN_2D(points_to_output, 6, 4)

const scheme stride_1 = {6,
                         4,
                         6,
                         4,
                         input_to_points_2d,
                         filter_to_points_2d,
                         points_to_filter_2d,
                         output_to_points_2d,
                         .to_target = points_to_output_2d,
                         .trims = true};

// ---- Stride 2 ----
//
// The outer two taps meet every second pixel, as F(4, 2) at the points 0, 1, -1, 2 and infinity.
// The middle tap meets the pixels between, one product each: 9 points in all, for 12
// multiplications.

// B' of F(4, 2), on every step-th value.
INLINE void five_to_points(const vec *d, int step, vec *out) {
    const vec d0 = d[0], d1 = d[step], d2 = d[step + step], d3 = d[step + step + step],
              d4 = d[step + step + step + step];
    out[3] = d3 - d1;
    out[0] = times_plus(2, d0 - d2, out[3]);
    out[1] = times_plus(-2, d1, d3 - d2);
    out[2] = times_plus(-3, d2, times_plus(2, d1, d3));
    out[4] = times_plus(-2, out[3], d4 - d2);
}

// A' of F(4, 2), and its transpose.
INLINE void points_to_four(const vec *m, vec *y) {
    const vec even = m[1] + m[2], odd = m[1] - m[2];
    y[0] = m[0] + even + m[3];
    y[1] = times_plus(2, m[3], odd);
    y[2] = times_plus(4, m[3], even);
    y[3] = times_plus(8, m[3], odd) + m[4];
}

INLINE void four_to_points(const vec *y, vec *out) {
    output_to_points(y, out);
    out[4] = out[5];
}

INLINE void taps_to_points(const vec *g, vec *out) {
    out[0] = g[0] * 0.5F;
    out[1] = (g[0] + g[2]) * -0.5F;
    out[2] = (g[2] - g[0]) * (1.0F / 6);
    out[3] = times_plus(2, g[2], g[0]) * (1.0F / 6);
    out[4] = g[2];
    UNROLL
    for (int i = 0; i < 4; i++) out[5 + i] = g[1];
}

INLINE void points_to_taps(const vec *m, vec *g) {
    g[0] = times_plus(1.0F / 6, m[3] - m[2], (m[0] - m[1]) * 0.5F);
    g[1] = (m[5] + m[6]) + (m[7] + m[8]);
    g[2] = times_plus(1.0F / 6, times_plus(2, m[3], m[2]), times_plus(-0.5F, m[1], m[4]));
}

// Forward, 9 pixels give 4.
INLINE void dense_to_points(const vec *d, vec *out) {
    five_to_points(d, 2, out);
    UNROLL
    for (ptrdiff_t i = 0; i < 4; i++) out[5 + i] = d[2 * i + 1];
}

INLINE void points_to_sparse(const vec *m, vec *y) {
    points_to_four(m, y);
    UNROLL
    for (int i = 0; i < 4; i++) y[i] += m[5 + i];
}

// Backward, 5 pixels give 8.
INLINE void sparse_to_points(const vec *d, vec *out) {
    five_to_points(d, 1, out);
    UNROLL
    for (int i = 0; i < 4; i++) out[5 + i] = d[i];
}

INLINE void points_to_dense(const vec *m, vec *y) {
    vec odd[4];
    points_to_four(m, odd);
    UNROLL
    for (int i = 0; i < 8; i++) y[i] = i % 2 ? odd[i / 2] : m[5 + i / 2];
}

INLINE void dense_output_to_points(const vec *y, vec *out) {
    four_to_points((const vec[]){y[1], y[3], y[5], y[7]}, out);
    UNROLL
    for (ptrdiff_t i = 0; i < 4; i++) out[5 + i] = y[2 * i];
}

IN_2D(taps_to_points, 3, 9)
IN_2D(points_to_taps, 9, 3)
IN_2D(dense_to_points, 9, 9)
IN_2D(points_to_sparse, 9, 4)
IN_2D(sparse_to_points, 5, 9)
IN_2D(points_to_dense, 9, 8)
IN_2D(dense_output_to_points, 8, 9)

const scheme stride_2_forward = {
    9, 8, 9, 4, dense_to_points_2d, taps_to_points_2d, .to_target = points_to_sparse_2d};
const scheme stride_2_backward = {5,
                                  4,
                                  9,
                                  8,
                                  sparse_to_points_2d,
                                  taps_to_points_2d,
                                  points_to_taps_2d,
                                  dense_output_to_points_2d,
                                  .to_target = points_to_dense_2d};

// ---- 2x2 maps ----
//
// Padding leaves y = [g1 g2; g0 g1] d along each axis, which takes 3 multiplications for 4.

INLINE void two_to_points(const vec *d, vec *out) {
    out[0] = d[0] + d[1];
    out[1] = d[0];
    out[2] = d[1];
}

INLINE void points_to_two(const vec *m, vec *y) {
    y[0] = m[0] + m[2];
    y[1] = m[0] + m[1];
}

INLINE void two_outputs_to_points(const vec *y, vec *out) {
    two_to_points((const vec[]){y[1], y[0]}, out);
}

INLINE void taps_to_differences(const vec *g, vec *out) {
    out[0] = g[1];
    out[1] = g[0] - g[1];
    out[2] = g[2] - g[1];
}

INLINE void differences_to_taps(const vec *m, vec *g) {
    g[0] = m[1];
    g[1] = m[0] - m[1] - m[2];
    g[2] = m[2];
}

IN_2D(two_to_points, 2, 3)
IN_2D(points_to_two, 3, 2)
IN_2D(two_outputs_to_points, 2, 3)
IN_2D(taps_to_differences, 3, 3)
IN_2D(differences_to_taps, 3, 3)

const scheme map_2x2 = {2,
                        2,
                        3,
                        2,
                        two_to_points_2d,
                        taps_to_differences_2d,
                        differences_to_taps_2d,
                        two_outputs_to_points_2d,
                        points_to_two_2d,
                        .pads_itself = true};
