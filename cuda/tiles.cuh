// A block's tile of a product of matrices, on Hopper's tensor cores.
//
// They multiply bf16. A float is exactly the sum of three such pieces, so in fp32 a product is six
// of theirs: the other three come to about one rounding error of a float.
#ifndef GRADUS_CUDA_TILES_CUH
#define GRADUS_CUDA_TILES_CUH

#include "cuda/streams.cuh"

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#define HOPPER(...) asm volatile(__VA_ARGS__)
static __device__ bool built_for_hopper = true;
#else
#define HOPPER(...)
static __device__ bool built_for_hopper = false;
#endif

// Each half of a block has half of the tile's rows. An instruction goes 16 deep.
constexpr int TILE_ROWS = 128, SLICE = 16;

// How deep one step goes: a line of the cache.
template <bool Narrow> constexpr int DEPTH = Narrow ? 64 : 32;

// One step's part of a factor, on its way through registers to shared memory. It keeps the
// orientation that it has in memory, and is `Side` long in the direction that is not its depth.
template <typename Stored, bool Narrow, int Side, bool RowsGoDeep> struct factor {
    static constexpr bool ROWS_GO_DEEP = RowsGoDeep;
    static constexpr int PIECES = Narrow ? 1 : 3, SLICES = DEPTH<Narrow> / SLICE;
    static constexpr int ROWS = RowsGoDeep ? DEPTH<Narrow> : Side,
                         COLUMNS = RowsGoDeep ? Side : DEPTH<Narrow>;
    // A thread has 16 bytes of each of a few rows.
    static constexpr int UNIT = 16 / sizeof(Stored), ACROSS = COLUMNS / UNIT,
                         DOWN = THREADS / ACROSS, LOADS = (ROWS + DOWN - 1) / DOWN;
    // A piece lies in panels of at most 64 columns, swizzled as the tensor cores expect.
    static constexpr int WIDTH = COLUMNS < 64 ? COLUMNS : 64, ROW_BYTES = 2 * WIDTH,
                         PANEL_BYTES = ROWS * ROW_BYTES, PIECE_BYTES = 2 * ROWS * COLUMNS,
                         BYTES = PIECES * PIECE_BYTES;
    uint4 held[LOADS];

    static DEVICE int column() { return threadIdx.x % ACROSS * UNIT; }
    static DEVICE int row(int i) { return threadIdx.x / ACROSS + i * DOWN; }
    static DEVICE bool has_rows() { return DOWN <= ROWS || row(0) < ROWS; }

    DEVICE void load(int i, const float *tensor, ptrdiff_t at, bool exists) {
        const Stored *values = (const Stored *)((const char *)tensor - (sizeof(Stored) == 2));
        held[i] = exists && has_rows() ? *(const uint4 *)(values + at) : uint4{};
    }

    // Rounds two floats into a word, and leaves them with what that lost.
    static DEVICE unsigned take_piece(unsigned &low, unsigned &high) {
        const float x = __uint_as_float(low), y = __uint_as_float(high);
        const __nv_bfloat162_raw pair = __floats2bfloat162_rn(x, y);
        unsigned word;
        memcpy(&word, &pair, sizeof word);
        low = __float_as_uint(x - __uint_as_float(word << 16));
        high = __float_as_uint(y - __uint_as_float(word & 0xFFFF0000));
        return word;
    }

    DEVICE void store(char *shared) {
        if (!has_rows()) return;
        const int at = column() / WIDTH * PANEL_BYTES + row(0) * ROW_BYTES + column() % WIDTH * 2;
        char *to = shared + (at ^ (at >> 7 & (WIDTH / 8 - 1)) << 4);
        UNROLLED(i, LOADS)
            UNROLLED(piece, PIECES) {
                void *place = to + i * DOWN * ROW_BYTES + piece * PIECE_BYTES;
                uint4 &v = held[i];
                if constexpr (sizeof(Stored) == 2)
                    *(uint4 *)place = v;
                else
                    *(uint2 *)place = {take_piece(v.x, v.y), take_piece(v.z, v.w)};
            }
    }

    // PTX's "matrix descriptor": the address, two strides, and the kind of swizzle.
    static DEVICE uint64_t describe(const char *shared, int piece, int slice) {
        const unsigned start = (unsigned)__cvta_generic_to_shared(shared) >> 4 & 0x3FFF;
        const unsigned offset = piece * PIECE_BYTES + slice * SLICE * (RowsGoDeep ? ROW_BYTES : 2);
        constexpr uint64_t SWIZZLE = WIDTH == 64 ? 1 : WIDTH == 32 ? 2 : 3;
        return SWIZZLE << 62 | (uint64_t)(8 * ROW_BYTES >> 4) << 32 |
               (start + (offset >> 4) + ((RowsGoDeep ? PANEL_BYTES >> 4 : 1) << 16));
    }
};

