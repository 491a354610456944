// Where the arithmetic runs: an instruction set's kernels, a number of threads, and any GPU.
#ifndef GRADUS_DEVICE_H
#define GRADUS_DEVICE_H

#include "error.h"

GRD_BEGIN

enum { GRD_MAX_THREADS = 1024 };

typedef enum { GRD_PORTABLE, GRD_AVX2, GRD_AVX512, GRD_ISA_COUNT } grd_isa;

// GRD_BF16 rounds the operands of large matrix products to 16 bits. A GPU stores activations so
// too. All else stays in float.
typedef enum { GRD_FP32, GRD_BF16 } grd_precision;

typedef struct grd_kernels grd_kernels;
typedef struct grd_gpu grd_gpu;

// A plain value: copy it freely, and there is nothing to close.
typedef struct {
    grd_isa isa;
    int threads;
    const grd_kernels *kernels;
    const grd_gpu *gpu; // or NULL
} grd_device;

// Takes the best instruction set that the CPU runs, or the one in $GRADUS_ISA. With threads = 0 it
// takes $OMP_NUM_THREADS, else the CPUs that affinity and quota allow.
bool grd_device_open(grd_device *device, int threads, grd_error *error);

// Makes an open device run plans and optimizers on the first GPU that CUDA sees. A graph, its plans
// and its optimizers must all be made for the GPU, or none of them.
bool grd_device_use_cuda(grd_device *device, grd_error *error);

// False once the GPU has failed, after which plans put out NaN.
bool grd_device_check(const grd_device *device, grd_error *error);

const char *grd_isa_name(grd_isa isa);

// What the device gives when asked for `wanted`: GRD_FP32 if it has no 16-bit dot products.
grd_precision grd_device_precision(const grd_device *device, grd_precision wanted);

// Runs task(context, index, thread) for each index below count, in any order, with denormals
// flushed to zero. `thread` is below device->threads, and picks scratch memory.
typedef void grd_task(const void *context, int index, int thread);
void grd_parallel(const grd_device *device, int count, grd_task *task, const void *context);

GRD_END

#endif
