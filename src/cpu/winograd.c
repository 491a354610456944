// 3x3 convolution with a quarter of the multiplications. A band of tiles is transformed, multiplied
// as 36 matrices, one per point, and transformed back while it is still in cache. The input
// gradient is the same convolution with the filters turned round.
#include "src/cpu/winograd.h"

#include "src/cpu/conv.h"

#include <string.h>

enum {
    SOURCE_ROWS,   // [SPAN][padded width][pitch]
    TARGET_ROWS,   // [TILE][padded width][pitch]
    SOURCE_POINTS, // [POINTS][tiles][pitch]
    TARGET_POINTS, // [POINTS][tiles][pitch]; packed, for the weight gradient
    FILTER_POINTS, // [POINTS] packed matrices; [POINTS][sources][pitch], for the weight gradient
    FILTER_TAPS,   // [FILTER * FILTER] blocks of those
};
enum {
    CHUNK = PREPARED_CHANNELS, // target channels at a time
    TAP_DEPTH = 64,            // source channels whose filters are transformed at a time
    FEW_TILES = 160,           // up to here, a band takes them all
};

static int tiles_in(int pixels) { return grd_ceil_div(pixels, TILE); }
static int tiles_across(const conv_layout *layout) { return tiles_in(layout->target.width); }

// Floats between two points' matrices of `rows` rows.
static size_t plane_of(int rows, int pitch) {
    return ((size_t)rows * pitch / GRD_LINE | 1) * GRD_LINE;
}

static size_t tile_plane(const conv_layout *layout, int pitch) {
    return plane_of(layout->band * tiles_across(layout), pitch);
}

static size_t filter_plane(const conv_layout *layout) {
    return plane_of(layout->source.channels,
                    grd_round_up(grd_min(layout->target.channels, CHUNK), GRD_LINE));
}

// The pixels under one row of tiles, with zeros outside the image.
typedef struct {
    const grd_source *source;
    extent image;
    range channels;
    int side, pad_y, pad_x;
    float *pixels;
    int pitch;
    size_t row_floats;
    int next_row; // the row of tiles that overlaps the staged one
} tile_row;

static tile_row start_rows(const conv_layout *layout, tile_row t) {
    t.pitch = odd_pitch(t.channels.count);
    t.row_floats = (size_t)(tiles_across(layout) * TILE + t.side - TILE) * t.pitch;
    t.next_row = -1;
    memset(t.pixels, 0, sizeof(float) * t.side * t.row_floats);
    return t;
}

static tile_row source_rows(const conv_piece *piece) {
    const conv_layout *layout = piece->layout;
    const int y = layout->conv.y.padding, x = layout->conv.x.padding;
    const bool backward = layout->pass == GRD_INPUT_GRAD;
    return start_rows(layout,
                      (tile_row){piece->source, layout->source, piece->sources, SPAN,
                                 backward ? FILTER - 1 - y : y, backward ? FILTER - 1 - x : x,
                                 .pixels = piece->buffers[SOURCE_ROWS]});
}

static void stage(const conv_layout *layout, tile_row *t, int row) {
    const int image = row / layout->image_rows, top = row % layout->image_rows * TILE;
    const int kept = row == t->next_row && top > 0 ? t->side - TILE : 0;
    memcpy(t->pixels, t->pixels + TILE * t->row_floats, sizeof(float) * kept * t->row_floats);
    t->next_row = row + 1;
    for (int i = kept; i < t->side; i++) {
        float *pixels = t->pixels + i * t->row_floats;
        const int y = top + i - t->pad_y;
        if (y < 0 || y >= t->image.height) {
            memset(pixels, 0, sizeof(float) * t->row_floats);
            continue;
        }
        const grd_span span = {((size_t)image * t->image.height + y) * t->image.width,
                               t->image.width, t->channels.begin, t->channels.count};
        read_span(t->source, span, pixels + (size_t)t->pad_x * t->pitch, t->pitch);
    }
}

INLINE square tile_at(float *pixels, int side, size_t row_floats, int pitch, int x) {
    return (square){pixels + (size_t)x * TILE * pitch, side, (ptrdiff_t)row_floats, pitch};
}

static void transform_sources(const conv_piece *piece, tile_row *t, range rows) {
    const int across = tiles_across(piece->layout), pitch = t->pitch;
    const size_t plane = tile_plane(piece->layout, pitch);
    float *points = piece->buffers[SOURCE_POINTS];
    for (int row = rows.begin; row < end_of(rows); row++) {
        stage(piece->layout, t, row);
        for (int x = 0; x < across; x++, points += pitch)
            for (int c = 0; c < t->channels.count; c += LANES)
                transform(input_to_points, tile_at(t->pixels + c, SPAN, t->row_floats, pitch, x),
                          across_planes(points + c, SPAN, plane));
    }
}

