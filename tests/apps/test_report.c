// Tables and pages, from run folders with known figures.
#include "tests/support/program.h"

#include <math.h>

// Three epochs. The second has the best test accuracy, and the first the best validation accuracy.
// An accuracy of NaN makes a run that diverged.
static void write_run(const char *folder, const char *data, const char *optimizer, int seed,
                      double accuracy) {
    char text[1024] = "";
    MUST(grd_make_folders(folder, &error));
    grd_append(
        text, sizeof text,
        "{\"data\": \"%s\", \"model\": \"mlp:hidden=512/256\", \"schedule\": \"cosine:warmup=0\", "
        "\"optimizer\": \"%s:lr=0.1,weight-decay=5e-4\", \"epochs\": 3, \"seed\": %d}",
        data, optimizer, seed);
    write_text(grd_path_join(folder, "config.json").text, text);
    snprintf(
        text, sizeof text,
        "epoch,step,lr,train_loss,train_accuracy,val_loss,val_accuracy,test_loss,test_accuracy,"
        "seconds\n"
        "1,10,0.1,1,50,1,70,1,%g,2\n2,20,0.1,0.5,60,1,60,1,%g,2\n3,30,0.1,0.2,70,1,65,1,%g,2\n",
        accuracy - 5, accuracy + 1, accuracy);
    if (isnan(accuracy)) strchr(text, '\n')[1] = '\0';
    write_text(grd_path_join(folder, "metrics.csv").text, text);
    snprintf(text, sizeof text, "{\"status\": \"%s\", \"steps\": 30, \"chance_accuracy\": 10}",
             isnan(accuracy) ? "diverged" : "finished");
    write_text(grd_path_join(folder, "summary.json").text, text);
}

static void write_seeds(const char *optimizer, double a, double b, double c) {
    const double accuracies[] = {a, b, c};
    for (int seed = 0; seed < 3; seed++) {
        char folder[64] = "";
        grd_append(folder, sizeof folder, "runs/%s-%d", optimizer, seed);
        write_run(folder, "mnist", optimizer, seed, accuracies[seed]);
    }
}

// The interval is SciPy's ttest_rel: [0.1106, 1.4027].
static void cells_hold_the_statistics(void **) {
    write_seeds("sgd", 90.1, 90.5, 90.9);
    write_seeds("msvag", 91.12, 91.25, 91.4);
    write_seeds("padam", 95, NAN, 96);
    write_seeds("sam", 90, 11, 91);
    write_seeds("yogi", NAN, NAN, NAN);
    gradus(0, "report runs --baseline SGD --target 90.3");
    const char *const lines[] = {
        "| sgd | 0.1 | 0.0005 | cosine | 90.50 ± 0.40 | baseline |",
        "| **91.26 ± 0.14** | +0.76 [+0.11, +1.40] |",
        "| 95.50 ± 0.71 (1 of 3 diverged) | +5.00 [",
        " (1 of 3 near chance) |",
        "| 3 of 3 diverged |  |",
        "at the last epoch: mean ± sample standard deviation over 3 seeds"};
    for (int i = 0; i < GRD_COUNT(lines); i++) assert_file_contains("runs/table.md", lines[i]);
    assert_file_contains("runs/results.csv", "\nmnist,mlp,padam,1,diverged,,padam-1,0.1,");
    assert_file_contains("runs/report.html", "<td>sgd<td>20 steps, 4.0s\n");

    gradus(0, "report runs --select best-test");
    assert_contains(out, "92.26 ± 0.14 *");
    assert_contains(out, "best test accuracy");
    gradus(0, "report runs --select best-val");
    assert_contains(out, "86.26 ± 0.14 *");
    assert_contains(out, "best validation accuracy");

    gradus(0, "report runs/sgd-0");
    assert_contains(out, "90.10\n");
    assert_contains(out, "one seed");
    assert_null(strstr(out, "±"));
}

static void only_like_meets_like(void **) {
    write_seeds("sgd", 90, 91, 99);
    assert_int_equal(shell("sed -i 's/\"epochs\": 3/\"epochs\": 3, \"batch-size\": 7/' "
                           "runs/sgd-2/config.json && cp -r runs/sgd-0 runs/copy"),
                     0);
    gradus(0, "report runs");
    assert_file_contains("runs/table.md", "| mnist mlp | mnist mlp, batch-size=7 |");
    assert_file_contains("runs/table.md", "| 90.50 ± 0.71 | 99.00 |");
    assert_contains(out, "repeat another's seed and settings: 1.");
}

