#include "src/machine.h"

#include "src/files.h"

#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

// The first line that begins with `key`, without that; "" if there is none.
static grd_path line_in(const char *path, const char *key) {
    grd_path line = {""}, rest = {""};
    FILE *file = fopen(path, "re");
    while (file && !*rest.text && fgets(line.text, sizeof line.text, file))
        if (strncmp(line.text, key, strlen(key)) == 0)
            snprintf(rest.text, sizeof rest.text, "%.*s",
                     (int)strcspn(line.text + strlen(key), "\n"), line.text + strlen(key));
    if (file) fclose(file);
    return rest;
}

static double number_in(const char *folder, const char *name, const char *key) {
    return strtod(line_in(grd_path_join(folder, name).text, key).text, NULL);
}

// Here and below, the second names are those of version 1 of control groups.
static double cpus_of(const char *folder) {
    char *rest = NULL;
    const grd_path line = line_in(grd_path_join(folder, "cpu.max").text, "");
    const double quota = strtod(line.text, &rest),
                 old = number_in(folder, "cpu/cpu.cfs_quota_us", "");
    return quota > 0 ? quota / strtod(rest, NULL)
           : old > 0 ? old / number_in(folder, "cpu/cpu.cfs_period_us", "")
                     : INFINITY;
}

// Cached files count toward a group's use, but give way.
static double memory_of(const char *folder) {
    const double limit = number_in(folder, "memory.max", ""),
                 old = number_in(folder, "memory/memory.limit_in_bytes", "");
    return limit > 0 ? limit - number_in(folder, "memory.stat", "anon ")
           : old > 0 ? old - number_in(folder, "memory/memory.stat", "total_rss ")
                     : INFINITY;
}

grd_allowance grd_group_allowance(const char *root, const char *group) {
    grd_allowance least = {INFINITY, INFINITY};
    for (grd_path folder = grd_path_join(root, group); strlen(folder.text) >= strlen(root);
         *strrchr(folder.text, '/') = '\0')
        least = (grd_allowance){fmin(least.cpus, cpus_of(folder.text)),
                                fmin(least.bytes, memory_of(folder.text))};
    return least;
}

static grd_allowance own_allowance(void) {
    return grd_group_allowance("/sys/fs/cgroup", line_in("/proc/self/cgroup", "0::/").text);
}

double grd_cpu_quota(void) { return own_allowance().cpus; }

static double left_under(int resource, const char *key) {
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(resource, &limit);
    return (double)limit.rlim_cur - 1024 * number_in("/proc/self", "status", key);
}

static double resident_room(void) {
    const double machine = 1024 * number_in("/proc", "meminfo", "MemAvailable:");
    return fmax(fmin(machine > 0 ? machine : (double)(SIZE_MAX / 4), own_allowance().bytes), 0);
}

size_t grd_memory_available(void) {
    return (size_t)fmax(fmin(resident_room(), fmin(left_under(RLIMIT_AS, "VmSize:"),
                                                   left_under(RLIMIT_DATA, "VmData:"))),
                        0);
}