// ---- Forward, and the input gradient ----

static void transform_filters(const conv_piece *piece, range chunk, float *points) {
    const int depth = piece->layout->source.channels, taps = FILTER * FILTER;
    const size_t plane = filter_plane(piece->layout), tap_plane = plane_of(TAP_DEPTH, CHUNK);
    float *packed = piece->buffers[FILTER_TAPS];
    for (int first = 0; first < depth; first += TAP_DEPTH) {
        const range block = up_to(first, TAP_DEPTH, depth);
        for (int tap = 0; tap < taps; tap++)
            pack_filters(piece, piece->layout->pass == GRD_INPUT_GRAD ? taps - 1 - tap : tap, block,
                         chunk, packed + tap * tap_plane);
        for (int column = 0; column < chunk.count; column += PANEL) {
            float *from = packed + packed_at(block.count, chunk.count, 0, column);
            float *to = points + packed_at(depth, chunk.count, first, column);
            for (int i = 0; i < block.count * panel_width(chunk.count, column); i += LANES)
                transform(filter_to_points, across_planes(from + i, FILTER, tap_plane),
                          across_planes(to + i, SPAN, plane));
        }
    }
}

static float *shared_filters(const conv_piece *piece, int channel) {
    return piece->shared + filter_plane(piece->layout) * POINTS * (channel / CHUNK);
}

static void prepare_filters(const conv_piece *piece) {
    transform_filters(piece, piece->targets, shared_filters(piece, piece->targets.begin));
}

static void multiply_points(const conv_piece *piece, int tiles, range chunk) {
    const conv_layout *layout = piece->layout;
    const int depth = layout->source.channels, pitch = odd_pitch(chunk.count);
    const float *filters = piece->buffers[FILTER_POINTS];
    if (layout->prepare)
        filters = shared_filters(piece, chunk.begin) + (size_t)depth * (chunk.begin % CHUNK);
    else
        transform_filters(piece, chunk, piece->buffers[FILTER_POINTS]);

    product p = {tiles,
                 depth,
                 chunk.count,
                 .a = piece->buffers[SOURCE_POINTS],
                 .a_rows = {.stride = odd_pitch(depth)},
                 .a_columns = {.stride = 1},
                 .b = filters,
                 .c = piece->buffers[TARGET_POINTS],
                 .c_rows = {.stride = pitch}};
    for (int point = 0; point < POINTS; point++) {
        multiply(&p);
        p.a += tile_plane(layout, p.a_rows.stride);
        p.b += filter_plane(layout);
        p.c += tile_plane(layout, pitch);
    }
}

static void write_targets(const conv_piece *piece, range rows, range chunk) {
    const conv_layout *layout = piece->layout;
    const extent image = layout->target;
    const int across = tiles_across(layout), pitch = odd_pitch(chunk.count);
    const size_t plane = tile_plane(layout, pitch), row_floats = (size_t)across * TILE * pitch;
    float *points = piece->buffers[TARGET_POINTS], *pixels = piece->buffers[TARGET_ROWS];
    for (int row = rows.begin; row < end_of(rows); row++) {
        for (int x = 0; x < across; x++, points += pitch)
            for (int c = 0; c < chunk.count; c += LANES)
                transform(points_to_output, across_planes(points + c, SPAN, plane),
                          tile_at(pixels + c, TILE, row_floats, pitch, x));

        const range ys = up_to(row % layout->image_rows * TILE, TILE, image.height);
        const size_t top = (size_t)(row / layout->image_rows) * image.height + ys.begin;
        const int together = image.width % TILE == 0 ? ys.count : 1; // rows with no gap between
        for (int i = 0; i < ys.count; i += together) {
            const grd_span span = {(top + i) * image.width, together * image.width, chunk.begin,
                                   chunk.count};
            write_span(piece->sink, piece->part, span, pixels + i * row_floats, pitch);
        }
    }
}

static void run_target(const conv_piece *piece) {
    const conv_layout *layout = piece->layout;
    tile_row sources = source_rows(piece);
    for (int row = piece->rows.begin; row < end_of(piece->rows); row += layout->band) {
        const range rows = up_to(row, layout->band, end_of(piece->rows));
        transform_sources(piece, &sources, rows);
        for (range chunk = {piece->targets.begin, 0}; end_of(chunk) < end_of(piece->targets);) {
            chunk = up_to(end_of(chunk), CHUNK - end_of(chunk) % CHUNK, end_of(piece->targets));
            multiply_points(piece, rows.count * tiles_across(layout), chunk);
            write_targets(piece, rows, chunk);
        }
    }
}

// ---- The weight gradient ----

