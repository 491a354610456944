// Any CPU: the compiler maps 128-bit vectors to SSE2, NEON or whatever it has.
#ifndef GRADUS_ISA_PORTABLE_H
#define GRADUS_ISA_PORTABLE_H

#ifdef __aarch64__ // 32 registers, and a fused multiply-add
#include <arm_neon.h>
enum { LANES = 4, TILE_VECS = 4 };
#else
enum { LANES = 4, TILE_VECS = 2 };
#endif

typedef float vec __attribute__((vector_size(16)));

static inline vec mul_add(vec a, vec b, vec c) {
#ifdef __aarch64__
    return vfmaq_f32(c, a, b);
#else
    return a * b + c;
#endif
}

static inline vec load_first(const float *from, int lanes) {
    vec v = {};
    for (int i = 0; i < lanes; i++) v[i] = from[i];
    return v;
}

static inline void store_first(float *to, vec v, int lanes) {
    for (int i = 0; i < lanes; i++) to[i] = v[i];
}

#endif
