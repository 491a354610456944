// Brackets what the library exports, and gives it C linkage in C++. All else is hidden.
#ifndef GRADUS_EXPORT_H
#define GRADUS_EXPORT_H

#ifdef __cplusplus
#define GRD_BEGIN _Pragma("GCC visibility push(default)") extern "C" {
#define GRD_END                                                                                    \
    }                                                                                              \
    _Pragma("GCC visibility pop")
#else
#define GRD_BEGIN _Pragma("GCC visibility push(default)")
#define GRD_END _Pragma("GCC visibility pop")
#endif

// For a function in a header or rule that a GPU's kernels call too.
#ifdef __CUDACC__
#define GRD_INLINE static inline __host__ __device__
#else
#define GRD_INLINE static inline
#endif

#endif
