// What the machine, or the container, lets this process use.
#ifndef GRADUS_MACHINE_H
#define GRADUS_MACHINE_H

#include <stddef.h>

// The quota of CPU time, in CPUs; infinite without one.
double grd_cpu_quota(void);

// The bytes that can still be taken without swapping, or passing a control group's or ulimit's cap.
size_t grd_memory_available(void);

#endif
