// Arithmetic on long arrays, on the GPU or shared among the threads. Sums have a fixed order.
#ifndef GRADUS_FLAT_H
#define GRADUS_FLAT_H

#include <gradus/device.h>

#include <stddef.h>

// to = factor * from, and to += factor * from. The two may be the same array.
void grd_flat_set(const grd_device *device, float *to, float factor, const float *from,
                  size_t count);
void grd_flat_add(const grd_device *device, float *to, float factor, const float *from,
                  size_t count);

void grd_flat_copy(const grd_device *device, float *to, const float *from, size_t count);
void grd_add_to_diagonal(const grd_device *device, float *matrix, int side, float value);

double grd_flat_norm(const grd_device *device, const float *values, size_t count);

#endif
