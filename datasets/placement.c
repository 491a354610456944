// The draws that augment an image.
#include "datasets/loader.h"

enum { CROP_PADDING = 4, REFLECTED_PADDING = 2 };
enum { DRAW_DOWN, DRAW_RIGHT, DRAW_FLIP, DRAW_HOLE_Y, DRAW_HOLE_X, DRAW_WINDOWS };

static int draw_shift(const grd_augmentation *a, grd_key key, int draw) {
    const int most = a->crop ? CROP_PADDING : a->reflected_crop ? REFLECTED_PADDING : 0;
    return most ? grd_random_below(key, draw, 2 * most + 1) - most : 0;
}

// As Szegedy et al. draw it: any area from 8%, and proportions from 3:4 to 4:3. A window that does
// not fit is drawn again, and at last the whole image is taken.
static grd_window draw_window(grd_key key, grd_shape shape) {
    for (uint64_t draw = DRAW_WINDOWS; draw < DRAW_WINDOWS + 40; draw += 4) {
        const double area =
            (0.08 + 0.92 * grd_random_uniform(key, draw)) * shape.height * shape.width;
        const double ratio = pow(4.0 / 3, 2 * grd_random_uniform(key, draw + 1) - 1);
        const int height = (int)lround(sqrt(area / ratio)), width = (int)lround(sqrt(area * ratio));
        if (height >= 1 && height <= shape.height && width >= 1 && width <= shape.width)
            return (grd_window){grd_random_below(key, draw + 2, shape.height - height + 1),
                                grd_random_below(key, draw + 3, shape.width - width + 1), height,
                                width};
    }
    return (grd_window){0, 0, shape.height, shape.width};
}

// DeVries and Taylor's cutout: the square's middle is anywhere in the image.
static grd_window draw_hole(grd_key key, grd_shape shape) {
    const int reach = grd_min(shape.height, shape.width) / 4;
    const int y = grd_random_below(key, DRAW_HOLE_Y, shape.height),
              x = grd_random_below(key, DRAW_HOLE_X, shape.width);
    const int top = grd_max(y - reach, 0), left = grd_max(x - reach, 0);
    return (grd_window){top, left, grd_min(y + reach, shape.height) - top,
                        grd_min(x + reach, shape.width) - left};
}

static bool is_mirrored(const grd_augmentation *a, int index, grd_key key) {
    if (a->alternating_flip) return (grd_random_below(a->flip_key, index, 2) + a->epoch) % 2;
    return a->flip && grd_random_below(key, DRAW_FLIP, 2);
}

grd_placement grd_place_image(const grd_augmentation *a, grd_shape shape, int index) {
    if (!a) return (grd_placement){.index = index};
    const grd_key key = grd_key_at(a->key, (uint64_t)index);
    return (grd_placement){index,
                           draw_shift(a, key, DRAW_DOWN),
                           draw_shift(a, key, DRAW_RIGHT),
                           a->reflected_crop,
                           is_mirrored(a, index, key),
                           a->resized_crop ? draw_window(key, shape) : (grd_window){},
                           a->cutout ? draw_hole(key, shape) : (grd_window){}};
}
