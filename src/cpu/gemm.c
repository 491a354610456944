#include "src/cpu/gemm.h"

// Has the compiler read fields again later, rather than hold them in registers that a loop needs.
#define FORGET_FIELDS() __asm__ volatile("" ::: "memory")

enum {
    THIN_ROWS = 8,                     // of a strip, where the columns leave registers to spare
    STRETCH = PANEL < 16 ? PANEL : 16, // steps of depth between fetches
    ROW_BLOCK = 96,                    // rows of a that stay in cache while the panels of b go by
    MOST_VECS = 4,
};

// The sums that a kernel keeps in registers. All of it is known to the compiler.
typedef struct {
    int rows, vecs;
    bool paired;
    int row_stride; // of a; 0 for any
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

INLINE void micro_kernel(const product *p, int first, int column, tile t) {
    vec sums[THIN_ROWS][TILE_VECS];
    const float *a[THIN_ROWS];
    UNROLL
    for (int i = 0; i < t.rows; i++) {
        a[i] = i && t.row_stride ? a[0] : p->a + offset_at(p->a_rows, first + i);
        UNROLL
        for (int j = 0; j < t.vecs; j++) sums[i][j] = splat(0);
    }
    const float *b = p->b + (size_t)column * grd_max(p->b_depth, p->depth);
    for (int k = 0; k < p->depth; k += STRETCH) {
        int steps = grd_min(STRETCH, p->depth - k);
        UNROLL
        for (int i = 0; i < 2; i++)
            fetch_ahead(&p->ahead[i], (steps * t.rows * t.vecs) << t.paired);
        FORGET_FIELDS();
        const ptrdiff_t width = t.vecs == TILE_VECS ? PANEL : panel_width(p->columns);
        if (!t.row_stride && !t.paired && p->a_columns.table && !p->a_columns.stride) {
            const int32_t *at = p->a_columns.table + k, *const end = at + steps;
            do add_outer_product(sums, a, *at, b, t);
            while (b += width, ++at < end);
        } else {
            const ptrdiff_t stride = t.row_stride > 1 ? 1 : p->a_columns.stride;
            ptrdiff_t at = offset_at(p->a_columns, k);
            do add_outer_product(sums, a, at, b, t);
            while (b += width, at += stride, --steps);
        }
        FORGET_FIELDS();
    }

    const bool accumulate = p->accumulate;
    UNROLL
    for (int i = 0; i < t.rows; i++) {
        float *c = p->c + offset_at(p->c_rows, first + i) + column;
        UNROLL
        for (ptrdiff_t j = 0; j < t.vecs; j++) {
            vec sum = sums[i][j];
            if (t.paired)
                sum = __builtin_convertvector((vec_mask)sum, vec) * p->a_units[first + i] *
                      load(p->b_units + column + j * LANES);
            store(c + j * LANES, accumulate ? sum + load(c + j * LANES) : sum);
        }
    }
}

// One panel of b, and the strips of a from `first` to `end`.
typedef void kernel(const product *p, int first, int end, int column);

// Each tile gets a function of its own, and with it the registers.
#define KERNEL(name, rows, vecs, paired, row_stride)                                               \
    static void name(const product *p, int first, int end, int column) {                           \
        for (; (vecs) <= TILE_VECS && (paired) <= HAS_DOT && first < end; first += (rows))         \
            micro_kernel(p, first, column,                                                         \
                         (tile){rows, grd_min(vecs, TILE_VECS), paired, row_stride});              \
    }

// A family: [paired][vecs - 1].
typedef kernel *const family[2][MOST_VECS];

// clang-format off
#define KERNELS(name, rows, vecs, stride) \
    KERNEL(name##_floats, rows, vecs, false, stride) KERNEL(name##_pairs, rows, vecs, true, stride)
#define FAMILY(name, rows, stride) \
    KERNELS(name##_1, rows, 1, stride) KERNELS(name##_2, rows, 2, stride) \
    KERNELS(name##_3, rows, 3, stride) KERNELS(name##_4, rows, 4, stride) \
    static family name = {{name##_1_floats, name##_2_floats, name##_3_floats, name##_4_floats}, \
                          {name##_1_pairs, name##_2_pairs, name##_3_pairs, name##_4_pairs}}
#define THIN_FAMILY(name, stride) \
    KERNELS(name##_1, THIN_ROWS, 1, stride) KERNELS(name##_2, THIN_ROWS, 2, stride) \
    static family name = {{name##_1_floats, name##_2_floats}, {name##_1_pairs, name##_2_pairs}}
// clang-format on

FAMILY(rows_1, 1, 0);
FAMILY(rows_2, 2, 0);
FAMILY(rows_3, 3, 0);
FAMILY(rows_4, 4, 0);
FAMILY(rows_5, 5, 0);
FAMILY(rows_6, 6, 0);
static family *const by_rows[TILE_ROWS] = {&rows_1, &rows_2, &rows_3, &rows_4, &rows_5, &rows_6};

// Knowing the distance between a's rows frees the registers of their pointers. Unless the rows are
// adjacent, the columns must be.
FAMILY(adjacent, TILE_ROWS, 1);
FAMILY(panel_apart, TILE_ROWS, PANEL);
THIN_FAMILY(thin_adjacent, 1);
THIN_FAMILY(thin_quarter_apart, PANEL / 4);
THIN_FAMILY(thin_half_apart, PANEL / 2);

typedef struct {
    family *kernels;
    int rows;
} strips;

static strips best_strips(const product *p) {
    const bool regular = !p->a_rows.table && p->a_columns.stride, thin = p->columns <= PANEL / 2;
    const int stride =
        regular && (p->a_rows.stride == 1 || p->a_columns.stride == 1) ? p->a_rows.stride : 0;
    if (stride == 1)
        return thin ? (strips){&thin_adjacent, THIN_ROWS} : (strips){&adjacent, TILE_ROWS};
    if (thin && stride == PANEL / 4) return (strips){&thin_quarter_apart, THIN_ROWS};
    if (thin && stride == PANEL / 2) return (strips){&thin_half_apart, THIN_ROWS};
    return (strips){stride == PANEL ? &panel_apart : by_rows[TILE_ROWS - 1], TILE_ROWS};
}

static void multiply_panel(const product *p, bool paired, int first, int end, int column) {
    const int vecs = grd_ceil_div(grd_min(p->columns - column, PANEL), LANES);
    const strips best = best_strips(p);
    // A strip of under 3 rows cannot keep the multipliers busy, so it shares with the one before.
    int left = best.rows == THIN_ROWS ? (end - first) % THIN_ROWS : (end - first) % TILE_ROWS;
    if (left > 0 && left < 3 && end - first > left) left += best.rows;
    if (end - left > first) (*best.kernels)[paired][vecs - 1](p, first, end - left, column);
    for (int rows = 0; left > 0; left -= rows) {
        rows = left > TILE_ROWS ? left / 2 : left;
        (*by_rows[rows - 1])[paired][vecs - 1](p, end - left, end - left + rows, column);
    }
}

static void multiply_as(const product *p, bool paired) {
    for (int first = 0; first < p->rows; first += ROW_BLOCK)
        for (int column = 0; column < p->columns; column += PANEL)
            multiply_panel(p, paired, first, grd_min(first + ROW_BLOCK, p->rows), column);
}

void multiply_pairs(const product *p) { multiply_as(p, true); }

void multiply(const product *p) {
    if (p->narrow && p->depth > 0)
        multiply_narrow(p);
    else
        multiply_as(p, false);
}
