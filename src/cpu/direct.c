// Direct convolution, for any window. A band's source rows are staged once; then each tap is one
// matrix product over the pairs of pixels that it joins, so no padding is ever multiplied.
//
// A tap of a few channels is too shallow a product. There the staged rows get their padding, and
// the whole window counts as one tap: a patch.
#include "src/cpu/conv.h"

#include <string.h>

enum { STAGED, TARGET, PACKED, PAIRS, WEIGHT_SUMS };
enum {
    MAX_DEPTH = 256, // of one product
    CHUNK = 128,     // its columns
    WIDEST = 2 * CHUNK,
    GRAD_BLOCK = 128, // input or output channels in one piece of a weight gradient
    PATCH_CHANNELS = 16,
};

// The staged source: [rows][width][pitch], where each image has `height` rows.
typedef struct {
    bool patches;
    int pad_y, pad_x, height, width;
    int depth, pitch; // channels at a time, and floats per pixel
    int taps;
} staging;

// A single tap's sums are small enough for larger blocks, which read their tensors less often.
static int grad_block(const conv_layout *layout) {
    return layout->conv.y.size * layout->conv.x.size == 1 ? MAX_DEPTH : GRAD_BLOCK;
}

static staging staging_for(const conv_layout *layout) {
    const grd_axis y = layout->conv.y, x = layout->conv.x;
    const extent source = layout->source;
    const int taps = y.size * x.size;
    if (!layout->backward && source.channels <= PATCH_CHANNELS &&
        taps * source.channels <= MAX_DEPTH && y.padding < y.size && x.padding < x.size)
        return (staging){true,
                         y.padding,
                         x.padding,
                         y.in + 2 * y.padding,
                         x.in + 2 * x.padding,
                         source.channels,
                         source.channels,
                         1};
    const int most = layout->pass == GRD_WEIGHT_GRAD ? grad_block(layout) : MAX_DEPTH;
    const int depth = even_block(source.channels, most, GRD_LINE);
    return (staging){false, 0, 0, source.height, source.width, depth, odd_pitch(depth), taps};
}

// Along one axis: the source position that `tap` joins to a target position, or -1.
static int joined(const conv_layout *layout, grd_axis axis, int target, int tap) {
    if (!layout->backward) {
        const int source = target * axis.stride - axis.padding + tap;
        return source >= 0 && source < axis.in ? source : -1;
    }
    const int start = target + axis.padding - tap, source = start / axis.stride;
    return start >= 0 && start % axis.stride == 0 && source < axis.out ? source : -1;
}

typedef struct {
    const conv_piece *piece;
    staging staging;
    range rows;          // of the target
    ptrdiff_t first_row; // of the staged source, counted through the batch
    int target_pitch;
    lookahead ahead[2];
    int32_t *from, *to;       // the pairs: offsets into the staged source, and into the target
    int32_t patch[MAX_DEPTH]; // the offset of each value in a patch
} band;

static band band_for(const conv_piece *piece) {
    const conv_layout *layout = piece->layout;
    band b = {piece, staging_for(layout), .target_pitch = odd_pitch(piece->targets.count)};
    b.from = (int32_t *)piece->buffers[PAIRS];
    b.to = b.from + (size_t)layout->band * layout->target.width;
    const int row = layout->conv.x.size * b.staging.pitch;
    for (int i = 0; b.staging.patches && i < layout->conv.y.size * row; i++)
        b.patch[i] = i / row * b.staging.width * b.staging.pitch + i % row;
    return b;
}

// The staged row that a target row's window begins in.
static ptrdiff_t window_top(const band *b, int row) {
    const conv_layout *layout = b->piece->layout;
    const grd_axis y = layout->conv.y;
    const int at = row % layout->image_rows;
    const int top = layout->backward ? (at + y.padding - y.size + 1) / y.stride
                                     : at * y.stride - y.padding + b->staging.pad_y;
    return (ptrdiff_t)(row / layout->image_rows) * b->staging.height +
           grd_clamp(top, 0, b->staging.height - 1);
}

// Source rows that follow each other, and the staged row of the first.
typedef struct {
    range rows;
    ptrdiff_t at;
} run_of_rows;

