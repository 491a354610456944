// GELU, x * Phi(x), and its slope, to about 2e-7.
#include "src/cpu/cpu.h"

// 2^x, for x <= 0. Adding 1.5 * 2^23 leaves the nearest integer in a float's low bits.
INLINE vec power_of_two(vec x) {
    typedef uint32_t words __attribute__((vector_size(sizeof(vec))));
    static const float taylor[] = {
        1.5403530e-4F, 1.3333558e-3F, 9.6181291e-3F, 5.5504109e-2F, 0.24022651F, 0.69314718F, 1};
    x = choose(x < -125, splat(-125), x);
    const vec shifted = x + 0x1.8p23F, rest = x - (shifted - 0x1.8p23F);
    vec sum = splat(taylor[0]);
    UNROLL
    for (int i = 1; i < GRD_COUNT(taylor); i++) sum = mul_add(sum, rest, splat(taylor[i]));
    return (vec)((words)sum + ((words)shifted << 23));
}

// The normal distribution, by formula 26.2.17 of Abramowitz and Stegun. `density` gets its slope.
INLINE vec normal_below(vec x, vec *density) {
    static const float series[] = {1.330274429F, -1.821255978F, 1.781477937F, -0.356563782F,
                                   0.319381530F};
    const vec size = (vec)((vec_mask)x & INT32_MAX);
    const vec t = 1 / mul_add(size, splat(0.2316419F), splat(1));
    *density = power_of_two(mul_add(x * x, splat(-0.72134752F), splat(-1.32574806F)));
    vec sum = splat(series[0]);
    UNROLL
    for (int i = 1; i < GRD_COUNT(series); i++) sum = mul_add(sum, t, splat(series[i]));
    const vec tail = *density * t * sum;
    return choose(x < 0, tail, 1 - tail);
}

INLINE vec gelu(vec x) {
    vec density;
    return x * normal_below(x, &density);
}

INLINE vec slope(vec x) {
    vec density;
    const vec below = normal_below(x, &density);
    return mul_add(x, density, below);
}

// Each value is a long chain of steps, so several go side by side to keep the CPU busy.
enum { ABREAST = 4 * LANES };

void gelu_values(float *values, size_t count) {
    size_t i = 0;
    for (; i + ABREAST <= count; i += ABREAST) {
        UNROLL
        for (size_t j = i; j < i + ABREAST; j += LANES) store(values + j, gelu(load(values + j)));
    }
    for (; i < count; i += LANES)
        store_some(values + i, gelu(load_some(values + i, (int)(count - i))), (int)(count - i));
}

void gelu_grads(const float *values, float *grads, size_t count) {
    for (size_t i = 0; i < count; i += LANES)
        store(grads + i, load(grads + i) * slope(load(values + i)));
}

void apply_gelu(grd_span span, float *values, size_t pitch) {
    for (size_t i = 0; i < (size_t)span.pixels; i++) gelu_values(values + i * pitch, span.channels);
}

// In blocks that stay in the first-level cache. Their pixels never follow the thread count.
void write_through_gelu(const grd_sink *sink, int part, grd_span span, const float *values,
                        size_t pitch) {
    enum { PIXELS = 32, CHANNELS = 64 };
    alignas(64) float block[PIXELS * CHANNELS];
    grd_source inputs = sink->gate;
    grd_sink plain = *sink;
    inputs.gelu = false;
    plain.gate = (grd_source){.data = NULL};
    for (int pixel = 0; pixel < span.pixels; pixel += PIXELS)
        for (int channel = 0; channel < span.channels; channel += CHANNELS) {
            const grd_span s = {span.pixel + pixel, grd_min(PIXELS, span.pixels - pixel),
                                span.channel + channel, grd_min(CHANNELS, span.channels - channel)};
            read_span(&inputs, s, block, CHANNELS);
            for (size_t i = 0; i < (size_t)s.pixels; i++)
                for (int c = 0; c < s.channels; c += LANES) {
                    float *at = block + i * CHANNELS + c;
                    const float *value = values + (pixel + i) * pitch + channel + c;
                    store(at,
                          load_some(value, s.channels - c) * slope(load_some(at, s.channels - c)));
                }
            write_span(&plain, part, s, block, CHANNELS);
        }
}
