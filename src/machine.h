// What the machine, or the container, lets this process use.
#ifndef GRADUS_MACHINE_H
#define GRADUS_MACHINE_H

#include <stddef.h>

typedef struct {
    double cpus, bytes; // that are left; infinite without a limit
} grd_allowance;

// The tightest limits on a control group and those above it. `root`, an absolute path, is where
// the groups are mounted.
grd_allowance grd_group_allowance(const char *root, const char *group);

// The quota of CPU time, in CPUs; infinite without one.
double grd_cpu_quota(void);

// The bytes that can still be taken without swapping, or passing a control group's or ulimit's cap.
size_t grd_memory_available(void);

#endif
