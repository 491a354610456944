// Comparisons under Open MPI's mpirun, with all ranks on this machine, over shared memory.
#include "tests/support/program.h"

#define GRID                                                                                       \
    "\"$gradus\" compare --data grey --model mlp:hidden=8,resnet8 --optimizer "                    \
    "adam,sgd:lr=0.001/0.03,lion --epochs 4 --batch-size 50 --seeds 2 "

static int stay_on_this_machine(void **) {
    const char *const settings[][2] = {{"OMPI_MCA_btl", "self,vader"},
                                       {"OMPI_MCA_pml", "ob1"},
                                       {"OMPI_MCA_plm", "isolated"},
                                       {"OMPI_MCA_oob_tcp_if_include", "lo"},
                                       {"OMPI_MCA_rmaps_base_oversubscribe", "1"},
                                       {"OMPI_MCA_btl_vader_single_copy_mechanism", "none"},
                                       {"MPIEXEC_TIMEOUT", "600"},
                                       {"OMPI_ALLOW_RUN_AS_ROOT", "1"},
                                       {"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"},
                                       {"ASAN_OPTIONS", "detect_leaks=0"}}; // MPI keeps memory
    for (int i = 0; i < GRD_COUNT(settings); i++) setenv(settings[i][0], settings[i][1], 1);
    return unsetenv("OMP_NUM_THREADS");
}

static void run(const char *script) {
    if (shell(script) != 0) FAIL("%s failed: %s%s", script, out, err);
}

static void make_expected(void) {
    write_idx_samples("grey", false);
    run(GRID "--out alone");
}

static void assert_as_expected(const char *folder) {
    setenv("folder", folder, 1);
    run("cd alone && for f in table.* *.csv $(find . -name model.safetensors); do "
        "cmp $f ../$folder/$f || exit; done");
}

static void any_number_of_ranks_gives_the_same_table(void **) {
    make_expected();
    run("mpirun -n 2 " GRID "--out two");
    assert_contains(err, "2 ranks, each 1 at a time");
    assert_null(strstr(strstr(out, "The report is") + 1, "The report is"));
    assert_as_expected("two");
    run("mpirun -n 3 " GRID "--jobs 2"); // into one new folder
    assert_as_expected("runs/compare");
    assert_false(grd_exists("runs/compare-2"));
}

// The summaries tell who trained each run by its threads.
static void every_rank_trains_on_its_share_of_the_cores(void **) {
    write_idx_samples("grey", false);
    run("mpirun -n 1 " GRID "--epochs 30 --threads 1 --out given : -n 1 " GRID
        "--epochs 30 --threads 2 --out given");
    run("grep -rh '\"threads\"' given | sort -u | wc -l");
    assert_string_equal(out, "2\n");
    run("\"$gradus\" bench --model mlp --steps 1 --json");
    char expected[64] = "";
    grd_append(expected, sizeof expected, "on %d thread", grd_max((int)printed("threads") / 2, 1));
    run("mpirun --bind-to none -n 2 " GRID "--dry-run");
    assert_contains(out, expected);
}

static void a_killed_launch_goes_on_with_other_ranks(void **) {
    make_expected();
    // A pipe in the way of a late run's config.json holds that run back until the kill.
    run("touch log; late=rough/grey/mlp_hidden=8/lion/seed-1; mkdir -p $late && mkfifo "
        "$late/config.json.part; "
        "mpirun -n 2 sh -c 'echo $$ >>ranks; exec \"$@\"' - " GRID "--out rough 2>log & "
        "while [ $(grep -c % log) -lt 5 ] && kill -0 $!; do sleep 0.02; done; "
        "kill -9 $(cat ranks); wait; rm $late/config.json.part; "
        "find rough -name summary.json >finished; xargs stat -c %y <finished >before");
    assert_false(grd_exists("rough/table.md"));
    run("mpirun -n 3 " GRID "--out rough && xargs stat -c %y <finished | cmp - before");
    assert_contains(err, "done already");
    assert_as_expected("rough");
}

static void a_signal_to_one_rank_saves_all(void **) {
    write_idx_samples("grey", false);
    assert_int_not_equal(
        shell("mpirun -n 2 sh -c 'echo $$ >rank$OMPI_COMM_WORLD_RANK; exec \"$@\"' - \"$gradus\" "
              "compare --data grey --epochs 100000 --out grid & "
              "while [ $(cat grid/*/*/*/*/metrics.csv | grep -c '^1,') -lt 2 ] && kill -0 $!; do "
              "sleep 0.02; done; kill $(cat rank1); wait $!"),
        0);
    assert_contains(err, "interrupted, and saved");
    run("grep -l interrupted grid/*/*/*/*/summary.json | wc -l");
    assert_string_equal(out, "2\n");
}

static void trouble_with_a_run_or_a_rank_stops_no_other(void **) {
    make_expected();
    run("mkdir elsewhere && mpirun -n 2 " GRID "--out grid : -n 1 -wdir \"$PWD/elsewhere\" " GRID
        "--out grid");
    assert_contains(err, "rank 2 leaves its runs to the others: it does not see the folder grid");
    assert_as_expected("grid");

    run("mkdir -p blocked/grey/resnet8 && touch blocked/grey/resnet8/lion");
    assert_int_equal(shell("mpirun -n 3 " GRID "--out blocked"), 1);
    assert_contains(err, "2 of the runs failed");
    run("find blocked -name summary.json | wc -l");
    assert_string_equal(out, "14\n");
}

static void mistakes_are_told_once(void **) {
    write_idx_samples("grey", false);
    const char *const cases[][2] = {{"mpirun -n 3 \"$gradus\" train --data grey", "3 copies"},
                                    {"mpirun -n 3 " GRID "--optimizer adma", "did you mean"}};
    for (int i = 0; i < GRD_COUNT(cases); i++) {
        assert_int_equal(shell(cases[i][0]), 2);
        assert_contains(err, cases[i][1]);
        assert_null(strstr(strstr(err, cases[i][1]) + 1, cases[i][1]));
    }
    assert_false(grd_exists("runs"));
    assert_int_equal(shell("ldd \"$gradus\" | grep libmpi"), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_SCRATCH_FOLDER(any_number_of_ranks_gives_the_same_table),
        IN_SCRATCH_FOLDER(every_rank_trains_on_its_share_of_the_cores),
        IN_SCRATCH_FOLDER(a_killed_launch_goes_on_with_other_ranks),
        IN_SCRATCH_FOLDER(a_signal_to_one_rank_saves_all),
        IN_SCRATCH_FOLDER(trouble_with_a_run_or_a_rank_stops_no_other),
        IN_SCRATCH_FOLDER(mistakes_are_told_once)};
    return cmocka_run_group_tests(tests, stay_on_this_machine, NULL);
}
