// Kernels in which a warp or a block adds up a row: batch norm's sums, the loss, and norms.
#include "cuda/streams.cuh"

static DEVICE double total(const double *sums, int parts, size_t row) {
    double sum = 0;
#pragma unroll 16
    for (int part = threadIdx.x % WARP; part < parts; part += WARP) sum += sums[row * parts + part];
    return sum;
}

static __global__ void norm_kernel(const __grid_constant__ grd_norm norm) {
    await_earlier_kernels();
    const size_t c = thread_index() / WARP;
    if (c >= (size_t)norm.channels) return;
    const int parts = norm.sums ? grd_parts_of(norm.pixels, norm.channels) : 0;
    const double first = total(norm.sums, parts, c),
                 second = total(norm.sums, parts, norm.channels + c);
    const double totals[] = {warp_sum(first), warp_sum(second)};
    if (threadIdx.x % WARP == 0) grd_norm_channel(&norm, (int)c, totals[0], totals[1]);
}

void grd_launch_norm(cudaStream_t stream, const grd_norm *norm) {
    launch(stream, norm_kernel, blocks_for(norm->channels, WARPS), *norm);
}

static __global__ void totals_kernel(const double *sums, int parts, int count, float *totals) {
    await_earlier_kernels();
    const size_t c = thread_index() / WARP;
    if (c >= (size_t)count) return;
    const double sum = warp_sum(total(sums, parts, c));
    if (threadIdx.x % WARP == 0) totals[c] = (float)sum;
}

void grd_launch_totals(cudaStream_t stream, const double *sums, int parts, int count,
                       float *totals) {
    launch(stream, totals_kernel, blocks_for(count, WARPS), sums, parts, count, totals);
}

static DEVICE float value_of(const grd_source &source, size_t sample, int channel) {
    return reader<lanes<1, EITHER>>(source, terms_of(source), channel)((int)sample).of[0];
}

static __global__ void cross_entropy_kernel(const __grid_constant__ grd_loss_job job) {
    await_earlier_kernels();
    const size_t sample = thread_index() / WARP;
    if (sample >= (size_t)job.batch) return;
    const int classes = job.logits.channels, lane = threadIdx.x % WARP;
    const int label = (int)value_of(job.labels, sample, 0);
    const auto logit = [&](int c) { return value_of(job.logits, sample, c); };
    const auto target = [&](int c) {
        return (double)job.smoothing / classes + (c == label ? 1 - (double)job.smoothing : 0);
    };

    float largest = -INFINITY;
    for (int c = lane; c < classes; c += WARP) largest = fmaxf(largest, logit(c));
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        largest = fmaxf(largest, __shfl_xor_sync(~0U, largest, distance));
    double sum = 0, loss = 0;
    for (int c = lane; c < classes; c += WARP) {
        sum += expf(logit(c) - largest);
        loss += target(c) * (largest - logit(c));
    }
    sum = warp_sum(sum);
    if (!job.loss_grads.data) {
        loss = warp_sum(loss) + log(sum);
        if (lane == 0) job.result[sample] = label >= 0 && label < classes ? (float)loss : NAN;
        return;
    }
    const double grad = value_of(job.loss_grads, sample, 0);
    for (int c = lane; c < classes; c += WARP)
        job.result[sample * classes + c] =
            (float)(grad * (expf(logit(c) - largest) / sum - target(c)));
}

void grd_launch_cross_entropy(cudaStream_t stream, const grd_loss_job *job) {
    launch(stream, cross_entropy_kernel, blocks_for(job->batch, WARPS), *job);
}

static __global__ void squares_kernel(const float *values, size_t count, double *parts) {
    await_earlier_kernels();
    double sum = 0;
#pragma unroll 4
    for (size_t i = thread_index(); i < count; i += GRD_SQUARE_PARTS * THREADS)
        sum += (double)values[i] * values[i];
    sum = block_sum(sum);
    if (threadIdx.x == 0) parts[blockIdx.x] = sum;
}

void grd_launch_squares(cudaStream_t stream, const float *values, size_t count, double *parts) {
    launch(stream, squares_kernel, GRD_SQUARE_PARTS, values, count, parts);
}
