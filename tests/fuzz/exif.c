#include "datasets/picture.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const int orientation = grd_picture_orientation(data, size);
    if (orientation < 1 || orientation > 8) abort();
    return 0;
}
