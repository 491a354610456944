// What the convolution algorithms share.
//
// The forward pass and the input gradient are one problem: a source tensor goes through the filters
// to a target tensor. The weight gradient meets the input with the output's gradient. Either way an
// algorithm walks the batch in bands of rows that fit the cache, and conv.c hands out the bands.
#ifndef GRADUS_CONV_H
#define GRADUS_CONV_H

#include "src/cpu/cpu.h"
#include "src/cpu/gemm.h"

#define direct_layout PER_ISA(direct_layout)
#define winograd_layout PER_ISA(winograd_layout)
#define winograd_pays PER_ISA(winograd_pays)
#define pack_filters PER_ISA(pack_filters)
#define add_to_bias_grad PER_ISA(add_to_bias_grad)
#define store_weight_grad PER_ISA(store_weight_grad)

enum {
    MAX_BUFFERS = 6,
    GRAD_BLOCK = 128, // input or output channels in one piece of a weight gradient
    PREPARED_CHANNELS = 64,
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

typedef struct {
    int height, width, channels;
} extent;

typedef struct conv_piece conv_piece;

// How an algorithm cuts up one pass. It depends on the shape and the largest batch alone.
typedef struct {
    grd_conv conv;
    grd_conv_pass pass;
    extent source, target; // for the weight gradient: as in the forward pass

    // Filled by the algorithm:
    int image_rows;              // rows of the target, or of its tiles, per image
    int band;                    // such rows at a time
    int widest;                  // the most target channels in a piece
    size_t buffers[MAX_BUFFERS]; // each thread's, in floats
    void (*run)(const conv_piece *piece);
    size_t shared_floats; // filled before any piece runs, by `prepare` on slices of the channels
    void (*prepare)(const conv_piece *piece);
} conv_layout;

// One thread's share at a time.
struct conv_piece {
    const conv_layout *layout;
    const grd_source *source, *output_grad;
    const grd_sink *sink;
    const float *weights;
    int part;
    range rows;                     // counted through the batch
    range sources, targets;         // channels
    float *weight_grad, *bias_grad; // this part's; the bias is optional
    float *buffers[MAX_BUFFERS], *shared;
};

void direct_layout(conv_layout *layout);
void winograd_layout(conv_layout *layout);
bool winograd_pays(const grd_conv *conv);

// Packs one tap's weights as [sources][targets].
void pack_filters(const conv_piece *piece, int tap, range sources, range targets, float *packed);

// grads: [pixels][pitch], for the piece's target channels.
void add_to_bias_grad(const conv_piece *piece, const float *grads, int pixels, int pitch);

// The piece's target channels, of one tap and input channel.
void store_weight_grad(const conv_piece *piece, int tap, int channel, const float *values);

#endif
