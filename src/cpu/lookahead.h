// Memory that will be needed soon. The micro-kernel fetches a few lines of it between its steps, so
// that the trip to memory costs no time of its own.
#ifndef GRADUS_LOOKAHEAD_H
#define GRADUS_LOOKAHEAD_H

#include "src/cpu/simd.h"
#include "src/kernels.h"

enum { MAX_REGIONS = 10, PACE_UNIT = 1 << 16, LINE_BYTES = 64, BURST = 4, MOST_BURSTS = 6 };

// `rows` stretches of `floats` values, `stride` apart.
typedef struct {
    const float *data;
    size_t floats, stride;
    int rows;
} region;

typedef struct {
    uintptr_t at, end; // what is left of the current row; a burst may run past it
    int due;           // lines, in 1 / PACE_UNIT
    int pace;          // lines per PACE_UNIT multiply-adds of vectors; 0 once all is fetched
    int count, current;
    region regions[MAX_REGIONS]; // less the rows that have been begun
} lookahead;

INLINE void forget(lookahead *ahead) {
    ahead->at = ahead->end = 0;
    ahead->pace = ahead->due = ahead->count = ahead->current = 0;
}

static inline void expect(lookahead *ahead, region r) {
    if (r.floats == r.stride) r = (region){r.data, r.floats * r.rows, 0, r.rows > 0};
    for (int i = 0; i < ahead->count; i++)
        if (ahead->regions[i].data == r.data) return;
    if (r.rows > 0) ahead->regions[ahead->count++] = r;
}

static inline void expect_read(lookahead *ahead, const grd_source *source, grd_span span) {
    const float *const tensors[] = {source->data, source->other, source->copy};
    const size_t channels = source->channels, first = span.pixel * channels + span.channel;
    for (int i = 0; i < GRD_COUNT(tensors); i++)
        if (tensors[i])
            expect(ahead, (region){tensors[i] + first, span.channels, channels, span.pixels});
}

static inline void expect_write(lookahead *ahead, const grd_sink *sink, grd_span span) {
    expect_read(ahead, &sink->gate, span);
    expect_read(ahead, &sink->addend, span);
    expect_read(ahead, &(grd_source){sink->data, sink->channels, .other = sink->against}, span);
}

// Spreads the regions over this many scalar multiply-adds.
static inline void spread_over(lookahead *ahead, double multiply_adds) {
    size_t lines = 0;
    for (int i = 0; i < ahead->count; i++)
        lines += grd_whole_lines(ahead->regions[i].floats) / GRD_LINE * ahead->regions[i].rows;
    const double pace = (double)lines * PACE_UNIT * LANES / multiply_adds;
    ahead->pace = lines == 0 ? 0 : pace < PACE_UNIT ? (int)pace + 1 : PACE_UNIT;
}

INLINE bool begin_row(lookahead *ahead) {
    if (ahead->current == ahead->count) {
        ahead->pace = 0;
        return false;
    }
    region *r = &ahead->regions[ahead->current];
    ahead->at = (uintptr_t)r->data;
    ahead->end = (uintptr_t)(r->data + r->floats);
    if (--r->rows > 0)
        r->data += r->stride;
    else
        ahead->current++;
    return true;
}

// The lines that are due for this many multiply-adds of vectors.
INLINE void fetch_ahead(lookahead *ahead, int multiply_adds) {
    ahead->due += ahead->pace * multiply_adds;
    if (ahead->due < BURST * PACE_UNIT) return;
    int bursts = grd_min(ahead->due / (BURST * PACE_UNIT), MOST_BURSTS);
    ahead->due %= BURST * PACE_UNIT;
    for (; bursts > 0 && (ahead->at < ahead->end || begin_row(ahead)); bursts--) {
        UNROLL
        for (uintptr_t i = 0; i < BURST; i++) prefetch(ahead->at + i * LINE_BYTES, TO_SECOND_LEVEL);
        ahead->at += (uintptr_t)BURST * LINE_BYTES;
    }
}

#endif
