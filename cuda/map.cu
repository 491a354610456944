// The element-wise ops and the pools. A thread keeps to a few channels, and walks over pixels.
#include "cuda/streams.cuh"

namespace {

// A pixel of the map that is being written: the output's, or going backward the input's.
struct place {
    int image, y, x;

    DEVICE place(const grd_map &m, int pixel) {
        const int height = m.backward ? m.y.in : m.y.out, width = m.backward ? m.x.in : m.x.out;
        image = pixel / (height * width);
        y = pixel / width % height;
        x = pixel % width;
    }
    DEVICE int input(const grd_map &m, int y, int x) const {
        return (image * m.y.in + y) * m.x.in + x;
    }
    DEVICE int output(const grd_map &m, int y, int x) const {
        return (image * m.y.out + y) * m.x.out + x;
    }
};

// The outputs whose windows cover an input.
DEVICE int2 covering(grd_axis a, int in) {
    if (!a.size) return {in * a.out / a.in, grd_ceil_div((in + 1) * a.out, a.in)};
    return {grd_ceil_div(grd_max(in + a.padding - a.size + 1, 0), a.stride),
            grd_min((in + a.padding) / a.stride + 1, a.out)};
}

DEVICE float share_of(const grd_map &m, int y, int x) {
    return 1 / (float)((grd_window_end(m.y, y) - grd_window_begin(m.y, y)) *
                       (grd_window_end(m.x, x) - grd_window_begin(m.x, x)));
}

template <typename L> struct producer {
    static constexpr int N = L::N;
    using vec = typename L::vec;
    const grd_map &m;
    const reader<L> in;

    DEVICE several<int, N> &winners(int pixel) const {
        return *(several<int, N> *)(m.winners + (size_t)pixel * m.channels + in.channel);
    }

    DEVICE vec shortcut(place p) const {
        if (!m.backward) return in(p.input(m, p.y * m.y.stride, p.x * m.x.stride));
        if (p.y % m.y.stride || p.x % m.x.stride) return {};
        return in(p.output(m, p.y / m.y.stride, p.x / m.x.stride));
    }

    DEVICE vec average(place p) const {
        const float share = share_of(m, p.y, p.x);
        const int left = grd_window_begin(m.x, p.x), right = grd_window_end(m.x, p.x);
        vec sum = {};
        for (int y = grd_window_begin(m.y, p.y); y < grd_window_end(m.y, p.y); y++)
#pragma unroll 4
            for (int x = left; x < right; x++) {
                const vec v = in(p.input(m, y, x));
                EACH(i) sum.of[i] += share * v.of[i];
            }
        return sum;
    }

    DEVICE vec largest(place p, int pixel) const {
        const int top = p.y * m.y.stride - m.y.padding, left = p.x * m.x.stride - m.x.padding;
        vec best;
        several<int, N> taps = {};
        EACH(i) best.of[i] = -INFINITY;
        for (int y = grd_max(top, 0); y < grd_min(top + m.y.size, m.y.in); y++)
            for (int x = grd_max(left, 0); x < grd_min(left + m.x.size, m.x.in); x++) {
                const vec v = in(p.input(m, y, x));
                EACH(i)
                    if (v.of[i] > best.of[i] || isnan(v.of[i])) {
                        best.of[i] = v.of[i];
                        taps.of[i] = (y - top) * m.x.size + x - left;
                    }
            }
        if (m.winners) winners(pixel) = taps;
        return best;
    }

    // The gradient of either pool.
    DEVICE vec unpool(place p, bool averages) const {
        const int2 rows = covering(m.y, p.y), columns = covering(m.x, p.x);
        vec sum = {};
        for (int y = rows.x; y < rows.y; y++)
            for (int x = columns.x; x < columns.y; x++) {
                const vec v = in(p.output(m, y, x));
                if (averages) {
                    const float share = share_of(m, y, x);
                    EACH(i) sum.of[i] += share * v.of[i];
                    continue;
                }
                const several<int, N> taps = winners(p.output(m, y, x));
                const int tap = (p.y + m.y.padding - y * m.y.stride) * m.x.size + p.x +
                                m.x.padding - x * m.x.stride;
                EACH(i)
                    if (taps.of[i] == tap) sum.of[i] += v.of[i];
            }
        return sum;
    }

    DEVICE vec drop(place p, int pixel) const {
        const grd_key key = grd_key_at(grd_key_at(*m.step_key, m.node), p.image);
        const uint64_t index = (uint64_t)(p.y * m.x.in + p.x) * m.channels + in.channel;
        vec v = in(pixel);
        EACH(i) v.of[i] *= grd_dropout_gain(key, index + i, m.rate);
        return v;
    }

    DEVICE vec soften(int pixel) const {
        vec v = in(pixel);
        if (!m.backward) {
            EACH(i) v.of[i] = gelu(v.of[i]);
            return v;
        }
        const vec input = reader<L>(m.reread, terms_of(m.reread), in.channel)(pixel);
        EACH(i) v.of[i] *= gelu_slope(input.of[i]);
        return v;
    }

    template <grd_map_kind Kind> DEVICE vec at(int pixel) const {
        if constexpr (Kind == GRD_MAP_COPY) return in(pixel);
        if constexpr (Kind == GRD_MAP_GELU) return soften(pixel);
        const place p(m, pixel);
        if constexpr (Kind == GRD_MAP_SHORTCUT) return shortcut(p);
        if constexpr (Kind == GRD_MAP_DROPOUT) return drop(p, pixel);
        if (m.backward) return unpool(p, Kind == GRD_MAP_AVG_POOL);
        return Kind == GRD_MAP_AVG_POOL ? average(p) : largest(p, pixel);
    }
};

// The most threads that share a pixel: enough for a line of the cache.
template <typename L> constexpr int WIDEST = L::N == 1 ? WARP : 8;

// `width` threads, a power of two, share a pixel. `Known` is 0, or what `terms` is bound to be.
template <grd_map_kind Kind, typename L, unsigned Known>
__global__ void __launch_bounds__(THREADS, L::STORAGE == NARROW ? 4 : 2)
    map_kernel(const __grid_constant__ grd_map m, unsigned terms, int width) {
    await_earlier_kernels();
    if (Known) terms = Known;
    const int rows = THREADS / width, c = (blockIdx.x * width + threadIdx.x % width) * L::N;
    const bool working = c < m.channels;
    const int from = working ? m.from + c : 0;
    const bool inside = (Known && Kind != GRD_MAP_SHORTCUT) || (from >= 0 && from < m.in.channels);
    const producer<L> make = {m, {m.in, inside ? terms & SOURCE_TERMS : 0, from}};
    writer<L> out(m.out, terms, working ? m.to + c : 0);
    constexpr int AHEAD = Known && !(Known & STORES) ? 4 : 1; // nothing else has loads under way
#pragma unroll AHEAD
    for (int pixel = blockIdx.y * rows + threadIdx.x / width; pixel < (working ? m.pixels : 0);
         pixel += gridDim.y * rows)
        out(pixel, make.template at<Kind>(pixel));
    if (terms & SUMS) out.template store_sums<WIDEST<L>>(m.to, m.channels, width, false);
}

template <grd_map_kind Kind, typename L, unsigned Known = 0>
void run(cudaStream_t stream, const grd_map &m, unsigned terms) {
    const int groups = m.channels / L::N;
    int width = 1;
    while (width < grd_min(groups, WIDEST<L>)) width *= 2;
    const int columns = grd_ceil_div(groups, width);
    // Without sums, a kernel that does more for each value is better off with more threads.
    const int parts =
        m.out.sums || (Known && Kind == GRD_MAP_COPY)
            ? grd_parts_of(m.pixels, m.out.channels)
            : grd_min(grd_ceil_div(m.pixels, THREADS / width), grd_ceil_div(2048, columns));
    launch(stream, map_kernel<Kind, L, Known>, dim3(columns, parts), m, terms, width);
}

bool in_groups_of(const grd_map &m, int count) {
    return (m.in.channels | m.out.channels | m.channels | m.from | m.to) % count == 0;
}

template <grd_map_kind Kind> void run_any(cudaStream_t stream, const grd_map &m, unsigned terms) {
    (in_groups_of(m, 4) ? run<Kind, lanes<4, EITHER>> : run<Kind, lanes<1, EITHER>>)(stream, m,
                                                                                     terms);
}

template <grd_map_kind Kind, typename L, unsigned... Known>
bool run_known(cudaStream_t stream, const grd_map &m, unsigned terms) {
    return m.kind == Kind &&
           ((terms == Known && (run<Kind, L, Known>(stream, m, terms), true)) || ...);
}

// What the shipped models spend their time on.
template <typename L> bool run_common(cudaStream_t stream, const grd_map &m, unsigned terms) {
    constexpr unsigned NORMALISED = DATA | SCALE, UNNORMALISED = NORMALISED | OTHER | OTHER_SCALE;
    constexpr unsigned FOR_NORM = STORES | SUMS | AGAINST;
    constexpr bool IS_NARROW = L::STORAGE == NARROW;
    if (!in_groups_of(m, L::N) || !all_are(m.in, IS_NARROW) || !all_are(m.out, IS_NARROW))
        return false;
    return run_known<GRD_MAP_AVG_POOL, L, DATA | STORES>(stream, m, terms) ||
           run_known<GRD_MAP_SHORTCUT, L, DATA | STORES>(stream, m, terms) ||
           (m.from + m.channels <= m.in.channels &&
            run_known<GRD_MAP_COPY, L,
                      // Forward
                      DATA | STORES, DATA | SUMS, DATA | STORES | SUMS, DATA | STORES | BIAS,
                      DATA | STORES | BIAS | SUMS, NORMALISED | STORES, NORMALISED | GELU | STORES,
                      NORMALISED | STORES | addend(DATA), NORMALISED | STORES | addend(NORMALISED),
                      // Evaluation
                      DATA | STORES | SCALES, DATA | STORES | SCALES | addend(DATA),
                      // Backward
                      UNNORMALISED | STORES, UNNORMALISED | STORES | SUMS,
                      UNNORMALISED | STORES | addend(DATA), DATA | SUMS | AGAINST,
                      DATA | STORES | addend(DATA), DATA | STORES | gate(DATA),
                      DATA | FOR_NORM | gate(NORMALISED), DATA | FOR_NORM | gate(NORMALISED | GELU),
                      DATA | FOR_NORM | gate(DATA) | addend(DATA),
                      DATA | FOR_NORM | gate(NORMALISED) | addend(DATA)>(stream, m, terms));
}

} // namespace

void grd_launch_map(cudaStream_t stream, const grd_map *map) {
    static constexpr decltype(&run_any<GRD_MAP_COPY>) kinds[] = {
        run_any<GRD_MAP_COPY>,     run_any<GRD_MAP_SHORTCUT>, run_any<GRD_MAP_AVG_POOL>,
        run_any<GRD_MAP_MAX_POOL>, run_any<GRD_MAP_DROPOUT>,  run_any<GRD_MAP_GELU>};
    const unsigned terms = terms_of(map->in) | terms_of(map->out);
    if (!run_common<lanes<8, NARROW>>(stream, *map, terms) &&
        !run_common<lanes<4, WIDE>>(stream, *map, terms))
        kinds[map->kind](stream, *map, terms);
}
