// Picks a convolution's algorithm, and shares its work among the threads.
#include "src/cpu/conv.h"

enum { NARROW_CHANNELS = 24, SOURCE_PARTS = 32 };

// The first part sums into the gradient itself, and the others into copies.
typedef struct {
    int parts;
    size_t floats;
    float *total, *copies; // no total where it is not wanted
} gradient;

static float *part_of(const gradient *g, int part) {
    return part == 0 || !g->total ? g->total : g->copies + grd_whole_lines(g->floats) * (part - 1);
}

static size_t copies_floats(const gradient *g) {
    return grd_whole_lines(g->floats) * grd_max(g->parts - 1, 0);
}

// A piece is one part of the rows, by one block of source channels, by one of target channels.
typedef struct {
    conv_layout layout;
    int bands, parts, source_blocks, target_blocks;
    int source_parts; // of the rows, for preparing them

    size_t thread_floats;
    const grd_conv_job *job;
    gradient weight_grad, bias_grad;
} division;

// Without a weight gradient, target channels are independent, so their blocks may follow the thread
// count. Each block reads the source again: take the fewest that keep the threads busy.
static int target_block_for(const division *d, int threads) {
    const int channels = d->layout.target.channels;
    for (int blocks = grd_ceil_div(channels, d->layout.target_block);; blocks++) {
        const int block = grd_round_up(grd_ceil_div(channels, blocks), SLICE);
        const int pieces = d->parts * grd_ceil_div(channels, block);
        if (block == SLICE || pieces >= 0.85 * grd_round_up(pieces, threads)) return block;
    }
}

static division divide(const grd_device *device, const grd_conv *conv, grd_conv_pass pass) {
    const extent in = {conv->y.in, conv->x.in, conv->in_channels};
    const extent out = {conv->y.out, conv->x.out, conv->out_channels};
    const bool winograd = winograd_pays(conv),
               backward = winograd ? pass != GRD_FORWARD : pass == GRD_INPUT_GRAD;
    // Rounding the operands of a thin product costs more than it saves.
    const bool narrow = conv->narrow && grd_min(in.channels, out.channels) >= NARROW_CHANNELS;
    division d = {.layout = {*conv, pass, backward, narrow, backward ? out : in,
                             .target = backward ? in : out}};
    conv_layout *layout = &d.layout;
    (winograd ? winograd_layout : thin_pays(layout) ? thin_layout : direct_layout)(layout);

    d.bands = grd_ceil_div(conv->batch * layout->image_rows, layout->band);
    d.parts = grd_clamp(pass & GRD_WEIGHT_GRAD ? layout->grad_parts : GRD_PARTS, 1, d.bands);
    d.source_parts =
        layout->prepare_sources ? grd_min(conv->batch * layout->image_rows, SOURCE_PARTS) : 0;
    if (pass & GRD_WEIGHT_GRAD) {
        d.weight_grad = (gradient){d.parts, .floats = (size_t)conv->y.size * conv->x.size *
                                                      in.channels * out.channels};
        d.bias_grad = (gradient){d.source_parts ? d.source_parts : d.parts, .floats = out.channels};
    } else {
        layout->target_block = target_block_for(&d, device->threads);
    }
    d.source_blocks = grd_ceil_div(layout->source.channels, layout->source_block);
    d.target_blocks = grd_ceil_div(layout->target.channels, layout->target_block);
    layout->shared_floats = grd_whole_lines(layout->shared_floats);
    for (int i = 0; i < MAX_BUFFERS; i++) d.thread_floats += grd_whole_lines(layout->buffers[i]);
    return d;
}

// Only Winograd's algorithm has work that the two gradients can share.
static bool runs_apart(const grd_conv *conv, grd_conv_pass pass) {
    return pass == GRD_BOTH_GRADS && !winograd_pays(conv);
}

// Scratch memory holds what is shared, each thread's buffers, and the gradients' copies.
static size_t thread_memory(const division *d, int thread) {
    return d->layout.shared_floats + d->thread_floats * thread;
}

static size_t pass_scratch(const grd_device *device, const grd_conv *conv, grd_conv_pass pass) {
    grd_conv largest = *conv;
    largest.batch = conv->max_batch;
    const division d = divide(device, &largest, pass);
    return thread_memory(&d, device->threads) + copies_floats(&d.weight_grad) +
           copies_floats(&d.bias_grad);
}

size_t conv_scratch_floats(const grd_device *device, const grd_conv *conv, grd_conv_pass pass) {
    if (!runs_apart(conv, pass)) return pass_scratch(device, conv, pass);
    return grd_larger(pass_scratch(device, conv, GRD_INPUT_GRAD),
                      pass_scratch(device, conv, GRD_WEIGHT_GRAD));
}

static conv_piece piece_for(const division *d, int thread) {
    const grd_conv_job *job = d->job;
    const conv_layout *layout = &d->layout;
    conv_piece piece = {.layout = layout,
                        .source = layout->backward ? &job->output_grad : &job->input,
                        .partner = layout->backward ? &job->input : &job->output_grad,
                        .sink = &job->sink,
                        .weights = job->weights,
                        .winners = job->winners,
                        .shared = job->scratch};
    float *memory = job->scratch + thread_memory(d, thread);
    for (int i = 0; i < MAX_BUFFERS; i++) {
        piece.buffers[i] = memory;
        memory += grd_whole_lines(layout->buffers[i]);
    }
    return piece;
}

