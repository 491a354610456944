#include "src/cpu/gemm.h"

// Rows of a, and the rows of c that they make.
typedef struct {
    const float *a[TILE_ROWS];
    float *c[TILE_ROWS];
} strip;

INLINE void add_outer_product(vec sums[TILE_ROWS][TILE_VECS], const strip *s, ptrdiff_t at,
                              const float *b, fetches ahead[2], int rows, int vecs) {
    UNROLL
    for (int i = 0; i < 2; i++) {
        prefetch(ahead[i].at);
        ahead[i].at += ahead[i].stride;
    }
    vec right[TILE_VECS];
    UNROLL
    for (int j = 0; j < vecs; j++) right[j] = load(b + (ptrdiff_t)j * LANES);
    UNROLL
    for (int i = 0; i < rows; i++) {
        const vec left = splat(s->a[i][at]);
        UNROLL
        for (int j = 0; j < vecs; j++) sums[i][j] = mul_add(left, right[j], sums[i][j]);
    }
}

INLINE void micro_kernel(const product *p, const strip *s, int column, int rows, int vecs) {
    vec sums[TILE_ROWS][TILE_VECS];
    UNROLL
    for (int i = 0; i < rows; i++) {
        UNROLL
        for (int j = 0; j < vecs; j++) sums[i][j] = splat(0);
    }
    const ptrdiff_t width = panel_width(p->columns), stride = p->a_columns.stride;
    const float *b = p->b + (size_t)column * p->b_depth, *const end = b + width * p->depth;
    fetches ahead[2] = {take_fetches(&p->ahead[0], p->depth, rows * vecs),
                        take_fetches(&p->ahead[1], p->depth, rows * vecs)};
    if (p->a_columns.table)
        for (const int32_t *at = p->a_columns.table; b < end; b += width, at++)
            add_outer_product(sums, s, *at, b, ahead, rows, vecs);
    else
        for (ptrdiff_t at = 0; b < end; b += width, at += stride)
            add_outer_product(sums, s, at, b, ahead, rows, vecs);

    UNROLL
    for (int i = 0; i < rows; i++) {
        UNROLL
        for (int j = 0; j < vecs; j++) {
            float *c = s->c[i] + column + (ptrdiff_t)j * LANES;
            store(c, p->accumulate ? sums[i][j] + load(c) : sums[i][j]);
        }
    }
}

// The strip of a stays in the first-level cache while b streams past it.
INLINE void multiply_strip(const product *p, int first, int rows) {
    strip s;
    UNROLL
    for (int i = 0; i < rows; i++) {
        s.a[i] = p->a + offset_at(p->a_rows, first + i);
        s.c[i] = p->c + offset_at(p->c_rows, first + i);
    }
    int column = 0;
    for (; p->columns - column > PANEL - LANES; column += PANEL)
        micro_kernel(p, &s, column, rows, TILE_VECS);
    UNROLL
    for (int vecs = 1; vecs < TILE_VECS; vecs++) {
        if (grd_round_up(p->columns, LANES) - column == vecs * LANES)
            micro_kernel(p, &s, column, rows, vecs);
    }
}

void multiply(const product *p) {
    product local = *p;
    local.b_depth = grd_max(p->b_depth, p->depth);
    int first = 0;
    // A strip of under 4 rows cannot keep the multipliers busy, so 7 or 8 rows go as 4 and the
    // rest.
    for (; local.rows - first == TILE_ROWS || local.rows - first > 8; first += TILE_ROWS)
        multiply_strip(&local, first, TILE_ROWS);
    for (int rows = 0; first < local.rows; first += rows) {
        rows = local.rows - first > TILE_ROWS ? 4 : local.rows - first;
        if (rows == 5) multiply_strip(&local, first, 5);
        if (rows == 4) multiply_strip(&local, first, 4);
        if (rows == 3) multiply_strip(&local, first, 3);
        if (rows == 2) multiply_strip(&local, first, 2);
        if (rows == 1) multiply_strip(&local, first, 1);
    }
}
