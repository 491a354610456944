// A convolution's passes. The libraries multiply only plain tensors of one precision, so a source
// is stored first if it has terms, and a sink's terms are applied afterwards.
//
// Within a plan, nothing waits for the weights' gradient until the pass ends, so it is taken on the
// side lane while the main one goes on.
#include "cuda/context.h"

#include <assert.h>

enum { CHANNEL_UNIT = 8, ALIGNED_FLOATS = 64 }; // as tensor cores like them
enum { FEW_CHANNELS = 32 };

static bool is_pointwise(grd_axis a) { return a.size == 1 && a.stride == 1 && a.padding == 0; }
static bool is_whole(grd_axis a) { return a.size == a.in && a.padding == 0; }

static bool is_product(const grd_conv *conv) {
    return (is_pointwise(conv->y) && is_pointwise(conv->x)) ||
           (is_whole(conv->y) && is_whole(conv->x));
}

// Our own kernels are ahead of cuDNN's in float, and in bf16 on few channels.
static bool is_tiled(const grd_conv *conv) {
    return grd_cuda.has_tiled_conv && !is_product(conv) && conv->out_channels % CHANNEL_UNIT == 0 &&
           (!conv->narrow || conv->in_channels <= FEW_CHANNELS);
}

// As the kernels see it.
static grd_conv padded(const grd_conv *conv) {
    grd_conv seen = *conv;
    const int unit = is_product(conv) ? 1 : conv->narrow ? CHANNEL_UNIT : CHANNEL_UNIT / 2;
    seen.in_channels = grd_round_up(conv->in_channels, unit);
    seen.out_channels = grd_round_up(conv->out_channels, unit);
    return seen;
}

static size_t weights_of(const grd_conv *c) {
    return (size_t)c->y.size * c->x.size * c->in_channels * c->out_channels;
}

// What a slot holds.
enum { INPUT, INPUT_GRAD, OUTPUT, FILTER_GRAD, BIAS_SUMS, SLOT_END };

static size_t offset_of(const grd_conv *c, int buffer) {
    const size_t input = (size_t)c->max_batch * c->y.in * c->x.in * c->in_channels;
    const size_t floats[SLOT_END] = {
        input, input, (size_t)c->max_batch * c->y.out * c->x.out * c->out_channels,
        is_product(c) ? 0 : weights_of(c),
        (size_t)c->out_channels * grd_sum_parts(true, c->out_channels) * 2 * sizeof(double) /
            sizeof(float)};
    size_t offset = 0;
    for (int i = 0; i < buffer; i++) offset += (floats[i] / ALIGNED_FLOATS + 1) * ALIGNED_FLOATS;
    return offset;
}

size_t grd_cuda_conv_scratch(const grd_conv *conv) {
    const grd_conv seen = padded(conv);
    return GRD_SLOTS * offset_of(&seen, SLOT_END);
}

typedef struct {
    const grd_conv_job *job;
    grd_conv seen;
    float *slot; // NULL outside a plan, where tensors are plain and in float
    int in_pixels, out_pixels;
} convolution;

static float *take_slot(void) {
    grd_cuda_context *c = &grd_cuda;
    if (!c->plan) return NULL;
    c->slot = (c->slot + 1) % GRD_SLOTS;
    if (c->slot_busy[c->slot])
        grd_cuda_ok(cudaStreamWaitEvent(c->main.stream, c->slot_freed[c->slot], 0));
    c->slot_busy[c->slot] = false;
    const size_t floats = c->plan->scratch_floats / GRD_SLOTS / ALIGNED_FLOATS * ALIGNED_FLOATS;
    return (float *)grd_on_gpu(c->plan->scratch.data) + floats * c->slot;
}

static float *in_slot(const convolution *c, int buffer) {
    assert(c->slot);
    return grd_as_narrow(c->slot + offset_of(&c->seen, buffer),
                         c->seen.narrow && buffer != BIAS_SUMS);
}

static void multiply(const convolution *c, const grd_lane *lane, grd_conv_pass pass,
                     grd_operands operands) {
    if (!grd_cuda_failed())
        (is_product(&c->seen) ? grd_cublas_conv : grd_cudnn_conv)(lane, &c->seen, pass, operands);
}

// Whether the library can take or give this tensor as it lies.
static bool suits(const convolution *c, const float *tensor, int channels, int seen_channels) {
    return tensor && channels == seen_channels && grd_is_narrow(tensor) == c->seen.narrow;
}

static float *stored_input(const convolution *c) {
    const grd_source source = grd_source_on_gpu(c->job->input);
    if (!source.scale && suits(c, source.data, source.channels, c->seen.in_channels))
        return (float *)source.data;
    const grd_sink copy = {in_slot(c, INPUT), .channels = c->seen.in_channels};
    grd_cuda_pass_through(grd_cuda.main.stream, source, copy, c->in_pixels);
    return copy.data;
}

// Always a copy within a plan, whose own buffer may be reused before the side lane has read it.
static float *stored_output_grad(const convolution *c) {
    const grd_source source = grd_source_on_gpu(c->job->output_grad);
    if (!c->slot) return (float *)source.data;
    const bool summed = c->job->pass & GRD_WEIGHT_GRAD && c->job->bias_grad;
    const grd_sink copy = {in_slot(c, OUTPUT), c->seen.out_channels,
                           .sums = summed ? (double *)(void *)in_slot(c, BIAS_SUMS) : NULL};
    grd_cuda_pass_through(grd_cuda.main.stream, source, copy, c->out_pixels);
    return copy.data;
}

