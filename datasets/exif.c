// Finds which way up a photo is. EXIF data is a TIFF header and directory, inside a JPEG's APP1
// segment or a PNG's eXIf chunk.
#include "datasets/picture.h"

#include <string.h>

enum { UPRIGHT = 1, ORIENTATION_TAG = 0x112, ENTRY_BYTES = 12, APP1 = 0xe1, START_OF_SCAN = 0xda };

typedef struct {
    const uint8_t *bytes;
    size_t size;
    bool little_endian;
} span;

// 0 past the end.
static size_t number_at(span s, size_t at, size_t width) {
    size_t number = 0;
    for (size_t i = 0; at + width <= s.size && i < width; i++)
        number = number << 8 | s.bytes[at + (s.little_endian ? width - 1 - i : i)];
    return number;
}

static int from_tiff(span file, size_t at, size_t length) {
    if (at > file.size || length > file.size - at || length < 8) return UPRIGHT;
    const span s = {file.bytes + at, length, file.bytes[at] == 'I'};
    const size_t directory = number_at(s, 4, 4), entries = number_at(s, directory, 2);
    for (size_t i = 0, entry = directory + 2; i < entries; i++, entry += ENTRY_BYTES) {
        const size_t value = number_at(s, entry + 8, number_at(s, entry + 2, 2) == 4 ? 4 : 2);
        if (number_at(s, entry, 2) == ORIENTATION_TAG && value >= 1 && value <= 8)
            return (int)value;
    }
    return UPRIGHT;
}

int grd_picture_orientation(const uint8_t *bytes, size_t size) {
    const span file = {bytes, size, false};
    if (number_at(file, 0, 4) == 0x89504e47)
        for (size_t at = 8; at + 8 <= size; at += 12 + number_at(file, at, 4))
            if (memcmp(bytes + at + 4, "eXIf", 4) == 0)
                return from_tiff(file, at + 8, number_at(file, at, 4));
    if (number_at(file, 0, 2) == 0xffd8)
        for (size_t at = 2; at + 10 <= size && bytes[at] == 0xff && bytes[at + 1] != START_OF_SCAN;
             at += bytes[at + 1] == 0xff ? 1 : 2 + number_at(file, at + 2, 2))
            if (bytes[at + 1] == APP1 && memcmp(bytes + at + 4, "Exif\0", 6) == 0)
                return from_tiff(file, at + 10, number_at(file, at + 2, 2) - 8);
    return UPRIGHT;
}
