// AVX2 with FMA: 16 registers of 8 floats.
#ifndef GRADUS_ISA_AVX2_H
#define GRADUS_ISA_AVX2_H

#include <immintrin.h>

enum { LANES = 8, TILE_VECS = 2 };

typedef float vec __attribute__((vector_size(32)));

static inline vec mul_add(vec a, vec b, vec c) { return _mm256_fmadd_ps(a, b, c); }

static inline __m256i first_lanes(int lanes) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(lanes), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

static inline vec load_first(const float *from, int lanes) {
    return _mm256_maskload_ps(from, first_lanes(lanes));
}

static inline void store_first(float *to, vec v, int lanes) {
    _mm256_maskstore_ps(to, first_lanes(lanes), v);
}

#endif
