// From pixels and filters to Winograd's points, and back.
#include "src/cpu/tiling.h"

#include <string.h>

// The pixels under one row of tiles, with zeros outside the image.
typedef struct {
    const grd_source *source;
    extent image;
    range channels;
    int side, step, pad_y, pad_x;
    float *pixels;
    int pitch;
    size_t row_floats;
    bool halved;
} tile_row;

// If the row above is staged, the pixels that they share are kept.
static void stage(const conv_piece *piece, const tile_row *t, int row, bool follows) {
    const conv_layout *layout = piece->layout;
    const int height = t->halved ? t->image.height / 2 * 2 : t->image.height;
    const int image = row / layout->image_rows, top = row % layout->image_rows * t->step;
    const int kept = follows && top > 0 ? t->side - t->step : 0;
    memcpy(t->pixels, t->pixels + t->step * t->row_floats, sizeof(float) * kept * t->row_floats);
    for (int i = kept; i < t->side; i++) {
        float *pixels = t->pixels + i * t->row_floats;
        const int y = top + i - t->pad_y;
        const range one = {image * t->image.height + y, 1};
        if (y < 0 || y >= height) {
            memset(pixels, 0, sizeof(float) * t->row_floats);
        } else if (!t->halved) {
            read_span(t->source, row_span(one, t->image, t->channels),
                      pixels + (size_t)t->pad_x * t->pitch, t->pitch);
        } else {
            const grd_span span = halved_span(one, t->image, t->channels);
            float *grads = piece->buffers[HALVED_ROW];
            if (y % 2 == 0 || i == kept) read_span(t->source, span, grads, t->pitch);
            spread_halved(piece, span, grads, y % 2, pixels + (size_t)t->pad_x * t->pitch,
                          t->pitch);
        }
    }
}

INLINE square tile_at(const tile_row *t, int x, int channel) {
    return (square){t->pixels + (size_t)x * t->step * t->pitch + channel, (ptrdiff_t)t->row_floats,
                    t->pitch};
}

// Element (i, j) lies in plane i * side + j.
INLINE square across_planes(float *corner, int side, size_t plane) {
    return (square){corner, (ptrdiff_t)plane * side, (ptrdiff_t)plane};
}

INLINE void run(transform *t, square from, square to, int floats) { t(&from, &to, floats); }

static int source_padding(const conv_layout *layout, grd_axis axis) {
    if (scheme_of(layout)->pads_itself) return 0;
    return layout->backward ? (FILTER - 1 - axis.padding) / axis.stride : axis.padding;
}

void transform_sources(const conv_piece *piece, range rows, float *points) {
    const conv_layout *layout = piece->layout;
    const scheme *s = scheme_of(layout);
    const int across = tiles_across(layout), room = tile_room(layout),
              channels = layout->source.channels;
    const int pitch = odd_pitch(channels), width = source_width(layout);
    const tile_row t = {.source = piece->source,
                        .image = layout->source,
                        .channels = {0, channels},
                        .side = s->span,
                        .step = s->step,
                        .pad_y = source_padding(layout, layout->conv.y),
                        .pad_x = source_padding(layout, layout->conv.x),
                        .pixels = piece->buffers[SOURCE_ROWS],
                        .pitch = pitch,
                        .row_floats = (size_t)width * pitch,
                        .halved = layout->backward && layout->conv.halved};
    const size_t plane = source_plane(layout);
    const tiling band = tiling_at(layout, rows.begin);
    for (int row = rows.begin; row < end_of(rows); row++) {
        const bool first = row == piece->rows.begin;
        if (first) memset(t.pixels, 0, sizeof(float) * t.side * t.row_floats);
        stage(piece, &t, row, !first);
        const int counted = row % layout->image_rows ? t.side - t.step : 0; // with the row above
        add_to_bias_grad(piece, t.channels, t.pixels + counted * t.row_floats,
                         (t.side - counted) * width, pitch, first);
        const row_places places = places_of(band, row);
        for (int x = 0; x < across; x++)
            for (int c = 0; c < channels; c += PANEL)
                run(s->from_source, tile_at(&t, x, c),
                    across_planes(points + packed_at(room, channels, place_of(places, x), c),
                                  s->points, plane),
                    grd_min(PANEL, channels - c));
    }
}

static tile_row target_rows(const conv_piece *piece, range chunk) {
    const conv_layout *layout = piece->layout;
    const int side = scheme_of(layout)->tile, pitch = chunk_pitch(layout);
    return (tile_row){.source = piece->partner,
                      .image = layout->target,
                      .channels = chunk,
                      .side = side,
                      .step = side,
                      .pixels = piece->buffers[TARGET_ROWS],
                      .pitch = pitch,
                      .row_floats = (size_t)tiles_across(layout) * side * pitch};
}

