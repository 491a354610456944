#include "train/views.h"

#include "datasets/loader.h"
#include "src/base.h"

#include <stdlib.h>
#include <string.h>

enum { NONE, FLIP, SHIFT }; // as the option lists them

static size_t size_of(const grd_tensor *tensor) { return grd_shape_size(grd_tensor_shape(tensor)); }

static bool asks_for(const grd_config *config, int kind) {
    const grd_value *chosen = &grd_config_get(config, "tta")->value;
    for (int i = 0; i < chosen->count; i++)
        if (chosen->numbers[i] == kind) return true;
    return false;
}

int grd_config_views(const grd_config *config) {
    return (asks_for(config, FLIP) ? 2 : 1) * (asks_for(config, SHIFT) ? 3 : 1);
}

bool grd_views_open(grd_views *views, const grd_config *config, grd_error *error) {
    views->flip = asks_for(config, FLIP);
    views->shift = asks_for(config, SHIFT);
    views->count = grd_config_views(config);
    if (views->count == 1) return true;
    if (asks_for(config, NONE))
        return GRD_REFUSE(error, "tta: 'none' cannot be combined with others");
    const size_t batch = sizeof(float) * views->max_batch;
    views->originals = grd_alloc(size_of(views->images), batch, error);
    views->mean = grd_alloc(size_of(views->logits), batch, error);
    return views->originals && views->mean;
}

void grd_views_close(grd_views *views) {
    free(views->originals);
    free(views->mean);
}

// Shifts along the diagonal, with reflected edges, and then mirrors.
static void make_view(const grd_views *views, int count, int shift, bool mirrored) {
    const grd_shape s = grd_tensor_shape(views->images);
    float *to = grd_plan_values(views->plan, views->images);
    for (size_t image = 0; image < (size_t)count; image++)
        for (int y = 0; y < s.height; y++) {
            const float *row =
                views->originals +
                (image * s.height + grd_reflect(y + shift, s.height)) * s.width * s.channels;
            for (int x = 0; x < s.width; x++) {
                const ptrdiff_t from =
                    grd_reflect((mirrored ? s.width - 1 - x : x) + shift, s.width);
                for (int c = 0; c < s.channels; c++) *to++ = row[from * s.channels + c];
            }
        }
}

// The unshifted views weigh as much as the shifted ones together.
const float *grd_views_run(const grd_views *views, grd_batch batch) {
    const int count = batch.count;
    const float *logits = grd_plan_values(views->plan, views->logits);
    grd_batch_fill(
        views->device, batch, grd_tensor_shape(views->images), views->normalisation,
        views->count == 1 ? grd_plan_values(views->plan, views->images) : views->originals, NULL);
    if (views->count == 1) {
        grd_plan_forward(views->plan, count, 0);
        return logits;
    }
    const size_t scores = size_of(views->logits) * count;
    memset(views->mean, 0, sizeof(float) * scores);
    for (int shift = -views->shift; shift <= views->shift; shift++)
        for (int mirrored = 0; mirrored <= views->flip; mirrored++) {
            make_view(views, count, shift, mirrored);
            grd_plan_forward(views->plan, count, 0);
            const float weight = (views->flip ? 0.5F : 1) * (shift          ? 0.25F
                                                             : views->shift ? 0.5F
                                                                            : 1);
            for (size_t i = 0; i < scores; i++) views->mean[i] += weight * logits[i];
        }
    return views->mean;
}

void grd_views_predict(const grd_views *views, grd_batch batch, float *logits) {
    const size_t classes = size_of(views->logits);
    for (int first = 0; first < batch.count; first += views->max_batch) {
        const grd_batch piece = grd_batch_part(batch, first, views->max_batch);
        memcpy(logits + classes * first, grd_views_run(views, piece),
               sizeof(float) * classes * piece.count);
    }
}
