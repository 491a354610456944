// Brings images to one size and number of channels.
#include "datasets/format.h"

#include "src/machine.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#if __has_include(<stb_image_resize2.h>)
#include <stb_image_resize2.h>
#define resize_bytes stbir_resize_uint8_linear
#else
#include <stb_image_resize.h>
#define resize_bytes stbir_resize_uint8
#endif

static bool fit_plane(const uint8_t *plane, grd_shape shape, uint8_t *fitted, grd_shape target) {
    const double scale =
        fmin((double)shape.height / target.height, (double)shape.width / target.width);
    const int height = grd_max((int)lround(scale * target.height), 1),
              width = grd_max((int)lround(scale * target.width), 1);
    plane += (size_t)((shape.height - height) / 2) * shape.width + (shape.width - width) / 2;
    if (height != target.height || width != target.width)
        return resize_bytes(plane, width, height, shape.width, fitted, target.width, target.height,
                            0, 1);
    for (size_t y = 0; y < (size_t)height; y++)
        memcpy(fitted + y * width, plane + y * shape.width, (size_t)width);
    return true;
}

// Grey is the luma of ITU-R BT.601.
bool grd_fit_image(const uint8_t *pixels, grd_shape shape, uint8_t *fitted, grd_shape target) {
    const size_t from = (size_t)shape.height * shape.width,
                 to = (size_t)target.height * target.width;
    uint8_t *grey = NULL;
    if (target.channels == 1 && shape.channels >= 3) {
        if (!(grey = malloc(from))) return false;
        for (size_t i = 0; i < from; i++)
            grey[i] = (uint8_t)((299 * pixels[i] + 587 * pixels[from + i] +
                                 114 * pixels[2 * from + i] + 500) /
                                1000);
    }
    bool done = true;
    for (int c = 0; c < target.channels; c++)
        if (c > 0 && shape.channels < 3 && shape.channels != target.channels)
            memcpy(fitted + c * to, fitted, to);
        else
            done &= fit_plane(grey ? grey : pixels + grd_min(c, shape.channels - 1) * from, shape,
                              fitted + c * to, target);
    free(grey);
    return done;
}

// Some must be left for the model.
bool grd_check_room(size_t count, grd_shape shape, bool choice, grd_error *error) {
    const double bytes = (double)count * (double)grd_shape_size(shape);
    const double room =
        bytes < GRD_FEW_BYTES ? GRD_FEW_BYTES : 0.75 * (double)grd_memory_available();
    if (bytes <= room) return true;
    grd_error_set(error, GRD_FAILED,
                  "%zu images of %s need %.0f MB of memory, and there is room for %.0f MB", count,
                  grd_shape_text(shape).text, bytes / 1e6, room / 1e6);
    if (choice)
        grd_append(error->message, sizeof error->message, "; --image-size %d would fit",
                   grd_max((int)sqrt(0.9 * room / (double)count / shape.channels), 1));
    return false;
}

typedef struct {
    const grd_images *from, *to;
    atomic_bool *failed;
} fit_job;

static void fit_one(const void *context, int index, int) {
    const fit_job *job = context;
    if (!grd_fit_image(job->from->pixels + grd_shape_size(job->from->shape) * index,
                       job->from->shape, job->to->pixels + grd_shape_size(job->to->shape) * index,
                       job->to->shape))
        *job->failed = true;
}

static bool fit_part(grd_images *images, grd_shape target, const grd_device *device,
                     grd_error *error) {
    grd_images fitted = {.shape = target};
    atomic_bool failed = !grd_images_reserve(&fitted, (size_t)images->count, error);
    if (!failed && images->count > 0) {
        grd_parallel(device, images->count, fit_one, &(fit_job){images, &fitted, &failed});
        if (failed) grd_error_set(error, GRD_FAILED, "out of memory");
        memcpy(fitted.labels, images->labels, sizeof(int) * images->count);
        fitted.count = images->count;
    }
    grd_images_free(images);
    *images = fitted;
    return !failed;
}

bool grd_fit_dataset(grd_dataset *dataset, const grd_data_options *options, grd_error *error) {
    const grd_shape shape = dataset->train.shape, asked = options->shape;
    const grd_shape target = {asked.channels ? asked.channels : shape.channels,
                              asked.height ? asked.height : shape.height,
                              asked.width ? asked.width : shape.width};
    if (memcmp(&shape, &target, sizeof shape) == 0) return true;
    grd_device device;
    bool fitted = grd_device_open(&device, options->threads, error) &&
                  grd_check_room((size_t)dataset->train.count + dataset->validation.count +
                                     dataset->test.count,
                                 target, true, error);
    for (int part = 0; fitted && part < GRD_NO_PART; part++)
        fitted = fit_part(grd_part_of(dataset, (grd_part)part), target, &device, error);
    return fitted;
}
