// Lists of specs, as any kind of thing, and as settings to tune.
#include <gradus/nn.h>

#include "src/spec.h"
#include "tests/fuzz/fuzz.h"
#include "train/tuning.h"

// What parses must be written in a form that parses to the same.
static void parse(const grd_registry *registry, const char *text) {
    grd_error error = {.status = GRD_OK};
    grd_spec spec;
    char first[GRD_SPEC_LENGTH], second[GRD_SPEC_LENGTH];
    const bool parsed = grd_spec_parse(&spec, registry, text, &error);
    check_outcome(parsed, &error);
    if (!parsed) return;
    grd_spec_format(&spec, true, first);
    if (!grd_spec_parse(&spec, registry, first, &error)) abort();
    grd_spec_format(&spec, true, second);
    if (strcmp(first, second) != 0) abort();
}

static void tune(const char *text) {
    grd_error error = {.status = GRD_OK};
    grd_config config = {};
    grd_candidates candidates;
    char edges[64] = "";
    grd_config_set(&config, "tune", "3", GRD_FLAG, &error);
    const bool made = grd_candidates_make(&candidates, text, &config, &error);
    check_outcome(made, &error);
    if (made) grd_candidates_edges(&candidates, 0, edges, sizeof edges);
    grd_candidates_free(&candidates);
    grd_config_free(&config);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *copy = strndup((const char *)data, size), *rest = copy;
    for (const char *text = NULL; (text = grd_spec_list_next(&rest));) {
        parse(&grd_optimizers, text);
        parse(&grd_models, text);
        parse(&grd_schedules, text);
        tune(text);
    }
    free(copy);
    return 0;
}
