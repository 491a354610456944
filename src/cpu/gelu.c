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

void gelu_values(float *values, size_t count) {
    vec density;
    for (size_t i = 0; i < count; i += LANES)
        store(values + i, load(values + i) * normal_below(load(values + i), &density));
}

void gelu_grads(const float *values, float *grads, size_t count) {
    for (size_t i = 0; i < count; i += LANES) {
        vec density;
        const vec x = load(values + i), below = normal_below(x, &density);
        store(grads + i, load(grads + i) * mul_add(x, density, below));
    }
}
