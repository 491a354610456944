// The Newton-Schulz iteration of Jordan et al., "Muon: An optimizer for hidden layers in neural
// networks". With A the smaller of X X' and X' X, a step multiplies X by a + b A + c A A.
//
// Transposing X or reordering its rows does the same to the result, so a gradient is taken as
// memory holds it: [rest][out]. The products are the three passes of a 1x1 convolution.
#include "optim/driver.h"
#include "src/flat.h"
#include "src/gpu.h"

static const float a = 3.4445F, b = -4.775F, c = 2.0315F;

typedef struct {
    float *data;
    int rows, columns;
} matrix;

static grd_conv product_of(int rows, int depth, int columns) {
    const grd_axis pixel = {.in = 1, .out = 1, .size = 1, .stride = 1};
    return (grd_conv){pixel, pixel, depth, columns, rows, .max_batch = rows};
}

// Without memory for its results, an iteration only measures the kernels' scratch space.
typedef struct {
    const grd_device *device;
    float *scratch;
    size_t scratch_floats;
} multiplier;

static void run(multiplier *m, grd_conv_job job) {
    job.scratch = m->scratch;
    if (m->scratch)
        grd_conv_run(m->device, &job);
    else
        m->scratch_floats =
            grd_larger(m->scratch_floats, grd_conv_scratch(m->device, &job.conv, job.pass));
}

static grd_source source_of(matrix x) { return (grd_source){x.data, .channels = x.columns}; }

static void multiply(multiplier *m, matrix left, matrix right, float *result) {
    run(m, (grd_conv_job){product_of(left.rows, left.columns, right.columns), GRD_FORWARD,
                          source_of(left), .weights = right.data,
                          .sink = {result, .channels = right.columns}});
}

static void gram(multiplier *m, matrix x, float *result) {
    if (x.rows >= x.columns)
        run(m, (grd_conv_job){product_of(x.rows, x.columns, x.columns), GRD_WEIGHT_GRAD,
                              source_of(x), source_of(x), .weight_grad = result});
    else
        run(m, (grd_conv_job){product_of(x.rows, x.rows, x.columns), GRD_INPUT_GRAD,
                              .output_grad = source_of(x), .weights = x.data,
                              .sink = {result, .channels = x.rows}});
}

// The memory of an iteration. The scratch space follows it.
enum { SPARE, GRAM, FACTOR, POLYNOMIAL, SCRATCH };

static size_t offset_of(matrix x, int buffer) {
    const size_t side = grd_min(x.rows, x.columns);
    if (buffer == SPARE) return 0;
    return grd_whole_lines((size_t)x.rows * x.columns) +
           grd_whole_lines(side * side) * (buffer - GRAM);
}

static void iterate(multiplier *m, matrix x, float *workspace, float *result) {
    const int side = grd_min(x.rows, x.columns);
    matrix square[SCRATCH];
    for (int i = GRAM; i < SCRATCH; i++)
        square[i] = (matrix){workspace ? workspace + offset_of(x, i) : NULL, side, side};
    gram(m, x, square[GRAM].data);
    if (workspace) {
        grd_flat_set(m->device, square[FACTOR].data, c, square[GRAM].data, (size_t)side * side);
        grd_add_to_diagonal(m->device, square[FACTOR].data, side, b);
    }
    multiply(m, square[GRAM], square[FACTOR], square[POLYNOMIAL].data);
    if (workspace) grd_add_to_diagonal(m->device, square[POLYNOMIAL].data, side, a);
    if (x.rows >= x.columns)
        multiply(m, x, square[POLYNOMIAL], result);
    else
        multiply(m, square[POLYNOMIAL], x, result);
}

static matrix gradient_of(const grd_param *param) {
    return (matrix){param->grad, (int)param->size / param->dims[0], param->dims[0]};
}

size_t grd_orthogonalise_workspace(const grd_device *device, const grd_param *param) {
    multiplier m = {.device = device};
    iterate(&m, gradient_of(param), NULL, NULL);
    return offset_of(gradient_of(param), SCRATCH) + m.scratch_floats;
}

static void orthogonalise(const grd_driver *driver, const grd_param *param, int iterations) {
    const grd_device *device = driver->device;
    matrix x = gradient_of(param);
    multiplier m = {device, .scratch = driver->workspace + offset_of(x, SCRATCH)};
    const double norm = grd_flat_norm(device, x.data, param->size);
    grd_flat_set(device, x.data, (float)(1 / (norm + 1e-7)), x.data, param->size);
    for (int i = 0; i < iterations; i++) {
        float *next = i % 2 ? param->grad : driver->workspace + offset_of(x, SPARE);
        iterate(&m, x, driver->workspace, next);
        x.data = next;
    }
    const double scale = param->rank == 2 ? sqrt(fmax(1, (double)x.columns / x.rows)) : 1;
    grd_flat_set(device, param->grad, (float)scale, x.data, param->size);
}

// The matrix that a stretch begins, if the step selects it.
static const grd_param *matrix_at(const grd_step *step, int stretch) {
    const grd_stretch *s = &step->driver->stretches[stretch];
    return s->kind & step->selection & GRD_MATRICES && s->slice.grads == s->param->grad ? s->param
                                                                                        : NULL;
}

void grd_orthogonalise(const grd_step *step, int iterations) {
    for (int i = 0; i < step->driver->count; i++)
        if (matrix_at(step, i)) orthogonalise(step->driver, matrix_at(step, i), iterations);
}

void grd_rescale(const grd_step *step) {
    const grd_device *device = step->driver->device;
    for (int i = 0; i < step->driver->count; i++) {
        const grd_param *p = matrix_at(step, i);
        const double norm = p ? grd_flat_norm(device, p->value, p->size) : 0;
        if (p && norm > 0)
            grd_flat_set(device, p->value, (float)(sqrt(p->dims[0]) / norm), p->value, p->size);
    }
}
