// AVX-512: 32 registers of 16 floats.
#ifndef GRADUS_ISA_AVX512_H
#define GRADUS_ISA_AVX512_H

#include <immintrin.h>

enum { LANES = 16, TILE_VECS = 4 };

typedef float vec __attribute__((vector_size(64)));

static inline vec mul_add(vec a, vec b, vec c) { return _mm512_fmadd_ps(a, b, c); }

static inline __mmask16 first_lanes(int lanes) { return (__mmask16)((1U << lanes) - 1); }

static inline vec load_first(const float *from, int lanes) {
    return _mm512_maskz_loadu_ps(first_lanes(lanes), from);
}

static inline void store_first(float *to, vec v, int lanes) {
    _mm512_mask_storeu_ps(to, first_lanes(lanes), v);
}

// With VNNI, which the caller checks for: each 32-bit sum gains the dot product of two pairs of
// 16-bit integers. It is assembly so that the compiler cannot use VNNI elsewhere.
#define HAS_DOT 1
static inline vec add_dot(const float *pair, vec pairs, vec sums) {
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(_mm512_set1_ps(*pair)), "v"(pairs));
    return sums;
}

static inline float lane_sum(vec v) { return _mm512_reduce_add_ps(v); }

#endif
