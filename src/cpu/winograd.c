// Winograd convolution's products, and how its work is cut up. See winograd.h.
#include "src/cpu/tiling.h"

#include <math.h>

enum {
    FEW_TILES = 160,      // up to here, a band of a wide layer takes them all
    CACHED_FLOATS = 4000, // planes up to this size stay in the core's own caches
};

// Shared memory holds the filters' points, if they are prepared, and then the source's.
static size_t shared_filters(const conv_layout *layout, int channels) {
    return layout->prepare_filters.work
               ? points_of(layout) * filter_plane(layout) * grd_ceil_div(channels, CHUNK)
               : 0;
}

static size_t shared_sources(const conv_layout *layout, int rows) {
    const size_t bands = layout->prepare_sources ? grd_ceil_div(rows, layout->band) : 0;
    return shared_filters(layout, layout->target.channels) +
           points_of(layout) * source_plane(layout) * bands;
}

// A part is a block of source channels, by a chunk.
static void prepare_filters(const conv_piece *piece) {
    const conv_layout *layout = piece->layout;
    const int sources = layout->source.channels, blocks = grd_ceil_div(sources, TAP_DEPTH);
    const range chunk = up_to(piece->part / blocks * CHUNK, CHUNK, layout->target.channels);
    transform_filters(piece, (range){0, sources},
                      up_to(piece->part % blocks * TAP_DEPTH, TAP_DEPTH, sources), chunk,
                      piece->shared + shared_filters(layout, chunk.begin));
}

// A part is a point of a chunk.
static void round_filters(const conv_piece *piece) {
    const conv_layout *layout = piece->layout;
    const int first = piece->part / points_of(layout) * CHUNK;
    narrow_panel(piece->shared + filter_plane(layout) * piece->part, layout->source.channels,
                 up_to(first, CHUNK, layout->target.channels).count);
}

static void prepare_sources(const conv_piece *piece) {
    const conv_layout *layout = piece->layout;
    for (int row = piece->rows.begin; row < end_of(piece->rows); row++)
        transform_sources(piece, (range){row, 1},
                          piece->shared + shared_sources(layout, row - row % layout->band));
}

typedef struct {
    const conv_piece *piece;
    range rows;
    int tiles;
    const float *sources; // as points
    lookahead ahead[2];
} band;

// From one point's matrices to the next's, and how much of a's and b's is used.
typedef struct {
    size_t a, a_floats, b, b_floats, c;
} planes;

static void expect_matrix(lookahead *ahead, const float *matrix, size_t floats) {
    if (floats > CACHED_FLOATS) expect(ahead, (region){matrix, floats, 0, 1});
}

// The tiles are the product's rows, or in a weight gradient its depth.
static product for_tiles(product p, range tiles, bool in_depth) {
    if (in_depth) {
        p.depth = tiles.count;
        p.a += (size_t)tiles.begin * p.a_columns.stride;
        p.b += (size_t)tiles.begin * panel_width(p.columns);
    } else {
        p.rows = tiles.count;
        p.a += (size_t)tiles.begin * p.a_rows.stride;
        p.c += (size_t)tiles.begin * p.c_rows.stride;
    }
    return p;
}

static void multiply_points(band *b, product p, planes step, bool tiles_in_depth) {
    const conv_layout *layout = b->piece->layout;
    const int side = scheme_of(layout)->points, points = side * side;
    const tiling tiles = tiling_at(layout, b->rows.begin);
    lookahead *next = &b->ahead[1];
    p.ahead = b->ahead;
    p.narrow = layout->narrow;
    for (int point = 0; point < points; point++, p.a += step.a, p.b += step.b, p.c += step.c) {
        const product q =
            for_tiles(p, tiles_for(tiles, point / side == side - 1, point % side == side - 1),
                      tiles_in_depth);
        if (q.rows == 0 || (q.depth == 0 && q.accumulate)) continue;
        forget(next);
        if (point + 1 < points) {
            expect_matrix(next, p.b + step.b, step.b_floats);
            expect_matrix(next, p.a + step.a, step.a_floats);
            expect_matrix(next, p.c + step.c, step.c);
            if (next->count) spread_over(next, (double)q.rows * q.depth * q.columns);
        }
        multiply(&q);
    }
}

