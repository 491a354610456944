// Forgiving name look-up, with a suggestion when it fails.
#include "src/base.h"
#include "src/spec.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

enum { LONGEST_NAME = 64 };

typedef struct {
    int length;
    char letters[LONGEST_NAME];
} folded;

static folded fold(const char *name) {
    folded result = {};
    for (; *name && result.length < LONGEST_NAME; name++)
        if (*name != '-' && *name != '_')
            result.letters[result.length++] = (char)tolower((unsigned char)*name);
    return result;
}

bool grd_names_match(const char *a, const char *b) {
    const folded x = fold(a), y = fold(b);
    return memcmp(x.letters, y.letters, LONGEST_NAME) == 0;
}

// Insertions, deletions, replacements and swaps of neighbours that turn a into b.
static int edit_distance(const folded *a, const folded *b) {
    int cost[LONGEST_NAME + 1][LONGEST_NAME + 1] = {};
    for (int i = 0; i <= a->length; i++) cost[i][0] = i;
    for (int j = 0; j <= b->length; j++) cost[0][j] = j;
    for (int i = 1; i <= a->length; i++)
        for (int j = 1; j <= b->length; j++) {
            const char x = a->letters[i - 1], y = b->letters[j - 1];
            cost[i][j] =
                grd_min(grd_min(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + (x != y));
            if (i > 1 && j > 1 && x == b->letters[j - 2] && y == a->letters[i - 2])
                cost[i][j] = grd_min(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    return cost[a->length][b->length];
}

int grd_find_name(const char *noun, const char *name, grd_name_at *name_at, const void *items,
                  grd_error *error) {
    const folded wanted = fold(name);
    const char *nearest = NULL;
    int least = INT_MAX;
    char all[768] = "";
    for (int i = 0; name_at(items, i); i++) {
        const folded candidate = fold(name_at(items, i));
        const int distance = edit_distance(&wanted, &candidate);
        if (distance == 0) return i;
        const int score = 2 * distance + (candidate.length != wanted.length); // length breaks ties
        if (score < least && 2 * distance <= grd_max(wanted.length, candidate.length)) {
            least = score;
            nearest = name_at(items, i);
        }
        grd_append(all, sizeof all, "%s%s", i ? ", " : "", name_at(items, i));
    }
    if (nearest)
        grd_error_set(error, GRD_BAD_USAGE, "unknown %s '%s'; did you mean '%s'?", noun, name,
                      nearest);
    else
        grd_error_set(error, GRD_BAD_USAGE, "unknown %s '%s'; %s%s", noun, name,
                      all[0] ? "choose from: " : "there are none", all);
    return -1;
}

const char *grd_word_at(const void *items, int index) {
    return ((const char *const *)items)[index];
}

static const char *kind_name(const void *items, int index) {
    const grd_kind *kind = ((const grd_registry *)items)->at(index);
    return kind ? kind->name : NULL;
}

const grd_kind *grd_find_kind(const grd_registry *registry, const char *name, grd_error *error) {
    const int index = grd_find_name(registry->noun, name, kind_name, registry, error);
    return index < 0 ? NULL : registry->at(index);
}
