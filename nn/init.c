#include <gradus/nn.h>

#include <math.h>

static float symmetric(grd_key key, uint64_t index) {
    return 2 * grd_random_uniform(key, index) - 1;
}

static grd_init uniform(double fan_in) {
    return (grd_init){symmetric, .scale = (float)(1 / sqrt(fan_in))};
}
static grd_init normal(double variance) {
    return (grd_init){grd_random_normal, .scale = (float)sqrt(variance)};
}

grd_layer_init grd_init_uniform(double fan_in, double) {
    return (grd_layer_init){uniform(fan_in), uniform(fan_in)};
}

grd_layer_init grd_init_he(double fan_in, double) {
    return (grd_layer_init){normal(2 / fan_in), uniform(fan_in)};
}

grd_layer_init grd_init_he_fan_out(double, double fan_out) {
    return (grd_layer_init){.weight = normal(2 / fan_out)};
}

grd_layer_init grd_init_small(double fan_in, double fan_out) {
    (void)fan_in, (void)fan_out;
    return (grd_layer_init){.weight = normal(0.01 * 0.01)};
}

static void pass_through(grd_param *filters) {
    const size_t per_out = filters->size / filters->dims[0], taps = filters->taps;
    const size_t middle = (size_t)(filters->dims[2] / 2) * filters->dims[3] + filters->dims[3] / 2;
    for (size_t out = 0; out < (size_t)filters->dims[0] && out < per_out / taps; out++)
        for (size_t i = 0; i < per_out; i++)
            filters->value[grd_param_position(filters, out * per_out + i)] =
                i == out * taps + middle;
}

grd_layer_init grd_init_identity(double fan_in, double fan_out) {
    grd_layer_init init = grd_init_uniform(fan_in, fan_out);
    init.weight.arrange = pass_through;
    return init;
}
