// Opens the GPU, keeps its first failure, and fills its table.
#include "cuda/context.h"
#include "datasets/placement.h"

#include <gradus/data.h>

#include <pthread.h>

grd_cuda_context grd_cuda;

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static grd_error failure;
static char name[256];

// The draws for some images, and each byte's value.
typedef struct {
    float levels[GRD_MAX_CHANNELS][UINT8_MAX + 1];
    grd_placement placements[GRD_GPU_IMAGES];
} image_order;

static image_order *order; // on the GPU
static double *squares;    // likewise: [GRD_SQUARE_PARTS]

bool grd_cuda_lock(void) { return pthread_mutex_lock(&lock) == 0; }

// A launch that fails leaves its error with the thread.
bool grd_cuda_unlock(void) {
    grd_cuda_ok(cudaGetLastError());
    pthread_mutex_unlock(&lock);
    return false;
}

bool grd_cuda_failed(void) { return failure.status != GRD_OK; }

bool grd_cuda_fail(const char *cause) {
    if (!grd_cuda_failed()) grd_error_set(&failure, GRD_FAILED, "cuda: %s", cause);
    return false;
}

bool grd_cuda_ok(cudaError_t status) {
    return status == cudaSuccess || grd_cuda_fail(cudaGetErrorString(status));
}

bool grd_cudnn_ok(cudnnStatus_t status) {
    return status == CUDNN_STATUS_SUCCESS || grd_cuda_fail(cudnnGetErrorString(status));
}

bool grd_cublas_ok(cublasStatus_t status) {
    return status == CUBLAS_STATUS_SUCCESS || grd_cuda_fail(cublasLtGetStatusName(status));
}

static bool check(grd_error *error) {
    bool well = true;
    GRD_LOCKED {
        well = !grd_cuda_failed();
        if (!well) *error = failure;
    }
    return well;
}

static void finish(void) {
    GRD_LOCKED {
        grd_cuda_ok(cudaStreamSynchronize(grd_cuda.main.stream));
    }
}

void grd_cuda_follow(cudaStream_t later, cudaStream_t earlier) {
    grd_cuda_ok(cudaEventRecord(grd_cuda.handover, earlier));
    grd_cuda_ok(cudaStreamWaitEvent(later, grd_cuda.handover, 0));
}

void grd_cuda_join(void) {
    if (grd_cuda.plan) grd_cuda_follow(grd_cuda.main.stream, grd_cuda.side.stream);
    memset(grd_cuda.slot_busy, 0, sizeof grd_cuda.slot_busy);
}

static void scale(float *to, float factor, const float *from, size_t count, bool adding) {
    GRD_LOCKED {
        grd_cuda_join();
        grd_launch_scale(grd_cuda.main.stream, grd_on_gpu(to), factor, grd_on_gpu(from), count,
                         adding);
    }
}

static void add_to_diagonal(float *matrix, int side, float value) {
    GRD_LOCKED {
        grd_launch_add_to_diagonal(grd_cuda.main.stream, grd_on_gpu(matrix), side, value);
    }
}

static double norm(const float *values, size_t count) {
    double parts[GRD_SQUARE_PARTS] = {}, sum = 0;
    GRD_LOCKED {
        grd_launch_squares(grd_cuda.main.stream, grd_on_gpu(values), count, squares);
        grd_cuda_ok(cudaMemcpyAsync(parts, squares, sizeof parts, cudaMemcpyDeviceToHost,
                                    grd_cuda.main.stream));
        finish();
        if (grd_cuda_failed()) sum = NAN;
    }
    for (int i = 0; i < GRD_SQUARE_PARTS; i++) sum += parts[i];
    return sqrt(sum);
}

static ptrdiff_t distance_of(const float *host) {
    return (ptrdiff_t)((uintptr_t)grd_on_gpu(host) - (uintptr_t)host);
}

static void sweep(const char *label, const grd_sweep_job *job, const void *constants) {
    GRD_LOCKED {
        const grd_slice *first = &job->stretches->slice;
        const grd_distances distances = {distance_of(first->values), distance_of(first->grads),
                                         distance_of(first->states[0])};
        grd_sweep_job moved = *job;
        moved.stretches = grd_on_gpu(job->stretches);
        const int sums =
            grd_launch_sweep(grd_cuda.main.stream, label, &moved, distances, constants);
        if (sums < 0) grd_cuda_fail("a sweep of this optimizer was not compiled for the GPU");
        if (sums > 0)
            grd_cuda_receive(grd_cuda.main.stream, job->stretches,
                             sizeof *job->stretches * job->count);
    }
}

