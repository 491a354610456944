// Counter-based random numbers. A value depends on its key and index alone, so neither threads nor
// the order of the draws can change it.
#ifndef GRADUS_RANDOM_H
#define GRADUS_RANDOM_H

#include "export.h"

#include <stdint.h>

GRD_BEGIN

typedef struct {
    uint64_t bits;
} grd_key;

// The root of everything that `seed` draws for one purpose, such as "shuffle".
grd_key grd_key_for(uint64_t seed, const char *purpose);

// Output `index` of the SplitMix64 generator started at the key.
GRD_INLINE uint64_t grd_random_bits(grd_key key, uint64_t index) {
    uint64_t z = key.bits + (index + 1) * 0x9e3779b97f4a7c15U;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebU;
    return z ^ (z >> 31);
}

// An independent stream for one step, epoch or sample.
GRD_INLINE grd_key grd_key_at(grd_key key, uint64_t index) {
    key.bits = grd_random_bits(key, index);
    return key;
}

// Uniform in [0, 1).
GRD_INLINE float grd_random_uniform(grd_key key, uint64_t index) {
    return (float)(int32_t)(grd_random_bits(key, index) >> 40) / (1 << 24);
}

// Uniform over 0 ... bound - 1.
GRD_INLINE int grd_random_below(grd_key key, uint64_t index, int bound) {
    return (int)(grd_random_bits(key, index) % (uint64_t)bound);
}

float grd_random_normal(grd_key key, uint64_t index);

void grd_shuffle(grd_key key, int *items, int count);

GRD_END

#endif
