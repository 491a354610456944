#include <gradus/random.h>

#include <math.h>

grd_key grd_key_for(uint64_t seed, const char *purpose) {
    grd_key key = grd_key_at((grd_key){seed}, 0);
    for (; *purpose; purpose++) key = grd_key_at(key, (unsigned char)*purpose);
    return key;
}

// Box-Muller.
float grd_random_normal(grd_key key, uint64_t index) {
    const float radius = sqrtf(-2 * logf(1 - grd_random_uniform(key, 2 * index)));
    return radius * cosf(2 * (float)M_PI * grd_random_uniform(key, 2 * index + 1));
}

// Fisher-Yates.
void grd_shuffle(grd_key key, int *items, int count) {
    for (int i = count - 1; i > 0; i--) {
        const int j = grd_random_below(key, (uint64_t)i, i + 1);
        const int item = items[i];
        items[i] = items[j];
        items[j] = item;
    }
}
