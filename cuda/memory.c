// The mirrors of the host's pages, and who owns each.
#include "cuda/context.h"

#include <assert.h>
#include <stdlib.h>

typedef struct companion {
    const void *host;
    int form;
    void *memory;
    struct companion *next;
} companion;

typedef struct mirror {
    char *host, *gpu;
    size_t bytes;
    int users; // learners may share a dataset
    bool host_owns;
    companion *companions;
    struct mirror *next;
} mirror;

static mirror *mirrors;

// The link that leads to it, or the list's end.
static mirror **find(const void *within) {
    mirror **link = &mirrors;
    while (*link && (uintptr_t)within - (uintptr_t)(*link)->host >= (*link)->bytes)
        link = &(*link)->next;
    return link;
}

size_t grd_cuda_memory_available(void) {
    size_t available = 0, all = 0;
    GRD_LOCKED {
        grd_cuda_ok(cudaMemGetInfo(&available, &all));
    }
    return available;
}

// Running out of memory here is the caller's to report, and no failure of the GPU.
static bool add(const void *host, size_t bytes, bool filled) {
    mirror *m = malloc(sizeof *m);
    if (!m) return false;
    *m = (mirror){(char *)host, NULL, bytes, 1, filled, NULL, mirrors};
    const cudaError_t status = cudaMalloc((void **)&m->gpu, bytes);
    if (status != cudaSuccess) {
        if (cudaGetLastError() != cudaErrorMemoryAllocation) grd_cuda_ok(status);
        free(m);
        return false;
    }
    if (!filled) grd_cuda_ok(cudaMemsetAsync(m->gpu, 0, bytes, grd_cuda.main.stream));
    mirrors = m;
    return true;
}

bool grd_cuda_mirror(const void *host, size_t bytes, bool filled) {
    bool done = true;
    GRD_LOCKED {
        mirror *m = *find(host);
        if (m)
            m->users++;
        else
            done = add(host, bytes, filled);
    }
    return done;
}

// cudaFree waits for the work that is under way.
static void drop(mirror **link) {
    mirror *m = *link;
    *link = m->next;
    for (companion *c = m->companions, *next = NULL; c; c = next) {
        next = c->next;
        grd_cuda_ok(cudaFree(c->memory));
        free(c);
    }
    grd_cuda_ok(cudaFree(m->gpu));
    free(m);
}

void grd_cuda_unmirror(const void *host) {
    GRD_LOCKED {
        mirror **link = find(host);
        if (*link && --(*link)->users == 0) drop(link);
    }
}

bool grd_cuda_is_mirrored(const void *host, size_t bytes) {
    bool is = false;
    GRD_LOCKED {
        const mirror *m = *find(host);
        is = m && (const char *)host + bytes <= m->host + m->bytes;
    }
    return is;
}

void *grd_on_gpu(const void *host) {
    if (!host) return NULL;
    mirror *m = *find(host);
    assert(m);
    if (m->host_owns)
        grd_cuda_ok(cudaMemcpyAsync(m->gpu, m->host, m->bytes, cudaMemcpyHostToDevice,
                                    grd_cuda.main.stream));
    m->host_owns = false;
    return m->gpu + ((const char *)host - m->host);
}

void grd_cuda_send(const void *host, size_t bytes) {
    GRD_LOCKED {
        grd_cuda_ok(cudaMemcpyAsync(grd_on_gpu(host), host, bytes, cudaMemcpyHostToDevice,
                                    grd_cuda.main.stream));
    }
}

void grd_cuda_receive(cudaStream_t stream, const void *host, size_t bytes) {
    grd_cuda_ok(
        cudaMemcpyAsync((void *)host, grd_on_gpu(host), bytes, cudaMemcpyDeviceToHost, stream));
    grd_cuda_ok(cudaStreamSynchronize(stream));
}

void grd_cuda_fetch(const void *within) {
    GRD_LOCKED {
        mirror *m = *find(within);
        assert(m);
        if (!m->host_owns) grd_cuda_receive(grd_cuda.main.stream, m->host, m->bytes);
        m->host_owns = true;
    }
}

void *grd_cuda_companion(const void *host, int form, size_t bytes) {
    mirror *m = *find(host);
    assert(m);
    companion *c = m->companions;
    while (c && (c->host != host || c->form != form)) c = c->next;
    if (c) return c->memory;
    c = malloc(sizeof *c);
    if (!c) {
        grd_cuda_fail("out of memory");
        return NULL;
    }
    *c = (companion){host, form, NULL, m->companions};
    m->companions = c;
    grd_cuda_ok(cudaMalloc(&c->memory, bytes));
    return c->memory;
}

// In bf16, that is all of the arena but what the plan's caller reads and writes.
static bool is_stored_narrow(const grd_plan *plan, const float *host) {
    if (!plan || plan->options.precision != GRD_BF16) return false;
    const size_t offset = ((uintptr_t)host - (uintptr_t)plan->arena.data) / sizeof(float);
    for (int i = 0; i < plan->tensors * GRD_BUFFER_KINDS; i++)
        if (grd_is_pinned(&plan->buffers[i]) && plan->buffers[i].offset == offset) return false;
    return offset < plan->arena.bytes / sizeof(float);
}

float *grd_tensor_on_gpu(const float *host) {
    return host ? grd_as_narrow(grd_on_gpu(host), is_stored_narrow(grd_cuda.plan, host)) : NULL;
}

grd_source grd_source_on_gpu(grd_source s) {
    assert(!s.copy);
    s.data = grd_tensor_on_gpu(s.data);
    s.other = grd_tensor_on_gpu(s.other);
    s.scale = grd_on_gpu(s.scale);
    s.shift = grd_on_gpu(s.shift);
    s.other_scale = grd_on_gpu(s.other_scale);
    s.other_shift = grd_on_gpu(s.other_shift);
    return s;
}

grd_sink grd_sink_on_gpu(grd_sink s) {
    s.data = grd_tensor_on_gpu(s.data);
    s.against = grd_tensor_on_gpu(s.against);
    s.addend = grd_source_on_gpu(s.addend);
    s.gate = grd_source_on_gpu(s.gate);
    s.bias = grd_on_gpu(s.bias);
    s.scale = grd_on_gpu(s.scale);
    s.shift = grd_on_gpu(s.shift);
    s.sums = grd_on_gpu(s.sums);
    return s;
}
