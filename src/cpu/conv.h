// What the convolution algorithms share.
//
// The forward pass and the input gradient are one problem: a source tensor goes through the filters
// to a target tensor. The weight gradient meets the two tensors with each other. Either way an
// algorithm walks the batch in bands of rows that fit the cache, and conv.c hands out the bands.
#ifndef GRADUS_CONV_H
#define GRADUS_CONV_H

#include "src/cpu/cpu.h"
#include "src/cpu/gemm.h"

#define direct_layout PER_ISA(direct_layout)
#define thin_layout PER_ISA(thin_layout)
#define thin_pays PER_ISA(thin_pays)
#define winograd_layout PER_ISA(winograd_layout)
#define winograd_pays PER_ISA(winograd_pays)
#define pack_filters PER_ISA(pack_filters)
#define add_to_bias_grad PER_ISA(add_to_bias_grad)

enum {
    MAX_BUFFERS = 9,
    SLICE = 64, // channels are shared out in multiples of this
};

typedef struct {
    int begin, count;
} range;

// The `most` items from `begin` on, or as many as there are before `end`.
static inline range up_to(int begin, int most, int end) {
    return (range){begin, grd_min(most, end - begin)};
}

static inline int end_of(range r) { return r.begin + r.count; }

// The size of the fewest, most even blocks of at most `most` items. `unit` divides it and `most`.
static inline int even_block(int total, int most, int unit) {
    return grd_round_up(grd_ceil_div(total, grd_ceil_div(total, most)), unit);
}

// The rows in a band, about `wanted`. If there are few bands, their number is a power of two, which
// the usual numbers of threads share evenly.
static inline int band_rows(int rows, int wanted) {
    const int bands = grd_ceil_div(rows, wanted);
    int power = 1;
    while (3 * power < 2 * bands) power *= 2;
    return grd_ceil_div(rows, bands < 48 ? power : bands);
}

typedef struct {
    int height, width, channels;
} extent;

// Whole rows, counted through the batch.
static inline grd_span row_span(range rows, extent image, range channels) {
    return (grd_span){(size_t)rows.begin * image.width, rows.count * image.width, channels.begin,
                      channels.count};
}

typedef struct conv_piece conv_piece;

typedef void piece_work(const conv_piece *piece);

// Work on the filters, in parts that know only their number. Absent without parts.
typedef struct {
    piece_work *work;
    int parts;
} preparation;

// How an algorithm cuts up one pass. It depends on the shape and the largest batch alone.
typedef struct {
    grd_conv conv;
    grd_conv_pass pass;
    bool backward; // the source is the output's gradient, and the target is shaped like the input
    bool narrow;   // its products may run in 16 bits
    extent source, target;

    // Filled by the algorithm:
    int image_rows;                 // rows of the target, or of its tiles, per image
    int band;                       // such rows at a time
    int source_block, target_block; // the most channels in a piece
    int grad_parts;                 // the most parts of a weight gradient
    size_t buffers[MAX_BUFFERS];    // each thread's, in floats
    piece_work *run;
    // Memory for all threads. Before any piece runs, it is filled from the filters, and by parts of
    // the source's rows; those then take the bias's gradient.
    size_t shared_floats;
    preparation prepare_filters, round_filters;
    piece_work *prepare_sources;
} conv_layout;

// One thread's share at a time.
struct conv_piece {
    const conv_layout *layout;
    const grd_source *source;
    const grd_source *partner; // shaped like the target; meets the source in a weight gradient
    const grd_sink *sink;
    const float *weights;
    uint8_t *winners;
    int part;
    range rows;                     // counted through the batch
    range sources, targets;         // channels
    float *weight_grad, *bias_grad; // this part's; the bias is optional
    float *buffers[MAX_BUFFERS], *shared;
};

// The order of a weight gradient's sums depends on its parts, so they follow from the shape. Every
// part after the first costs a copy of the gradient.
static inline int parts_for_16_pieces(const conv_layout *layout) {
    return grd_ceil_div(16, grd_ceil_div(layout->source.channels, layout->source_block) *
                                grd_ceil_div(layout->target.channels, layout->target_block));
}

void direct_layout(conv_layout *layout);
void thin_layout(conv_layout *layout);
bool thin_pays(const conv_layout *layout);
void winograd_layout(conv_layout *layout);
bool winograd_pays(const grd_conv *conv);

// Packs one tap's weights as [sources][targets].
void pack_filters(const conv_piece *piece, int tap, range sources, range targets, float *packed);

// The weights that pack_filters will read. Several taps must come with all the source channels.
static inline void expect_filters(lookahead *ahead, const conv_piece *piece, range taps,
                                  range sources, range targets) {
    const size_t ins = piece->layout->conv.in_channels, outs = piece->layout->conv.out_channels;
    const range in = piece->layout->backward ? targets : sources,
                out = piece->layout->backward ? sources : targets;
    if (in.count <= 0 || out.count <= 0) return;
    const float *first = piece->weights + (taps.begin * ins + in.begin) * outs + out.begin;
    expect(ahead, out.count == (int)outs ? (region){first, in.count * outs, ins * outs, taps.count}
                                         : (region){first, out.count, outs, taps.count * in.count});
}

// grads: [pixels][pitch], of the given channels. The first call for them in a part is `fresh`.
void add_to_bias_grad(const conv_piece *piece, range channels, const float *grads, int pixels,
                      int pitch, bool fresh);

// Where the piece's part keeps the gradient of one weight.
static inline float *weight_grad_at(const conv_piece *piece, int tap, int in, int out) {
    const grd_conv *conv = &piece->layout->conv;
    return piece->weight_grad + ((size_t)tap * conv->in_channels + in) * conv->out_channels + out;
}

#endif
