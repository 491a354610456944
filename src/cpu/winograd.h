// 3x3 convolution with fewer multiplications. A band of tiles is transformed to points,
// multiplied as one matrix per point, and transformed back while it is still in cache.
//
// The input gradient is the same convolution of the output's gradient, with the filters turned
// round. The weight gradient is taken as that convolution's, so both use one transform of one
// source.
//
// transforms.c has the algebra, tiles.c moves data through it, and winograd.c multiplies.
#ifndef GRADUS_WINOGRAD_H
#define GRADUS_WINOGRAD_H

#include "src/cpu/conv.h"

#define transform_sources PER_ISA(transform_sources)
#define transform_partner PER_ISA(transform_partner)
#define transform_filters PER_ISA(transform_filters)
#define write_targets PER_ISA(write_targets)
#define write_weight_grad PER_ISA(write_weight_grad)

#define write_halved PER_ISA(write_halved)
#define spread_halved PER_ISA(spread_halved)

#define stride_1 PER_ISA(stride_1)
#define stride_2_forward PER_ISA(stride_2_forward)
#define stride_2_backward PER_ISA(stride_2_backward)

#define map_2x2 PER_ISA(map_2x2)

enum { FILTER = 3, TAPS = FILTER * FILTER };

// A square of stretches of floats in memory.
typedef struct {
    float *corner;
    ptrdiff_t down, right;
} square;

typedef void transform(const square *from, const square *to, int floats);

// Sizes are along one axis.
typedef struct {
    int span, step;   // of the source's tiles, which overlap
    int points, tile; // the target's tiles do not
    transform *from_source, *from_filter, *to_filter, *from_target, *to_target;
    bool pads_itself; // its transforms stand in for the padding
    bool trims;       // its last point serves a tile's last pixel alone
} scheme;

extern const scheme stride_1, stride_2_forward, stride_2_backward, map_2x2;

static inline const scheme *scheme_for(const grd_conv *conv, bool backward) {
    if (conv->x.stride == 2) return backward ? &stride_2_backward : &stride_2_forward;
    return conv->x.in == 2 && conv->y.in == 2 && conv->x.padding == 1 ? &map_2x2 : &stride_1;
}

static inline const scheme *scheme_of(const conv_layout *layout) {
    return scheme_for(&layout->conv, layout->backward);
}

static inline int points_of(const conv_layout *layout) {
    return scheme_of(layout)->points * scheme_of(layout)->points;
}

enum {
    SOURCE_ROWS,   // [span][padded width][pitch]
    TARGET_ROWS,   // [tile][padded width][chunk]
    SOURCE_POINTS, // [points] packed [tiles][sources]
    SOURCE_TABLE,  // where each channel lies in a tile's row of those
    TARGET_POINTS, // [points][tiles][chunk]; also the partner's
    FILTER_POINTS, // [points] packed [sources][chunk]
    FILTER_TAPS,   // [TAPS] blocks of those
    GRAD_POINTS,   // for each chunk and slice of the sources: [points][chunk][slice]
    HALVED_ROW,    // [width / 2][pitch] of a halved source
};
enum {
    CHUNK = SLICE,   // target channels at a time
    SHORT_BAND = 48, // tiles
    TAP_DEPTH = 32,  // source channels whose filters are transformed at a time
};

static inline int tiles_across(const conv_layout *layout) {
    return grd_ceil_div(layout->target.width, scheme_of(layout)->tile);
}
static inline int source_width(const conv_layout *layout) {
    return (tiles_across(layout) - 1) * scheme_of(layout)->step + scheme_of(layout)->span;
}
static inline int whole_vectors(int channels) { return grd_round_up(channels, LANES); }
static inline int chunk_pitch(const conv_layout *layout) {
    return whole_vectors(grd_min(layout->target.channels, CHUNK));
}

static inline int slice_pitch(const conv_layout *layout) {
    return whole_vectors(grd_min(layout->source.channels, SLICE));
}

// The rows of a halved tensor under these of the whole one, which are counted through the batch.
static inline grd_span halved_span(range rows, extent image, range channels) {
    const extent half = {image.height / 2, image.width / 2, image.channels};
    const int begin = rows.begin / image.height * half.height + rows.begin % image.height / 2;
    const int end = end_of(rows) / image.height * half.height +
                    grd_min((end_of(rows) % image.height + 1) / 2, half.height);
    return row_span((range){begin, end - begin}, half, channels);
}

// Room for a band's tiles. Odd sizes spread panels and planes over the cache's sets.
static inline int tile_room(const conv_layout *layout) {
    return (layout->band * tiles_across(layout)) | 1;
}

// Filters that are transformed as they are needed should not leave the cache. For a short band,
// whose sums stay there too, that is worth taking the source channels a slice at a time.
static inline int filter_depth(const conv_layout *layout) {
    const bool sliced = !layout->prepare_filters.work && tile_room(layout) < SHORT_BAND;
    return grd_min(layout->source.channels, sliced ? SLICE : INT32_MAX);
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
    return plane_of(packed_floats(filter_depth(layout), chunk_pitch(layout)));
}
static inline size_t grad_plane(const conv_layout *layout) {
    return plane_of((size_t)chunk_pitch(layout) * slice_pitch(layout));
}

// `rows` lie in one band, and a piece's must come in order. This also takes the bias's gradient.
void transform_sources(const conv_piece *piece, range rows, float *points);
void transform_partner(const conv_piece *piece, range rows, range chunk);
// Fills the rows of `block`, at most TAP_DEPTH of them, in matrices of [sources][chunk].
void transform_filters(const conv_piece *piece, range sources, range block, range chunk,
                       float *points);

void write_targets(const conv_piece *piece, range rows, range chunk);
void write_weight_grad(const conv_piece *piece, range chunk, range slice, float *points);

// halve.c. `span` is a row of the halved tensor. The first overwrites the upper row.
void write_halved(const conv_piece *piece, grd_span span, float *upper, const float *lower,
                  size_t pitch);
void spread_halved(const conv_piece *piece, grd_span span, const float *grads, bool lower,
                   float *row, size_t pitch);

#endif
