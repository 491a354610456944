// Filters that whiten the patches of the input, as in Jordan, "94% on CIFAR-10 in 3.29 Seconds on a
// Single GPU". They are the eigenvectors of the patches' second moments, with both signs.
#include <gradus/nn.h>

#include "src/base.h"

#include <math.h>
#include <stdlib.h>

static const double damping = 5e-4; // keeps the faintest directions from being blown up
enum { LARGEST_PATCH = 256, SWEEPS = 12 };

// [n][n], where a patch's n values are in the order of a filter's: [height][width][channels].
static void take_moments(const grd_param *filters, const grd_samples *samples, int n,
                         double *moments) {
    const grd_shape s = samples->shape;
    const int tall = filters->dims[2], run = n / tall;
    const int rows = s.height - tall + 1, columns = s.width - filters->dims[3] + 1;
    const double share = 1 / ((double)samples->count * rows * columns);
    double patch[LARGEST_PATCH] = {};
    for (size_t image = 0; image < (size_t)samples->count; image++)
        for (int at = 0; at < rows * columns; at++) {
            const float *corner = samples->values + grd_shape_size(s) * image +
                                  ((size_t)(at / columns) * s.width + at % columns) * s.channels;

            for (int y = 0, i = 0; y < tall; y++)
                for (int x = 0; x < run; x++) patch[i++] = corner[y * s.width * s.channels + x];
            for (int i = 0; i < n; i++)
                for (int j = 0; j < n; j++) moments[i * n + j] += share * patch[i] * patch[j];
        }
}

static void rotate(double *a, double *b, int count, ptrdiff_t stride, double angle) {
    const double c = cos(angle), s = sin(angle);
    for (; count-- > 0; a += stride, b += stride) {
        const double first = *a;
        *a = c * first - s * *b;
        *b = s * first + c * *b;
    }
}

// Jacobi's method. It leaves the eigenvalues on the diagonal, and their vectors in the rows.
static void diagonalise(double *matrix, double *vectors, int n) {
    for (int i = 0; i < n; i++) vectors[i * n + i] = 1;
    for (int sweep = 0; sweep < SWEEPS; sweep++)
        for (ptrdiff_t p = 0; p < n; p++)
            for (ptrdiff_t q = p + 1; q < n; q++) {
                if (matrix[p * n + q] == 0) continue;
                const double gap = matrix[q * n + q] - matrix[p * n + p];
                const double angle = atan(2 * matrix[p * n + q] / gap) / 2;
                rotate(matrix + p * n, matrix + q * n, n, 1, angle);
                rotate(matrix + p, matrix + q, n, n, angle);
                rotate(vectors + p * n, vectors + q * n, n, 1, angle);
            }
}

static bool whiten(grd_param *filters, const grd_samples *samples, grd_error *error) {
    const int outs = filters->dims[0], n = (int)filters->size / outs;
    const grd_shape s = samples->shape;
    if (filters->rank != 4 || filters->dims[1] != s.channels || n > LARGEST_PATCH)
        return GRD_REFUSE(error,
                          "%s: only filters of the input, of up to %d values each, can whiten it",
                          filters->name, LARGEST_PATCH);
    if (s.height < filters->dims[2] || s.width < filters->dims[3]) return true; // it has no patches
    double *moments = grd_alloc((size_t)n * n, 2 * sizeof(double), error);
    if (!moments) return false;
    double *vectors = moments + (size_t)n * n;
    take_moments(filters, samples, n, moments);
    diagonalise(moments, vectors, n);
    for (int out = 0; out < outs; out++) {
        const int k = out % n;
        const double scale = (out / n % 2 ? -1 : 1) / sqrt(fabs(moments[k * n + k]) + damping);
        for (int i = 0; i < n; i++)
            filters->value[i * outs + out] = (float)(scale * vectors[k * n + i]);
    }
    free(moments);
    return true;
}

grd_layer_init grd_init_whitening(double fan_in, double fan_out) {
    grd_layer_init init = grd_init_uniform(fan_in, fan_out);
    init.weight.adapt = whiten;
    return init;
}
