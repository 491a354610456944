// Convolutions by cuDNN's graph interface. An engine is picked from its heuristics' list by rule,
// never by timing, so that a run repeats.
#include "cuda/context.h"

#include <stdlib.h>

typedef cudnnBackendDescriptor_t descriptor;

enum { INPUT, FILTERS, OUTPUT, TENSORS };
enum { MOST_ENGINES = 64 };

static const int64_t ids[TENSORS] = {'x', 'w', 'y'};

typedef struct {
    cudnnBackendAttributeName_t name;
    cudnnBackendAttributeType_t type;
    int64_t count;
    const void *values;
} attribute;

// Descriptors that live and die together.
typedef struct {
    descriptor all[3 * MOST_ENGINES + 1];
    int count;
} pool;

static descriptor create(pool *p, cudnnBackendDescriptorType_t type) {
    descriptor *d = &p->all[p->count];
    if (!grd_cudnn_ok(cudnnBackendCreateDescriptor(type, d))) return NULL;
    p->count++;
    return *d;
}

static void empty(pool *p) {
    while (p->count > 0) cudnnBackendDestroyDescriptor(p->all[--p->count]);
}

// Spares a descriptor the pool's fate.
static void take_out(pool *p, descriptor d) {
    for (int i = 0; i < p->count; i++)
        if (p->all[i] == d) p->all[i] = p->all[--p->count];
}

// NULL if cuDNN does not support it. The attributes end with one that has no values.
static descriptor describe(pool *p, cudnnBackendDescriptorType_t type,
                           const attribute *attributes) {
    descriptor d = create(p, type);
    for (const attribute *a = attributes; d && a->values; a++)
        if (cudnnBackendSetAttribute(d, a->name, a->type, a->count, a->values) !=
            CUDNN_STATUS_SUCCESS)
            return NULL;
    return d && cudnnBackendFinalize(d) == CUDNN_STATUS_SUCCESS ? d : NULL;
}

#define DESCRIBE(pool, type, ...)                                                                  \
    describe(pool, CUDNN_BACKEND_##type##_DESCRIPTOR,                                              \
             (const attribute[]){__VA_ARGS__, {.values = NULL}})
#define ONE(name, type, address) {CUDNN_ATTR_##name, CUDNN_TYPE_##type, 1, address}
#define NUMBERS(name, count, ...)                                                                  \
    {                                                                                              \
        CUDNN_ATTR_##name, CUDNN_TYPE_INT64, count, (const int64_t[]) { __VA_ARGS__ }              \
    }

// Channels last.
static descriptor describe_tensor(pool *p, int which, bool narrow, int64_t count, int64_t channels,
                                  int64_t height, int64_t width) {
    const cudnnDataType_t type = narrow ? CUDNN_DATA_BFLOAT16 : CUDNN_DATA_FLOAT;
    return DESCRIBE(
        p, TENSOR, ONE(TENSOR_DATA_TYPE, DATA_TYPE, &type),
        NUMBERS(TENSOR_DIMENSIONS, 4, count, channels, height, width),
        NUMBERS(TENSOR_STRIDES, 4, height * width * channels, 1, width * channels, channels),
        NUMBERS(TENSOR_UNIQUE_ID, 1, ids[which]),
        NUMBERS(TENSOR_BYTE_ALIGNMENT, 1, sizeof(float) * GRD_LINE));
}

