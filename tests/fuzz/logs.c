// metrics.csv and trace.csv, as a report reads them.
#include "tests/fuzz/fuzz.h"
#include "train/results.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    grd_error error = {.status = GRD_OK};
    grd_log log;
    check_outcome(grd_log_read(&log, as_file(data, size).text, 4, &error), &error);
    if (log.rows > 4) abort();
    if (log.rows > 0) grd_log_value(&log, log.rows - 1, log.columns - 1);
    grd_log_free(&log);
    return 0;
}