void transform_partner(const conv_piece *piece, range rows, range chunk) {
    const conv_layout *layout = piece->layout;
    const scheme *s = scheme_of(layout);
    const int across = tiles_across(layout);
    const size_t plane = target_plane(layout);
    const tiling band = tiling_at(layout, rows.begin);
    const tile_row t = target_rows(piece, chunk);
    if (t.image.width % t.side) memset(t.pixels, 0, sizeof(float) * t.side * t.row_floats);
    float *points = piece->buffers[TARGET_POINTS];
    for (int row = rows.begin; row < end_of(rows); row++) {
        stage(piece, &t, row, false);
        const row_places places = places_of(band, row);
        for (int x = 0; x < across; x++)
            run(s->from_target, tile_at(&t, x, 0),
                across_planes(points + (size_t)place_of(places, x) * t.pitch, s->points, plane),
                chunk.count);
    }
}

static void write_rows(const conv_piece *piece, const tile_row *t, int row) {
    const conv_layout *layout = piece->layout;
    const range ys = up_to(row % layout->image_rows * t->side, t->side, t->image.height);
    const int top = row / layout->image_rows * t->image.height + ys.begin;
    if (layout->conv.halved && !layout->backward) {
        for (int i = 0; i + 1 < ys.count; i += 2)
            write_halved(piece, halved_span((range){top + i, 1}, t->image, t->channels),
                         t->pixels + i * t->row_floats, t->pixels + (i + 1) * t->row_floats,
                         t->pitch);
        return;
    }
    const int together = t->image.width % t->side == 0 ? ys.count : 1; // rows with no gap between
    for (int i = 0; i < ys.count; i += together)
        write_span(piece->sink, piece->part,
                   row_span((range){top + i, together}, t->image, t->channels),
                   t->pixels + i * t->row_floats, t->pitch);
}

void write_targets(const conv_piece *piece, range rows, range chunk) {
    const conv_layout *layout = piece->layout;
    const scheme *s = scheme_of(layout);
    const int across = tiles_across(layout);
    const size_t plane = target_plane(layout);
    const tiling band = tiling_at(layout, rows.begin);
    const tile_row t = target_rows(piece, chunk);
    float *points = piece->buffers[TARGET_POINTS];
    for (int row = rows.begin; row < end_of(rows); row++) {
        const row_places places = places_of(band, row);
        for (int x = 0; x < across; x++)
            run(s->to_target,
                across_planes(points + (size_t)place_of(places, x) * t.pitch, s->points, plane),
                tile_at(&t, x, 0), chunk.count);

        write_rows(piece, &t, row);
    }
}

void transform_filters(const conv_piece *piece, range sources, range block, range chunk,
                       float *points) {
    const conv_layout *layout = piece->layout;
    const scheme *s = scheme_of(layout);
    const size_t plane = filter_plane(layout), tap_plane = plane_of((size_t)TAP_DEPTH * CHUNK);
    float *taps = piece->buffers[FILTER_TAPS];
    for (int tap = 0; tap < TAPS; tap++)
        pack_filters(piece, layout->backward ? TAPS - 1 - tap : tap, block, chunk,
                     taps + tap * tap_plane);
    for (int c = 0; c < chunk.count; c += PANEL)
        run(s->from_filter,
            across_planes(taps + packed_at(block.count, chunk.count, 0, c), FILTER, tap_plane),
            across_planes(points +
                              packed_at(sources.count, chunk.count, block.begin - sources.begin, c),
                          s->points, plane),
            block.count * panel_width(chunk.count));
}

void write_weight_grad(const conv_piece *piece, range chunk, range slice, float *points) {
    const scheme *s = scheme_of(piece->layout);
    const int outs = slice.count, whole = outs / LANES * LANES;
    const size_t plane = grad_plane(piece->layout);
    const ptrdiff_t next_tap = weight_grad_at(piece, 1, 0, 0) - piece->weight_grad;
    for (int in = chunk.begin; in < end_of(chunk); in++, points += slice_pitch(piece->layout)) {
        float *last_tap = weight_grad_at(piece, TAPS - 1, in, slice.begin), rest[TAPS * LANES];
        run(s->to_filter, across_planes(points, s->points, plane),
            (square){last_tap, -FILTER * next_tap, -next_tap}, whole);
        if (whole == outs) continue;
        run(s->to_filter, across_planes(points + whole, s->points, plane),
            across_planes(rest, FILTER, LANES), LANES);
        for (ptrdiff_t tap = 0; tap < TAPS; tap++)
            store_first(last_tap - tap * next_tap + whole, load(rest + tap * LANES), outs - whole);
    }
}
