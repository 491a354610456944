// Dividing a grid among processes that do not talk to each other. Each must come to the same
// division alone, so it rests on the options and on no timing.
#include "train/grid.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

// A tuned cell stays whole, since its seeds wait for its trials. Like runs follow each other in the
// grid, so giving each piece to the shard with the fewest runs spreads every model evenly.
bool grd_grid_divide(grd_grid *grid, grd_error *error) {
    const grd_value *shard = &grd_config_get(grid->config, "shard")->value;
    if (shard->count == 0) return true;
    const int index = (int)shard->numbers[0], count = (int)shard->numbers[1];
    if (shard->count != 2 || count < 1 || index > count)
        return GRD_REFUSE(error, "shard: write I/N, with I from 1 to N or from 0 to N - 1");
    grid->shard = (index + count - 1) % count + 1;
    int *loads = grd_alloc((size_t)count, sizeof *loads, error), owner = 0;
    for (grd_job *job = grid->jobs; loads && job < grid->jobs + grid->job_count; job++) {
        if (job->index == 0 || job->cell->trials == 0) {
            owner = 0;
            for (int i = 1; i < count && loads[owner] > 0; i++)
                if (loads[i] < loads[owner]) owner = i;
        }
        loads[owner]++;
        job->foreign = owner + 1 != grid->shard;
    }
    const bool divided = loads != NULL;
    free(loads);
    return divided;
}

void grd_grid_survey(grd_grid *grid) {
    for (grd_job *job = grid->jobs; job < grid->jobs + grid->job_count; job++) {
        if (!job->foreign || job->state != GRD_JOB_READY || !job->cell->trials) continue;
        grd_job_run opened = {};
        if (grd_job_open(grid, job, &opened, &(grd_error){}) && job->summary)
            grd_job_end(grid, job);
        grd_job_close(&opened);
    }
}

json_t *grd_grid_identity(const grd_grid *grid) {
    uLong crc = 0;
    for (int i = 0; grd_run_options[i].name; i++) {
        const char *name = grd_run_options[i].name, *text = grid->config->entries[i].text;
        const bool shapes_grid = i < grd_option_index("recipe")
                                     ? strcmp(name, "data-dir") != 0
                                     : strcmp(name, "seeds") == 0 || strncmp(name, "tune", 4) == 0;
        if (text && shapes_grid) crc = crc32_z(crc + i, (const Bytef *)text, strlen(text));
    }
    return grd_json_crc((uint32_t)crc);
}
