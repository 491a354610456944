#include <gradus/rule.h>

#include "src/base.h"

extern const grd_rule grd_sgd, grd_adam, grd_sgdf, grd_optema_m, grd_optema_v;

static const grd_rule *const rules[] = {&grd_sgd, &grd_adam, &grd_sgdf, &grd_optema_m,
                                        &grd_optema_v};

static const grd_kind *rule_at(int index) {
    return index < GRD_COUNT(rules) ? &rules[index]->kind : NULL;
}

static const grd_option common[] = {
    {"lr", GRD_REAL, NULL, "[0, inf)", "the learning rate, before the schedule"},
    {"weight-decay", GRD_REAL, "5e-4", "[0, inf)",
     "adds this multiple of each parameter to its gradient"},
    {"decoupled", GRD_SWITCH, "false", NULL,
     "decay shrinks parameters by lr * weight-decay instead"},
    {"decay-on", GRD_CHOICE, "all", "all|weights", "'weights' exempts biases and norm parameters"},
    {"schedule", GRD_TEXT, NULL, NULL, "this optimizer's schedule, in place of the run's"},
    {0}};

const grd_registry grd_optimizers = {"optimizer", rule_at, common};
