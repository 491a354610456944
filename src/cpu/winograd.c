// Winograd convolution's products, and how its work is cut up. See winograd.h.
#include "src/cpu/winograd.h"

enum { FEW_TILES = 160 }; // up to here, a band of a wide layer takes them all

// Shared memory holds the filters' points, if they are prepared, and then the source's.
static size_t shared_filters(const conv_layout *layout, int channels) {
    return layout->prepare_targets ? POINTS * filter_plane(layout) * grd_ceil_div(channels, CHUNK)
                                   : 0;
}

static size_t shared_sources(const conv_layout *layout, int rows) {
    const size_t bands = layout->prepare_sources ? grd_ceil_div(rows, layout->band) : 0;
    return shared_filters(layout, layout->target.channels) + POINTS * source_plane(layout) * bands;
}

static void prepare_filters(const conv_piece *piece) {
    transform_filters(piece, piece->targets,
                      piece->shared + shared_filters(piece->layout, piece->targets.begin));
}

static void prepare_sources(const conv_piece *piece) {
    const conv_layout *layout = piece->layout;
    for (int row = piece->rows.begin; row < end_of(piece->rows); row += layout->band)
        transform_sources(piece, up_to(row, layout->band, end_of(piece->rows)),
                          piece->shared + shared_sources(layout, row));
}

typedef struct {
    const conv_piece *piece;
    range rows;
    int tiles;
    const float *sources; // as points
    lookahead ahead[2];
} band;

#include <stdlib.h>
static int knob(const char *name, int value) {
    const char *text = getenv(name);
    return text ? atoi(text) : value;
}

// The planes of small matrices stay in the core's own caches.
static void expect_next_plane(lookahead *ahead, const float *matrix, size_t plane) {
    if (plane >= 4000) expect(ahead, matrix, plane, plane);
}

static void multiply_points(product p, size_t a_plane, size_t b_plane, size_t c_plane) {
    lookahead *next = &p.ahead[1];
    for (int point = 0; point < POINTS; point++, p.a += a_plane, p.b += b_plane, p.c += c_plane) {
        forget(next);
        if (point + 1 < POINTS) {
            expect_next_plane(next, p.b, b_plane);
            expect_next_plane(next, p.a, a_plane);
            expect_next_plane(next, p.c, c_plane);
            if (next->count) spread_over(next, (double)p.rows * p.depth * p.columns);
        }
        multiply(&p);
    }
}

static void add_targets(band *b, range chunk) {
    const conv_piece *piece = b->piece;
    const conv_layout *layout = piece->layout;
    const int depth = layout->source.channels;
    const float *filters = piece->buffers[FILTER_POINTS];
    if (layout->prepare_targets)
        filters = piece->shared + shared_filters(layout, chunk.begin);
    else
        transform_filters(piece, chunk, piece->buffers[FILTER_POINTS]);
    const int32_t *table = depth > PANEL ? (const int32_t *)piece->buffers[SOURCE_TABLE] : NULL;
    multiply_points((product){b->tiles, depth, chunk.count, .a = b->sources,
                              .a_rows.stride = panel_width(depth), .a_columns = {table, 1},
                              .b = filters, .c = piece->buffers[TARGET_POINTS],
                              .c_rows.stride = chunk_pitch(layout), .ahead = b->ahead},
                    source_plane(layout), filter_plane(layout), target_plane(layout));
    write_targets(piece, b->rows, chunk);
}

static void add_weight_grad(band *b, range chunk) {
    const conv_piece *piece = b->piece;
    const conv_layout *layout = piece->layout;
    const int outs = layout->source.channels,
              chunks_before = (chunk.begin - piece->targets.begin) / CHUNK;
    float *sums = piece->buffers[GRAD_POINTS] + POINTS * grad_plane(layout) * chunks_before;
    transform_partner(piece, b->rows, chunk);
    multiply_points((product){chunk.count, b->tiles, outs, .a = piece->buffers[TARGET_POINTS],
                              .a_rows.stride = 1, .a_columns.stride = chunk_pitch(layout),
                              .b = b->sources, .b_depth = tile_room(layout), .c = sums,
                              .c_rows.stride = whole_vectors(outs),
                              .accumulate = b->rows.begin > piece->rows.begin, .ahead = b->ahead},
                    target_plane(layout), source_plane(layout), grad_plane(layout));
    if (end_of(b->rows) == end_of(piece->rows)) write_weight_grad(piece, chunk, sums);
}

// The image rows that rows of tiles begin with, less the first `seen` of each.
static range rows_under(const conv_layout *layout, range rows, int height, int seen) {
    int y[2];
    for (int i = 0; i < 2; i++) {
        const int row =
                      grd_min(rows.begin + i * rows.count, layout->conv.batch * layout->image_rows),
                  top = row % layout->image_rows * TILE;
        y[i] = row / layout->image_rows * height + (top ? grd_min(top + seen, height) : 0);
    }
    return (range){y[0], y[1] - y[0]};
}

