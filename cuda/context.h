// What the back end's host code shares. A process has one GPU and one queue of work for it, and
// every call of the table holds one lock.
#ifndef GRADUS_CUDA_CONTEXT_H
#define GRADUS_CUDA_CONTEXT_H

#include "cuda/kernels.h"
#include "src/planner.h"

#include <cublasLt.h>
#include <cudnn.h>

// Algorithms that need more are passed over.
enum { GRD_WORKSPACE_BYTES = 1 << 29 };

// A stream, and what the libraries need to work on it.
typedef struct {
    cudaStream_t stream;
    cudnnHandle_t cudnn;
    void *workspace;
} grd_lane;

// Convolutions take turns at this many shares of a plan's scratch memory, since the side lane may
// still be reading what the last ones left there.
enum { GRD_SLOTS = 3 };

typedef struct {
    grd_lane main, side;   // the second repacks weights, and takes their gradients
    cudaStream_t outbound; // brings a forward pass's outputs while the backward pass runs
    cublasLtHandle_t cublas;
    bool has_tiled_conv;
    cudaEvent_t handover, slot_freed[GRD_SLOTS];
    grd_key *step_key; // on the GPU, where a recorded pass can find it

    // While a pass is being issued:
    const grd_plan *plan;
    bool draws; // it reads the step's key
    int slot;
    bool slot_busy[GRD_SLOTS];
} grd_cuda_context;

extern grd_cuda_context grd_cuda;

// ---- device.c ----

// For a block that runs under the lock, as in GRD_LOCKED { ... }. Do not jump out of it.
#define GRD_LOCKED for (bool held = grd_cuda_lock(); held; held = grd_cuda_unlock())
bool grd_cuda_lock(void);
bool grd_cuda_unlock(void);

// Each keeps the first failure, and returns whether the call went well.
bool grd_cuda_fail(const char *cause);
bool grd_cuda_ok(cudaError_t status);
bool grd_cudnn_ok(cudnnStatus_t status);
bool grd_cublas_ok(cublasStatus_t status);
bool grd_cuda_failed(void);

// What is issued to `later` from now on follows all that `earlier` has been given.
void grd_cuda_follow(cudaStream_t later, cudaStream_t earlier);

// Lets the main lane wait for the side lane.
void grd_cuda_join(void);

// ---- memory.c ----

size_t grd_cuda_memory_available(void);
bool grd_cuda_mirror(const void *host, size_t bytes, bool filled);
void grd_cuda_unmirror(const void *host);
bool grd_cuda_is_mirrored(const void *host, size_t bytes);
void grd_cuda_fetch(const void *within);
void grd_cuda_send(const void *host, size_t bytes);

// Copies a part of what the GPU owns to the host, once `stream` gets there.
void grd_cuda_receive(cudaStream_t stream, const void *host, size_t bytes);

// The GPU's address for the host's, or NULL for NULL. The GPU then owns those pages.
void *grd_on_gpu(const void *host);

// Likewise for a tensor, which the plan at hand may store in bf16.
float *grd_tensor_on_gpu(const float *host);
grd_source grd_source_on_gpu(grd_source source);
grd_sink grd_sink_on_gpu(grd_sink sink);

// Memory for another form of a parameter, which lasts as long as the parameter's mirror.
void *grd_cuda_companion(const void *host, int form, size_t bytes);

// ---- plan.c ----

void grd_cuda_run(grd_plan *plan, bool backward);
void grd_cuda_await(grd_plan *plan, bool backward);
void grd_cuda_forget(grd_plan *plan);

// ---- ops.c ----

bool grd_cuda_has_op(const grd_tensor *node);
size_t grd_cuda_scratch(const grd_call *call, size_t on_cpu);
void grd_cuda_rows(const grd_call *call, bool backward);
void grd_cuda_copy(const grd_source *source, int from, const grd_sink *sink, int to, int pixels);
void grd_cuda_normalise(const grd_norm *norm);

// With the GPU's addresses. It fills all of the sink's channels, with zeros past the source's.
void grd_cuda_pass_through(cudaStream_t stream, grd_source source, grd_sink sink, int pixels);

// ---- guest.c: ops without a kernel here, which run on the host ----

size_t grd_guest_scratch(const grd_call *call, size_t on_cpu);
void grd_guest_run(const grd_plan_step *step, bool backward);

// ---- conv.c, and the libraries that it calls ----

size_t grd_cuda_conv_scratch(const grd_conv *conv);
void grd_cuda_conv(const grd_conv_job *job);

// Of one pass; that gives the result, and the other two are its operands.
typedef struct {
    float *input, *weights, *output;
} grd_operands;

// The weights are filters, and the channels padded.
void grd_cudnn_conv(const grd_lane *lane, const grd_conv *conv, grd_conv_pass pass,
                    grd_operands operands);

// For a convolution that is a product of matrices as they lie.
void grd_cublas_conv(const grd_lane *lane, const grd_conv *conv, grd_conv_pass pass,
                     grd_operands operands);

#endif
