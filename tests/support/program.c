#include "tests/support/program.h"

#include <jansson.h>
#include <sys/wait.h>

char *out, *err;

int shell(const char *script) {
    char line[2048] = "";
    grd_append(line, sizeof line, "(%s) >.out 2>.err", script);
    setenv("gradus", GRADUS_PROGRAM, 1);
    setenv("GRADUS_MIRROR", "file:///no-such-mirror", 1); // no test reaches the network
    const int status = system(line);                      // NOLINT(bugprone-command-processor)
    free(out);
    free(err);
    out = read_bytes(".out", NULL);
    err = read_bytes(".err", NULL);
    return WEXITSTATUS(status);
}

void gradus(int expected_code, const char *format, ...) {
    char script[1024] = "\"$gradus\" ";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(script + strlen(script), sizeof script - strlen(script), format, arguments);
    va_end(arguments);
    const int code = shell(script);
    if (code != expected_code) FAIL("%s exited with %d: %s", script, code, err);
}

int gradus_until(int signal, int flush, const char *command) {
    char script[1024] = "";
    grd_append(script, sizeof script,
               "GRADUS_SIGNAL='%d %d' '" BUILD_FOLDER "/tests/faulty' %s; exit $?", signal, flush,
               command);
    return shell(script);
}

double printed(const char *key) {
    json_t *json = json_loads(out, 0, NULL);
    const json_t *value = json_object_get(json, key);
    if (!json_is_number(value)) FAIL("there is no number %s in %s", key, out);
    const double number = json_number_value(value);
    json_decref(json);
    return number;
}

void assert_file_contains(const char *path, const char *words) {
    char *text = read_bytes(path, NULL);
    assert_contains(text, words);
    free(text);
}
