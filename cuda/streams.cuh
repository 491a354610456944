// Reading through a source and writing through a sink, a few neighbouring channels at a time.
#ifndef GRADUS_CUDA_STREAMS_CUH
#define GRADUS_CUDA_STREAMS_CUH

#include "cuda/launch.cuh"

#include <cuda_bf16.h>
#include <initializer_list>
#include <type_traits>

// Which terms a source has, and which a sink has. A kernel that knows them as it is compiled has no
// branches, and so can begin all its loads at once.
constexpr unsigned DATA = 1, SCALE = 2, OTHER = 4, OTHER_SCALE = 8, OTHER_SHIFT = 16, GELU = 32;
constexpr unsigned SOURCE_BITS = 6, SOURCE_TERMS = (1 << SOURCE_BITS) - 1;
constexpr unsigned STORES = 1 << 18, BIAS = 1 << 19, SCALES = 1 << 20, SUMS = 1 << 21,
                   AGAINST = 1 << 22;
constexpr unsigned addend(unsigned terms) { return terms << SOURCE_BITS; }
constexpr unsigned gate(unsigned terms) { return terms << 2 * SOURCE_BITS; }

inline __host__ __device__ unsigned terms_of(const grd_source &s) {
    return (s.data ? DATA : 0) | (s.scale ? SCALE : 0) | (s.other ? OTHER : 0) |
           (s.other_scale ? OTHER_SCALE : 0) | (s.other_shift ? OTHER_SHIFT : 0) |
           (s.gelu ? GELU : 0);
}

inline unsigned terms_of(const grd_sink &s) {
    return addend(terms_of(s.addend)) | gate(terms_of(s.gate)) | (s.data ? STORES : 0) |
           (s.bias ? BIAS : 0) | (s.scale ? SCALES : 0) | (s.sums ? SUMS : 0) |
           (s.against ? AGAINST : 0);
}

// Whether all of its tensors are in bf16, or else all in float.
inline bool all_are(const grd_source &s, bool narrow) {
    for (const float *tensor : {s.data, s.other})
        if (tensor && grd_is_narrow(tensor) != narrow) return false;
    return true;
}

inline bool all_are(const grd_sink &s, bool narrow) {
    grd_source own = {s.data};
    own.other = s.against;
    return all_are(own, narrow) && all_are(s.addend, narrow) && all_are(s.gate, narrow);
}

template <typename T, int N> struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) several {
    T of[N];
};

#define EACH(i) UNROLLED(i, N)

enum storage { EITHER, WIDE, NARROW };

// N channels of tensors whose storage is known, or is told by their addresses.
template <int Count, storage Storage> struct lanes {
    static constexpr int N = Count;
    static constexpr storage STORAGE = Storage;
    using vec = several<float, N>;
    using narrow = several<__nv_bfloat16, N>;

    static DEVICE bool is_narrow(const float *tensor) {
        return Storage == EITHER ? grd_is_narrow(tensor) : Storage == NARROW;
    }
    static DEVICE narrow *narrow_at(const float *tensor, size_t at) {
        return (narrow *)((const char *)tensor - 1 + 2 * at);
    }
    static DEVICE vec floats(const float *values, size_t at) { return *(const vec *)(values + at); }

    static DEVICE vec load(const float *tensor, size_t at) {
        if (!is_narrow(tensor)) return floats(tensor, at);
        const narrow stored = *narrow_at(tensor, at);
        vec v;
        EACH(i) v.of[i] = __bfloat162float(stored.of[i]);
        return v;
    }

    static DEVICE void store(float *tensor, size_t at, vec v) {
        narrow rounded;
        EACH(i) rounded.of[i] = __float2bfloat16(v.of[i]);
        if (is_narrow(tensor))
            *narrow_at(tensor, at) = rounded;
        else
            *(vec *)(tensor + at) = v;
    }
};

// A NaN stays one.
DEVICE float rectify(float x) { return x < 0 ? 0 : x; }
DEVICE float normal_below(float x) { return 0.5F + 0.5F * erff(0.70710678F * x); }
DEVICE float gelu(float x) { return x * normal_below(x); }
DEVICE float gelu_slope(float x) { return normal_below(x) + 0.39894228F * x * expf(-0.5F * x * x); }