// clang-format off
#define SUMS_4(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define SUMS_8(i) SUMS_4(i), SUMS_4(i + 4)
#define SUMS_16(i) SUMS_8(i), SUMS_8(i + 8)
#define SUMS_32(i) SUMS_16(i), SUMS_16(i + 16)
#define SUMS_64(i) SUMS_32(i), SUMS_32(i + 32)
#define NAMES_8 "%0,%1,%2,%3,%4,%5,%6,%7"
#define NAMES_16 NAMES_8 ",%8,%9,%10,%11,%12,%13,%14,%15"
#define NAMES_32 NAMES_16 ",%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31"
#define NAMES_64 NAMES_32 ",%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47" \
                          ",%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"
#define MULTIPLY(columns, count, inputs)                                                           \
    if constexpr (2 * Count == columns)                                                            \
        HOPPER("wgmma.mma_async.sync.aligned.m64n" #columns "k16.f32.bf16.bf16 "                   \
               "{" NAMES_##count "}, " inputs ";" : SUMS_##count(0)                                \
               : "l"(a), "l"(b), "n"((int)Adding), "n"((int)A::ROWS_GO_DEEP), "n"((int)B::ROWS_GO_DEEP))
// clang-format on

template <typename A, typename B, bool Adding, int Count>
DEVICE void begin_product(float (&sums)[Count], uint64_t a, uint64_t b) {
    MULTIPLY(16, 8, "%8, %9, %10, 1, 1, %11, %12");
    MULTIPLY(32, 16, "%16, %17, %18, 1, 1, %19, %20");
    MULTIPLY(64, 32, "%32, %33, %34, 1, 1, %35, %36");
    MULTIPLY(128, 64, "%64, %65, %66, 1, 1, %67, %68");
}

// Tensor cores round their sums toward zero. So each step starts from nothing, with its smallest
// terms, and ordinary arithmetic adds up the steps.
template <typename A, typename B, int Count>
DEVICE void begin_step(float (&sums)[Count], const char *stage) {
    const char *own_rows =
        stage + __shfl_sync(~0U, threadIdx.x / (THREADS / 2), 0) * (A::PIECE_BYTES / 2);
    HOPPER("wgmma.fence.sync.aligned;" :: : "memory");
    UNROLLED(rank, A::PIECES)
        UNROLLED(piece, A::PIECES - rank)
            UNROLLED(slice, A::SLICES) {
                const uint64_t a = A::describe(own_rows, piece, slice),
                               b = B::describe(stage + A::BYTES, A::PIECES - 1 - rank - piece,
                                               slice);
                if (rank + piece + slice == 0)
                    begin_product<A, B, false>(sums, a, b);
                else
                    begin_product<A, B, true>(sums, a, b);
            }
    HOPPER("wgmma.commit_group.sync.aligned;" :: : "memory");
}

template <typename A, typename B, int Columns> struct tile {
    static constexpr int STAGE_BYTES = A::BYTES + B::BYTES, PITCH = Columns + 8;
    static constexpr int RESULT_BYTES = sizeof(float) * TILE_ROWS * PITCH;
    static constexpr int BYTES = 2 * STAGE_BYTES > RESULT_BYTES ? 2 * STAGE_BYTES : RESULT_BYTES;

    // `load(step, a, b)` fills the factors, and is a step ahead of their storing, as that is of
    // their product. Returns [TILE_ROWS][PITCH], in `shared`.
    template <typename Load>
    static DEVICE const float *multiply(char *shared, int steps, Load load) {
        A a;
        B b;
        const auto prepare = [&](int step) {
            if (step >= steps) return;
            a.store(shared + step % 2 * STAGE_BYTES);
            b.store(shared + step % 2 * STAGE_BYTES + A::BYTES);
            HOPPER("fence.proxy.async.shared::cta;" :: : "memory");
            if (step + 1 < steps) load(step + 1, a, b);
        };
        load(0, a, b);
        __syncthreads(); // the last tile's result has been read
        prepare(0);
        float totals[Columns / 2] = {}, sums[Columns / 2] = {};
#pragma unroll 1
        for (int step = 0; step < steps; step++) {
            __syncthreads();
            begin_step<A, B>(sums, shared + step % 2 * STAGE_BYTES);
            prepare(step + 1);
            HOPPER("wgmma.wait_group.sync.aligned 0;" :: : "memory");
            UNROLLED(i, Columns / 2) {
                HOPPER("" : "+f"(sums[i])::"memory"); // not to be read before the wait
                totals[i] += sums[i];
            }
        }
        __syncthreads();
        const int lane = threadIdx.x % WARP;
        float *own = (float *)shared + (threadIdx.x / WARP * 16 + lane / 4) * PITCH + lane % 4 * 2;
        UNROLLED(i, Columns / 4)
            *(float2 *)(own + i % 2 * 8 * PITCH + i / 2 * 8) = {totals[2 * i], totals[2 * i + 1]};
        __syncthreads();
        return (const float *)shared;
    }
};

#endif