static void stage_run(const band *b, run_of_rows run, range channels) {
    const staging s = b->staging;
    const size_t pixel = (size_t)(run.at - b->first_row) * s.width + s.pad_x;
    if (run.rows.count > 0)
        read_span(b->piece->source, row_span(run.rows, b->piece->layout->source, channels),
                  b->piece->buffers[STAGED] + pixel * s.pitch, s.pitch);
}

// Reads the source rows that the band's windows touch, each once.
static void stage(band *b, range channels) {
    const conv_layout *layout = b->piece->layout;
    const staging s = b->staging;
    const int taps = layout->conv.y.size;
    b->first_row = window_top(b, b->rows.begin);
    if (s.pad_y || s.pad_x) {
        const size_t rows = window_top(b, end_of(b->rows) - 1) - b->first_row + taps;
        memset(b->piece->buffers[STAGED], 0, sizeof(float) * rows * s.width * s.pitch);
    }
    run_of_rows run = {.at = b->first_row};
    for (int row = b->rows.begin; row < end_of(b->rows); row++)
        for (int i = 0, image = row / layout->image_rows; i < taps; i++) {
            const int tap = layout->backward ? taps - 1 - i : i; // downwards
            const int y = joined(layout, layout->conv.y, row % layout->image_rows, tap);
            const ptrdiff_t at = (ptrdiff_t)image * s.height + s.pad_y + y,
                            next = run.at + run.rows.count;
            if (y < 0 || at < next) continue;
            if (at > next || s.pad_x || run.rows.count == 0) {
                stage_run(b, run, channels);
                run = (run_of_rows){{image * layout->source.height + y, 0}, at};
            }
            run.rows.count++;
        }
    stage_run(b, run, channels);
}

// The target columns that a tap joins to the source: they are evenly spaced on both sides.
typedef struct {
    int count, source, source_step, target, target_step;
} column_pairs;

static column_pairs pair_columns(const band *b, int tap) {
    const conv_layout *layout = b->piece->layout;
    const grd_axis x = layout->conv.x;
    if (b->staging.patches) return (column_pairs){x.out, 0, x.stride, 0, 1};
    const int shift = tap - x.padding, last_in = x.in - 1 - shift;
    const int out = shift < 0 ? grd_ceil_div(-shift, x.stride) : 0, in = out * x.stride + shift;
    const int count = last_in < 0 ? 0 : grd_min(last_in / x.stride + 1, x.out) - out;
    return layout->backward ? (column_pairs){count, out, 1, in, x.stride}
                            : (column_pairs){count, in, x.stride, out, 1};
}

// Lists the tap's pairs, and counts them.
static int pair_up(const band *b, int tap) {
    const conv_layout *layout = b->piece->layout;
    const staging s = b->staging;
    const column_pairs x = pair_columns(b, tap % layout->conv.x.size);
    const int tap_y = tap / layout->conv.x.size, pitch = b->target_pitch;
    int count = 0, at = b->rows.begin % layout->image_rows;
    int top = (int)((ptrdiff_t)(b->rows.begin / layout->image_rows) * s.height - b->first_row);
    for (int row = 0; row < b->rows.count; row++) {
        const int y =
            s.patches ? at * layout->conv.y.stride : joined(layout, layout->conv.y, at, tap_y);
        const int from = (top + y) * s.width + x.source, to = row * layout->target.width + x.target;
        for (int i = 0; y >= 0 && i < x.count; i++, count++) {
            b->from[count] = (from + i * x.source_step) * s.pitch;
            b->to[count] = (to + i * x.target_step) * pitch;
        }
        if (++at < layout->image_rows) continue;
        at = 0;
        top += s.height;
    }
    return count;
}

static grd_span target_span(const band *b) {
    return row_span(b->rows, b->piece->layout->target, b->piece->targets);
}

// The values that one tap takes from each source pixel: their range among the filters' rows, and
// their offsets in the staged source.
static range tap_values(const band *b, range channels, offsets *where) {
    const grd_conv *conv = &b->piece->layout->conv;
    *where = b->staging.patches ? (offsets){.table = b->patch} : (offsets){.stride = 1};
    if (b->staging.patches) channels.count *= conv->y.size * conv->x.size;
    return channels;
}

