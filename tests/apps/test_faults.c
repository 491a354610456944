// Fails each of the program's allocations and writes in turn. Under a sanitizer, a leak fails too.
#include "tests/support/program.h"

#define RUN                                                                                        \
    "--data grey --model mlp:hidden=2 --epochs 2 --batch-size 100 --threads 1 --trace --out run"

// Each try ends in an error, or as if nothing had happened. `recover` must then reach the same
// files.
static void fail_each(const char *prepare, const char *command, const char *recover,
                      const char *result) {
    int fault = 0, errors = 0;
    do {
        char script[1024] = "";
        grd_append(script, sizeof script,
                   "rm -rf run faulted; %s; GRADUS_FAULT=%d '" BUILD_FOLDER "/tests/faulty' %s",
                   prepare, fault, command);
        const int code = shell(script);
        if (code != 0 && (code > 2 || !(strstr(err, "memory") || strstr(err, "No space")) ||
                          strstr(err, "Sanitizer")))
            FAIL("fault %d of '%s' exited with %d: %s", fault, command, code, err);
        errors += code != 0;
        snprintf(script, sizeof script,
                 fault == 0 ? "%.0scp run/%s expected" : "%s >/dev/null && cmp run/%s expected",
                 code ? recover : "true", result);
        if (shell(script) != 0) FAIL("after fault %d of '%s': %s%s", fault, command, out, err);
    } while (fault++ == 0 || grd_exists("faulted"));
    assert_true(errors > 30 && errors > fault * 3 / 4);
}

static void a_new_run(void **) {
    write_idx_samples("grey", false);
    fail_each("true", "train " RUN,
              "{ \"$gradus\" train --resume run || \"$gradus\" train " RUN "; }",
              "model.safetensors");
}

static void a_resumed_run(void **) {
    write_idx_samples("grey", false);
    fail_each("cp -r '" TESTS_FOLDER "/data/checkpoint-format-1' run; chmod -R u+w run",
              "train --resume run --data grey --threads 1",
              "\"$gradus\" train --resume run --data grey", "model.safetensors");
}

static void a_report(void **) {
    write_idx_samples("grey", false);
    gradus(0, "compare " RUN " --seeds 1");
    assert_int_equal(shell("mv run made"), 0);
    fail_each("cp -r made run", "report run", "\"$gradus\" report run", "table.md");
}

int main(void) {
    const struct CMUnitTest tests[] = {IN_SCRATCH_FOLDER(a_new_run),
                                       IN_SCRATCH_FOLDER(a_resumed_run),
                                       IN_SCRATCH_FOLDER(a_report)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
