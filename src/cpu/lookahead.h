// Memory that will be needed soon. The micro-kernel fetches it a few bytes per step, so that the
// trip to memory costs no time of its own.
#ifndef GRADUS_LOOKAHEAD_H
#define GRADUS_LOOKAHEAD_H

#include "src/cpu/simd.h"
#include "src/kernels.h"

enum { MAX_REGIONS = 10, LINE_BYTES = GRD_LINE * sizeof(float) };

// Addresses are integers, since a fetch may run past its region.
typedef struct {
    uintptr_t at, end;
} region;

typedef struct {
    region regions[MAX_REGIONS];
    int count, current;
    float pace; // bytes per multiply-add of whole vectors
} lookahead;

INLINE void prefetch(uintptr_t address) {
    __builtin_prefetch((const void *)address, 0, 2); // NOLINT(performance-no-int-to-ptr)
}

INLINE void forget(lookahead *ahead) {
    ahead->count = ahead->current = 0;
    ahead->pace = 0;
    ahead->regions[0].at = ahead->regions[0].end = (uintptr_t)ahead;
}

static inline void expect(lookahead *ahead, const float *data, size_t first, size_t floats) {
    if (!data) return;
    const region r = {(uintptr_t)(data + first), (uintptr_t)(data + first + floats)};
    for (int i = 0; i < ahead->count; i++)
        if (ahead->regions[i].at == r.at) return;
    ahead->regions[ahead->count++] = r;
}

// A span of only some channels is left to the hardware.
static inline void expect_read(lookahead *ahead, const grd_source *source, grd_span span) {
    if (span.channels != source->channels || span.pixels <= 0) return;
    expect(ahead, source->data, span.pixel * span.channels, (size_t)span.pixels * span.channels);
    expect(ahead, source->other, span.pixel * span.channels, (size_t)span.pixels * span.channels);
}

static inline void expect_write(lookahead *ahead, const grd_sink *sink, grd_span span) {
    expect_read(ahead, &sink->gate, span);
    expect_read(ahead, &sink->addend, span);
    expect_read(ahead, &(grd_source){sink->data, sink->channels, .other = sink->against}, span);
}

// Spreads the regions over this many scalar multiply-adds.
static inline void spread_over(lookahead *ahead, double multiply_adds) {
    size_t bytes = 0;
    for (int i = 0; i < ahead->count; i++) bytes += ahead->regions[i].end - ahead->regions[i].at;
    ahead->pace = (float)(1.1 * LANES * (double)bytes / multiply_adds);
}

// A stretch of fetches: one at each step of a loop.
typedef struct {
    uintptr_t at, stride;
} fetches;

INLINE fetches take_fetches(lookahead *ahead, int steps, int multiply_adds_per_step) {
    region *r = &ahead->regions[ahead->current];
    const fetches f = {
        r->at, grd_min((int)(ahead->pace * (float)multiply_adds_per_step + 0.9F), LINE_BYTES)};
    r->at += f.stride * steps;
    if (r->at < r->end) return f;
    if (ahead->current + 1 < ahead->count)
        ahead->current++;
    else
        ahead->pace = 0;
    return f;
}

#endif