// The band's own sink, or the next band's partner; and about the next band's source.
static void look_ahead(band *b) {
    const conv_piece *piece = b->piece;
    const conv_layout *layout = piece->layout;
    const grd_conv *conv = &layout->conv;
    const range next = up_to(end_of(b->rows), layout->band, conv->batch * layout->image_rows);
    forget(&b->ahead[0]);
    forget(&b->ahead[1]);
    if (layout->pass == GRD_WEIGHT_GRAD)
        expect_read(b->ahead, piece->partner, row_span(next, layout->target, piece->targets));
    else
        expect_write(b->ahead, piece->sink, target_span(b));
    const double scale = (double)layout->source.height / layout->image_rows;
    const range sources = {(int)(next.begin * scale), (int)(next.count * scale)};
    if (layout->backward || conv->y.size >= conv->y.stride) // else most of it is skipped
        expect_read(b->ahead, piece->source, row_span(sources, layout->source, piece->sources));
    const double outputs = (double)b->rows.count / layout->image_rows * conv->y.out * conv->x.out;
    spread_over(b->ahead, 0.8 * outputs * conv->y.size * conv->x.size * piece->sources.count *
                              piece->targets.count);
}

// Large filters come from memory. Products run through the chunks, the taps and the source
// channels.
static void expect_next_filters(band *b, int tap, range channels, range chunk, const product *now) {
    const conv_piece *piece = b->piece;
    forget(&b->ahead[1]);
    if (b->staging.patches ||
        (size_t)piece->sources.count * piece->targets.count < (size_t)CHUNK * CHUNK)
        return;
    int first = end_of(chunk);
    if (first == end_of(piece->targets)) {
        first = piece->targets.begin;
        tap = (tap + 1) % b->staging.taps;
        if (tap == 0) channels = up_to(end_of(channels), b->staging.depth, piece->sources.count);
    }
    expect_filters(&b->ahead[1], piece, (range){tap, 1}, channels,
                   up_to(first, CHUNK, end_of(piece->targets)));
    spread_over(&b->ahead[1], (double)now->rows * now->depth * now->columns);
}

static void add_tap(band *b, int tap, range channels, bool accumulate) {
    const conv_piece *piece = b->piece;
    product p = {.rows = pair_up(b, tap),
                 .a = piece->buffers[STAGED],
                 .a_rows.table = b->from,
                 .b = piece->buffers[PACKED],
                 .c_rows.table = b->to,
                 .accumulate = accumulate,
                 .ahead = b->ahead,
                 .narrow = piece->layout->narrow && !b->staging.patches};
    const range values = tap_values(b, channels, &p.a_columns);
    for (int c = 0; p.rows > 0 && c < piece->targets.count; c += CHUNK) {
        const range chunk = up_to(piece->targets.begin + c, CHUNK, end_of(piece->targets));
        pack_filters(piece, tap, values, chunk, piece->buffers[PACKED]);
        p.depth = values.count;
        p.columns = chunk.count;
        expect_next_filters(b, tap, channels, chunk, &p);
        p.c = piece->buffers[TARGET] + c;
        multiply(&p);
    }
}

static void run_target(const conv_piece *piece) {
    const conv_layout *layout = piece->layout;
    band b = band_for(piece);
    const int channels = layout->source.channels;
    // Whether the first product reaches every target pixel.
    const grd_conv *conv = &layout->conv;
    const bool covered =
        b.staging.patches || (conv->x.padding == 0 &&
                              (!layout->backward || (b.staging.taps == 1 && conv->x.stride == 1)));
    for (int row = piece->rows.begin; row < end_of(piece->rows); row += layout->band) {
        b.rows = up_to(row, layout->band, end_of(piece->rows));
        const grd_span span = target_span(&b);
        look_ahead(&b);
        if (!covered)
            memset(piece->buffers[TARGET], 0, sizeof(float) * span.pixels * b.target_pitch);
        for (int c = 0; c < channels; c += b.staging.depth) {
            const range block = up_to(c, b.staging.depth, channels);
            stage(&b, block);
            for (int tap = 0; tap < b.staging.taps; tap++)
                add_tap(&b, tap, block, !covered || c > 0 || tap > 0);
        }
        write_span(piece->sink, piece->part, span, piece->buffers[TARGET], b.target_pitch);
    }
}

