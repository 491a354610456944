// Reading through a source and writing through a sink.
#include "src/cpu/cpu.h"

#include <string.h>

enum { AHEAD = 512, SUMMED_FLOATS = 2048 }; // floats
enum { GROUP = 4 }; // pixels that share one pass through the branches and the coefficients

// One vector of channels, in `count` consecutive pixels of a tensor.
typedef struct {
    size_t at, stride;
    int channel, count, lanes;
    size_t ahead; // bytes to the same channels of a pixel that is worth fetching
} group;

INLINE vec pixel_of(const float *tensor, group g, int i) {
    const float *at = tensor + g.at + i * g.stride;
    prefetch((uintptr_t)at + g.ahead, TO_FIRST_LEVEL);
    return load_some(at, g.lanes);
}

INLINE vec coefficient(const float *channels, group g) {
    return load_some(channels + g.channel, g.lanes);
}

INLINE void scale_and_shift(const float *scales, const float *shifts, group g, vec v[GROUP]) {
    const vec scale = coefficient(scales, g), shift = coefficient(shifts, g);
    UNROLL
    for (int i = 0; i < g.count; i++) v[i] = mul_add(v[i], scale, shift);
}

// Leaves out the ReLU.
INLINE void fetch_signed(const grd_source *source, group g, vec v[GROUP]) {
    UNROLL
    for (int i = 0; i < g.count; i++) v[i] = pixel_of(source->data, g, i);
    if (!source->scale) return;
    scale_and_shift(source->scale, source->shift, g, v);
    if (!source->other) return;
    const vec scale = source->other_scale ? coefficient(source->other_scale, g) : splat(1);
    if (!source->other_shift) {
        UNROLL
        for (int i = 0; i < g.count; i++)
            v[i] = mul_add(pixel_of(source->other, g, i), scale, v[i]);
        return;
    }
    const vec shift = coefficient(source->other_shift, g);
    UNROLL
    for (int i = 0; i < g.count; i++) {
        const vec other = mul_add(pixel_of(source->other, g, i), scale, shift);
        v[i] += source->other_relu ? rectify(other) : other;
    }
}

INLINE void fetch(const grd_source *source, group g, vec v[GROUP]) {
    fetch_signed(source, g, v);
    if (!source->relu) return;
    UNROLL
    for (int i = 0; i < g.count; i++) v[i] = rectify(v[i]);
}

INLINE void store_pixels(float *tensor, group g, const vec v[GROUP]) {
    if (!tensor) return;
    UNROLL
    for (int i = 0; i < g.count; i++) {
        float *at = tensor + g.at + i * g.stride;
        prefetch((uintptr_t)at + g.ahead, TO_FIRST_LEVEL);
        store_some(at, v[i], g.lanes);
    }
}

INLINE void read_group(const void *context, group g, float *values, size_t pitch) {
    const grd_source *source = context;
    vec v[GROUP];
    fetch(source, g, v);
    UNROLL
    for (int i = 0; i < g.count; i++) store_some(values + i * pitch, v[i], g.lanes);
    store_pixels(source->copy, g, v);
}

// Sums of one vector of channels. They are measured from the first pixel, so that a large mean does
// not drown a small spread.
typedef struct {
    vec origin, against_origin;
    vec sums[2], products[2];
} tally;

INLINE void finish(const grd_sink *sink, group g, const float *values, size_t pitch, vec v[GROUP]) {
    vec term[GROUP];
    UNROLL
    for (int i = 0; i < g.count; i++) v[i] = load_some(values + i * pitch, g.lanes);
    if (sink->bias) {
        UNROLL
        for (int i = 0; i < g.count; i++) v[i] += coefficient(sink->bias, g);
    }
    if (sink->scale) scale_and_shift(sink->scale, sink->shift, g, v);
    if (sink->addend.data) {
        fetch(&sink->addend, g, term);
        UNROLL
        for (int i = 0; i < g.count; i++) v[i] += term[i];
    }
    if (sink->relu) {
        UNROLL
        for (int i = 0; i < g.count; i++) v[i] = rectify(v[i]);
    }
    if (sink->gate.data) {
        fetch_signed(&sink->gate, g, term);
        UNROLL
        for (int i = 0; i < g.count; i++) v[i] = only_where(term[i] > 0, v[i]);
    }
}

INLINE void write_group(const void *sink, group g, float *values, size_t pitch) {
    vec v[GROUP];
    finish(sink, g, values, pitch, v);
    store_pixels(((const grd_sink *)sink)->data, g, v);
}

typedef void group_work(const void *context, group g, float *values, size_t pitch);

INLINE void across_channels(group_work *work, const void *context, group g, int channels,
                            float *values, size_t pitch) {
    for (; channels >= LANES; channels -= LANES, g.at += LANES, g.channel += LANES, values += LANES)
        work(context, g, values, pitch);
    g.lanes = channels;
    if (channels > 0) work(context, g, values, pitch);
}

