// Reading through a source and writing through a sink.
#include "src/cpu/cpu.h"

#include <string.h>

enum { AHEAD = 512 }; // floats
enum { GROUP = 4 };   // pixels that share one pass through the branches and the coefficients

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

INLINE void write_group(const void *context, group g, float *values, size_t pitch) {
    const grd_sink *sink = context;
    vec v[GROUP], term[GROUP];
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
    store_pixels(sink->data, g, v);
    if (sink->sums) {
        UNROLL
        for (int i = 0; i < g.count; i++) store_some(values + i * pitch, v[i], g.lanes);
    }
}

typedef void group_work(const void *context, group g, float *values, size_t pitch);

INLINE void across_channels(group_work *work, const void *context, group g, int channels,
                            float *values, size_t pitch) {
    for (; channels >= LANES; channels -= LANES, g.at += LANES, g.channel += LANES, values += LANES)
        work(context, g, values, pitch);
    g.lanes = channels;
    if (channels > 0) work(context, g, values, pitch);
}

// In memory order, which the prefetchers follow.
INLINE void each_group(group_work *work, const void *context, size_t stride, grd_span span,
                       float *values, size_t pitch) {
    group g = {span.pixel * stride + span.channel,
               stride,
               span.channel,
               GROUP,
               LANES,
               grd_larger(GROUP * stride, AHEAD) * sizeof(float)};
    int left = span.pixels;
    for (; left >= GROUP; left -= GROUP, g.at += GROUP * stride, values += GROUP * pitch)
        across_channels(work, context, g, span.channels, values, pitch);
    for (g.count = 1; left > 0; left--, g.at += stride, values += pitch)
        across_channels(work, context, g, span.channels, values, pitch);
}

void read_span(const grd_source *source, grd_span span, float *values, int pitch) {
    const grd_source local = *source; // which the stores cannot alias
    if (!local.scale && pitch == local.channels && pitch == span.channels)
        memcpy(values, local.data + span.pixel * pitch, sizeof(float) * span.pixels * pitch);
    else
        each_group(read_group, &local, local.channels, span, values, pitch);
}

// Sums one vector of channels in float, measured from the first pixel so that a large mean does
// not drown a small spread, and then adds them to the totals in double.
INLINE void add_sums(const grd_sink *sink, double *totals, group g, const float *values,
                     size_t pitch) {
    const float *against = sink->against ? sink->against + g.at : values;
    const size_t stride = sink->against ? g.stride : pitch;
    const vec against_origin = load_some(against, g.lanes);
    const vec origin = sink->against ? splat(0) : against_origin;
    vec sums[GROUP] = {{0}}, products[GROUP] = {{0}};
    for (int pixel = 0; pixel < g.count; pixel += GROUP) {
        UNROLL
        for (int i = 0; i < GROUP; i++, values += pitch, against += stride) {
            if (pixel + i == g.count) break;
            const vec v = load_some(values, g.lanes) - origin;
            sums[i] += v;
            products[i] = mul_add(v, load_some(against, g.lanes) - against_origin, products[i]);
        }
    }
    float sum[LANES], product[LANES], from[LANES], against_from[LANES];
    store(sum, (sums[0] + sums[1]) + (sums[2] + sums[3]));
    store(product, (products[0] + products[1]) + (products[2] + products[3]));
    store(from, origin);
    store(against_from, against_origin);
    double *restrict first = totals + g.channel, *restrict second = first + sink->channels;
#pragma omp simd
    for (int i = 0; i < g.lanes; i++) {
        const double total = sum[i] + (double)from[i] * g.count;
        first[i] += total;
        second[i] += product[i] + (double)from[i] * sum[i] + against_from[i] * total;
    }
}

void write_span(const grd_sink *sink, int part, grd_span span, float *values, int pitch) {
    const grd_sink local = *sink;
    const size_t stride = local.channels;
    each_group(write_group, &local, stride, span, values, pitch);
    if (!local.sums) return;

    double *totals = local.sums + stride * 2 * part;
    group g = {span.pixel * stride + span.channel, stride, span.channel, span.pixels, LANES, 0};
    int left = span.channels;
    for (; left >= LANES; left -= LANES, g.at += LANES, g.channel += LANES, values += LANES)
        add_sums(&local, totals, g, values, pitch);
    g.lanes = left;
    if (left > 0) add_sums(&local, totals, g, values, pitch);
}
