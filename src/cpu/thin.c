// Convolution onto a few channels, which alone would leave most of a vector's lanes idle.
//
// A column of source pixels reaches x.size neighbouring target pixels. With the target's rows dense
// and padded, those are adjacent floats, so they share vectors: one product takes every column of
// the source to all that it reaches, and the results overlap as they add up.
#include "src/cpu/conv.h"

#include <string.h>

enum { STAGED, TARGET, PACKED, PAIRS, WEIGHT_SUMS };
enum { MAX_DEPTH = 256, BAND_PIXELS = 512, SHORTEST_BAND = 16 };

static int depth_of(const conv_layout *layout) {
    return layout->conv.y.size * layout->source.channels;
}
static int columns_of(const conv_layout *layout) {
    return layout->conv.x.size * layout->target.channels;
}
static int target_floats(const conv_layout *layout) { // of a padded row
    return (layout->source.width + layout->conv.x.size - 1) * layout->target.channels;
}

// The input gradient is a convolution too, with the filters turned round.
static int source_padding(const conv_layout *layout, grd_axis axis) {
    return layout->backward ? axis.size - 1 - axis.padding : axis.padding;
}

// Where the weights keep the element in a row and column of the product's filter matrix.
static size_t weight_index(const conv_layout *layout, int row, int column) {
    const grd_conv *conv = &layout->conv;
    const int source = row % layout->source.channels, target = column % layout->target.channels;
    const int tap =
        (row / layout->source.channels + 1) * conv->x.size - 1 - column / layout->target.channels;
    const size_t turned = conv->y.size * conv->x.size - 1 - tap;
    return layout->backward
               ? (turned * conv->in_channels + target) * conv->out_channels + source
               : ((size_t)tap * conv->in_channels + source) * conv->out_channels + target;
}

// Some rows of one image.
typedef struct {
    const conv_piece *piece;
    range rows;              // of the target
    int pairs;               //
    int32_t *from, *to;      // each source column's top, and the first target that it reaches
    int32_t down[MAX_DEPTH]; // the offset of each value in a column
    lookahead ahead[2];
} band;

static band band_for(const conv_piece *piece) {
    const conv_layout *layout = piece->layout;
    const extent source = layout->source;
    band b = {piece, {piece->rows.begin, 0}, .from = (int32_t *)piece->buffers[PAIRS]};
    b.to = b.from + (size_t)layout->band * source.width;
    for (int i = 0; i < depth_of(layout); i++)
        b.down[i] = i / source.channels * source.width * source.channels + i % source.channels;
    return b;
}

// Pairs that follow each other lie in different rows, so their sums do not wait for each other.
static void pair_up(band *b) {
    const conv_layout *layout = b->piece->layout;
    b->pairs = 0;
    for (int x = 0; x < layout->source.width; x++)
        for (int y = 0; y < b->rows.count; y++, b->pairs++) {
            b->from[b->pairs] = (y * layout->source.width + x) * layout->source.channels;
            b->to[b->pairs] = y * target_floats(layout) + x * layout->target.channels;
        }
}

// Stages the source for the piece's next rows, and clears their target. False past the last.
static bool next_band(band *b) {
    const conv_piece *piece = b->piece;
    const conv_layout *layout = piece->layout;
    const extent source = layout->source;
    const int row = end_of(b->rows), y = row % layout->image_rows, before = b->rows.count;
    b->rows = up_to(row, grd_min(layout->band, layout->image_rows - y), end_of(piece->rows));
    if (b->rows.count == 0) return false;
    if (b->rows.count != before) pair_up(b);

    const int top = y - source_padding(layout, layout->conv.y),
              height = b->rows.count + layout->conv.y.size - 1;
    const range inside = up_to(grd_max(top, 0), height + grd_min(top, 0), source.height);
    const size_t row_floats = (size_t)source.width * source.channels;
    float *staged = piece->buffers[STAGED];
    if (inside.count < height) memset(staged, 0, sizeof(float) * height * row_floats);
    const range rows = {row / layout->image_rows * source.height + inside.begin, inside.count};
    read_span(piece->source, row_span(rows, source, piece->sources),
              staged + (inside.begin - top) * row_floats, source.channels);
    memset(piece->buffers[TARGET], 0,
           sizeof(float) * ((size_t)b->rows.count * target_floats(layout) + LANES));
    return true;
}