static void transform_grads(const conv_piece *piece, tile_row *t, range rows) {
    const int across = tiles_across(piece->layout), tiles = rows.count * across;
    const int channels = t->channels.count;
    const size_t plane = tile_plane(piece->layout, t->pitch);
    for (int row = 0; row < rows.count; row++) {
        stage(piece->layout, t, rows.begin + row);
        add_to_bias_grad(piece, t->pixels, across * TILE * TILE, t->pitch);
        for (int x = 0; x < across; x++)
            for (int c = 0; c < channels; c += LANES) {
                const size_t at = packed_at(tiles, channels, row * across + x, c);
                transform(output_to_points,
                          tile_at(t->pixels + c, TILE, t->row_floats, t->pitch, x),
                          across_planes(piece->buffers[TARGET_POINTS] + at, SPAN, plane));
            }
    }
}

static void run_weight_grad(const conv_piece *piece) {
    const conv_layout *layout = piece->layout;
    tile_row sources = source_rows(piece);
    tile_row grads =
        start_rows(layout, (tile_row){piece->output_grad, layout->target, piece->targets, TILE, 0,
                                      0, .pixels = piece->buffers[TARGET_ROWS]});
    const size_t plane = plane_of(piece->sources.count, grads.pitch);
    for (int row = piece->rows.begin; row < end_of(piece->rows); row += layout->band) {
        const range rows = up_to(row, layout->band, end_of(piece->rows));
        transform_sources(piece, &sources, rows);
        transform_grads(piece, &grads, rows);
        product p = {piece->sources.count,
                     rows.count * tiles_across(layout),
                     piece->targets.count,
                     .a = piece->buffers[SOURCE_POINTS],
                     .a_rows = {.stride = 1},
                     .a_columns = {.stride = sources.pitch},
                     .b = piece->buffers[TARGET_POINTS],
                     .c = piece->buffers[FILTER_POINTS],
                     .c_rows = {.stride = grads.pitch},
                     .accumulate = row > piece->rows.begin};
        for (int point = 0; point < POINTS; point++) {
            multiply(&p);
            p.a += tile_plane(layout, sources.pitch);
            p.b += tile_plane(layout, grads.pitch);
            p.c += plane;
        }
    }

    float *taps = piece->buffers[FILTER_TAPS];
    for (int i = 0; i < piece->sources.count; i++) {
        float *points = piece->buffers[FILTER_POINTS] + (size_t)i * grads.pitch;
        for (int c = 0; c < piece->targets.count; c += LANES)
            transform(points_to_filter, across_planes(points + c, SPAN, plane),
                      across_planes(taps + c, FILTER, grads.pitch));
        for (int tap = 0; tap < FILTER * FILTER; tap++)
            store_weight_grad(piece, tap, piece->sources.begin + i,
                              taps + (size_t)tap * grads.pitch);
    }
}

// ---- The layout ----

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
    const bool weight_grad = layout->pass == GRD_WEIGHT_GRAD;
    const int across = tiles_across(layout), targets = layout->target.channels;
    const int sources = grd_min(layout->source.channels, weight_grad ? GRAD_BLOCK : INT32_MAX);
    const int source_pitch = odd_pitch(sources);
    const int target_pitch = odd_pitch(grd_min(targets, weight_grad ? GRAD_BLOCK : CHUNK));
    layout->image_rows = tiles_in(layout->target.height);
    const int rows = layout->conv.max_batch * layout->image_rows;

    // Thin layers keep a band in the second-level cache. Wide ones cannot, and want long bands to
    // pay for each trip through their filters.
    const bool wide = sources * targets >= 128 * 128;
    const bool few = wide && rows <= FEW_TILES / across;
    const int tiles = few ? FEW_TILES : wide ? (weight_grad ? 64 : 48) : 24;
    layout->band = even_block(rows, grd_ceil_div(tiles, across), 1);
    layout->widest = targets;
    layout->run = weight_grad ? run_weight_grad : run_target;

    size_t *floats = layout->buffers;
    floats[SOURCE_ROWS] = (size_t)SPAN * (across * TILE + SPAN - TILE) * source_pitch;
    floats[TARGET_ROWS] = (size_t)TILE * across * TILE * target_pitch;
    floats[SOURCE_POINTS] = POINTS * tile_plane(layout, source_pitch);
    floats[TARGET_POINTS] = POINTS * tile_plane(layout, target_pitch);
    floats[FILTER_TAPS] = plane_of(TAP_DEPTH, CHUNK) * FILTER * FILTER;
    if (weight_grad) {
        floats[FILTER_POINTS] = POINTS * plane_of(sources, target_pitch);
    } else if (few) { // each filter is used once, straight from the cache
        floats[FILTER_POINTS] = POINTS * filter_plane(layout);
    } else {
        layout->shared_floats = POINTS * filter_plane(layout) * grd_ceil_div(targets, CHUNK);
        layout->prepare = prepare_filters;
    }
}
