// The optimizers' sweeps. Each rule's own file is compiled here, as far as its element functions
// go.
#include "cuda/launch.cuh"
#include "optim/rules/moments.h"

namespace {

template <typename T> DEVICE void move_by(T *&address, ptrdiff_t bytes) {
    address = (T *)((char *)address + bytes);
}

// A block for each stretch.
template <grd_element_function *Function, typename Constants, int States, int Sums,
          grd_stores Stores>
__global__ void sweep_kernel(const grd_sweep_job job, const grd_distances distances,
                             const Constants constants) {
    await_earlier_kernels();
    grd_stretch *stretch = &job.stretches[blockIdx.x];
    grd_slice slice = stretch->slice;
    if (!grd_sweep_takes(&job, stretch, &slice)) return;
    move_by(slice.values, distances.values);
    move_by(slice.grads, distances.grads);
    for (float *&state : slice.states) move_by(state, distances.states);

    double sums[GRD_MAX_SUMS] = {};
    for (int i = threadIdx.x; i < slice.count; i += THREADS) {
        const grd_element e = grd_sweep_value(Function, &constants, &slice, i, States, Stores);
        for (int j = 0; j < Sums; j++) sums[j] += e.terms[j];
    }
    for (int j = 0; j < Sums; j++) {
        const double sum = block_sum(sums[j]);
        if (threadIdx.x == 0) stretch->slice.sums[j] = sum;
    }
}

typedef int sweep_launcher(cudaStream_t, const grd_sweep_job *, grd_distances, const void *);

template <grd_element_function *Function, typename Constants, int States, int Sums,
          grd_stores Stores>
int launch_sweep(cudaStream_t stream, const grd_sweep_job *job, grd_distances distances,
                 const void *constants) {
    launch(stream, sweep_kernel<Function, Constants, States, Sums, Stores>, job->count, *job,
           distances, *(const Constants *)constants);
    return Sums;
}

// Each puts itself on a list.
const struct listed_sweep *all_sweeps;

struct listed_sweep {
    const char *label;
    sweep_launcher *launch;
    const listed_sweep *next;

    listed_sweep(const char *label, sweep_launcher *launch)
        : label(label), launch(launch), next(all_sweeps) {
        all_sweeps = this;
    }
};

#define GRD_SWEEP(name, ...) const listed_sweep name(__FILE__ ":" #name, launch_sweep<__VA_ARGS__>)

#include "each_rule.cuh" // from the build: each file of optim/rules/, in a namespace of its own

} // namespace

int grd_launch_sweep(cudaStream_t stream, const char *label, const grd_sweep_job *job,
                     grd_distances distances, const void *constants) {
    for (const listed_sweep *sweep = all_sweeps; sweep; sweep = sweep->next)
        if (strcmp(basename(sweep->label), basename(label)) == 0)
            return sweep->launch(stream, job, distances, constants);
    return -1;
}