static void add_targets(band *b, range chunk) {
    const conv_piece *piece = b->piece;
    const conv_layout *layout = piece->layout;
    const int channels = layout->source.channels, depth = filter_depth(layout);
    const int room = tile_room(layout);
    const bool narrow = layout->round_filters.work;
    const int32_t *table = depth > PANEL ? (const int32_t *)piece->buffers[SOURCE_TABLE] : NULL;
    float *filters = layout->prepare_filters.work
                         ? piece->shared + shared_filters(layout, chunk.begin)
                         : piece->buffers[FILTER_POINTS];
    for (int first = 0; first < channels; first += depth) {
        const range sources = up_to(first, depth, channels);
        for (int c = first; !layout->prepare_filters.work && c < end_of(sources); c += TAP_DEPTH)
            transform_filters(piece, sources, up_to(c, TAP_DEPTH, end_of(sources)), chunk, filters);
        const product p = {.rows = b->tiles,
                           .depth = sources.count,
                           .columns = chunk.count,
                           .a = b->sources + packed_at(room, channels, 0, first),
                           .a_rows.stride = panel_width(channels),
                           .a_columns = {table, 1},
                           .b = filters,
                           .b_is_narrow = narrow,
                           .c = piece->buffers[TARGET_POINTS],
                           .c_rows.stride = chunk_pitch(layout),
                           .accumulate = first > 0};
        const planes step = {.a = source_plane(layout),
                             .a_floats = packed_floats(room, sources.count),
                             .b = filter_plane(layout),
                             .b_floats =
                                 filter_plane(layout) / (narrow && depth <= NARROW_DEPTH ? 2 : 1),
                             .c = target_plane(layout)};
        multiply_points(b, p, step, false);
    }
    write_targets(piece, b->rows, chunk);
}

// With one band to a piece, each block of sums is finished at once, and they all share one place.
static float *sums_for(const conv_piece *piece, range chunk, range slice) {
    const conv_layout *layout = piece->layout;
    if (piece->rows.count <= layout->band) return piece->buffers[GRAD_POINTS];
    const int slices = grd_ceil_div(layout->source.channels, SLICE);
    const int block = (chunk.begin - piece->targets.begin) / CHUNK * slices + slice.begin / SLICE;
    return piece->buffers[GRAD_POINTS] + points_of(layout) * grad_plane(layout) * block;
}

static void add_weight_grad(band *b, range chunk) {
    const conv_piece *piece = b->piece;
    const conv_layout *layout = piece->layout;
    const int outs = layout->source.channels, room = tile_room(layout);
    transform_partner(piece, b->rows, chunk);
    for (int out = 0; out < outs; out += SLICE) {
        const range slice = up_to(out, SLICE, outs);
        const product p = {.rows = chunk.count,
                           .depth = b->tiles,
                           .columns = grd_max(slice.count, out ? PANEL : 0), // as b was packed
                           .a = piece->buffers[TARGET_POINTS],
                           .a_rows.stride = 1,
                           .a_columns.stride = chunk_pitch(layout),
                           .b = b->sources + packed_at(room, outs, 0, out),
                           .b_depth = room,
                           .c = sums_for(piece, chunk, slice),
                           .c_rows.stride = slice_pitch(layout),
                           .accumulate = b->rows.begin > piece->rows.begin};
        const planes step = {.a = target_plane(layout),
                             .a_floats = target_plane(layout),
                             .b = source_plane(layout),
                             .b_floats = packed_floats(room, p.columns),
                             .c = grad_plane(layout)};
        multiply_points(b, p, step, true);
        if (end_of(b->rows) == end_of(piece->rows)) write_weight_grad(piece, chunk, slice, p.c);
    }
}

// The rows of an image that rows of tiles begin, if each has `step` and the first `seen` are past.
static range rows_under(const conv_layout *layout, range rows, int height, int step, int seen) {
    int y[2];
    for (int i = 0; i < 2; i++) {
        const int all = layout->conv.batch * layout->image_rows;
        const int row = grd_min(i ? end_of(rows) : rows.begin, all),
                  top = row % layout->image_rows * step;
        y[i] = row / layout->image_rows * height + (top ? grd_min(top + seen, height) : 0);
    }
    return (range){y[0], y[1] - y[0]};
}

// What follows the chunk's products: its targets, and its share of the next band's sources.
static void look_ahead(band *b, range chunk) {
    const conv_piece *piece = b->piece;
    const conv_layout *layout = piece->layout;
    const scheme *s = scheme_of(layout);
    const bool halved = layout->conv.halved;
    const grd_span targets = (halved && !layout->backward ? halved_span : row_span)(
        rows_under(layout, b->rows, layout->target.height, s->tile, 0), layout->target, chunk);
    forget(b->ahead);
    if (layout->pass != GRD_WEIGHT_GRAD) expect_write(b->ahead, piece->sink, targets);
    if (layout->pass & GRD_WEIGHT_GRAD) expect_read(b->ahead, piece->partner, targets);
    if (!layout->prepare_sources) {
        const range next =
            rows_under(layout, (range){end_of(b->rows), layout->band}, layout->source.height,
                       s->step, grd_max(s->span - s->step - 1, 0));
        const int first =
            grd_cut(next.count, piece->targets.count, chunk.begin - piece->targets.begin);
        const int end =
            grd_cut(next.count, piece->targets.count, end_of(chunk) - piece->targets.begin);
        expect_read(b->ahead, piece->source,
                    (halved && layout->backward ? halved_span : row_span)(
                        (range){next.begin + first, end - first}, layout->source, piece->sources));
    }
    if (!layout->prepare_filters.work)
        expect_filters(b->ahead, piece, (range){0, TAPS}, piece->sources,
                       up_to(end_of(chunk), CHUNK, layout->target.channels));
    spread_over(b->ahead, (double)points_of(layout) * b->tiles * piece->sources.count *
                              chunk.count * (layout->pass == GRD_BOTH_GRADS ? 1.5 : 1));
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

        for (int c = piece->targets.begin; c < end_of(piece->targets); c += CHUNK) {
            const range chunk = up_to(c, CHUNK, end_of(piece->targets));
            look_ahead(&b, chunk);
            if (layout->pass != GRD_WEIGHT_GRAD) add_targets(&b, chunk);
            if (layout->pass & GRD_WEIGHT_GRAD) add_weight_grad(&b, chunk);
        }
    }
}