// The pixels of one of the band's target rows, without their padding.
static float *target_row(const band *b, int y, grd_span *span) {
    const conv_layout *layout = b->piece->layout;
    const grd_axis x = layout->conv.x;
    *span = row_span((range){b->rows.begin + y, 1}, layout->target, b->piece->targets);
    return b->piece->buffers[TARGET] + (size_t)y * target_floats(layout) +
           (size_t)(x.size - 1 - source_padding(layout, x)) * layout->target.channels;
}

static void prepare_filters(const conv_piece *piece) {
    const int depth = depth_of(piece->layout), columns = columns_of(piece->layout);
    memset(piece->shared, 0, sizeof(float) * packed_floats(depth, columns));
    for (int row = 0; row < depth; row++)
        for (int column = 0; column < columns; column++)
            piece->shared[packed_at(depth, columns, row, column)] =
                piece->weights[weight_index(piece->layout, row, column)];
}

static void run_target(const conv_piece *piece) {
    const conv_layout *layout = piece->layout;
    for (band b = band_for(piece); next_band(&b);) {
        multiply(&(product){b.pairs, depth_of(layout), columns_of(layout),
                            .a = piece->buffers[STAGED], .a_rows.table = b.from,
                            .a_columns.table = b.down, .b = piece->shared,
                            .c = piece->buffers[TARGET], .c_rows.table = b.to, .accumulate = true,
                            .ahead = b.ahead});
        for (int y = 0; y < b.rows.count; y++) {
            grd_span span;
            const float *values = target_row(&b, y, &span);
            write_span(piece->sink, piece->part, span, values, layout->target.channels);
        }
    }
}

static void run_weight_grad(const conv_piece *piece) {
    const conv_layout *layout = piece->layout;
    const int depth = depth_of(layout), columns = columns_of(layout), pitch = odd_pitch(columns);
    float *sums = piece->buffers[WEIGHT_SUMS];
    for (band b = band_for(piece); next_band(&b);) {
        const bool first = b.rows.begin == piece->rows.begin;
        for (int y = 0; y < b.rows.count; y++) {
            grd_span span;
            float *grads = target_row(&b, y, &span);
            read_span(piece->partner, span, grads, span.channels);
            add_to_bias_grad(piece, piece->targets, grads, span.pixels, span.channels,
                             first && y == 0);
        }
        pack_rows(piece->buffers[PACKED], piece->buffers[TARGET], (offsets){.table = b.to}, b.pairs,
                  columns);
        multiply(&(product){depth, b.pairs, columns, .a = piece->buffers[STAGED],
                            .a_rows.table = b.down, .a_columns.table = b.from,
                            .b = piece->buffers[PACKED], .c = sums, .c_rows.stride = pitch,
                            .accumulate = !first, .ahead = b.ahead});
    }
    for (int row = 0; row < depth; row++)
        for (int column = 0; column < columns; column++)
            piece->weight_grad[weight_index(layout, row, column)] = sums[row * pitch + column];
}

bool thin_pays(const conv_layout *layout) {
    const grd_axis y = layout->conv.y, x = layout->conv.x;
    return y.stride == 1 && x.stride == 1 && y.padding < y.size && x.padding < x.size &&
           layout->target.channels <= LANES / 2 && depth_of(layout) <= MAX_DEPTH &&
           1.3 * grd_ceil_div(columns_of(layout), LANES) * layout->source.width <
               x.size * layout->target.width;
}

void thin_layout(conv_layout *layout) {
    const extent source = layout->source;
    const int height = layout->image_rows = layout->target.height;
    layout->band = even_block(height, grd_max(BAND_PIXELS / source.width, SHORTEST_BAND), 1);
    layout->source_block = source.channels;
    layout->target_block = layout->target.channels;
    layout->grad_parts = parts_for_16_pieces(layout);

    const int pairs = layout->band * source.width, columns = columns_of(layout);
    size_t *floats = layout->buffers;
    floats[STAGED] =
        (size_t)(layout->band + layout->conv.y.size - 1) * source.width * source.channels;
    floats[TARGET] = (size_t)layout->band * target_floats(layout) + LANES;
    floats[PAIRS] = (size_t)2 * pairs;
    if (layout->pass == GRD_WEIGHT_GRAD) {
        floats[PACKED] = packed_floats(pairs, columns);
        floats[WEIGHT_SUMS] = (size_t)depth_of(layout) * odd_pitch(columns);
        layout->run = run_weight_grad;
    } else {
        layout->shared_floats = packed_floats(depth_of(layout), columns);
        layout->prepare_filters = (preparation){prepare_filters, 1};
        layout->run = run_target;
    }
}