INLINE group first_group(size_t stride, grd_span span) {
    return (group){span.pixel * stride + span.channel,
                   stride,
                   span.channel,
                   GROUP,
                   LANES,
                   grd_larger(GROUP * stride, AHEAD) * sizeof(float)};
}

// In memory order, which the prefetchers follow.
INLINE void each_group(group_work *work, const void *context, size_t stride, grd_span span,
                       float *values, size_t pitch) {
    group g = first_group(stride, span);
    int left = span.pixels;
    for (; left >= GROUP; left -= GROUP, g.at += GROUP * stride, values += GROUP * pitch)
        across_channels(work, context, g, span.channels, values, pitch);
    for (g.count = 1; left > 0; left--, g.at += stride, values += pitch)
        across_channels(work, context, g, span.channels, values, pitch);
}

void read_span(const grd_source *source, grd_span span, float *values, int pitch) {
    if (!source->scale && pitch == source->channels && pitch == span.channels)
        memcpy(values, source->data + span.pixel * pitch, sizeof(float) * span.pixels * pitch);
    else
        each_group(read_group, source, source->channels, span, values, pitch);
    if (source->gelu) apply_gelu(span, values, pitch);
}

INLINE void write_and_tally(const grd_sink *sink, group g, const float *values, size_t pitch,
                            tally *t) {
    vec v[GROUP];
    finish(sink, g, values, pitch, v);
    store_pixels(sink->data, g, v);
    if (sink->against) {
        UNROLL
        for (int i = 0; i < g.count; i++) {
            t->sums[i % 2] += v[i];
            t->products[i % 2] = mul_add(v[i], pixel_of(sink->against, g, i) - t->against_origin,
                                         t->products[i % 2]);
        }
        return;
    }
    UNROLL
    for (int i = 0; i < g.count; i++) {
        const vec moved = v[i] - t->origin;
        t->sums[i % 2] += moved;
        t->products[i % 2] = mul_add(moved, moved, t->products[i % 2]);
    }
}

// Writes one vector of channels, sums it in float, and adds that to the totals in double.
INLINE void write_summing(const grd_sink *sink, double *totals, group g, int pixels,
                          const float *values, size_t pitch) {
    tally t = {.origin = {}};
    g.count = 1;
    if (sink->against) {
        t.against_origin = pixel_of(sink->against, g, 0);
    } else {
        vec v[GROUP];
        finish(sink, g, values, pitch, v);
        t.origin = t.against_origin = v[0];
    }
    int left = pixels;
    for (g.count = GROUP; left >= GROUP;
         left -= GROUP, g.at += GROUP * g.stride, values += GROUP * pitch)
        write_and_tally(sink, g, values, pitch, &t);
    for (g.count = 1; left > 0; left--, g.at += g.stride, values += pitch)
        write_and_tally(sink, g, values, pitch, &t);

    float sum[LANES], product[LANES], from[LANES], against_from[LANES];
    store(sum, t.sums[0] + t.sums[1]);
    store(product, t.products[0] + t.products[1]);
    store(from, t.origin);
    store(against_from, t.against_origin);
    double *restrict first = totals + g.channel, *restrict second = first + sink->channels;
    for (int i = 0; i < g.lanes; i++) {
        const double total = sum[i] + (double)from[i] * pixels;
        first[i] += total;
        second[i] += product[i] + (double)from[i] * sum[i] + against_from[i] * total;
    }
}

void write_span(const grd_sink *sink, int part, grd_span span, const float *values, int pitch) {
    const size_t stride = sink->channels;
    if (sink->gate.gelu) {
        write_through_gelu(sink, part, span, values, pitch);
        return;
    }
    if (!sink->sums) {
        each_group(write_group, sink, stride, span, (float *)values, pitch);
        return;
    }
    double *totals = sink->sums + stride * 2 * part;
    // Not by the span's channels, which may follow the thread count.
    const int most = grd_clamp(SUMMED_FLOATS / sink->channels / GROUP * GROUP, 8 * GROUP, 256);
    for (int done = 0; done < span.pixels; done += most, values += (size_t)most * pitch) {
        const int pixels = grd_min(most, span.pixels - done);
        group g = first_group(stride, span);
        g.at += stride * done;
        if (span.channels > LANES) g.ahead = stride * pixels * sizeof(float);
        int c = 0;
        for (; c + LANES <= span.channels; c += LANES, g.at += LANES, g.channel += LANES)
            write_summing(sink, totals, g, pixels, values + c, pitch);
        g.lanes = span.channels - c;
        if (g.lanes > 0) write_summing(sink, totals, g, pixels, values + c, pitch);
    }
}
