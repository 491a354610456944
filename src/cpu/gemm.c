#include "src/cpu/gemm.h"

enum {
    THIN_ROWS = 8, // of a strip, where the columns leave registers to spare
    STRETCH = 16,  // steps of depth between fetches
};

// Rows of a, and the sums that they make. All but `first` are constants.
typedef struct {
    int first, rows, vecs;
    bool paired;
    int row_stride; // of a, where the compiler should know it; else 0
} tile;

INLINE void add_outer_product(vec sums[THIN_ROWS][TILE_VECS], const float *const *a, ptrdiff_t at,
                              const float *b, tile t) {
    vec right[TILE_VECS];
    UNROLL
    for (int j = 0; j < t.vecs; j++) right[j] = load(b + (ptrdiff_t)j * LANES);
    UNROLL
    for (int i = 0; i < t.rows; i++) {
        const float *left = a[i] + at + (ptrdiff_t)i * t.row_stride;
        UNROLL
        for (int j = 0; j < t.vecs; j++)
            sums[i][j] = t.paired ? add_dot(left, right[j], sums[i][j])
                                  : mul_add(splat(*left), right[j], sums[i][j]);
    }
}

INLINE void micro_kernel(const product *p, int column, tile t) {
    vec sums[THIN_ROWS][TILE_VECS];
    const float *a[THIN_ROWS];
    UNROLL
    for (int i = 0; i < t.rows; i++) {
        a[i] = i && t.row_stride ? a[0] : p->a + offset_at(p->a_rows, t.first + i);
        UNROLL
        for (int j = 0; j < t.vecs; j++) sums[i][j] = splat(0);
    }
    const ptrdiff_t width = panel_width(p->columns), stride = p->a_columns.stride;
    const float *b = p->b + (size_t)column * p->b_depth;
    for (int k = 0; k < p->depth; k += STRETCH) {
        const int steps = grd_min(STRETCH, p->depth - k);
        UNROLL
        for (int i = 0; i < 2; i++)
            fetch_ahead(&p->ahead[i], (steps * t.rows * t.vecs) << t.paired);
        const float *const end = b + width * steps;
        if (p->a_columns.table && !t.paired && !t.row_stride)
            for (const int32_t *at = p->a_columns.table + k; b < end; b += width, at++)
                add_outer_product(sums, a, *at, b, t);
        else
            for (ptrdiff_t at = k * stride; b < end; b += width, at += stride)
                add_outer_product(sums, a, at, b, t);
    }

    const bool accumulate = p->accumulate;
    UNROLL
    for (int i = 0; i < t.rows; i++) {
        float *c = p->c + offset_at(p->c_rows, t.first + i) + column;
        UNROLL
        for (ptrdiff_t j = 0; j < t.vecs; j++) {
            vec sum = sums[i][j];
            if (t.paired)
                sum = __builtin_convertvector((vec_mask)sum, vec) * p->a_units[t.first + i] *
                      load(p->b_units + column + j * LANES);
            store(c + j * LANES, accumulate ? sum + load(c + j * LANES) : sum);
        }
    }
}

// The strip of a stays in the first-level cache while b streams past it.
INLINE void multiply_strip(const product *p, tile t) {
    int column = 0;
    for (t.vecs = TILE_VECS; t.rows <= TILE_ROWS && p->columns - column > PANEL - LANES;
         column += PANEL)
        micro_kernel(p, column, t);
    UNROLL
    for (t.vecs = 1; t.vecs < TILE_VECS; t.vecs++) {
        if (t.rows > TILE_ROWS && t.vecs > TILE_VECS / 2) break;
        if (grd_round_up(p->columns, LANES) - column == t.vecs * LANES) micro_kernel(p, column, t);
    }
}

INLINE void multiply_strips(const product *original, bool paired) {
    product p = *original; // which the stores cannot alias
    p.b_depth = grd_max(p.b_depth, p.depth);
    int first = 0;
    // Eight row pointers would not fit the registers, so these are the usual distances between
    // rows.
    static const int strides[] = {1, PANEL / 4, PANEL / 2, PANEL};
    if (p.columns <= PANEL / 2 && !p.a_rows.table && !p.a_columns.table) {
        UNROLL
        for (int i = 0; i < GRD_COUNT(strides); i++) {
            for (; p.a_rows.stride == strides[i] && p.rows - first >= THIN_ROWS; first += THIN_ROWS)
                multiply_strip(
                    &p, (tile){first, THIN_ROWS, .paired = paired, .row_stride = strides[i]});
        }
    }
    // A strip of under 4 rows cannot keep the multipliers busy, so 7 or 8 rows go as 4 and the
    // rest.
    for (; p.rows - first == TILE_ROWS || p.rows - first > 8; first += TILE_ROWS)
        multiply_strip(&p, (tile){first, TILE_ROWS, .paired = paired});
    for (int rows = 0; first < p.rows; first += rows) {
        rows = p.rows - first > TILE_ROWS ? 4 : p.rows - first;
        UNROLL
        for (int known = 1; known < TILE_ROWS; known++) {
            if (rows == known) multiply_strip(&p, (tile){first, known, .paired = paired});
        }
    }
}

void multiply_pairs(const product *p) {
    if (HAS_DOT) multiply_strips(p, true);
}

void multiply(const product *p) {
    if (HAS_DOT && p->narrow && p->depth > 0)
        multiply_narrow(p);
    else
        multiply_strips(p, false);
}