typedef struct {
    const division *division;
    piece_work *work;
} filter_job;

static void prepare_part(const void *context, int part, int thread) {
    const filter_job *job = context;
    conv_piece piece = piece_for(job->division, thread);
    piece.part = part;
    job->work(&piece);
}

static void prepare(const grd_device *device, const division *d, preparation p) {
    grd_parallel(device, p.parts, prepare_part, &(filter_job){d, p.work});
}

static void prepare_sources(const void *context, int part, int thread) {
    const division *d = context;
    const int rows = d->layout.conv.batch * d->layout.image_rows;
    conv_piece piece = piece_for(d, thread);
    piece.rows =
        up_to(grd_cut(rows, d->source_parts, part), rows, grd_cut(rows, d->source_parts, part + 1));
    piece.bias_grad = part_of(&d->bias_grad, part);
    d->layout.prepare_sources(&piece);
}

// A thread's next piece has the rows that follow its last one's.
static void run_piece(const void *context, int index, int thread) {
    const division *d = context;
    const conv_layout *layout = &d->layout;
    const int part = index % d->parts, target = index / d->parts % d->target_blocks,
              source = index / d->parts / d->target_blocks;
    const int first = grd_cut(d->bands, d->parts, part),
              end = grd_cut(d->bands, d->parts, part + 1);
    conv_piece piece = piece_for(d, thread);
    piece.part = part;
    piece.rows = up_to(first * layout->band, (end - first) * layout->band,
                       layout->conv.batch * layout->image_rows);
    piece.sources =
        up_to(source * layout->source_block, layout->source_block, layout->source.channels);
    piece.targets =
        up_to(target * layout->target_block, layout->target_block, layout->target.channels);
    piece.weight_grad = part_of(&d->weight_grad, part);
    if (!layout->prepare_sources && (layout->backward ? target : source) == 0)
        piece.bias_grad = part_of(&d->bias_grad, part);
    layout->run(&piece);
}

enum { SUMMED_AT_ONCE = 4096 };

static void sum_stretch(const void *context, int index, int) {
    const gradient *g = context;
    const range r = up_to(index * SUMMED_AT_ONCE, SUMMED_AT_ONCE, (int)g->floats);
    float *restrict total = g->total;
    for (int part = 1; part < g->parts; part++) {
        const float *copy = part_of(g, part);
        for (int i = r.begin; i < end_of(r); i++) total[i] += copy[i];
    }
}

static void sum_parts(const grd_device *device, const gradient *g) {
    if (g->total && g->parts > 1)
        grd_parallel(device, grd_ceil_div((int)g->floats, SUMMED_AT_ONCE), sum_stretch, g);
}

static void run_pass(const grd_device *device, const grd_conv_job *job, grd_conv_pass pass) {
    division d = divide(device, &job->conv, pass);
    d.job = job;
    if (pass & GRD_WEIGHT_GRAD) {
        d.weight_grad.total = job->weight_grad;
        d.weight_grad.copies = job->scratch + thread_memory(&d, device->threads);
        d.bias_grad.total = job->bias_grad;
        d.bias_grad.copies = d.weight_grad.copies + copies_floats(&d.weight_grad);
    }
    prepare(device, &d, d.layout.prepare_filters);
    prepare(device, &d, d.layout.round_filters);
    grd_parallel(device, d.source_parts, prepare_sources, &d);
    grd_parallel(device, d.parts * d.source_blocks * d.target_blocks, run_piece, &d);
    sum_parts(device, &d.weight_grad);
    sum_parts(device, &d.bias_grad);
}

bool can_halve_conv(const grd_conv *conv) { return conv->x.stride == 1 && winograd_pays(conv); }

void run_conv(const grd_device *device, const grd_conv_job *job) {
    const bool apart = runs_apart(&job->conv, job->pass);
    if (apart) run_pass(device, job, GRD_WEIGHT_GRAD);
    run_pass(device, job, apart ? GRD_INPUT_GRAD : job->pass);
}

void pack_filters(const conv_piece *piece, int tap, range sources, range targets, float *packed) {
    const grd_conv *conv = &piece->layout->conv;
    const size_t outs = conv->out_channels;
    const float *weights = piece->weights + outs * conv->in_channels * tap;
    if (piece->layout->backward)
        pack_columns(packed, weights + targets.begin * outs + sources.begin, outs, sources.count,
                     targets.count);
    else
        pack_rows(packed, weights + sources.begin * outs + targets.begin,
                  (offsets){.stride = (int)outs}, sources.count, targets.count);
}

void add_to_bias_grad(const conv_piece *piece, range channels, const float *grads, int pixels,
                      int pitch, bool fresh) {
    for (int c = 0; piece->bias_grad && c < channels.count; c += LANES) {
        const int lanes = channels.count - c;
        vec sum = splat(0);
        for (size_t i = 0; i < (size_t)pixels; i++) sum += load(grads + i * pitch + c);
        float *total = piece->bias_grad + channels.begin + c;
        store_some(total, fresh ? sum : load_some(total, lanes) + sum, lanes);
    }
}
