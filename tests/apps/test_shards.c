// Comparisons in shards, and what stands in for MPI where a build lacks it.
#include "tests/support/program.h"

#define GRID                                                                                       \
    "compare --data grey --model mlp:hidden=8,lenet --optimizer adam,sgd:lr=0.001/0.03,lion "      \
    "--epochs 2 --batch-size 50 --seeds 2 "

static void shards_in_their_own_folders_merge_into_the_whole_table(void **) {
    write_idx_samples("grey", false);
    gradus(0, GRID "--out whole");
    for (int i = 0; i < 3; i++) gradus(0, GRID "--shard %d/3 --out parts/%d", i, i);
    assert_int_equal(shell("find parts -name summary.json | wc -l"), 0);
    assert_string_equal(out, "16\n");
    gradus(0, "report parts/2 parts/0 --out some");
    assert_contains(out, "have not begun");
    gradus(0, "report parts/2 parts/0 parts/1 --out merged");
    assert_true(files_match("merged/table.md", "whole/table.md"));
}

static void shards_share_a_folder_and_go_on_under_another_count(void **) {
    write_idx_samples("grey", false);
    gradus(0, GRID "--out whole");
    gradus(0, GRID "--shard 2/5 --out shared --json");
    const double done = printed("done");
    assert_int_equal(
        shell("for i in 1 2 3; do \"$gradus\" " GRID "--threads 1 --shard=$i/3 --out "
              "shared 2>log$i & done; wait; cat log? | grep -cE '(test|validation) [0-9]'"),
        0);
    assert_true(done > 0 && strtod(out, NULL) == 16 - done);
    gradus(0, "report shared");
    assert_true(files_match("shared/table.md", "whole/table.md"));
    assert_true(files_match("shared/results.csv", "whole/results.csv"));
    assert_int_equal(shell("grep -e --shard shared/report.html"), 1);
    for (const char *const *bad = (const char *[]){"4/3", "1", "0/0", "1/2/3", NULL}; *bad; bad++)
        gradus(2, GRID "--shard %s", *bad);
}

static void only_compare_runs_under_a_launcher(void **) {
    write_idx_samples("grey", false);
    assert_int_equal(shell("PMI_RANK=0 PMI_SIZE=4 \"$gradus\" train --data grey"), 2);
    assert_contains(err, "4 copies");
    assert_int_equal(shell("PMI_RANK=3 PMI_SIZE=4 \"$gradus\" train --data grey"), 0);
    assert_string_equal(err, "");
    gradus(0, "--version");
    if (strstr(out, "without MPI")) {
        assert_int_equal(shell("PMI_RANK=0 PMI_SIZE=4 \"$gradus\" " GRID), 2);
        assert_contains(err, "built without MPI");
    }
    gradus(2, GRID "--ranks 4");
    assert_contains(err, "mpirun -n 4");
    assert_false(grd_exists("runs"));
    gradus(0, GRID "--ranks 4 --dry-run");
    assert_contains(out, "4 ranks, each 1 at a time");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_SCRATCH_FOLDER(shards_in_their_own_folders_merge_into_the_whole_table),
        IN_SCRATCH_FOLDER(shards_share_a_folder_and_go_on_under_another_count),
        IN_SCRATCH_FOLDER(only_compare_runs_under_a_launcher)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
