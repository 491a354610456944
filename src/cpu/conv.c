// Picks a convolution's algorithm, and shares its work among the threads.
#include "src/cpu/conv.h"

#include <string.h>

// A piece is one part of the rows, by one block of source channels, by one of target channels.
typedef struct {
    conv_layout layout;
    int bands, parts;
    int source_block, source_blocks, target_block, target_blocks;
    size_t weights, grad_floats; // of the filters; and with the bias, in whole lines
    size_t thread_floats;
    const grd_conv_job *job;
} division;

// The order of a weight gradient's sums depends on its parts, so they follow from the shape. Every
// part after the first costs a copy of the gradient, which only small filters get many of.
static void divide_weight_grad(division *d) {
    const conv_layout *layout = &d->layout;
    d->source_block = even_block(layout->source.channels, GRAD_BLOCK, GRD_LINE);
    d->target_block = even_block(layout->target.channels, GRAD_BLOCK, PANEL);
    const int blocks = grd_ceil_div(layout->source.channels, d->source_block) *
                       grd_ceil_div(layout->target.channels, d->target_block);
    d->parts = grd_clamp(grd_ceil_div(d->weights < 65536 ? 32 : 16, blocks), 1, d->bands / 2);
}

// Target channels are independent, so their slices may follow the thread count. Each slice reads
// the source again: take the fewest that keep the threads busy.
static void divide_target(division *d, int threads) {
    const int channels = d->layout.target.channels;
    d->parts = grd_min(d->bands, GRD_PARTS);
    d->source_block = d->layout.source.channels;
    for (int slices = grd_ceil_div(channels, d->layout.widest);; slices++) {
        d->target_block = grd_round_up(grd_ceil_div(channels, slices), PANEL);
        const int pieces = d->parts * grd_ceil_div(channels, d->target_block);
        if (d->target_block == PANEL || pieces >= 0.85 * grd_round_up(pieces, threads)) return;
    }
}

static division divide(const grd_device *device, const grd_conv *conv, grd_conv_pass pass) {
    const extent in = {conv->y.in, conv->x.in, conv->in_channels};
    const extent out = {conv->y.out, conv->x.out, conv->out_channels};
    const bool backward = pass == GRD_INPUT_GRAD;
    division d = {.layout = {*conv, pass, backward ? out : in, backward ? in : out}};
    (winograd_pays(conv) ? winograd_layout : direct_layout)(&d.layout);

    d.weights = (size_t)conv->y.size * conv->x.size * conv->in_channels * conv->out_channels;
    d.grad_floats = grd_whole_lines(d.weights + conv->out_channels);
    d.bands = grd_ceil_div(conv->batch * d.layout.image_rows, d.layout.band);
    if (pass == GRD_WEIGHT_GRAD)
        divide_weight_grad(&d);
    else
        divide_target(&d, device->threads);
    d.source_blocks = grd_ceil_div(d.layout.source.channels, d.source_block);
    d.target_blocks = grd_ceil_div(d.layout.target.channels, d.target_block);
    if (pass == GRD_WEIGHT_GRAD) d.layout.shared_floats = d.grad_floats * (d.parts - 1);
    d.layout.shared_floats = grd_whole_lines(d.layout.shared_floats);
    for (int i = 0; i < MAX_BUFFERS; i++) d.thread_floats += grd_whole_lines(d.layout.buffers[i]);
    return d;
}

size_t conv_scratch_floats(const grd_device *device, const grd_conv *conv, grd_conv_pass pass) {
    grd_conv largest = *conv;
    largest.batch = conv->max_batch;
    const division d = divide(device, &largest, pass);
    return d.layout.shared_floats + d.thread_floats * device->threads;
}

static conv_piece piece_for(const division *d, int thread) {
    const grd_conv_job *job = d->job;
    conv_piece piece = {.layout = &d->layout,
                        .source = job->pass == GRD_INPUT_GRAD ? &job->output_grad : &job->input,
                        .output_grad = &job->output_grad,
                        .sink = &job->sink,
                        .weights = job->weights,
                        .shared = job->scratch};
    float *memory = job->scratch + d->layout.shared_floats + d->thread_floats * thread;
    for (int i = 0; i < MAX_BUFFERS; i++) {
        piece.buffers[i] = memory;
        memory += grd_whole_lines(d->layout.buffers[i]);
    }
    return piece;
}

