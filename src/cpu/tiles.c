// From pixels and filters to Winograd's points, and back.
#include "src/cpu/winograd.h"

#include <string.h>

// The pixels under one row of tiles, with zeros outside the image.
typedef struct {
    const grd_source *source;
    extent image;
    range channels;
    int side, pad_y, pad_x;
    float *pixels;
    int pitch;
    size_t row_floats;
} tile_row;

// If the row above is staged, the pixels that they share are kept.
static void stage(const conv_layout *layout, const tile_row *t, int row, bool follows) {
    const int image = row / layout->image_rows, top = row % layout->image_rows * TILE;
    const int kept = follows && top > 0 ? t->side - TILE : 0;
    memcpy(t->pixels, t->pixels + TILE * t->row_floats, sizeof(float) * kept * t->row_floats);
    for (int i = kept; i < t->side; i++) {
        float *pixels = t->pixels + i * t->row_floats;
        const int y = top + i - t->pad_y;
        if (y < 0 || y >= t->image.height)
            memset(pixels, 0, sizeof(float) * t->row_floats);
        else
            read_span(t->source,
                      row_span((range){image * t->image.height + y, 1}, t->image, t->channels),
                      pixels + (size_t)t->pad_x * t->pitch, t->pitch);
    }
}

INLINE square tile_at(float *pixels, int side, size_t row_floats, int pitch, int x) {
    return (square){pixels + (size_t)x * TILE * pitch, side, (ptrdiff_t)row_floats, pitch};
}

void transform_sources(const conv_piece *piece, range rows, float *points) {
    const conv_layout *layout = piece->layout;
    const int across = tiles_across(layout), room = tile_room(layout),
              channels = layout->source.channels;
    const int y = layout->conv.y.padding, x = layout->conv.x.padding;
    const int pitch = odd_pitch(piece->sources.count), width = across * TILE + SPAN - TILE;
    const tile_row t = {piece->source,
                        layout->source,
                        piece->sources,
                        SPAN,
                        layout->backward ? FILTER - 1 - y : y,
                        layout->backward ? FILTER - 1 - x : x,
                        piece->buffers[SOURCE_ROWS],
                        pitch,
                        (size_t)width * pitch};
    const size_t plane = source_plane(layout);
    for (int row = rows.begin, tile = 0; row < end_of(rows); row++) {
        const bool first = row == piece->rows.begin;
        if (first) memset(t.pixels, 0, sizeof(float) * SPAN * t.row_floats);
        stage(layout, &t, row, !first);
        const int counted = row % layout->image_rows ? SPAN - TILE : 0; // with the row above
        add_to_bias_grad(piece, t.channels, t.pixels + counted * t.row_floats,
                         (SPAN - counted) * width, pitch, first);
        for (int i = 0; i < across; i++, tile++)
            for (int c = 0; c < t.channels.count; c += LANES)
                transform(
                    input_to_points, tile_at(t.pixels + c, SPAN, t.row_floats, pitch, i),
                    across_planes(points + packed_at(room, channels, tile, t.channels.begin + c),
                                  SPAN, plane));
    }
}

void transform_partner(const conv_piece *piece, range rows, range chunk) {
    const conv_layout *layout = piece->layout;
    const int across = tiles_across(layout), pitch = chunk_pitch(layout);
    const size_t plane = target_plane(layout);
    const tile_row t = {piece->partner,
                        layout->target,
                        chunk,
                        TILE,
                        0,
                        0,
                        piece->buffers[TARGET_ROWS],
                        pitch,
                        (size_t)across * TILE * pitch};
    if (layout->target.width % TILE) memset(t.pixels, 0, sizeof(float) * TILE * t.row_floats);
    float *points = piece->buffers[TARGET_POINTS];
    for (int row = rows.begin; row < end_of(rows); row++) {
        stage(layout, &t, row, false);
        for (int x = 0; x < across; x++, points += pitch)
            for (int c = 0; c < chunk.count; c += LANES)
                transform(output_to_points, tile_at(t.pixels + c, TILE, t.row_floats, pitch, x),
                          across_planes(points + c, SPAN, plane));
    }
}

void transform_filters(const conv_piece *piece, range chunk, float *points) {
    const int depth = piece->layout->source.channels, taps = FILTER * FILTER;
    const int width = panel_width(chunk.count);
    const size_t plane = filter_plane(piece->layout),
                 tap_plane = plane_of((size_t)TAP_DEPTH * CHUNK);
    float *packed = piece->buffers[FILTER_TAPS];
    for (int first = 0; first < depth; first += TAP_DEPTH) {
        const range block = up_to(first, TAP_DEPTH, depth);
        for (int tap = 0; tap < taps; tap++)
            pack_filters(piece, piece->layout->backward ? taps - 1 - tap : tap, block, chunk,
                         packed + tap * tap_plane);
        for (int column = 0; column < chunk.count; column += PANEL) {
            float *from = packed + packed_at(block.count, chunk.count, 0, column);
            float *to = points + packed_at(depth, chunk.count, first, column);
            for (int i = 0; i < block.count * width; i += LANES)
                transform(filter_to_points, across_planes(from + i, FILTER, tap_plane),
                          across_planes(to + i, SPAN, plane));
        }
    }
}

void write_targets(const conv_piece *piece, range rows, range chunk) {
    const conv_layout *layout = piece->layout;
    const extent image = layout->target;
    const int across = tiles_across(layout), pitch = chunk_pitch(layout);
    const size_t plane = target_plane(layout), row_floats = (size_t)across * TILE * pitch;
    float *points = piece->buffers[TARGET_POINTS], *pixels = piece->buffers[TARGET_ROWS];
    for (int row = rows.begin; row < end_of(rows); row++) {
        for (int x = 0; x < across; x++, points += pitch)
            for (int c = 0; c < chunk.count; c += LANES)
                transform(points_to_output, across_planes(points + c, SPAN, plane),
                          tile_at(pixels + c, TILE, row_floats, pitch, x));

        const range ys = up_to(row % layout->image_rows * TILE, TILE, image.height);
        const int top = row / layout->image_rows * image.height + ys.begin;
        const int together = image.width % TILE == 0 ? ys.count : 1; // rows with no gap between
        for (int i = 0; i < ys.count; i += together)
            write_span(piece->sink, piece->part, row_span((range){top + i, together}, image, chunk),
                       pixels + i * row_floats, pitch);
    }
}

void write_weight_grad(const conv_piece *piece, range chunk, float *points) {
    const int outs = piece->layout->source.channels, pitch = whole_vectors(outs),
              taps = FILTER * FILTER;
    const size_t plane = grad_plane(piece->layout);
    const ptrdiff_t next_tap = weight_grad_at(piece, 1, 0, 0) - piece->weight_grad;
    float filter[FILTER * FILTER * LANES];
    for (int in = chunk.begin; in < end_of(chunk); in++, points += pitch)
        for (int out = 0; out < outs; out += LANES) {
            transform(points_to_filter, across_planes(points + out, SPAN, plane),
                      across_planes(filter, FILTER, LANES));
            float *to = weight_grad_at(piece, taps - 1, in, out);
            UNROLL
            for (ptrdiff_t tap = 0; tap < taps; tap++)
                store_some(to - tap * next_tap, load(filter + tap * LANES), outs - out);
        }
}