static void a_plot_names_the_curves_below_its_axis_and_stops_at_100(void **) {
    const char *const optimizers[] = {"sgd", "adam", "sgdf", "yogi", "lion"};
    for (int i = 0; i < GRD_COUNT(optimizers); i++) write_seeds(optimizers[i], 99, 99, 60);
    write_seeds("sam", 10, 11, 12);
    gradus(0, "report runs");
    const char *plot = "runs/plots/mnist-mlp-test_accuracy.svg";
    assert_file_contains(plot, ">sam (ends at 11)</text>");
    assert_file_contains(plot, ">sgd</text>");
    assert_file_contains(plot, ">100</text>");
    assert_int_equal(shell("grep -E '>10[1-9]</text>' runs/plots/*accuracy.svg"),
                     1); // the bands reach 109.5
}

static void names_stay_text(void **) {
    write_run("runs/=1", "/data/=a<b>&c%d_e,f\\\"g'h|i\\u732b", "./x<y_z.so", 0, 90);
    gradus(0, "report runs");
    assert_contains(out, "=a<b>&c%d_e,f\"g'h|i猫 mlp");
    assert_file_contains("runs/results.csv",
                         "\n\"'=a<b>&c%d_e,f\"\"g'h|i猫\",mlp,./x<y_z.so,0,finished,90,./=1,");
    assert_file_contains("runs/table.md", "| =a&lt;b&gt;&amp;c%d\\_e,f\"g'h\\|i猫 mlp |");
    assert_file_contains("runs/table.tex", "=a\\textless{}b\\textgreater{}\\&c\\%d\\_e,f\\texttt{"
                                           "\\char34}g'h\\textbar{}i{[}U+732B] mlp");
    assert_file_contains("runs/report.html", "<th>=a&lt;b&gt;&amp;c%d_e,f&quot;g'h|i猫 mlp");
    assert_file_contains("runs/report.html",
                         "--recipe ./=1/config.json --optimizer './x&lt;y_z.so'");
    assert_int_equal(shell("grep -r -e '<b>&' -e 'x<y' runs/report.html runs/plots"), 1);
}

static void a_resaved_log_reads_the_same_and_a_broken_one_is_named(void **) {
    write_seeds("sgd", 90, 91, 92);
    assert_int_equal(shell("f=runs/sgd-1/metrics.csv; (printf '\\357\\273\\277'; sed "
                           "'s/[^,]*/\"&\"/g; s/$/\\r/' $f; echo) >x && mv x $f"),
                     0);
    gradus(0, "report runs");
    assert_contains(out, "91.00 ± 1.00");
    assert_int_equal(
        shell("sed -i '$d' runs/sgd-0/metrics.csv; sed -i 's/,/;/g' runs/sgd-2/metrics.csv"), 0);
    gradus(1, "report runs");
    assert_contains(err, "sgd-0: metrics.csv does not reach the end");
    gradus(1, "report runs/sgd-2");
    assert_contains(err, "sgd-2/metrics.csv: its first line");
}

static void a_report_replaces_only_its_own_files(void **) {
    write_seeds("sgd", 90, 91, 92);
    write_text("runs/results.csv", "mine");
    gradus(1, "report runs");
    assert_file_contains("runs/results.csv", "mine");
    for (int i = 0; i < 2; i++) gradus(0, "report runs --out tables");
    assert_file_contains("tables/results.csv", ",../runs/sgd-2,");
    gradus(1, "report tables");
    assert_contains(err, "no run to report");
    gradus(0, "report '" TESTS_FOLDER "/data/run-format-1' --out old");
    assert_contains(out, "100.00");
    gradus(0, "report '" TESTS_FOLDER "/data/comparison-format-1' --out old");
    assert_file_contains("old/table.md",
                         "| sgd | 0.1 | 0.0005 | cosine | 2 | **47.00 ± 4.24** | baseline |");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_SCRATCH_FOLDER(cells_hold_the_statistics),
        IN_SCRATCH_FOLDER(only_like_meets_like),
        IN_SCRATCH_FOLDER(a_plot_names_the_curves_below_its_axis_and_stops_at_100),
        IN_SCRATCH_FOLDER(names_stay_text),
        IN_SCRATCH_FOLDER(a_resaved_log_reads_the_same_and_a_broken_one_is_named),
        IN_SCRATCH_FOLDER(a_report_replaces_only_its_own_files)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
