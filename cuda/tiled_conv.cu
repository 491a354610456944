// Convolutions as products with the matrix of their windows, [pixels][taps * channels], whose tiles
// are gathered as they are needed. The weights are taken and given as they lie.
#include "cuda/tiles.cuh"

namespace {

extern __shared__ __align__(1024) char shared[];

constexpr int NOWHERE = -(1 << 29); // a coordinate that no offset brings inside a map
constexpr int ENOUGH_BLOCKS = 128;
// The weights' gradient is split by pixels among about this many blocks, if each gets some steps.
constexpr int SPLIT_BLOCKS = 264, FEWEST_STEPS = 8;

struct divisor {
    unsigned value, reciprocal;

    DEVICE divisor(int value) : value(value), reciprocal(~0U / grd_max(value, 1)) {}

    // Returns the remainder, and leaves the quotient.
    DEVICE int take_from(int &number) const {
        const unsigned quotient = __umulhi(number, reciprocal), rest = number - quotient * value;
        number = quotient + (rest >= value);
        return rest >= value ? rest - value : rest;
    }
};

// Along one axis, window w's tap t reads at first + w * stride + t, or going backward at
// first + w - t. There, the inputs that lie `phase` past a multiple of the stride meet the same
// taps, and are taken together.
template <bool Backward> struct walk {
    const grd_axis axis;
    const int phase, first_tap, first, length, windows, taps;

    DEVICE walk(grd_axis a, int phase)
        : axis(a), phase(phase), first_tap(Backward ? (phase + a.padding) % a.stride : 0),
          first(Backward ? (phase + a.padding) / a.stride : -a.padding),
          length(Backward ? a.out : a.in), windows(Backward ? grd_ceil_div(a.in, a.stride) : a.out),
          taps(Backward ? grd_ceil_div(a.size - first_tap, a.stride) : a.size) {}

    DEVICE int origin(int window) const { return first + window * (Backward ? 1 : axis.stride); }
    DEVICE int offset(int tap) const { return Backward ? -tap : tap; }
    DEVICE int weight(int tap) const { return Backward ? first_tap + tap * axis.stride : tap; }
    DEVICE int input(int window) const { return phase + window * axis.stride; }
};

// A row or a column of the matrix. An element's coordinates are the sums of theirs.
struct line {
    int y, x, pixel;
    int channel, weight_tap; // of a column
};

template <bool Backward> struct windows {
    const walk<Backward> y, x;
    const int channels, rows, columns;
    const divisor by_height, by_width, by_channels, by_taps;

    DEVICE windows(const grd_conv &c, int phase)
        : y(c.y, phase / c.x.stride), x(c.x, phase % c.x.stride),
          channels(Backward ? c.out_channels : c.in_channels),
          rows(c.batch * y.windows * x.windows), columns(y.taps * x.taps * channels),
          by_height(y.windows), by_width(x.windows), by_channels(channels), by_taps(x.taps) {}

    DEVICE line row(int index) const {
        const bool exists = index < rows;
        const int left = x.origin(by_width.take_from(index)),
                  top = y.origin(by_height.take_from(index));
        return {exists ? top : NOWHERE, left, (index * y.length + top) * x.length + left};
    }

    DEVICE line column(int index) const {
        const bool exists = index < columns;
        const int channel = by_channels.take_from(index), across = by_taps.take_from(index);
        return {exists ? y.offset(index) : NOWHERE, x.offset(across),
                y.offset(index) * x.length + x.offset(across), channel,
                y.weight(index) * x.axis.size + x.weight(across)};
    }

    template <typename Factor>
    DEVICE void gather(Factor &to, int i, const float *map, line row, line column) const {
        to.load(i, map, (ptrdiff_t)(row.pixel + column.pixel) * channels + column.channel,
                (unsigned)(row.y + column.y) < (unsigned)y.length &&
                    (unsigned)(row.x + column.x) < (unsigned)x.length);
    }

    // The pixel that a row of the product belongs to, or -1.
    DEVICE int pixel_of(int index) const {
        if (index >= rows) return -1;
        if (!Backward || y.axis.stride * x.axis.stride == 1) return index;
        const int across = x.input(by_width.take_from(index)),
                  down = y.input(by_height.take_from(index));
        return down < y.axis.in && across < x.axis.in
                   ? (index * y.axis.in + down) * x.axis.in + across
                   : -1;
    }

    // The row of the weights that a column meets, or -1 if its channel is padding.
    DEVICE int weight_row(int index, int real_channels) const {
        if (index >= columns) return -1;
        if (real_channels == channels) return index;
        const int channel = by_channels.take_from(index);
        return channel < real_channels ? index * real_channels + channel : -1;
    }
};

// The terms that a pass can apply to its sink. Each costs registers, used or not.
template <grd_conv_pass Pass>
constexpr unsigned FUSED =
    STORES | SUMS | addend(DATA) |
    (Pass == GRD_FORWARD ? BIAS | SCALES : AGAINST | gate(DATA | SCALE | GELU));

template <grd_conv_pass Pass, bool Narrow, int Columns> struct product {
    static constexpr bool OF_WEIGHTS = Pass == GRD_WEIGHT_GRAD, BACKWARD = Pass == GRD_INPUT_GRAD;
    using L = lanes<4, Narrow ? NARROW : WIDE>;
    using stored = std::conditional_t<Narrow, __nv_bfloat16, float>;
    using A = factor<stored, Narrow, TILE_ROWS, OF_WEIGHTS>;
    using B = factor<std::conditional_t<OF_WEIGHTS, stored, float>, Narrow, Columns, !BACKWARD>;
    using T = tile<A, B, Columns>;
    static constexpr int STEP = DEPTH<Narrow>, ACROSS = Columns / L::N, DOWN = THREADS / ACROSS;
    static constexpr int BLOCKS_AT_ONCE = Columns == 128 ? 1 : Columns == 64 ? 2 : 3;

    // `use(row, values)` gets this thread's share of a result, from the channel `own_channel` on.
    static DEVICE int own_channel() { return blockIdx.x * Columns + threadIdx.x % ACROSS * L::N; }
    template <typename Use> static DEVICE void drain(const float *result, Use use) {
#pragma unroll 1
        for (int row = threadIdx.x / ACROSS; row < TILE_ROWS; row += DOWN)
            use(row, L::floats(result, row * T::PITCH + threadIdx.x % ACROSS * L::N));
    }

    // Block y is part y of the sink's sums, even if no tile is left for it.
    static DEVICE void into_sink(const grd_tiled_job &job, unsigned terms) {
        const int phases = BACKWARD ? job.conv.y.stride * job.conv.x.stride : 1;
        const int in = job.real_in_channels, out = job.conv.out_channels,
                  first_column = blockIdx.x * Columns;
        for (int index = blockIdx.y;; index += gridDim.y) {
            const windows<BACKWARD> w(job.conv, index % phases);
            const int first_row = index / phases * TILE_ROWS;
            if (first_row >= w.rows && index != blockIdx.y) return;
            line rows[A::LOADS];
            UNROLLED(i, A::LOADS) rows[i] = w.row(first_row + A::row(i));
            const int steps = first_row < w.rows ? grd_ceil_div(w.columns, STEP) : 0;
            const float *result = T::multiply(shared, steps, [&](int step, A &a, B &b) {
                const line column = w.column(step * STEP + A::column());
                UNROLLED(i, A::LOADS)
                    w.gather(a, i, BACKWARD ? job.output_grad : job.input, rows[i], column);
                UNROLLED(i, B::LOADS) {
                    if constexpr (BACKWARD) {
                        const line tap = w.column(step * STEP + B::column());
                        const int c = first_column + B::row(i);
                        b.load(i, job.weights,
                               (ptrdiff_t)(tap.weight_tap * in + c) * out + tap.channel,
                               tap.y != NOWHERE && c < in);
                    } else {
                        const int row = w.weight_row(step * STEP + B::row(i), in),
                                  c = first_column + B::column();
                        b.load(i, job.weights, (ptrdiff_t)row * out + c, row >= 0 && c < out);
                    }
                }
            });
            const bool working = own_channel() < job.sink.channels;
            writer<L> write(job.sink, terms & FUSED<Pass>, working ? own_channel() : 0);
            drain(result, [&](int row, typename L::vec values) {
                const int pixel = w.pixel_of(first_row + row);
                if (working && pixel >= 0) write(pixel, values);
            });
            if (terms & SUMS)
                write.template store_sums<ACROSS>(0, job.sink.channels, ACROSS,
                                                  index != blockIdx.y);
        }
    }

    // Block z has its own share of the pixels, and its own copy of the result.
    static DEVICE void into_weights(const grd_tiled_job &job) {
        const windows<false> w(job.conv, 0);
        const int in = job.real_in_channels, out = job.conv.out_channels;
        const int all_steps = grd_ceil_div(w.rows, STEP),
                  share = grd_ceil_div(all_steps, gridDim.z), first = blockIdx.z * share,
                  c = blockIdx.x * Columns + B::column();
        const line column = w.column(blockIdx.y * TILE_ROWS + A::column());
        const float *result =
            T::multiply(shared, grd_min(share, all_steps - first), [&](int step, A &a, B &b) {
                const int top = (first + step) * STEP;
                UNROLLED(i, A::LOADS) w.gather(a, i, job.input, w.row(top + A::row(i)), column);
                UNROLLED(i, B::LOADS)
                    b.load(i, job.output_grad, (ptrdiff_t)(top + B::row(i)) * out + c,
                           top + B::row(i) < w.rows && c < out);
            });
        const size_t first_row = (size_t)blockIdx.z * w.y.taps * w.x.taps * in;
        drain(result, [&](int row, typename L::vec values) {
            const int to = w.weight_row(blockIdx.y * TILE_ROWS + row, in);
            if (to >= 0 && own_channel() < out)
                lanes<4, WIDE>::store(job.weight_grad, (first_row + to) * out + own_channel(),
                                      values);
        });
    }
};

template <typename P>
__global__ void __launch_bounds__(THREADS, P::BLOCKS_AT_ONCE)
    conv_kernel(const __grid_constant__ grd_tiled_job job, unsigned terms) {
    await_earlier_kernels();
    if constexpr (P::OF_WEIGHTS)
        P::into_weights(job);
    else
        P::into_sink(job, terms);
}

// A warp adds up `width` neighbouring groups of four values.
__global__ void add_copies_kernel(const float *copies, int count, size_t size, int width,
                                  float *total) {
    await_earlier_kernels();
    using L = lanes<4, WIDE>;
    const int lane = threadIdx.x % WARP;
    const size_t at = (thread_index() / WARP * width + lane % width) * L::N;
    L::vec sum = {};
#pragma unroll 8
    for (int copy = lane / width; copy < (at < size ? count : 0); copy += WARP / width) {
        const L::vec v = L::floats(copies, copy * size + at);
        UNROLLED(i, L::N) sum.of[i] += v.of[i];
    }
    UNROLLED(i, L::N) sum.of[i] = warp_sum(sum.of[i], width);
    if (lane < width && at < size) L::store(total, at, sum);
}

// The widest tiles that fit the channels and keep the card busy.
template <grd_conv_pass Pass, bool Narrow, int Columns = Narrow ? 64 : 128>
void run(cudaStream_t stream, grd_tiled_job job) {
    using P = product<Pass, Narrow, Columns>;
    const grd_conv &c = job.conv;
    const int channels = P::BACKWARD ? c.in_channels : c.out_channels, taps = c.y.size * c.x.size;
    const int pixels = c.batch * (P::BACKWARD ? c.y.in * c.x.in : c.y.out * c.x.out);
    dim3 blocks(blocks_for(channels, Columns),
                blocks_for(P::OF_WEIGHTS ? taps * c.in_channels : pixels, TILE_ROWS));
    const int tiles = blocks.x * blocks.y;
    if constexpr (Columns > 16)
        if (channels <= Columns / 2 || (!P::OF_WEIGHTS && Columns > 32 && tiles < ENOUGH_BLOCKS))
            return run<Pass, Narrow, Columns / 2>(stream, job);

    float *const total = job.weight_grad;
    if (P::OF_WEIGHTS)
        blocks.z = grd_clamp(SPLIT_BLOCKS / tiles, 1, grd_ceil_div(pixels, FEWEST_STEPS * P::STEP));
    else
        blocks.y = job.sink.sums ? grd_parts_of(pixels, channels) : grd_min(blocks.y, UINT16_MAX);
    if (blocks.z > 1) job.weight_grad = job.workspace;
    launch<P::T::BYTES>(stream, conv_kernel<P>, blocks, job, terms_of(job.sink));
    if (blocks.z == 1) return;
    const size_t size = (size_t)taps * job.real_in_channels * channels;
    const int width = blocks.z > 32 ? 2 : blocks.z > 8 ? 8 : WARP;
    launch(stream, add_copies_kernel, blocks_for(size / 4, WARPS * width), job.workspace, blocks.z,
           size, width, total);
}

} // namespace

bool grd_has_tiled_conv(void) {
    bool has = false;
    cudaMemcpyFromSymbol(&has, built_for_hopper, sizeof has);
    return has;
}

bool grd_tiled_conv_fuses(const grd_tiled_job *job) {
    const bool forward = job->pass == GRD_FORWARD;
    return job->sink.channels == (forward ? job->conv.out_channels : job->conv.in_channels) &&
           !(terms_of(job->sink) & ~(forward ? FUSED<GRD_FORWARD> : FUSED<GRD_INPUT_GRAD>)) &&
           all_are(job->sink, job->conv.narrow);
}

void grd_launch_tiled_conv(cudaStream_t stream, const grd_tiled_job *job) {
    static constexpr decltype(&run<GRD_FORWARD, false>) passes[][2] = {
        {run<GRD_FORWARD, false>, run<GRD_FORWARD, true>},
        {run<GRD_INPUT_GRAD, false>, run<GRD_INPUT_GRAD, true>},
        {run<GRD_WEIGHT_GRAD, false>, run<GRD_WEIGHT_GRAD, true>}};
    passes[job->pass][job->conv.narrow](stream, *job);
}
