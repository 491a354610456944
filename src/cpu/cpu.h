// The entries of one instruction set's kernel table. src/kernels.h describes them.
#ifndef GRADUS_CPU_H
#define GRADUS_CPU_H

#include "src/cpu/simd.h"
#include "src/kernels.h"

#define read_span PER_ISA(read_span)
#define write_span PER_ISA(write_span)
#define conv_scratch_floats PER_ISA(conv_scratch_floats)
#define run_conv PER_ISA(run_conv)
#define can_halve_conv PER_ISA(can_halve_conv)
#define apply_gelu PER_ISA(apply_gelu)
#define write_through_gelu PER_ISA(write_through_gelu)
#define gelu_values PER_ISA(gelu_values)
#define gelu_grads PER_ISA(gelu_grads)
#define pool_row PER_ISA(pool_row)
#define unpool_row PER_ISA(unpool_row)

void read_span(const grd_source *source, grd_span span, float *values, int pitch);
void write_span(const grd_sink *sink, int part, grd_span span, const float *values, int pitch);
size_t conv_scratch_floats(const grd_device *device, const grd_conv *conv, grd_conv_pass pass);
void run_conv(const grd_device *device, const grd_conv_job *job);
bool can_halve_conv(const grd_conv *conv);
void gelu_values(float *values, size_t count);
void gelu_grads(const float *values, float *grads, size_t count);
void pool_row(const grd_pool_row *row);
void unpool_row(const grd_pool_row *row);

// gelu.c, for sources and sinks.
void apply_gelu(grd_span span, float *values, size_t pitch);
void write_through_gelu(const grd_sink *sink, int part, grd_span span, const float *values,
                        size_t pitch);

#endif