static grd_filter_job filter_job(const convolution *c, const float *weights, float *filters) {
    const grd_conv *conv = &c->job->conv;
    return (grd_filter_job){grd_on_gpu(weights),         filters,
                            conv->y.size * conv->x.size, conv->in_channels,
                            conv->out_channels,          c->seen.in_channels,
                            c->seen.out_channels};
}

// The forward pass makes them, on the side lane and so ahead of time. The backward pass finds them.
static float *stored_weights(const convolution *c) {
    const bool product = is_product(&c->seen), narrow = c->seen.narrow;
    if (product && !narrow) return grd_on_gpu(c->job->weights);
    void *memory = grd_cuda_companion(c->job->weights, 2 * product + narrow,
                                      weights_of(&c->seen) * (narrow ? 2 : 4));
    const grd_filter_job job = filter_job(c, c->job->weights, grd_as_narrow(memory, narrow));
    if (c->job->pass != GRD_FORWARD || !memory) return job.filters;
    if (product)
        grd_cuda_pass_through(grd_cuda.side.stream, (grd_source){job.weights, .channels = job.out},
                              (grd_sink){job.filters, .channels = job.out}, job.taps * job.in);
    else
        grd_launch_repack(grd_cuda.side.stream, &job, true);
    grd_cuda_follow(grd_cuda.main.stream, grd_cuda.side.stream);
    return job.filters;
}

static grd_tiled_job tiled_job(const convolution *c, grd_conv_pass pass, const float *input,
                               const float *output_grad) {
    return (grd_tiled_job){c->seen,
                           pass,
                           c->job->conv.in_channels,
                           input,
                           output_grad,
                           .weights = grd_on_gpu(c->job->weights),
                           .weight_grad = grd_on_gpu(c->job->weight_grad),
                           .workspace = grd_cuda.side.workspace};
}

// The forward pass, or the input's gradient.
static void multiply_into_sink(const convolution *c, float *operand) {
    const bool forward = c->job->pass == GRD_FORWARD, tiled = is_tiled(&c->job->conv);
    const grd_conv_pass pass = forward ? GRD_FORWARD : GRD_INPUT_GRAD;
    grd_sink sink = grd_sink_on_gpu(c->job->sink);
    grd_tiled_job own = tiled_job(c, pass, operand, operand);
    own.sink = sink;
    if (tiled && grd_tiled_conv_fuses(&own)) {
        grd_launch_tiled_conv(grd_cuda.main.stream, &own);
        return;
    }
    const int channels = forward ? c->seen.out_channels : c->seen.in_channels;
    const bool changes = sink.bias || sink.scale || sink.addend.data || sink.gate.data || sink.relu;
    const bool direct =
        suits(c, sink.data, sink.channels, channels) && sink.addend.data != sink.data;
    float *result = direct ? sink.data : in_slot(c, forward ? OUTPUT : INPUT_GRAD);
    own.sink = (grd_sink){result, .channels = channels};
    if (tiled)
        grd_launch_tiled_conv(grd_cuda.main.stream, &own);
    else
        multiply(c, &grd_cuda.main, pass,
                 (grd_operands){forward ? operand : result, stored_weights(c),
                                forward ? result : operand});
    if (direct && !changes) sink.data = NULL;
    if (sink.data || sink.sums)
        grd_cuda_pass_through(grd_cuda.main.stream, (grd_source){result, .channels = channels},
                              sink, forward ? c->out_pixels : c->in_pixels);
}

static void take_weight_grad(const convolution *c, float *output_grad) {
    const grd_conv_job *job = c->job;
    const grd_lane *lane = c->slot ? &grd_cuda.side : &grd_cuda.main;
    float *input = stored_input(c);
    const grd_tiled_job own = tiled_job(c, GRD_WEIGHT_GRAD, input, output_grad);
    if (c->slot) grd_cuda_follow(lane->stream, grd_cuda.main.stream);
    if (is_tiled(&job->conv)) {
        grd_launch_tiled_conv(lane->stream, &own);
    } else if (is_product(&c->seen)) {
        multiply(c, lane, GRD_WEIGHT_GRAD, (grd_operands){input, own.weight_grad, output_grad});
    } else {
        const grd_filter_job back = filter_job(c, job->weight_grad, in_slot(c, FILTER_GRAD));
        multiply(c, lane, GRD_WEIGHT_GRAD, (grd_operands){input, back.filters, output_grad});
        grd_launch_repack(lane->stream, &back, false);
    }
    if (!c->slot) return;
    if (job->bias_grad)
        grd_launch_totals(lane->stream, (double *)(void *)in_slot(c, BIAS_SUMS),
                          grd_parts_of(c->out_pixels, c->seen.out_channels), job->conv.out_channels,
                          grd_on_gpu(job->bias_grad));
    grd_cuda_ok(cudaEventRecord(grd_cuda.slot_freed[grd_cuda.slot], lane->stream));
    grd_cuda.slot_busy[grd_cuda.slot] = true;
}

void grd_cuda_conv(const grd_conv_job *job) {
    const grd_conv *conv = &job->conv;
    GRD_LOCKED {
        const convolution c = {job, padded(conv), take_slot(),
                               conv->batch * conv->y.in * conv->x.in,
                               conv->batch * conv->y.out * conv->x.out};
        float *operand = job->pass == GRD_FORWARD ? stored_input(&c) : stored_output_grad(&c);
        if (job->pass & GRD_WEIGHT_GRAD) take_weight_grad(&c, operand);
        if (job->pass != GRD_WEIGHT_GRAD) multiply_into_sink(&c, operand);
    }
}
