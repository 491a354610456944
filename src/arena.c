// Packs buffers into one arena, reusing memory between those that never live together.
#include "src/planner.h"

#include <stdlib.h>

// A gap after each buffer, so that equal-sized ones do not share cache sets element for element.
enum { STAGGER = 5 * GRD_LINE };

static int larger_first(const void *a, const void *b) {
    const grd_buffer *x = *(const grd_buffer *const *)a, *y = *(const grd_buffer *const *)b;
    if (x->floats != y->floats) return x->floats > y->floats ? -1 : 1;
    return (x > y) - (x < y);
}

static size_t end_of(const grd_buffer *buffer) {
    return buffer->offset + grd_whole_lines(buffer->floats) + STAGGER;
}

// Largest first, each at the lowest offset that is free for its whole life.
bool grd_place_buffers(grd_buffer *buffers, int count, size_t *total_floats, grd_error *error) {
    grd_buffer **order = grd_alloc((size_t)count, sizeof(void *), error);
    if (!order) return false;
    int used = 0;
    for (int i = 0; i < count; i++)
        if (buffers[i].floats) order[used++] = &buffers[i];
    qsort(order, (size_t)used, sizeof(void *), larger_first);

    *total_floats = 0;
    for (int i = 0; i < used; i++) { // order[0 ... i - 1] are placed, and sorted by offset
        grd_buffer *buffer = order[i];
        buffer->offset = 0;
        for (int j = 0; j < i && order[j]->offset < end_of(buffer); j++)
            if (order[j]->first <= buffer->last && buffer->first <= order[j]->last)
                buffer->offset = grd_larger(buffer->offset, end_of(order[j]));
        *total_floats = grd_larger(*total_floats, end_of(buffer));

        int slot = i;
        for (; slot > 0 && order[slot - 1]->offset > buffer->offset; slot--)
            order[slot] = order[slot - 1];
        order[slot] = buffer;
    }
    free(order);
    return true;
}
