// The loops shared by ops that have no kernel of their own: row by row, or a plain copy.
#include "src/op.h"

#include <string.h>

enum {
    PART_FLOATS = 8192, // less work than this is not worth a thread
    COPY_FLOATS = 4096, // a copy's piece stays in the first-level cache
    ROWS_PER_THREAD = 3,
};

static int parts_for(int units, size_t floats) {
    const size_t parts = floats / PART_FLOATS;
    return grd_clamp(parts > GRD_PARTS ? GRD_PARTS : (int)parts, 1, units);
}

int grd_row_pitch(const grd_tensor *node) {
    return grd_round_up(grd_max(node->shape.channels, node->inputs[0]->shape.channels), GRD_LINE);
}

static size_t row_floats(const grd_tensor *node) {
    const int width = grd_max(node->shape.width, node->inputs[0]->shape.width);
    return (size_t)width * (size_t)grd_row_pitch(node);
}

size_t grd_rows_scratch(const grd_call *call) {
    return row_floats(call->node) * ROWS_PER_THREAD * (size_t)call->device->threads;
}

static grd_span row_span(const grd_row *row, grd_shape shape, int y) {
    const size_t index = (size_t)row->image * (size_t)shape.height + (size_t)y;
    return (grd_span){index * (size_t)shape.width, shape.width, 0, shape.channels};
}

void grd_read_row(const grd_row *row, const grd_source *source, grd_shape shape, int y,
                  float *values) {
    row->call->device->kernels->read(source, row_span(row, shape, y), values, row->pitch);
}

typedef struct {
    const grd_call *call;
    const grd_sink *sink;
    grd_shape shape;
    grd_row_pass *compute;
    int rows, parts;
} rows_job;

static void write_part(const void *context, int part, int thread) {
    const rows_job *job = context;
    const grd_call *call = job->call;
    const size_t floats = row_floats(call->node);
    float *memory = call->scratch + floats * ROWS_PER_THREAD * (size_t)thread;
    grd_row row = {.call = call,
                   .pitch = grd_row_pitch(call->node),
                   .values = memory,
                   .spare = {memory + floats, memory + 2 * floats}};

    const int end = grd_cut(job->rows, job->parts, part + 1);
    for (int index = grd_cut(job->rows, job->parts, part); index < end; index++) {
        row.image = index / job->shape.height;
        row.y = index % job->shape.height;
        memset(row.values, 0, sizeof(float) * (size_t)job->shape.width * (size_t)row.pitch);
        job->compute(&row);
        call->device->kernels->write(job->sink, part, row_span(&row, job->shape, row.y), row.values,
                                     row.pitch);
    }
}

static void write_rows(const grd_call *call, bool backward) {
    if (call->device->gpu) {
        call->device->gpu->rows(call, backward);
        return;
    }
    const grd_tensor *node = call->node;
    const grd_shape input = node->inputs[0]->shape, shape = backward ? input : node->shape;
    const int rows = call->batch * shape.height;
    const size_t sample = grd_larger(grd_shape_size(shape), grd_shape_size(input));
    const rows_job job = {call,  backward ? &call->in_grad[0] : &call->out,
                          shape, backward ? node->op->input_grad_row : node->op->output_row,
                          rows,  parts_for(rows, sample * call->batch)};
    grd_parallel(call->device, job.parts, write_part, &job);
}

void grd_rows_forward(const grd_call *call) { write_rows(call, false); }
void grd_rows_backward(const grd_call *call) { write_rows(call, true); }

typedef struct {
    const grd_kernels *kernels;
    const grd_source *source;
    const grd_sink *sink;
    int from, to; // channels
    int pixels, parts;
} copy_job;

static void copy_part(const void *context, int part, int) {
    const copy_job *job = context;
    alignas(64) float values[COPY_FLOATS];
    const int channels = grd_min(job->source->channels - job->from, job->sink->channels - job->to);
    const int pitch = grd_min(grd_round_up(channels, GRD_LINE), COPY_FLOATS);
    const int end = grd_cut(job->pixels, job->parts, part + 1), most = COPY_FLOATS / pitch;

    for (int pixel = grd_cut(job->pixels, job->parts, part); pixel < end; pixel += most)
        for (int channel = 0; channel < channels; channel += pitch) {
            grd_span span = {(size_t)pixel, grd_min(most, end - pixel), job->from + channel,
                             grd_min(pitch, channels - channel)};
            job->kernels->read(job->source, span, values, pitch);
            span.channel = job->to + channel;
            job->kernels->write(job->sink, part, span, values, pitch);
        }
}

void grd_copy_channels(const grd_call *call, const grd_source *source, int from,
                       const grd_sink *sink, int to) {
    const grd_shape shape = call->node->shape;
    const int pixels = call->batch * shape.height * shape.width;
    if (call->device->gpu) {
        call->device->gpu->copy(source, from, sink, to, pixels);
        return;
    }
    const copy_job job = {call->device->kernels,
                          source,
                          sink,
                          from,
                          to,
                          pixels,
                          parts_for(pixels, (size_t)pixels * (size_t)shape.channels)};
    grd_parallel(call->device, job.parts, copy_part, &job);
}

void grd_copy_forward(const grd_call *call) {
    grd_copy_channels(call, &call->in[0], 0, &call->out, 0);
}
void grd_copy_backward(const grd_call *call) {
    grd_copy_channels(call, &call->out_grad, 0, &call->in_grad[0], 0);
}
