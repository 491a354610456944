#include "datasets/pickle.h"

#include <string.h>

// Opcodes by what follows them: a little-endian number, which for strings is their length.
static const struct {
    const char *opcodes;
    size_t width;
    grd_pickle_kind kind;
} forms[] = {{".", 0, GRD_PICKLE_END},
             {"\x88", 0, GRD_PICKLE_TRUE},
             {"()]}012NRQabdelstu\x81\x85\x86\x87\x89\x93\x94\x98", 0, GRD_PICKLE_OTHER},
             {"hq\x80", 1, GRD_PICKLE_OTHER},
             {"jr", 4, GRD_PICKLE_OTHER},
             {"G\x95", 8, GRD_PICKLE_OTHER},
             {"K", 1, GRD_PICKLE_INTEGER},
             {"M", 2, GRD_PICKLE_INTEGER},
             {"J", 4, GRD_PICKLE_INTEGER},
             {"UC", 1, GRD_PICKLE_BYTES},
             {"TB", 4, GRD_PICKLE_BYTES},
             {"\x8e\x96", 8, GRD_PICKLE_BYTES},
             {"\x8c\x8a", 1, GRD_PICKLE_TEXT}, // the second is a long integer
             {"X", 4, GRD_PICKLE_TEXT},
             {"\x8d", 8, GRD_PICKLE_TEXT}};

static bool skip_lines(grd_bytes pickle, size_t *at, int count, grd_error *error) {
    for (; count > 0; count--) {
        const uint8_t *end = memchr(pickle.data + *at, '\n', pickle.size - *at);
        if (!end) return GRD_FAIL(error, "it is truncated");
        *at = (size_t)(end + 1 - pickle.data);
    }
    return true;
}

bool grd_pickle_next(grd_bytes pickle, size_t *at, grd_pickle_token *token, grd_error *error) {
    if (*at >= pickle.size) return GRD_FAIL(error, "it is truncated");
    const uint8_t opcode = pickle.data[(*at)++];
    *token = (grd_pickle_token){.kind = GRD_PICKLE_OTHER};
    if (opcode == 'I' && strncmp((const char *)pickle.data + *at, "01\n", 3) == 0)
        token->kind = GRD_PICKLE_TRUE;
    if (opcode == 'c' || opcode == 'I' || opcode == 'L')
        return skip_lines(pickle, at, opcode == 'c' ? 2 : 1, error);
    int form = 0;
    while (form < GRD_COUNT(forms) && (!opcode || !strchr(forms[form].opcodes, opcode))) form++;
    if (form == GRD_COUNT(forms))
        return GRD_FAIL(error, "it is not a binary pickle of plain data: byte %zu is 0x%02x",
                        *at - 1, opcode);

    uint64_t number = 0;
    if (forms[form].width > pickle.size - *at) return GRD_FAIL(error, "it is truncated");
    memcpy(&number, pickle.data + *at, forms[form].width);
    *at += forms[form].width;
    *token = (grd_pickle_token){forms[form].kind, (int32_t)number, pickle.data + *at, 0};
    if (token->kind != GRD_PICKLE_BYTES && token->kind != GRD_PICKLE_TEXT) return true;
    if (number > pickle.size - *at) return GRD_FAIL(error, "it is truncated");
    *at += token->size = number;
    return true;
}
