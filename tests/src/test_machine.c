// A container's limits, from control groups' files as the kernel writes them.
#include "src/machine.h"
#include "tests/support/program.h"

#include <math.h>
#include <stdlib.h>

static grd_allowance allowance_of(const char *group) {
    grd_path root;
    assert_non_null(realpath("groups", root.text));
    return grd_group_allowance(root.text, group);
}

static void the_tightest_group_counts_and_cached_files_do_not(void **) {
    MUST(grd_make_folders("groups/job/step", &error));
    write_text("groups/job/step/memory.max", "max\n");
    write_text("groups/job/step/cpu.max", "max 100000\n");
    assert_true(isinf(allowance_of("job/step").bytes) && isinf(allowance_of("job/step").cpus));

    write_text("groups/job/memory.max", "8000000000\n");
    write_text("groups/job/memory.stat", "anon 3000000000\nfile 4000000000\nanon_thp 2097152\n");
    write_text("groups/job/cpu.max", "400000 100000\n");
    write_text("groups/job/step/cpu.max", "75000 50000\n");
    assert_near(allowance_of("job/step").bytes, 5e9, 0);
    assert_near(allowance_of("job/step").cpus, 1.5, 0);
    assert_near(allowance_of("job").cpus, 4, 0);

    write_text("groups/memory.max", "1000000\n"); // in a container, the root has the limit
    assert_near(allowance_of("").bytes, 1e6, 0);
    assert_near(allowance_of("job/step").bytes, 1e6, 0);
}

static void version_1_limits_count_too(void **) {
    MUST(grd_make_folders("groups/cpu", &error) && grd_make_folders("groups/memory", &error));
    write_text("groups/cpu/cpu.cfs_quota_us", "-1\n");
    write_text("groups/cpu/cpu.cfs_period_us", "100000\n");
    assert_true(isinf(allowance_of("").cpus));

    write_text("groups/cpu/cpu.cfs_quota_us", "250000\n");
    write_text("groups/memory/memory.limit_in_bytes", "2000000\n");
    write_text("groups/memory/memory.stat",
               "rss 1\ntotal_cache 900000\ntotal_rss 500000\ntotal_rss_huge 0\n");
    assert_near(allowance_of("").cpus, 2.5, 0);
    assert_near(allowance_of("").bytes, 1.5e6, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_SCRATCH_FOLDER(the_tightest_group_counts_and_cached_files_do_not),
        IN_SCRATCH_FOLDER(version_1_limits_count_too)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
