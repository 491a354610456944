// The CPU as a device: which kernels it runs, and on how many threads.
#include "src/base.h"
#include "src/kernels.h"
#include "src/machine.h"
#include "src/spec.h"

#include <math.h>
#include <omp.h>
#include <stdatomic.h>
#include <stdlib.h>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

extern const grd_kernels grd_portable_kernels, grd_avx2_kernels, grd_avx512_kernels;

const grd_kernels *grd_isa_kernels(grd_isa isa) {
#ifdef __x86_64__
    if (isa == GRD_AVX512 && __builtin_cpu_supports("avx512f")) return &grd_avx512_kernels;
    if (isa == GRD_AVX2 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return &grd_avx2_kernels;
#endif
    return isa == GRD_PORTABLE ? &grd_portable_kernels : NULL;
}

grd_precision grd_device_precision(const grd_device *device, grd_precision wanted) {
    bool has_dot = device->isa == GRD_AVX512;
#ifdef __x86_64__
    has_dot = has_dot && __builtin_cpu_supports("avx512vnni");
#endif
    return has_dot || device->gpu ? wanted : GRD_FP32;
}

static const char *const isa_names[GRD_ISA_COUNT + 1] = {"portable", "avx2", "avx512"};

const char *grd_isa_name(grd_isa isa) { return isa_names[isa]; }

// OpenMP knows the affinity mask, but not a container's quota of CPU time.
static int default_threads(void) {
    const int threads = grd_min(omp_get_max_threads(), GRD_MAX_THREADS);
    return getenv("OMP_NUM_THREADS") ? threads : (int)fmin(threads, ceil(grd_cpu_quota()));
}

bool grd_device_open(grd_device *device, int threads, grd_error *error) {
    if (threads < 0 || threads > GRD_MAX_THREADS)
        return GRD_REFUSE(error, "%d threads are outside the limits of 1 to %d", threads,
                          GRD_MAX_THREADS);
    int isa = GRD_ISA_COUNT - 1;
    while (!grd_isa_kernels((grd_isa)isa)) isa--;
    const char *forced = getenv("GRADUS_ISA");
    if (forced && *forced) isa = grd_find_name("GRADUS_ISA", forced, grd_word_at, isa_names, error);
    if (isa < 0) return false;
    if (!grd_isa_kernels((grd_isa)isa))
        return GRD_REFUSE(error, "GRADUS_ISA asks for %s, which this CPU lacks", isa_names[isa]);
    *device = (grd_device){(grd_isa)isa, threads ? threads : default_threads(),
                           grd_isa_kernels((grd_isa)isa), NULL};
    return true;
}

// Arithmetic on denormals is many times slower, and decaying optimizer state is full of them.
#ifdef __x86_64__
enum { FLUSH_DENORMALS = 0x8040 };
static unsigned long float_mode(void) { return _mm_getcsr(); }
static void set_float_mode(unsigned long mode) { _mm_setcsr((unsigned)mode); }
#elif defined(__aarch64__)
enum { FLUSH_DENORMALS = 1 << 24 };
static unsigned long float_mode(void) {
    unsigned long mode = 0;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}
static void set_float_mode(unsigned long mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }
#else
enum { FLUSH_DENORMALS = 0 };
static unsigned long float_mode(void) { return 0; }
static void set_float_mode(unsigned long mode) { (void)mode; }
#endif

// The tasks that a thread has yet to begin, on a cache line of their own.
typedef struct {
    alignas(64) atomic_int next;
    int end;
} share;

// A thread works through its own stretch of the tasks, so it meets neighbouring data and the same
// data as in the last call. Then it helps the others.
static void work(share *shares, int threads, int thread, grd_task *task, const void *context) {
    const unsigned long mode = float_mode();
    set_float_mode(mode | FLUSH_DENORMALS);
    for (int i = 0; i < threads; i++) {
        share *s = &shares[(thread + i) % threads];
        while (s->next < s->end) {
            const int index = s->next++;
            if (index < s->end) task(context, index, thread);
        }
    }
    set_float_mode(mode);
}

void grd_parallel(const grd_device *device, int count, grd_task *task, const void *context) {
    const int threads = count > 1 ? device->threads : 1;
    share shares[GRD_MAX_THREADS];
    for (int i = 0; i < threads; i++) {
        atomic_init(&shares[i].next, grd_cut(count, threads, i));
        shares[i].end = grd_cut(count, threads, i + 1);
    }
    if (threads == 1) {
        work(shares, 1, 0, task, context);
        return;
    }
#pragma omp parallel num_threads(threads)
    work(shares, threads, omp_get_thread_num(), task, context);
}
