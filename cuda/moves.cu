// Kernels that only move values: filters, images and flat arrays.
#include "cuda/streams.cuh"
#include "datasets/placement.h"

// A transposition, tile by tile. The filters' columns are taps of padded channels.
static __global__ void repack_kernel(const grd_filter_job job, bool to_filters) {
    await_earlier_kernels();
    using one = lanes<1, EITHER>;
    __shared__ float tile[WARP][WARP + 1]; // [column][out]
    const int columns = job.taps * job.padded_in, across = grd_ceil_div(columns, WARP);
    const int first_column = blockIdx.x % across * WARP, first_out = blockIdx.x / across * WARP;
    const int lane = threadIdx.x % WARP;
    for (const bool reading : {true, false}) {
#pragma unroll
        for (int row = threadIdx.x / WARP, i = 0; i < WARP / WARPS; i++, row += WARPS) {
            if (reading == to_filters) {
                const int column = first_column + row, in = column % job.padded_in,
                          out = first_out + lane;
                const bool real = column < columns && in < job.in && out < job.out;
                float *weight =
                    job.weights + ((size_t)(column / job.padded_in) * job.in + in) * job.out + out;
                if (reading)
                    tile[row][lane] = real ? *weight : 0;
                else if (real)
                    *weight = tile[row][lane];
            } else if (first_column + lane < columns && first_out + row < job.padded_out) {
                const size_t at = (size_t)(first_out + row) * columns + first_column + lane;
                if (reading)
                    tile[lane][row] = one::load(job.filters, at).of[0];
                else
                    one::store(job.filters, at, {{tile[lane][row]}});
            }
        }
        __syncthreads();
    }
}

void grd_launch_repack(cudaStream_t stream, const grd_filter_job *job, bool to_filters) {
    launch(stream, repack_kernel,
           blocks_for(job->taps * job->padded_in, WARP) * blocks_for(job->padded_out, WARP), *job,
           to_filters);
}

static __global__ void images_kernel(const grd_image_job job) {
    await_earlier_kernels();
    const size_t pixel = thread_index(), pixels = (size_t)job.height * job.width;
    if (pixel >= pixels) return;
    const grd_placement p = job.placements[blockIdx.y];
    const int y = (int)pixel / job.width, to_x = (int)pixel % job.width,
              x = p.flip ? job.width - 1 - to_x : to_x;
    const bool hidden = y >= p.hole.top && y < p.hole.top + p.hole.height && to_x >= p.hole.left &&
                        to_x < p.hole.left + p.hole.width;
    const int from_y = grd_reflect(y + p.down, job.height),
              from_x = grd_reflect(x + p.right, job.width);
    const bool black = !p.reflects && (from_y != y + p.down || from_x != x + p.right);
    for (int c = 0; c < job.channels; c++) {
        const uint8_t *plane = job.pixels + ((size_t)p.index * job.channels + c) * pixels;
        const float *levels = job.levels + c * (UINT8_MAX + 1);
        const float value =
            p.part.height ? grd_interpolate(plane, job.width, levels,
                                            grd_locate(y, job.height, p.part.top, p.part.height),
                                            grd_locate(x, job.width, p.part.left, p.part.width))
                          : levels[black ? 0 : plane[from_y * job.width + from_x]];
        job.values[(blockIdx.y * pixels + pixel) * job.channels + c] = hidden ? 0 : value;
    }
}

void grd_launch_images(cudaStream_t stream, const grd_image_job *job) {
    launch(stream, images_kernel, dim3(blocks_for((size_t)job->height * job->width), job->count),
           *job);
}

static __global__ void scale_kernel(float *to, float factor, const float *from, size_t count,
                                    bool adding) {
    await_earlier_kernels();
    const size_t i = thread_index();
    if (i < count) to[i] = adding ? to[i] + factor * from[i] : factor * from[i];
}

void grd_launch_scale(cudaStream_t stream, float *to, float factor, const float *from, size_t count,
                      bool adding) {
    if (count > 0) launch(stream, scale_kernel, blocks_for(count), to, factor, from, count, adding);
}

static __global__ void diagonal_kernel(float *matrix, int side, float value) {
    await_earlier_kernels();
    const size_t i = thread_index();
    if (i < (size_t)side) matrix[i * side + i] += value;
}

void grd_launch_add_to_diagonal(cudaStream_t stream, float *matrix, int side, float value) {
    launch(stream, diagonal_kernel, blocks_for(side), matrix, side, value);
}
