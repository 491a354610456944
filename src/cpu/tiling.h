// The order of the tiles in a band of a Winograd convolution.
#ifndef GRADUS_TILING_H
#define GRADUS_TILING_H

#include "src/cpu/winograd.h"

// A tile that the target's edge cuts short needs no products at the last point along that axis. So
// a band keeps its tiles in this order, in which those that a point needs are neighbours:
//
//     cut at the right | whole | cut at the bottom | cut at both
typedef struct {
    range rows;
    int image_rows, across;
    bool cut_right, cut_bottom;
    int bottom_rows; // of the band
} tiling;

// Of the band that holds this row.
static inline tiling tiling_at(const conv_layout *layout, int row) {
    const scheme *s = scheme_of(layout);
    const int each = layout->image_rows;
    tiling t = {up_to(row - row % layout->band, layout->band, layout->conv.batch * each),
                each,
                tiles_across(layout),
                s->trims && layout->target.width % s->tile,
                s->trims && layout->target.height % s->tile,
                0};
    if (t.cut_bottom) t.bottom_rows = end_of(t.rows) / each - t.rows.begin / each;
    return t;
}

// Where a row's tiles lie: the first `whole` of them from `first` on, and any other at `cut`.
typedef struct {
    int first, whole, cut;
} row_places;

static inline row_places places_of(tiling t, int row) {
    const int bottoms =
        t.cut_bottom ? row / t.image_rows - t.rows.begin / t.image_rows : 0; // before it
    const int others = row - t.rows.begin - bottoms, upper = t.rows.count - t.bottom_rows;
    const int whole = t.across - t.cut_right;
    if (!t.cut_bottom || row % t.image_rows < t.image_rows - 1)
        return (row_places){upper * t.cut_right + others * whole, whole, others};
    return (row_places){upper * t.across + bottoms * whole, whole,
                        upper * t.across + t.bottom_rows * whole + bottoms};
}

static inline int place_of(row_places p, int x) { return x < p.whole ? p.first + x : p.cut; }

// The tiles that a point needs, by whether it is the last along each axis.
static inline range tiles_for(tiling t, bool last_down, bool last_across) {
    const int upper = t.rows.count - t.bottom_rows, begin = last_across ? upper * t.cut_right : 0;
    const int end = last_down
                        ? upper * t.across
                        : t.rows.count * t.across - (last_across ? t.bottom_rows * t.cut_right : 0);
    return (range){begin, end - begin};
}

#endif
