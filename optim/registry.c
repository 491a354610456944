#include <gradus/rule.h>

#include "src/base.h"

// Naming a rule here is all that it takes to list, parse, save and test it.
// clang-format off
#define RULES(X) \
    X(sgd) X(adam) X(sgdf) X(optema_m) X(optema_v) X(sgdf_sign) X(sgdf_muon) X(filter_adam) \
    X(adamw) X(radam) X(padam) X(adabelief) X(adabound) X(yogi) X(msvag) X(signum) X(lion) \
    X(muon) X(schedule_free) X(prodigy) X(sam)
// clang-format on

#define DECLARE(name) extern const grd_rule grd_##name;
#define ADDRESS(name) &grd_##name,
RULES(DECLARE)
static const grd_rule *const rules[] = {RULES(ADDRESS)};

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
    {"clip", GRD_REAL, NULL, "(0, inf)", "scales the model's gradient down to at most this norm"},
    {"sam", GRD_REAL, NULL, "[0, inf)", "takes the gradient again, this far uphill"},
    {"lr-range", GRD_REAL | GRD_LIST, NULL, "(0, inf)",
     "the ends of the rates that --tune tries; by default lr / 10 and lr * 10"},
    {"schedule", GRD_TEXT, NULL, NULL, "this optimizer's schedule, in place of the run's"},
    {}};

const grd_registry grd_optimizers = {"optimizer", rule_at, common};
