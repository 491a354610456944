// A grid, as comparison.json records it.
#include "train/grid.h"

static json_t *describe(const grd_grid *grid, const grd_job *job) {
    const grd_cell *cell = job->cell;
    const grd_candidates *candidates = &grid->optimizers[cell->optimizer];
    json_t *entry = json_pack("{sO? sO}", "run", job->path, "optimizer", candidates->label);
    if (grd_is_trial(job)) json_object_set_new(entry, "trial", json_true());
    if (grd_is_trial(job) || !cell->trials || !job->path) return entry;
    char edges[GRD_NAME_LENGTH] = "";
    grd_candidates_edges(candidates, cell->winner, edges, sizeof edges);
    json_object_set_new(
        entry, "tuned",
        json_pack("{si sO ss sb}", "trials", cell->trials, "winner",
                  json_array_get(candidates->texts, cell->winner), "at_edge", edges, "all_diverged",
                  grd_summary_status(cell->jobs[cell->winner].summary) != GRD_FINISHED));
    return entry;
}

json_t *grd_grid_manifest(const grd_grid *grid) {
    const grd_config *config = grid->config;
    json_t *runs = json_array();
    for (int i = 0; i < grid->job_count; i++)
        json_array_append_new(runs, describe(grid, &grid->jobs[i]));
    return json_pack(
        "{si so* ss* ss* ss* sO* so}", "gradus_comparison", 1, "shard_of",
        grid->shard ? grd_grid_identity(grid) : NULL, "select", grd_config_text(config, "select"),
        "baseline", grd_config_text(config, "baseline"), "target",
        grd_config_text(config, "target"), "published", config->published, "runs", runs);
}
