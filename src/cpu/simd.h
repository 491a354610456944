// Vectors for the kernels. The build compiles each kernel file once per instruction set, naming the
// set in GRD_ISA and its header in GRD_ISA_HEADER. That header supplies `vec`, LANES, TILE_VECS,
// mul_add, load_first and store_first; the rest is the compiler's own vector arithmetic.
#ifndef GRADUS_SIMD_H
#define GRADUS_SIMD_H

#include GRD_ISA_HEADER

#include "src/base.h"

#include <stdint.h>

#ifndef HAS_DOT // then the code that uses these is never reached
#define HAS_DOT 0
#define add_dot(pair, pairs, sums) (sums)
#define lane_sum(v) ((v)[0])
#endif

// The name of a symbol in this instruction set's copy: PER_ISA(conv) is grd_avx2_conv.
#define PER_ISA(name) JOIN_NAME(GRD_ISA, name)
#define JOIN_NAME(isa, name) PASTE_NAME(isa, name)
#define PASTE_NAME(isa, name) grd_##isa##_##name

// Together they turn a function with constant counts into straight code that stays in registers.
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")

typedef int32_t vec_mask __attribute__((vector_size(sizeof(vec))));
typedef float unaligned_vec __attribute__((vector_size(sizeof(vec)), aligned(sizeof(float))));

INLINE vec splat(float x) { return x - (vec){}; }
INLINE vec load(const float *from) { return *(const unaligned_vec *)from; }
INLINE void store(float *to, vec v) { *(unaligned_vec *)to = v; }

// The address is an integer, since it may lie past the data.
enum { TO_SECOND_LEVEL = 2, TO_FIRST_LEVEL = 3 };
#define prefetch(address, level)                                                                   \
    __builtin_prefetch((const void *)(address), 0, level) // NOLINT(performance-no-int-to-ptr)

// The first `lanes` values, or all of them if there are enough.
INLINE vec load_some(const float *from, int lanes) {
    return lanes >= LANES ? load(from) : load_first(from, lanes);
}

INLINE void store_some(float *to, vec v, int lanes) {
    if (lanes >= LANES)
        store(to, v);
    else
        store_first(to, v, lanes);
}

INLINE vec only_where(vec_mask mask, vec v) { return (vec)(mask & (vec_mask)v); }

INLINE vec choose(vec_mask mask, vec yes, vec no) {
    return (vec)((mask & (vec_mask)yes) | (~mask & (vec_mask)no));
}

// A NaN stays one, so that divergence shows in the loss.
INLINE vec rectify(vec v) { return only_where(~(v <= 0), v); }

// For a maximum. A NaN wins, as in PyTorch.
INLINE vec_mask beats(vec value, vec best) {
    const vec same = value;
    return (value > best) | (value != same);
}

// The distance between rows of `floats` values: an odd number of cache lines, which spreads the
// rows over all cache sets.
static inline int odd_pitch(int floats) { return (grd_ceil_div(floats, GRD_LINE) | 1) * GRD_LINE; }

#endif