// This band's targets, then the next band's sources.
static void look_ahead(band *b) {
    const conv_piece *piece = b->piece;
    const conv_layout *layout = piece->layout;
    const grd_span targets = row_span(rows_under(layout, b->rows, layout->target.height, 0),
                                      layout->target, piece->targets);
    const range next =
        rows_under(layout, (range){end_of(b->rows), layout->band}, layout->source.height, 1);
    forget(b->ahead);
    if (layout->pass != GRD_WEIGHT_GRAD) expect_write(b->ahead, piece->sink, targets);
    if (layout->pass & GRD_WEIGHT_GRAD) expect_read(b->ahead, piece->partner, targets);
    if (!layout->prepare_sources)
        expect_read(b->ahead, piece->source, row_span(next, layout->source, piece->sources));
    const int products = layout->pass == GRD_BOTH_GRADS ? 2 : 1;
    spread_over(b->ahead,
                (double)products * POINTS * b->tiles * piece->sources.count * piece->targets.count);
}

static void run(const conv_piece *piece) {
    const conv_layout *layout = piece->layout;
    const int channels = layout->source.channels;
    int32_t *table = (int32_t *)piece->buffers[SOURCE_TABLE];
    for (int c = 0; c < channels; c++)
        table[c] = (int32_t)packed_at(tile_room(layout), channels, 0, c);

    band b = {piece, .sources = piece->buffers[SOURCE_POINTS]};
    for (int row = piece->rows.begin; row < end_of(piece->rows); row += layout->band) {
        b.rows = up_to(row, layout->band, end_of(piece->rows));
        b.tiles = b.rows.count * tiles_across(layout);
        if (layout->prepare_sources)
            b.sources = piece->shared + shared_sources(layout, row);
        else
            transform_sources(piece, b.rows, piece->buffers[SOURCE_POINTS]);
        look_ahead(&b);
        for (int c = piece->targets.begin; c < end_of(piece->targets); c += CHUNK) {
            const range chunk = up_to(c, CHUNK, end_of(piece->targets));
            if (layout->pass != GRD_WEIGHT_GRAD) add_targets(&b, chunk);
            if (layout->pass & GRD_WEIGHT_GRAD) add_weight_grad(&b, chunk);
        }
    }
}

// The taps that meet the image, summed over one axis of the output.
static int useful_taps(grd_axis axis) {
    return axis.out * FILTER - axis.padding * (axis.padding + 1);
}

// The batch has no say, so that a sample's result never depends on its batch.
bool winograd_pays(const grd_conv *conv) {
    const grd_axis y = conv->y, x = conv->x;
    if (y.size != FILTER || x.size != FILTER || y.stride != 1 || x.stride != 1 ||
        y.padding >= FILTER || x.padding >= FILTER ||
        grd_min(conv->in_channels, conv->out_channels) < 8)
        return false;
    const double transforms = 1.3; // their cost, as a factor on the products
    return transforms * POINTS * tiles_in(y.out) * tiles_in(x.out) <
           useful_taps(y) * useful_taps(x);
}

void winograd_layout(conv_layout *layout) {
    const bool weight_grad = layout->pass & GRD_WEIGHT_GRAD;
    const int across = tiles_across(layout), sources = layout->source.channels,
              targets = layout->target.channels;
    layout->image_rows = tiles_in(layout->target.height);
    const int rows = layout->conv.max_batch * layout->image_rows;

    // Thin layers keep a band in the second-level cache. Wide ones cannot, and want long bands to
    // pay for each trip through their filters.
    const double filters = (double)sources * targets;
    const bool wide = filters > knob("WIDE", 128 * 128), few = wide && rows <= FEW_TILES / across;
    const int tiles = few ? FEW_TILES
                          : knob("TILES", wide && weight_grad    ? 128
                                          : filters >= 128 * 128 ? 48
                                                                 : 24);
    layout->band = even_block(rows, grd_ceil_div(tiles, across), 1);
    layout->source_block = sources;
    layout->target_block = weight_grad && wide ? CHUNK : targets;
    layout->grad_parts = knob("PARTS", grd_min(parts_for_16_pieces(layout), rows * across / 64));
    layout->run = run;
    if (!few && layout->pass != GRD_WEIGHT_GRAD) layout->prepare_targets = prepare_filters;
    if (few || (wide && weight_grad)) layout->prepare_sources = prepare_sources;
    layout->shared_floats = shared_sources(layout, rows);

    size_t *floats = layout->buffers;
    floats[SOURCE_ROWS] = (size_t)SPAN * (across * TILE + SPAN - TILE) * odd_pitch(sources);
    floats[TARGET_ROWS] = (size_t)TILE * across * TILE * chunk_pitch(layout);
    floats[SOURCE_POINTS] = layout->prepare_sources ? 0 : POINTS * source_plane(layout);
    floats[SOURCE_TABLE] = sources;
    floats[TARGET_POINTS] = POINTS * target_plane(layout);
    floats[FILTER_POINTS] = layout->prepare_targets ? 0 : POINTS * filter_plane(layout);
    floats[FILTER_TAPS] = plane_of((size_t)TAP_DEPTH * CHUNK) * FILTER * FILTER;
    floats[GRAD_POINTS] =
        weight_grad ? POINTS * grad_plane(layout) * grd_ceil_div(layout->target_block, CHUNK) : 0;
}