static void prepare_slice(const void *context, int index, int thread) {
    const division *d = context;
    conv_piece piece = piece_for(d, thread);
    piece.targets = up_to(index * PREPARED_CHANNELS, PREPARED_CHANNELS, d->layout.target.channels);
    d->layout.prepare(&piece);
}

static float *partial_grads(const division *d, int part) {
    return d->job->scratch + d->grad_floats * (part - 1);
}

static void run_piece(const void *context, int index, int thread) {
    const division *d = context;
    const conv_layout *layout = &d->layout;
    conv_piece piece = piece_for(d, thread);
    const int target = index % d->target_blocks, rest = index / d->target_blocks;
    const int source = rest % d->source_blocks, part = rest / d->source_blocks;
    const int first = grd_cut(d->bands, d->parts, part),
              end = grd_cut(d->bands, d->parts, part + 1);
    piece.part = part;
    piece.rows = up_to(first * layout->band, (end - first) * layout->band,
                       layout->conv.batch * layout->image_rows);
    piece.sources = up_to(source * d->source_block, d->source_block, layout->source.channels);
    piece.targets = up_to(target * d->target_block, d->target_block, layout->target.channels);

    if (layout->pass == GRD_WEIGHT_GRAD) {
        piece.weight_grad = part == 0 ? d->job->weight_grad : partial_grads(d, part);
        if (d->job->bias_grad && source == 0) {
            piece.bias_grad = part == 0 ? d->job->bias_grad : piece.weight_grad + d->weights;
            memset(piece.bias_grad + piece.targets.begin, 0, sizeof(float) * piece.targets.count);
        }
    }
    layout->run(&piece);
}

enum { SUMMED_AT_ONCE = 4096 };

static void add_parts(const division *d, float *restrict total, size_t offset, range r) {
    for (int part = 1; part < d->parts; part++) {
        const float *partial = partial_grads(d, part) + offset;
        for (int i = r.begin; i < end_of(r); i++) total[i] += partial[i];
    }
}

static void sum_parts(const void *context, int index, int thread) {
    (void)thread;
    const division *d = context;
    add_parts(d, d->job->weight_grad, 0,
              up_to(index * SUMMED_AT_ONCE, SUMMED_AT_ONCE, (int)d->weights));
    if (index == 0 && d->job->bias_grad)
        add_parts(d, d->job->bias_grad, d->weights, (range){0, d->layout.target.channels});
}

void run_conv(const grd_device *device, const grd_conv_job *job) {
    division d = divide(device, &job->conv, job->pass);
    d.job = job;
    if (d.layout.prepare)
        grd_parallel(device, grd_ceil_div(d.layout.target.channels, PREPARED_CHANNELS),
                     prepare_slice, &d);
    grd_parallel(device, d.parts * d.source_blocks * d.target_blocks, run_piece, &d);
    if (job->pass == GRD_WEIGHT_GRAD && d.parts > 1)
        grd_parallel(device, grd_ceil_div((int)d.weights, SUMMED_AT_ONCE), sum_parts, &d);
}

void pack_filters(const conv_piece *piece, int tap, range sources, range targets, float *packed) {
    const grd_conv *conv = &piece->layout->conv;
    const size_t outs = conv->out_channels;
    const float *weights = piece->weights + outs * conv->in_channels * tap;
    if (piece->layout->pass == GRD_INPUT_GRAD)
        pack_columns(packed, weights + targets.begin * outs + sources.begin, outs, sources.count,
                     targets.count);
    else
        pack_rows(packed, weights + sources.begin * outs + targets.begin,
                  (offsets){.stride = (int)outs}, sources.count, targets.count);
}

void add_to_bias_grad(const conv_piece *piece, const float *grads, int pixels, int pitch) {
    if (!piece->bias_grad) return;
    for (int c = 0; c < piece->targets.count; c += LANES) {
        const int lanes = piece->targets.count - c;
        vec sum = splat(0);
        for (size_t i = 0; i < (size_t)pixels; i++) sum += load(grads + i * pitch + c);
        float *total = piece->bias_grad + piece->targets.begin + c;
        store_some(total, load_some(total, lanes) + sum, lanes);
    }
}

void store_weight_grad(const conv_piece *piece, int tap, int channel, const float *values) {
    const grd_conv *conv = &piece->layout->conv;
    const size_t row = (size_t)tap * conv->in_channels + channel;
    memcpy(piece->weight_grad + row * conv->out_channels + piece->targets.begin, values,
           sizeof(float) * piece->targets.count);
}