// A copy from ordinary memory has been read by the time its call returns.
static void make_images(const grd_image_job *job) {
    image_order draws;
    memcpy(draws.levels, job->levels, sizeof *draws.levels * job->channels);
    memcpy(draws.placements, job->placements, sizeof *job->placements * job->count);
    GRD_LOCKED {
        grd_image_job moved = *job;
        moved.pixels = grd_on_gpu(job->pixels);
        moved.values = grd_on_gpu(job->values);
        moved.levels = order->levels[0];
        moved.placements = order->placements;
        grd_cuda_ok(cudaMemcpyAsync(order, &draws,
                                    sizeof draws.levels + sizeof *job->placements * job->count,
                                    cudaMemcpyHostToDevice, grd_cuda.main.stream));
        grd_launch_images(grd_cuda.main.stream, &moved);
    }
}

static const grd_gpu table = {.name = name,
                              .check = check,
                              .finish = finish,
                              .memory_available = grd_cuda_memory_available,
                              .mirror = grd_cuda_mirror,
                              .unmirror = grd_cuda_unmirror,
                              .is_mirrored = grd_cuda_is_mirrored,
                              .fetch = grd_cuda_fetch,
                              .send = grd_cuda_send,
                              .scratch = grd_cuda_scratch,
                              .run = grd_cuda_run,
                              .await = grd_cuda_await,
                              .forget = grd_cuda_forget,
                              .conv_scratch = grd_cuda_conv_scratch,
                              .conv = grd_cuda_conv,
                              .rows = grd_cuda_rows,
                              .copy = grd_cuda_copy,
                              .normalise = grd_cuda_normalise,
                              .scale = scale,
                              .add_to_diagonal = add_to_diagonal,
                              .norm = norm,
                              .sweep = sweep,
                              .make_images = make_images};

static bool open_lane(grd_lane *lane, int priority) {
    return grd_cuda_ok(
               cudaStreamCreateWithPriority(&lane->stream, cudaStreamNonBlocking, priority)) &&
           grd_cuda_ok(cudaMalloc(&lane->workspace, GRD_WORKSPACE_BYTES)) &&
           grd_cudnn_ok(cudnnCreate(&lane->cudnn)) &&
           grd_cudnn_ok(cudnnSetStream(lane->cudnn, lane->stream));
}

static bool open_event(cudaEvent_t *event) {
    return grd_cuda_ok(cudaEventCreateWithFlags(event, cudaEventDisableTiming));
}

static bool find_card(void) {
    struct cudaDeviceProp card;
    const cudaError_t status = cudaGetDeviceProperties(&card, 0);
    if (status == cudaErrorInsufficientDriver)
        return grd_cuda_fail("there is no NVIDIA driver, or it is older than the CUDA toolkit that "
                             "Gradus was built with");
    if (status == cudaErrorNoDevice)
        return grd_cuda_fail("the driver sees no GPU; check nvidia-smi and $CUDA_VISIBLE_DEVICES");
    if (!grd_cuda_ok(status)) return false;
    grd_append(name, sizeof name, "%s", card.name);
    return card.major >= 8 ||
           grd_cuda_fail("the GPU is too old; Gradus needs compute capability 8.0");
}

// All of this lasts as long as the process.
static void open_card(void) {
    grd_cuda_context *c = &grd_cuda;
    GRD_LOCKED {
        bool well = find_card() && open_lane(&c->main, -1) && open_lane(&c->side, 0) &&
                    grd_cuda_ok(cudaStreamCreateWithFlags(&c->outbound, cudaStreamNonBlocking)) &&
                    grd_cublas_ok(cublasLtCreate(&c->cublas)) && open_event(&c->handover) &&
                    grd_cuda_ok(cudaMalloc((void **)&c->step_key, sizeof *c->step_key)) &&
                    grd_cuda_ok(cudaMalloc((void **)&order, sizeof *order)) &&
                    grd_cuda_ok(cudaMalloc((void **)&squares, sizeof *squares * GRD_SQUARE_PARTS));
        for (int i = 0; well && i < GRD_SLOTS; i++) well = open_event(&c->slot_freed[i]);
        c->has_tiled_conv = well && grd_has_tiled_conv();
    }
}

const grd_gpu *grd_cuda_open(grd_error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_card);
    return check(error) ? &table : NULL;
}
