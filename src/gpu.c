#include "src/gpu.h"

bool grd_device_use_cuda(grd_device *device, grd_error *error) {
#if GRD_HAS_CUDA
    device->gpu = grd_cuda_open(error);
    return device->gpu != NULL;
#else
    (void)device;
    return GRD_REFUSE(error, "cuda: this Gradus was built without it. Install the CUDA toolkit and "
                             "cuDNN 9, and build with -DGRADUS_CUDA=ON");
#endif
}

bool grd_device_check(const grd_device *device, grd_error *error) {
    return !device->gpu || device->gpu->check(error);
}

bool grd_pages_alloc_on(const grd_gpu *gpu, grd_pages *pages, size_t bytes, bool filled,
                        const char *purpose, grd_error *error) {
    if (!grd_pages_alloc(pages, bytes, purpose, error)) return false;
    if (!gpu) return true;
    if (gpu->mirror(pages->data, pages->bytes, filled)) {
        pages->gpu = gpu;
        return true;
    }
    return gpu->check(error) && GRD_FAIL(error, "out of GPU memory: %.0f MB needed for %s",
                                         (double)bytes / 1e6, purpose);
}
