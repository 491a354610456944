// Defazio et al., "The Road Less Scheduled". z takes AdamW's steps without momentum, x is a running
// average of z, and gradients are taken at y = (1 - beta1) z + beta1 x. The model trains at y and
// is evaluated at x. Keeping z - y as the state gives all three.
#include "optim/rules/moments.h"

enum { Z_LESS_Y, V, STATES };
enum { LARGEST_LR, TOTAL_WEIGHT };

typedef struct {
    moments adam;
    float lr, newest; // the weight of this z in x
} constants;

GRD_INLINE void interpolate(const void *context, grd_element *e) {
    const constants *k = (const constants *)context;
    const float v = average_in(k->adam.second, &e->state[V], e->g * e->g);
    const float z_step = k->lr * e->g / (sqrtf(v * k->adam.over_c2) + k->adam.eps) + e->decay;
    const float lag = k->adam.first.old * (1 - k->newest) * z_step; // of y's step behind z's
    const float pull = k->newest * e->state[Z_LESS_Y];
    e->state[Z_LESS_Y] -= pull + lag;
    e->change = z_step - lag - pull;
    e->decay = 0;
}
GRD_UPDATE(update, interpolate, constants, STATES);

GRD_INLINE void from_y_to_x(const void *odds, grd_element *e) {
    e->change = *(const float *)odds * e->state[Z_LESS_Y];
}
GRD_UPDATE(to_average, from_y_to_x, float, 1);

#ifndef __CUDACC__
static void step(const grd_step *s) {
    const double largest = s->scalars[LARGEST_LR] = fmax(s->scalars[LARGEST_LR], s->lr);
    const double total = s->scalars[TOTAL_WEIGHT] += largest * largest;
    const double newest = total > 0 ? largest * largest / total : 0;
    grd_sweep_run(s, &update, &(constants){moments_of(s), (float)s->lr, (float)newest});
}

static void to_evaluation(const grd_step *s) {
    const double b1 = grd_number(s->spec, "beta1");
    grd_sweep_run(s, &to_average, &(float){(float)((1 - b1) / b1)});
}

static const grd_option options[] = {
    {"beta1", GRD_REAL, "0.9", "(0, 1)", "the average's weight in the point that is trained"},
    SECOND_MOMENT_OPTIONS,
    {}};

const grd_rule grd_schedule_free = {{"schedule-free", "Schedule-Free AdamW (Defazio et al.)",
                                     options,
                                     "lr=0.0025,weight-decay=0,decoupled=true,schedule=constant"},
                                    STATES,
                                    step,
                                    .to_evaluation = to_evaluation};
#endif
