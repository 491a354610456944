// A plug-in from another release, whose rule cannot be read.
#include <gradus/rule.h>

const grd_plugin grd_plugin_entry = {GRD_RULE_ABI + 1, NULL};
