// 3x3 convolution with a quarter of the multiplications. A band of tiles is transformed to points,
// multiplied as 36 matrices, one per point, and transformed back while it is still in cache.
//
// The input gradient is the same convolution of the output's gradient, with the filters turned
// round. The weight gradient is taken as that convolution's, so both use one transform of one
// source.
//
// This is the memory that tiles.c, with the transforms, and winograd.c, with the products, share.
#ifndef GRADUS_WINOGRAD_H
#define GRADUS_WINOGRAD_H

#include "src/cpu/conv.h"
#include "src/cpu/transforms.h"

#define transform_sources PER_ISA(transform_sources)
#define transform_partner PER_ISA(transform_partner)
#define transform_filters PER_ISA(transform_filters)
#define write_targets PER_ISA(write_targets)
#define write_weight_grad PER_ISA(write_weight_grad)

enum {
    SOURCE_ROWS,   // [SPAN][padded width][pitch]
    TARGET_ROWS,   // [TILE][padded width][chunk]
    SOURCE_POINTS, // [POINTS] packed [tiles][sources]
    SOURCE_TABLE,  // where each channel lies in a tile's row of those
    TARGET_POINTS, // [POINTS][tiles][chunk]; also the partner's
    FILTER_POINTS, // [POINTS] packed [sources][chunk]
    FILTER_TAPS,   // [FILTER * FILTER] blocks of those
    GRAD_POINTS,   // [chunks][POINTS][chunk][sources]
};
enum {
    CHUNK = SLICE,  // target channels at a time
    TAP_DEPTH = 32, // source channels whose filters are transformed at a time
};

static inline int tiles_in(int pixels) { return grd_ceil_div(pixels, TILE); }
static inline int tiles_across(const conv_layout *layout) { return tiles_in(layout->target.width); }
static inline int whole_vectors(int channels) { return grd_round_up(channels, LANES); }
static inline int chunk_pitch(const conv_layout *layout) {
    return whole_vectors(grd_min(layout->target.channels, CHUNK));
}

// Room for a band's tiles. Odd sizes spread panels and planes over the cache's sets.
static inline int tile_room(const conv_layout *layout) {
    return (layout->band * tiles_across(layout)) | 1;
}

// A plane holds one point's matrix.
static inline size_t plane_of(size_t floats) {
    return (grd_whole_lines(floats) / GRD_LINE | 1) * GRD_LINE;
}
static inline size_t source_plane(const conv_layout *layout) {
    return plane_of(packed_floats(tile_room(layout), layout->source.channels));
}
static inline size_t target_plane(const conv_layout *layout) {
    return plane_of((size_t)tile_room(layout) * chunk_pitch(layout));
}
static inline size_t filter_plane(const conv_layout *layout) {
    return plane_of(packed_floats(layout->source.channels, chunk_pitch(layout)));
}
static inline size_t grad_plane(const conv_layout *layout) {
    return plane_of((size_t)chunk_pitch(layout) * whole_vectors(layout->source.channels));
}

// A piece's bands must come in order. This also takes the bias's gradient.
void transform_sources(const conv_piece *piece, range rows, float *points);
void transform_partner(const conv_piece *piece, range rows, range chunk);
void transform_filters(const conv_piece *piece, range chunk, float *points);

void write_targets(const conv_piece *piece, range rows, range chunk);
void write_weight_grad(const conv_piece *piece, range chunk, float *points);

#endif