// The attributes of an operation, whose names differ by pass.
#define OPERATION(pass, x, w, y)                                                                   \
    ONE(OPERATION_CONVOLUTION_##pass##_##x, BACKEND_DESCRIPTOR, &input),                           \
        ONE(OPERATION_CONVOLUTION_##pass##_##w, BACKEND_DESCRIPTOR, &filters),                     \
        ONE(OPERATION_CONVOLUTION_##pass##_##y, BACKEND_DESCRIPTOR, &output),                      \
        ONE(OPERATION_CONVOLUTION_##pass##_CONV_DESC, BACKEND_DESCRIPTOR, &window),                \
        ONE(OPERATION_CONVOLUTION_##pass##_ALPHA, FLOAT, &(float){1}),                             \
        ONE(OPERATION_CONVOLUTION_##pass##_BETA, FLOAT, &(float){})

static descriptor describe_operation(pool *p, const grd_conv *c, grd_conv_pass pass) {
    descriptor input =
        describe_tensor(p, INPUT, c->narrow, c->batch, c->in_channels, c->y.in, c->x.in);
    descriptor filters = describe_tensor(p, FILTERS, c->narrow, c->out_channels, c->in_channels,
                                         c->y.size, c->x.size);
    descriptor output =
        describe_tensor(p, OUTPUT, c->narrow, c->batch, c->out_channels, c->y.out, c->x.out);
    descriptor window = DESCRIBE(
        p, CONVOLUTION, ONE(CONVOLUTION_COMP_TYPE, DATA_TYPE, &(cudnnDataType_t){CUDNN_DATA_FLOAT}),
        ONE(CONVOLUTION_CONV_MODE, CONVOLUTION_MODE,
            &(cudnnConvolutionMode_t){CUDNN_CROSS_CORRELATION}),
        NUMBERS(CONVOLUTION_SPATIAL_DIMS, 1, 2), NUMBERS(CONVOLUTION_DILATIONS, 2, 1, 1),
        NUMBERS(CONVOLUTION_FILTER_STRIDES, 2, c->y.stride, c->x.stride),
        NUMBERS(CONVOLUTION_PRE_PADDINGS, 2, c->y.padding, c->x.padding),
        NUMBERS(CONVOLUTION_POST_PADDINGS, 2, c->y.padding, c->x.padding));
    if (!input || !filters || !output || !window) return NULL;
    if (pass == GRD_FORWARD)
        return DESCRIBE(p, OPERATION_CONVOLUTION_FORWARD, OPERATION(FORWARD, X, W, Y));
    if (pass == GRD_INPUT_GRAD)
        return DESCRIBE(p, OPERATION_CONVOLUTION_BACKWARD_DATA, OPERATION(BWD_DATA, DX, W, DY));
    return DESCRIBE(p, OPERATION_CONVOLUTION_BACKWARD_FILTER, OPERATION(BWD_FILTER, X, DW, DY));
}

// Returns how many values it has.
static int64_t get(descriptor d, attribute a) {
    int64_t count = 1;
    return cudnnBackendGetAttribute(d, a.name, a.type, a.count, &count, (void *)a.values) ==
                   CUDNN_STATUS_SUCCESS
               ? count
               : 0;
}

// It must repeat its bits, round no more than the precision says, and need no compiler. In float,
// tensor cores would keep 11 bits.
static bool is_faithful(descriptor engine, bool narrow) {
    cudnnBackendNumericalNote_t notes[CUDNN_NUMERICAL_NOTE_TYPE_COUNT];
    cudnnBackendBehaviorNote_t habits[CUDNN_BEHAVIOR_NOTE_TYPE_COUNT];
    unsigned refused = 1U << CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC |
                       1U << CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS |
                       1U << CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION;
    if (!narrow) refused |= 1U << CUDNN_NUMERICAL_NOTE_TENSOR_CORE;
    for (int64_t i = get(engine, (attribute){CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                                             CUDNN_TYPE_NUMERICAL_NOTE, GRD_COUNT(notes), notes});
         i-- > 0;)
        if (refused >> notes[i] & 1) return false;
    for (int64_t i = get(engine, (attribute){CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE,
                                             CUDNN_TYPE_BEHAVIOR_NOTE, GRD_COUNT(habits), habits});
         i-- > 0;)
        if (habits[i] == CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) return false;
    return true;
}

static bool execute(const grd_lane *lane, descriptor plan, grd_operands operands) {
    void *const memory[TENSORS] = {grd_memory_of(operands.input), grd_memory_of(operands.weights),
                                   grd_memory_of(operands.output)};
    pool p = {.count = 0};
    descriptor pack =
        DESCRIBE(&p, VARIANT_PACK,
                 {CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, TENSORS, memory},
                 {CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, TENSORS, ids},
                 ONE(VARIANT_PACK_WORKSPACE, VOID_PTR, &lane->workspace));
    const bool done = grd_cudnn_ok(cudnnBackendExecute(lane->cudnn, plan, pack));
    empty(&p);
    return done;
}

// The first engine that will do. Its plan and configuration last as long as the process.
static descriptor choose(const grd_lane *lane, descriptor graph, cudnnBackendHeurMode_t mode,
                         bool narrow) {
    pool p = {.count = 0};
    descriptor heuristics =
        DESCRIBE(&p, ENGINEHEUR, ONE(ENGINEHEUR_OPERATION_GRAPH, BACKEND_DESCRIPTOR, &graph),
                 ONE(ENGINEHEUR_MODE, HEUR_MODE, &mode));
    descriptor configs[MOST_ENGINES], chosen = NULL;
    for (int i = 0; i < MOST_ENGINES; i++)
        configs[i] = create(&p, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    const int64_t count =
        heuristics
            ? get(heuristics, (attribute){CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                          CUDNN_TYPE_BACKEND_DESCRIPTOR, MOST_ENGINES, configs})
            : 0;
    for (int i = 0; i < count && i < MOST_ENGINES && !chosen; i++) {
        descriptor engine = create(&p, CUDNN_BACKEND_ENGINE_DESCRIPTOR);
        if (!get(configs[i], (attribute)ONE(ENGINECFG_ENGINE, BACKEND_DESCRIPTOR, &engine)) ||
            !is_faithful(engine, narrow))
            continue;
        descriptor plan =
            DESCRIBE(&p, EXECUTION_PLAN, ONE(EXECUTION_PLAN_HANDLE, HANDLE, &lane->cudnn),
                     ONE(EXECUTION_PLAN_ENGINE_CONFIG, BACKEND_DESCRIPTOR, &configs[i]));
        int64_t bytes = 0;
        if (plan && get(plan, (attribute)ONE(EXECUTION_PLAN_WORKSPACE_SIZE, INT64, &bytes)) &&
            bytes <= GRD_WORKSPACE_BYTES)
            chosen = plan;
        if (!chosen) continue;
        take_out(&p, chosen);
        take_out(&p, configs[i]);
    }
    empty(&p);
    return chosen;
}

static descriptor make_plan(const grd_lane *lane, const grd_conv *conv, grd_conv_pass pass) {
    pool p = {.count = 0};
    descriptor operation = describe_operation(&p, conv, pass);
    descriptor graph =
        operation ? DESCRIBE(&p, OPERATIONGRAPH, ONE(OPERATIONGRAPH_HANDLE, HANDLE, &lane->cudnn),
                             ONE(OPERATIONGRAPH_OPS, BACKEND_DESCRIPTOR, &operation))
                  : NULL;
    descriptor plan = graph ? choose(lane, graph, CUDNN_HEUR_MODE_B, conv->narrow) : NULL;
    if (graph && !plan) plan = choose(lane, graph, CUDNN_HEUR_MODE_FALLBACK, conv->narrow);
    empty(&p);
    if (plan) return plan;
    char cause[256] = "";
    grd_append(cause, sizeof cause,
               "cuDNN has no repeatable kernel for a %dx%d convolution of %d maps of %dx%dx%d; try "
               "a smaller batch",
               conv->y.size, conv->x.size, conv->batch, conv->in_channels, conv->y.in, conv->x.in);
    grd_cuda_fail(cause);
    return NULL;
}

typedef struct {
    grd_axis y, x;
    int in_channels, out_channels, batch, narrow, pass;
} problem;

typedef struct solved {
    problem problem;
    descriptor plan;
    struct solved *next;
} solved;

void grd_cudnn_conv(const grd_lane *lane, const grd_conv *conv, grd_conv_pass pass,
                    grd_operands operands) {
    static solved *all;
    const problem wanted = {
        conv->y, conv->x, conv->in_channels, conv->out_channels, conv->batch, conv->narrow, pass};
    solved *s = all;
    while (s && memcmp(&s->problem, &wanted, sizeof wanted) != 0) s = s->next;
    if (!s && (s = malloc(sizeof *s))) {
        *s = (solved){wanted, make_plan(lane, conv, pass), all};
        all = s;
    }
    if (!s)
        grd_cuda_fail("out of memory");
    else if (s->plan)
        execute(lane, s->plan, operands);
}
