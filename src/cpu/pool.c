// Max pooling, one input row against one row of windows.
#include "src/cpu/cpu.h"

typedef void meeting(float *in, float *out, float *winners, vec tap);

INLINE void each_meeting(const grd_pool_row *row, meeting *meet) {
    const grd_axis x = row->x;
    const size_t pitch = row->pitch;
    float *const in = row->in, *const out = row->out, *const winners = row->winners;
    for (int out_x = 0; out_x < x.out; out_x++) {
        const int left = out_x * x.stride - x.padding;
        for (int in_x = grd_max(left, 0); in_x < grd_min(left + x.size, x.in); in_x++) {
            const vec tap = splat((float)(row->tap + in_x - left));
            for (size_t c = 0; c < pitch; c += LANES)
                meet(in + in_x * pitch + c, out + out_x * pitch + c, winners + out_x * pitch + c,
                     tap);
        }
    }
}

INLINE void challenge(float *in, float *out, float *winners, vec tap) {
    const vec value = load(in), best = load(out);
    const vec_mask wins = beats(value, best);
    store(out, choose(wins, value, best));
    store(winners, choose(wins, tap, load(winners)));
}

INLINE void reward(float *in, float *out, float *winners, vec tap) {
    store(in, load(in) + only_where(load(winners) == tap, load(out)));
}

void pool_row(const grd_pool_row *row) { each_meeting(row, challenge); }
void unpool_row(const grd_pool_row *row) { each_meeting(row, reward); }