// Some channels of a source, with their coefficients at hand. Without terms, it reads as zeros.
template <typename L> struct reader {
    static constexpr int N = L::N;
    using vec = typename L::vec;
    const grd_source &source;
    const unsigned terms;
    const int channel;
    vec scale, shift, other_scale, other_shift;

    DEVICE reader(const grd_source &s, unsigned terms, int c)
        : source(s), terms(terms), channel(c) {
        if (terms & SCALE) scale = L::floats(s.scale, c), shift = L::floats(s.shift, c);
        if (terms & OTHER_SCALE) other_scale = L::floats(s.other_scale, c);
        if (terms & OTHER_SHIFT) other_shift = L::floats(s.other_shift, c);
    }

    DEVICE vec before_activation(int pixel) const {
        if (!(terms & DATA)) return {};
        const size_t at = (size_t)pixel * source.channels + channel;
        vec v = L::load(source.data, at);
        if (terms & SCALE)
            EACH(i) v.of[i] = fmaf(v.of[i], scale.of[i], shift.of[i]);
        if (!(terms & OTHER)) return v;
        const vec other = L::load(source.other, at);
        EACH(i) {
            const float factor = terms & OTHER_SCALE ? other_scale.of[i] : 1;
            if (terms & OTHER_SHIFT) {
                const float term = fmaf(other.of[i], factor, other_shift.of[i]);
                v.of[i] += source.other_relu ? rectify(term) : term;
            } else {
                v.of[i] = fmaf(other.of[i], factor, v.of[i]);
            }
        }
        return v;
    }

    DEVICE vec operator()(int pixel) const {
        vec v = before_activation(pixel);
        if (terms & GELU)
            EACH(i) v.of[i] = gelu(v.of[i]);
        else if (terms & SCALE && source.relu)
            EACH(i) v.of[i] = rectify(v.of[i]);
        return v;
    }
};

// Some channels of a sink, and this thread's share of their sums.
template <typename L> struct writer {
    static constexpr int N = L::N;
    using vec = typename L::vec;
    // Rounded values gain nothing from sums in double.
    using total = std::conditional_t<L::STORAGE == NARROW, float, double>;
    const grd_sink &sink;
    const unsigned terms;
    const int channel;
    const reader<L> addend, gate;
    vec bias, scale, shift;
    total sums[2][N] = {};

    DEVICE writer(const grd_sink &s, unsigned terms, int c)
        : sink(s), terms(terms), channel(c),
          addend(s.addend, terms >> SOURCE_BITS & SOURCE_TERMS, c),
          gate(s.gate, terms >> 2 * SOURCE_BITS & SOURCE_TERMS, c) {
        if (terms & BIAS) bias = L::floats(s.bias, c);
        if (terms & SCALES) scale = L::floats(s.scale, c), shift = L::floats(s.shift, c);
    }

    DEVICE void operator()(int pixel, vec v) {
        const size_t at = (size_t)pixel * sink.channels + channel;
        const vec added = addend(pixel), opening = gate.before_activation(pixel);
        const vec against = terms & AGAINST ? L::load(sink.against, at) : vec{};
        EACH(i) {
            float &x = v.of[i];
            if (terms & BIAS) x += bias.of[i];
            if (terms & SCALES) x = fmaf(x, scale.of[i], shift.of[i]);
            if (addend.terms) x += added.of[i];
            if (sink.relu) x = rectify(x);
            if (gate.terms & GELU)
                x *= gelu_slope(opening.of[i]);
            else if (gate.terms)
                x = opening.of[i] > 0 ? x : 0;
            if (!(terms & SUMS)) continue;
            sums[0][i] += x;
            sums[1][i] = fma((total)x, (total)(terms & AGAINST ? against.of[i] : x), sums[1][i]);
        }
        if (terms & STORES) L::store(sink.data, at, v);
    }

    // Adds up a block's sums, in a fixed order, as part blockIdx.y of those of its channels.
    // `width` threads share a pixel, and the grid has `count` channels from `first` on.
    template <int Widest>
    DEVICE void store_sums(int first, int count, int width, bool adding) const {
        __shared__ total warps[WARPS][2][Widest * N];
        const int lane = threadIdx.x % WARP, own = width * N;
        UNROLLED(which, 2)
            EACH(i) {
                const total sum = warp_sum(sums[which][i], width);
                if (lane < width) warps[threadIdx.x / WARP][which][lane * N + i] = sum;
            }
        __syncthreads();
        const int which = threadIdx.x / own, i = threadIdx.x % own, c = blockIdx.x * own + i;
        if (which >= 2 || c >= count) return;
        double *part =
            sink.sums + ((size_t)which * sink.channels + first + c) * gridDim.y + blockIdx.y;
        double sum = adding ? *part : 0;
        for (int warp = 0; warp < WARPS; warp++) sum += warps[warp][which][i];
        *part = sum;
    }
};

#endif
