// Learning-rate schedules. Each follows an optional linear warm-up.
#include <gradus/optim.h>

#include "src/base.h"
#include "src/spec.h"

#include <math.h>

typedef struct {
    grd_kind kind;
    // `progress` runs from 0 at the end of the warm-up to 1 after the last step.
    double (*factor)(const grd_schedule *schedule, double step, double progress);
} shape;

static double step_of(const grd_schedule *schedule, const grd_value *points, int i) {
    const double steps_per[] = {[GRD_PERCENT] = (double)schedule->steps / 100,
                                [GRD_EPOCHS] = (double)schedule->steps_per_epoch,
                                [GRD_STEPS] = 1};
    const grd_unit unit = points->units[i] == GRD_PLAIN ? schedule->unit : points->units[i];
    return round(points->numbers[i] * steps_per[unit]);
}

static double warmup_steps(const grd_schedule *schedule) {
    return step_of(schedule, &grd_spec_get(&schedule->spec, "warmup")->value, 0);
}

static double constant(const grd_schedule *schedule, double step, double progress) {
    (void)schedule, (void)step, (void)progress;
    return 1;
}

static double cosine(const grd_schedule *schedule, double step, double progress) {
    (void)schedule, (void)step;
    return (1 + cos(M_PI * progress)) / 2;
}

static double linear(const grd_schedule *schedule, double step, double progress) {
    (void)schedule, (void)step;
    return 1 - progress;
}

static double stairs(const grd_schedule *schedule, double step, double) {
    const grd_value *at = &grd_spec_get(&schedule->spec, "at")->value;
    double factor = 1;
    for (int i = 0; i < at->count; i++)
        if (step >= step_of(schedule, at, i)) factor *= grd_number(&schedule->spec, "factor");
    return factor;
}

static const grd_option stairs_options[] = {
    {"at", GRD_MOMENT | GRD_LIST, "50%/75%", NULL, "where the rate drops"},
    {"factor", GRD_REAL, "0.1", "(0, inf)", "what each drop multiplies it by"},
    {}};

static const shape shapes[] = {
    {{.name = "constant", .help = "the same rate throughout"}, constant},
    {{.name = "cosine", .help = "half a cosine wave down to zero"}, cosine},
    {{.name = "linear", .help = "a straight line down to zero"}, linear},
    {{"step", "drops at given points", .options = stairs_options}, stairs},
};

static const grd_kind *shape_at(int index) {
    return index < GRD_COUNT(shapes) ? &shapes[index].kind : NULL;
}

static const grd_option common[] = {
    {"warmup", GRD_MOMENT, "0", NULL, "how long the rate first rises from zero"},
    {"end", GRD_MOMENT, NULL, NULL,
     "where the schedule ends, before the run does; the rate is zero from there on"},
    {}};

const grd_registry grd_schedules = {"schedule", shape_at, common};

// A bare number past the end was most likely meant in the other unit.
bool grd_schedule_check(const grd_schedule *schedule, grd_error *error) {
    const grd_spec *spec = &schedule->spec;
    for (const grd_setting *s = spec->settings; s < spec->settings + spec->count; s++)
        for (int i = 0; grd_item_type(s->option) == GRD_MOMENT && i < s->value.count; i++) {
            const double number = s->value.numbers[i];
            if (s->value.units[i] != GRD_PLAIN ||
                step_of(schedule, &s->value, i) <= (double)schedule->steps)
                continue;
            return GRD_REFUSE(error,
                              "schedule %s: %s=%g counts %s, as the run does, and is past its end; "
                              "give a unit: %gsteps or %gepochs",
                              spec->kind->name, s->option->name, number,
                              schedule->unit == GRD_EPOCHS ? "epochs" : "steps", number, number);
        }
    return true;
}

double grd_schedule_factor(const grd_schedule *schedule, int64_t step) {
    const double warmup = warmup_steps(schedule), now = (double)step;
    const grd_value *given = &grd_spec_get(&schedule->spec, "end")->value;
    const double end = given->count ? step_of(schedule, given, 0) : (double)schedule->steps;
    if (given->count && now >= end) return 0;
    if (now < warmup) return (now + 1) / warmup;
    return ((const shape *)schedule->spec.kind)
        ->factor(schedule, now, (now - warmup) / (end - warmup));
}
