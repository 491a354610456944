// What the training code asks of optimizers, beyond their public interface.
#ifndef GRADUS_OPTIMIZER_H
#define GRADUS_OPTIMIZER_H

#include <gradus/rule.h>

// plugin.c: a name with a slash or the suffix .so is a plug-in's.
bool grd_names_plugin(const char *text);

// Like grd_spec_parse against grd_optimizers, but it loads plug-ins. That runs their code, so the
// text must come from the user, not from a file.
bool grd_optimizer_parse_trusted(grd_spec *spec, const char *text, grd_error *error);

// Refuses a descriptor that is incomplete.
bool grd_rule_check(const grd_rule *rule, grd_error *error);

// optimizer.c: whether a rule has other weights for evaluation.
bool grd_evaluates_elsewhere(const grd_optimizer_options *options);

// The most floats that an optimizer keeps for each parameter value, and all the bytes of one.
int grd_optimizer_floats(const grd_optimizer_options *options);
size_t grd_optimizer_bytes(const grd_optimizer *optimizer);

#endif
