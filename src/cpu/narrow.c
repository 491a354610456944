// A product on the CPU's 16-bit dot products, which run at twice the rate of float multiply-adds.
//
// Each row of a and each column of b is scaled to one length and rounded to integers. By the
// Cauchy-Schwarz inequality no 32-bit sum can then overflow, and about 12 bits of each value
// survive. bfloat16 keeps 8, too few for Winograd's transforms, which magnify errors tenfold.
//
// A 32-bit word holds a pair: value k, and value k + half.
#include "src/cpu/gemm.h"

#include <math.h>
#include <string.h>

enum { MAX_ROWS = 48, MAX_COLUMNS = 256, LENGTH = 32000 };

// A block of a matrix: `count` rows or columns, which lie `depth` values along `down`.
typedef struct {
    const float *data;
    offsets down;
    int first, depth, half;
    int count;
} block;

// The unit of each line's integers, from the sum of its squares. That sum omits flushed squares.
INLINE vec unit_for(vec squares) {
    UNROLL
    for (int i = 0; i < LANES; i++) squares[i] = sqrtf(squares[i] + 1e-34F);
    return squares * (1.0F / LENGTH);
}

// Adding 1.5 * 2^23 leaves the nearest integer in a float's low bits.
INLINE vec pair(vec low, vec high, vec scale) {
    typedef uint32_t words __attribute__((vector_size(sizeof(vec))));
    const vec magic = splat(0x1.8p23F);
    return (vec)(((words)mul_add(low, scale, magic) & 0xffff) | (words)mul_add(high, scale, magic)
                                                                    << 16);
}

// For lines that lie side by side in memory. Writes [half][pitch].
INLINE void pair_vectors(block b, int vecs, float *pairs, ptrdiff_t pitch, float *units) {
    vec squares[TILE_VECS] = {}, scales[TILE_VECS];
    for (int k = 0; k < b.depth; k++) {
        const float *values = b.data + offset_at(b.down, b.first + k);
        UNROLL
        for (ptrdiff_t j = 0; j < vecs; j++)
            squares[j] = mul_add(load(values + j * LANES), load(values + j * LANES), squares[j]);
    }
    UNROLL
    for (ptrdiff_t j = 0; j < vecs; j++) {
        store(units + j * LANES, unit_for(squares[j]));
        scales[j] = 1 / load(units + j * LANES);
    }
    static const float zeros[PANEL];
    for (int k = 0; k < b.half; k++, pairs += pitch) {
        const float *low = k < b.depth ? b.data + offset_at(b.down, b.first + k) : zeros;
        const float *high =
            k + b.half < b.depth ? b.data + offset_at(b.down, b.first + k + b.half) : zeros;
        UNROLL
        for (ptrdiff_t j = 0; j < vecs; j++)
            store(pairs + j * LANES,
                  pair(load(low + j * LANES), load(high + j * LANES), scales[j]));
    }
}

static void pair_abreast(block b, float *pairs, int pitch, float *units) {
    UNROLL
    for (int vecs = 1; vecs <= TILE_VECS; vecs++) {
        if (grd_ceil_div(b.count, LANES) == vecs) pair_vectors(b, vecs, pairs, pitch, units);
    }
}

// Where a line's vectors lie, and how full they are.
typedef struct {
    ptrdiff_t at[NARROW_DEPTH / LANES];
    int lanes[NARROW_DEPTH / LANES];
} vector_list;

INLINE vec vector_of(const float *line, const vector_list *list, int i, bool whole) {
    return whole ? load(line + list->at[i]) : load_first(line + list->at[i], list->lanes[i]);
}

INLINE void pair_lines(const float *const *lines, int count, const vector_list *list, int half,
                       bool whole, float *pairs, float *units) {
    float scales[MAX_ROWS];
    for (int i = 0; i < count; i++) {
        vec squares = splat(0);
        for (int k = 0; k < half; k++) {
            const vec low = vector_of(lines[i], list, k, whole),
                      high = vector_of(lines[i], list, k + half, whole);
            squares += mul_add(low, low, high * high);
        }
        units[i] = lane_sum(squares);
    }
    for (int i = 0; i < count; i += LANES) {
        store(units + i, unit_for(load_some(units + i, count - i)));
        store(scales + i, 1 / load(units + i));
    }
    for (int i = 0; i < count; i++) {
        const vec scale = splat(scales[i]);
        for (int k = 0; k < half; k++, pairs += LANES)
            store(pairs, pair(vector_of(lines[i], list, k, whole),
                              vector_of(lines[i], list, k + half, whole), scale));
    }
}

