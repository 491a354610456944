// 2x2 max pooling within a convolution, whose larger output and gradient then never reach memory.
// A winner is the place of the largest value in its window, from 0 to 3.
#include "src/cpu/winograd.h"

#include <string.h>

typedef int8_t vec_bytes __attribute__((vector_size(LANES)));

static uint8_t *winners_at(const conv_piece *piece, grd_span span) {
    return piece->winners + span.pixel * grd_winner_pitch(&piece->layout->conv) + span.channel;
}

// The first of equals wins, as in the op itself.
void write_halved(const conv_piece *piece, grd_span span, float *upper, const float *lower,
                  size_t pitch) {
    uint8_t *winners = piece->winners ? winners_at(piece, span) : NULL;
    const size_t winner_pitch = grd_winner_pitch(&piece->layout->conv);
    for (size_t x = 0; x < (size_t)span.pixels; x++)
        for (int c = 0; c < span.channels; c += LANES) {
            vec best = load(upper + 2 * x * pitch + c);
            vec_mask place = {};
            UNROLL
            for (int i = 1; i < 4; i++) {
                const float *at = (i < 2 ? upper : lower) + (2 * x + i % 2) * pitch + c;
                const vec value = load(at);
                const vec_mask wins = beats(value, best);
                best = choose(wins, value, best);
                place = (wins & i) | (~wins & place);
            }
            store(upper + x * pitch + c, best);
            const vec_bytes bytes = __builtin_convertvector(place, vec_bytes);
            if (winners) memcpy(winners + x * winner_pitch + c, &bytes, sizeof bytes);
        }
    write_span(piece->sink, piece->part, span, upper, (int)pitch);
}

void spread_halved(const conv_piece *piece, grd_span span, const float *grads, bool lower,
                   float *row, size_t pitch) {
    const uint8_t *winners = winners_at(piece, span);
    const size_t winner_pitch = grd_winner_pitch(&piece->layout->conv);
    for (size_t x = 0; x < (size_t)span.pixels; x++)
        for (int c = 0; c < span.channels; c += LANES) {
            vec_bytes bytes;
            memcpy(&bytes, winners + x * winner_pitch + c, sizeof bytes);
            const vec_mask place = __builtin_convertvector(bytes, vec_mask);
            const vec grad = load_some(grads + x * pitch + c, span.channels - c);
            store(row + 2 * x * pitch + c, only_where(place == 2 * lower, grad));
            store(row + (2 * x + 1) * pitch + c, only_where(place == 2 * lower + 1, grad));
        }
}
