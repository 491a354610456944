// The one matrix product that every convolution comes down to.
#ifndef GRADUS_GEMM_H
#define GRADUS_GEMM_H

#include "src/cpu/lookahead.h"

#define multiply PER_ISA(multiply)
#define multiply_narrow PER_ISA(multiply_narrow)
#define multiply_pairs PER_ISA(multiply_pairs)
#define narrow_panel PER_ISA(narrow_panel)
#define pack_rows PER_ISA(pack_rows)
#define pack_columns PER_ISA(pack_columns)

// The micro-kernel keeps TILE_ROWS x PANEL sums in registers.
enum { TILE_ROWS = 6, PANEL = TILE_VECS * LANES };

// Where each row or column of a matrix begins, in floats: from a table, else evenly spaced. Tables
// let a convolution multiply its pixels where they lie. With both, the stride holds within each
// PANEL.
typedef struct {
    const int32_t *table;
    int stride;
} offsets;

INLINE ptrdiff_t offset_at(offsets o, int index) {
    return o.table ? o.table[index] : (ptrdiff_t)index * o.stride;
}

// A packed [depth][columns] matrix is a series of panels, each [depth][PANEL], or a single narrower
// one. Its columns are padded with zeros to whole vectors.
static inline int panel_width(int columns) { return grd_min(PANEL, grd_round_up(columns, LANES)); }

static inline size_t packed_floats(int depth, int columns) {
    return (size_t)depth * grd_round_up(columns, panel_width(columns));
}

static inline size_t packed_at(int depth, int columns, int row, int column) {
    return (size_t)depth * (column / PANEL * PANEL) + (size_t)row * panel_width(columns) +
           column % PANEL;
}

// Packs the matrix whose rows begin at from + rows.
void pack_rows(float *packed, const float *from, offsets rows, int depth, int columns);

// Packs the matrix whose columns begin `stride` floats apart.
void pack_columns(float *packed, const float *from, size_t stride, int depth, int columns);

// c = a * b, or c += a * b.
typedef struct {
    int rows, depth, columns;
    const float *a;
    offsets a_rows, a_columns;
    const float *b; // packed
    int b_depth;    // the depth that b was packed for, if that is more
    float *c;       // its rows have room for whole vectors
    offsets c_rows;
    bool accumulate;
    lookahead *ahead; // [2]: for the tensors, and for the operands of the next product
    // 16-bit arithmetic will do. Then a must have adjacent rows, or columns that are adjacent in
    // whole vectors.
    bool narrow;
    bool b_is_narrow;               // already, from narrow_panel; a must then have adjacent columns
    const float *a_units, *b_units; // for multiply_pairs: what 1 is worth in each row and column
} product;

void multiply(const product *p);

// The two halves of a narrow product: rounding the operands to pairs of integers, and multiplying
// those.
void multiply_narrow(const product *p);
void multiply_pairs(const product *p);

enum { NARROW_DEPTH = 256 }; // a longer row or column is rounded in blocks

// Rounds a b that several products will use, in place.
static inline bool can_narrow_panel(int depth, int columns) {
    return depth % (2 * LANES) == 0 && columns <= PANEL;
}
void narrow_panel(float *packed, int depth, int columns);

#endif