// For lines that each lie in whole vectors. Writes [count][half].
static void pair_lengthwise(block b, offsets starts, int first_line, float *pairs, float *units) {
    const float *lines[MAX_ROWS];
    for (int i = 0; i < b.count; i++) lines[i] = b.data + offset_at(starts, first_line + i);
    vector_list list = {};
    for (int k = 0; k < b.depth; k += LANES) {
        list.at[k / LANES] = offset_at(b.down, b.first + k);
        list.lanes[k / LANES] = grd_min(LANES, b.depth - k);
    }
    if (b.depth == 4 * LANES) // the commonest, and short enough for loops to cost
        pair_lines(lines, b.count, &list, 2, true, pairs, units);
    else if (b.depth == 2 * b.half)
        pair_lines(lines, b.count, &list, b.half / LANES, true, pairs, units);
    else
        pair_lines(lines, b.count, &list, b.half / LANES, false, pairs, units);
}

// Each block of the depth ends up as its pairs, followed by their units.
void narrow_panel(float *packed, int depth, int columns) {
    const int width = panel_width(columns);
    for (int first = 0; first < depth; first += NARROW_DEPTH) {
        const int rows = grd_min(NARROW_DEPTH, depth - first);
        float units[PANEL], *pairs = packed + (size_t)first * width;
        pair_abreast((block){packed, {.stride = width}, first, rows, rows / 2, columns}, pairs,
                     width, units);
        memcpy(pairs + (size_t)rows / 2 * width, units, sizeof(float) * width);
    }
}

static void multiply_block(const product *p, int first, int depth, int column, int columns) {
    alignas(64) float a[NARROW_DEPTH / 2 * MAX_ROWS], b[NARROW_DEPTH / 2 * MAX_COLUMNS],
        a_units[MAX_ROWS], b_units[MAX_COLUMNS];
    const bool abreast = !p->a_rows.table && p->a_rows.stride == 1;
    const int half = grd_round_up(grd_ceil_div(depth, 2), abreast ? 1 : LANES);
    for (int j = 0; !p->b_is_narrow && j < columns; j += PANEL) {
        const block panel = {p->b + (size_t)(column + j) * grd_max(p->b_depth, p->depth),
                             {.stride = panel_width(p->columns)},
                             first,
                             depth,
                             half,
                             grd_min(PANEL, columns - j)};
        pair_abreast(panel, b + (size_t)j * half, panel_width(columns), b_units + j);
    }
    product q = {.depth = half,
                 .columns = columns,
                 .a = a,
                 .a_rows.stride = abreast ? 1 : half,
                 .a_columns.stride = abreast ? MAX_ROWS : 1,
                 .b = b,
                 .accumulate = p->accumulate || first > 0,
                 .ahead = p->ahead,
                 .a_units = a_units,
                 .b_units = b_units};
    if (p->b_is_narrow) {
        q.b = p->b + (size_t)first * panel_width(columns);
        q.b_units = q.b + (size_t)half * panel_width(columns);
    }
    for (int row = 0; row < p->rows; row += MAX_ROWS) {
        q.rows = grd_min(MAX_ROWS, p->rows - row);
        q.c = p->c + column + (p->c_rows.table ? 0 : offset_at(p->c_rows, row));
        q.c_rows = (offsets){p->c_rows.table ? p->c_rows.table + row : NULL, p->c_rows.stride};
        const block rows = {abreast ? p->a + row : p->a, p->a_columns, first, depth, half, q.rows};
        if (abreast)
            pair_abreast(rows, a, MAX_ROWS, a_units);
        else
            pair_lengthwise(rows, p->a_rows, row, a, a_units);
        multiply_pairs(&q);
    }
}

void multiply_narrow(const product *p) {
    for (int column = 0; HAS_DOT && column < p->columns; column += MAX_COLUMNS)
        for (int first = 0; first < p->depth; first += NARROW_DEPTH)
            multiply_block(p, first, grd_min(NARROW_DEPTH, p->depth - first), column,
                           grd_min(MAX_COLUMNS, p->columns - column));
}
