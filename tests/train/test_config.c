// How flags, recipes and defaults combine.
#include "tests/support/samples.h"
#include "train/run.h"

typedef struct {
    const char *recipe, *flags[6]; // names and values
    const char *expected;          // in config.json, or in the error
} example;

static void check(const example *e, bool valid) {
    grd_config config = {};
    grd_run run = {};
    write_text("recipe.json", e->recipe);
    MUST(grd_config_set(&config, "data", "grey", GRD_DEFAULT, &error) &&
         grd_config_set(&config, "recipe", "recipe.json", GRD_FLAG, &error));
    for (int i = 0; i < GRD_COUNT(e->flags) && e->flags[i]; i += 2)
        MUST(grd_config_set(&config, e->flags[i], e->flags[i + 1], GRD_FLAG, &error));
    if (valid) {
        MUST(grd_run_resolve(&run, &config, &error));
        json_t *json = grd_config_json(&config, &error);
        char *text = json_dumps(json, JSON_COMPACT | JSON_REAL_PRECISION(15));
        assert_contains(text, e->expected);
        free(text);
        json_decref(json);
    } else {
        MUST_FAIL(grd_run_resolve(&run, &config, &error), e->expected);
    }
    grd_run_close(&run);
    grd_config_free(&config);
}

static void flags_override_recipes_which_override_defaults(void **) {
    write_idx_samples("grey", false);
    const example examples[] = {
        {"{}", {NULL}, "\"model\":\"resnet8\",\"optimizer\":\"sgd:lr=0.1,weight-decay=5e-4,"},
        {"{}", {NULL}, "\"schedule\":\"cosine:warmup=0\",\"epochs\":5,\"batch-size\":128,"},
        {"{}", {"optimizer", "OptEMA_V"}, "optema-v:"},
        {"\xef\xbb\xbf{\r\n\"batch_size\": 7, \"steps\": null}",
         {NULL},
         "\"epochs\":5,\"batch-size\":7,"},
        {"{\"lr\": 0.3, \"optimizer\": \"adam\"}", {NULL}, "adam:lr=0.3,"},
        {"{\"optimizer\": \"adam:lr=0.3\"}", {"lr", "0.2"}, "adam:lr=0.2,"},
        {"{\"lr\": 0.3}", {"optimizer", "adam:lr=0.2"}, "adam:lr=0.2,"},
        {"{\"epochs\": 3}", {"steps", "4"}, "warmup=0\",\"steps\":4,"},
        {"{\"steps\": 3}", {"epochs", "4"}, "\"epochs\":4,\"batch"},
        {"{}",
         {"schedule", "linear", "optimizer", "sgd:schedule=constant"},
         "\"schedule\":\"constant:"},
        {"{\"optimizer\": \"sgd:schedule=constant\"}",
         {"schedule", "linear"},
         "\"schedule\":\"linear:"},
        {"{\"augment\": [\"crop\", \"flip\"], \"mean\": [0.5]}",
         {NULL},
         "\"augment\":\"crop,flip\",\"mean\":\"0.5\""}};
    for (int i = 0; i < GRD_COUNT(examples); i++) check(&examples[i], true);
}

static void mistakes_name_their_cause(void **) {
    write_idx_samples("grey", false);
    const example examples[] = {
        {"{\"epohcs\": 3}",
         {NULL},
         "recipe recipe.json: unknown option 'epohcs'; did you mean 'epochs'?"},
        {"{\"epochs\": 2.5}", {NULL}, "epochs: '2.5' is not a whole number"},
        {"{\n\"epochs\": 3,\n}", {NULL}, "line 3"},
        {"{}", {"epochs", "1", "steps", "1"}, "either epochs or steps"},
        {"{}", {"lr", "0.1", "optimizer", "sgd:lr=0.2"}, "lr is given twice"},
        {"{}", {"optimizer", "sgfd"}, "did you mean 'sgdf'?"},
        {"{}", {"optimizer", "sgd:momentun=0.5"}, "did you mean 'momentum'?"},
        {"{}", {"optimizer", "adam:beta1=1"}, "beta1: 1 is outside the range [0, 1)"},
        {"{}", {"optimizer", "adam:lr=nan"}, "'nan' is not a number"},
        {"{}", {"model", "mlp:hidden=64,32"}, "lists take slashes"},
        {"{}", {"mean", "0.1,0.2,0.3"}, "3 values do not fit images of 1 channel"},
        {"{}", {"augment", "none,flip"}, "'none' cannot be combined"},
        {"{}", {"val-split", "0.001"}, "leaves one part empty"},
        {"{}", {"val-split", "0.5", "train-size", "101"}, "more than the 100 training images"}};
    for (int i = 0; i < GRD_COUNT(examples); i++) check(&examples[i], false);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_SCRATCH_FOLDER(flags_override_recipes_which_override_defaults),
        IN_SCRATCH_FOLDER(mistakes_name_their_cause)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
