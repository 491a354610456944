#include <gradus/nn.h>

#include <math.h>

static float symmetric(grd_key key, uint64_t index) {
    return 2 * grd_random_uniform(key, index) - 1;
}

static grd_init uniform(double fan_in) { return (grd_init){symmetric, (float)(1 / sqrt(fan_in))}; }
static grd_init normal(double variance) {
    return (grd_init){grd_random_normal, (float)sqrt(variance)};
}

grd_layer_init grd_init_uniform(double fan_in, double fan_out) {
    (void)fan_out;
    return (grd_layer_init){uniform(fan_in), uniform(fan_in)};
}

grd_layer_init grd_init_he(double fan_in, double fan_out) {
    (void)fan_out;
    return (grd_layer_init){normal(2 / fan_in), uniform(fan_in)};
}

grd_layer_init grd_init_he_fan_out(double fan_in, double fan_out) {
    (void)fan_in;
    return (grd_layer_init){.weight = normal(2 / fan_out)};
}

grd_layer_init grd_init_small(double fan_in, double fan_out) {
    (void)fan_in, (void)fan_out;
    return (grd_layer_init){.weight = normal(0.01 * 0.01)};
}