static void run_weight_grad(const conv_piece *piece) {
    const conv_layout *layout = piece->layout;
    band b = band_for(piece);
    product p = {.columns = piece->targets.count,
                 .a = piece->buffers[STAGED],
                 .a_columns.table = b.from,
                 .b = piece->buffers[PACKED],

                 .ahead = b.ahead,
                 .narrow = layout->narrow && !b.staging.patches};
    const range values = tap_values(&b, piece->sources, &p.a_rows);
    float *grads = piece->buffers[TARGET], *sums = piece->buffers[WEIGHT_SUMS];
    // Sums that are stored once, in whole vectors, go straight to their place.
    const bool in_place = piece->rows.count <= layout->band && p.columns % LANES == 0;
    p.rows = values.count;
    p.c_rows.stride = in_place ? layout->conv.out_channels : b.target_pitch;
    const size_t tap_floats = (size_t)values.count * b.target_pitch;

    for (int row = piece->rows.begin; row < end_of(piece->rows); row += layout->band) {
        b.rows = up_to(row, layout->band, end_of(piece->rows));
        stage(&b, piece->sources);
        read_span(piece->partner, target_span(&b), grads, b.target_pitch);
        add_to_bias_grad(piece, piece->targets, grads, target_span(&b).pixels, b.target_pitch,
                         row == piece->rows.begin);
        look_ahead(&b);
        for (int tap = 0; tap < b.staging.taps; tap++) {
            p.depth = pair_up(&b, tap);
            p.c = in_place ? weight_grad_at(piece, tap, values.begin, piece->targets.begin)
                           : sums + tap * tap_floats;
            p.accumulate = row > piece->rows.begin;
            pack_rows(piece->buffers[PACKED], grads, (offsets){.table = b.to}, p.depth, p.columns);
            multiply(&p);
        }
    }
    for (int tap = 0; !in_place && tap < b.staging.taps; tap++)
        for (int i = 0; i < values.count; i++)
            memcpy(weight_grad_at(piece, tap, values.begin + i, piece->targets.begin),
                   sums + tap * tap_floats + (size_t)i * b.target_pitch,
                   sizeof(float) * piece->targets.count);
}

void direct_layout(conv_layout *layout) {
    const grd_conv *conv = &layout->conv;
    const staging s = staging_for(layout);
    const bool weight_grad = layout->pass == GRD_WEIGHT_GRAD;
    // Each band packs all the filters again, so large ones want long bands.
    const bool large = (size_t)conv->in_channels * conv->out_channels >= (size_t)128 * 256;
    const int wanted = large && !weight_grad ? 512 : 192;
    layout->image_rows = layout->target.height;
    layout->band =
        band_rows(conv->max_batch * layout->image_rows, grd_ceil_div(wanted, layout->target.width));
    layout->source_block = weight_grad ? s.depth : layout->source.channels;
    layout->target_block =
        weight_grad ? even_block(layout->target.channels, grad_block(layout), SLICE) : WIDEST;
    layout->grad_parts = grd_min(parts_for_16_pieces(layout),
                                 conv->max_batch * layout->image_rows / layout->band / 2);
    layout->run = weight_grad ? run_weight_grad : run_target;

    const size_t pixels = (size_t)layout->band * layout->target.width;
    const size_t pitch = odd_pitch(grd_min(layout->target.channels, layout->target_block));
    const size_t images = grd_min(conv->max_batch, (layout->band - 1) / layout->image_rows + 2);
    const size_t reach = (size_t)layout->band * conv->y.stride +
                         images * (conv->y.size + conv->y.stride + 2 * conv->y.padding);
    const size_t rows = reach < images * s.height ? reach : images * s.height;
    layout->buffers[STAGED] = rows * s.width * s.pitch;
    layout->buffers[TARGET] = pixels * pitch;
    layout->buffers[PACKED] =
        weight_grad ? packed_floats((int)pixels, layout->target_block) : (size_t)MAX_DEPTH * CHUNK;
    layout->buffers[PAIRS] = 2 * pixels;
    if (weight_grad) layout->buffers[WEIGHT_SUMS] = pitch * s.depth * conv->y.size * conv->x.size;
}