// The taps that meet the image, summed over one axis of the output.
static int useful_taps(grd_axis axis) {
    int taps = 0;
    for (int out = 0, in = -axis.padding; out < axis.out; out++, in += axis.stride)
        taps += grd_min(in + FILTER, axis.in) - grd_max(in, 0);
    return taps;
}

// Multiplications along one axis, over the direct algorithm's.
static double cost(const scheme *s, grd_axis axis, int batch) {
    if (axis.size != FILTER || axis.stride > 2 || axis.padding >= FILTER ||
        (axis.stride == 2 && axis.padding != 1))
        return INFINITY;

    // A trimmed point is still transformed, and in a small batch its filter costs as much as ever.
    const double trimmed = s->trims && axis.out % s->tile && batch >= 128 ? 0.5 : 0;
    return (s->points * grd_ceil_div(axis.out, s->tile) - trimmed) / useful_taps(axis);
}

bool winograd_pays(const grd_conv *conv) {
    const double transforms = 1.3; // their cost, as a factor on the products
    const scheme *s = scheme_for(conv, false);
    return grd_min(conv->in_channels, conv->out_channels) >= 8 &&
           transforms * cost(s, conv->y, conv->max_batch) * cost(s, conv->x, conv->max_batch) < 1;
}

void winograd_layout(conv_layout *layout) {
    const bool weight_grad = layout->pass & GRD_WEIGHT_GRAD;
    const int across = tiles_across(layout), sources = layout->source.channels,
              targets = layout->target.channels;
    const scheme *s = scheme_of(layout);
    layout->image_rows = grd_ceil_div(layout->target.height, s->tile);
    const int rows = layout->conv.max_batch * layout->image_rows;

    // Thin layers keep a band in the second-level cache. Wide ones cannot, and want long bands to
    // pay for each trip through their filters.
    const double filters = (double)sources * targets;
    const bool wide = filters > 128 * 128, few = wide && rows <= FEW_TILES / across;
    const int tiles = few ? FEW_TILES : wide && weight_grad ? 128 : 48;
    layout->band = band_rows(rows, grd_ceil_div(tiles, across));
    layout->source_block = sources;
    layout->target_block = weight_grad && wide ? CHUNK : targets;
    // Each part transforms its sums back, so it needs enough tiles. Thin layers can afford more
    // parts.
    const int all_tiles = rows * across,
              fine_parts = wide ? 1 : grd_min(all_tiles / 192, GRD_PARTS);
    layout->grad_parts = grd_max(grd_min(parts_for_16_pieces(layout), all_tiles / 64), fine_parts);
    layout->run = run;
    // What several pieces would each transform is done once, beforehand.
    if (!few && layout->pass != GRD_WEIGHT_GRAD) {
        const int chunks = grd_ceil_div(targets, CHUNK);
        layout->prepare_filters =
            (preparation){prepare_filters, chunks * grd_ceil_div(sources, TAP_DEPTH)};
        if (layout->narrow && can_narrow_panel(sources, CHUNK))
            layout->round_filters = (preparation){round_filters, chunks * points_of(layout)};
    }
    if (few || (wide && weight_grad)) layout->prepare_sources = prepare_sources;
    layout->shared_floats = shared_sources(layout, rows);

    size_t *floats = layout->buffers;
    floats[SOURCE_ROWS] = (size_t)s->span * source_width(layout) * odd_pitch(sources);
    floats[TARGET_ROWS] = (size_t)s->tile * across * s->tile * chunk_pitch(layout);
    floats[SOURCE_POINTS] = layout->prepare_sources ? 0 : points_of(layout) * source_plane(layout);
    floats[HALVED_ROW] = (size_t)(layout->source.width / 2) * odd_pitch(sources);
    floats[SOURCE_TABLE] = sources;
    floats[TARGET_POINTS] = points_of(layout) * target_plane(layout);
    floats[FILTER_POINTS] =
        layout->prepare_filters.work ? 0 : points_of(layout) * filter_plane(layout);
    floats[FILTER_TAPS] = plane_of((size_t)TAP_DEPTH * CHUNK) * TAPS;
    const int blocks = grd_ceil_div(layout->target_block, CHUNK) * grd_ceil_div(sources, SLICE);
    if (weight_grad) floats[GRAD_POINTS] = points_of(layout) * grad_plane(layout) * blocks;
}
