// Weights, loaded as eval, --init and a checkpoint load them.
#include <gradus/weights.h>

#include "src/params.h"
#include "src/safetensors.h"
#include "tests/fuzz/fuzz.h"
#include "train/classifier.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const grd_path path = as_file(data, size);
    grd_error error = {.status = GRD_OK};
    grd_config config = {};
    grd_classifier classifier = {};
    // The file may ask for any model and size; flags keep them small.
    const char *const flags[][2] = {
        {"model", "mlp:hidden=2"}, {"image-size", "2"}, {"batch-size", "1"}, {"threads", "1"}};
    for (int i = 0; i < GRD_COUNT(flags); i++)
        grd_config_set(&config, flags[i][0], flags[i][1], GRD_FLAG, &error);
    const bool opened = grd_classifier_load(&classifier, path.text, &config, &error);
    check_outcome(opened, &error);
    if (classifier.graph && grd_graph_flat(classifier.graph).values)
        check_outcome(grd_weights_adopt(classifier.graph, path.text, &(int){}, &error), &error);
    grd_tensor_file file;
    if (grd_tensor_file_open(&file, path.text, &error)) grd_tensor_file_check_seal(&file, &error);
    grd_tensor_file_close(&file);
    grd_classifier_close(&classifier);
    grd_config_free(&config);
    return 0;
}
