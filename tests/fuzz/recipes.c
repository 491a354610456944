// A recipe file, with and without flags that narrow it.
#include "tests/fuzz/fuzz.h"
#include "train/config.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static grd_optimizer_options rules;
    grd_error error = {.status = GRD_OK};
    grd_config config = {};
    grd_data_options options;
    grd_config_set(&config, "recipe", as_file(data, size).text, GRD_FLAG, &error);
    if (size % 2) grd_config_set(&config, "optimizer", "sgdf", GRD_FLAG, &error);
    const bool read =
        grd_config_complete(&config, &error) && grd_config_data(&config, &options, &error) &&
        grd_config_check_single(&config, &error) && grd_config_optimizer(&config, &rules, &error);
    check_outcome(read, &error);
    if (read) json_decref(grd_config_json(&config, &error));
    grd_config_free(&config);
    return 0;
}
