// Image files in a folder for each class, perhaps inside a folder for each part.
#include "datasets/format.h"
#include "datasets/picture.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { USUAL_SIDE = 224, LARGEST_KEPT_SIDE = 256, LISTED = 50 };

typedef struct {
    const grd_member *member;
    const char *rest;  // of its path, from its class's folder on
    const char *cause; // why it cannot be read
    grd_shape shape;
    grd_part part; // GRD_NO_PART once it is left out
    uint8_t *pixels;
} picture;

typedef struct {
    const grd_loading *loading;
    picture *pictures;
    int count;
    grd_shape shape;
} album;

static const char *below(const char *path) {
    return strchr(path, '/') ? strchr(path, '/') + 1 : NULL;
}

static bool same_folder(const char *a, const char *b) {
    return strncmp(a, b, strcspn(a, "/") + 1) == 0;
}

// Steps into any folder that is alone in holding folders of images, such as an archive's top one.
static void skip_wrappers(picture *begin, const picture *end) {
    for (;;) {
        const char *only = NULL;
        bool deeper = false;
        for (const picture *p = begin; p < end; p++) {
            if (!p->rest || !below(p->rest)) continue;
            if (only && !same_folder(only, p->rest)) return;
            only = p->rest;
            deeper |= below(below(p->rest)) != NULL;
        }
        if (!deeper) return;
        for (picture *p = begin; p < end; p++) p->rest = p->rest ? below(p->rest) : NULL;
    }
}

static grd_part part_at_top(const picture *p) {
    return p->rest && below(p->rest) ? grd_part_named(p->rest, strcspn(p->rest, "/")) : GRD_NO_PART;
}

// A folder called "train" is a part only if it has folders; it could be a class of vehicles.
static bool assign_parts(const album *a, grd_error *error) {
    picture *const end = a->pictures + a->count;
    skip_wrappers(a->pictures, end);
    bool has_parts = false, only_part_names = true;
    for (const picture *p = a->pictures; p < end; p++) {
        has_parts |= part_at_top(p) == GRD_TRAIN && below(below(p->rest));
        only_part_names &= part_at_top(p) != GRD_NO_PART || !p->rest || !below(p->rest);
    }
    if (!has_parts && only_part_names)
        return GRD_FAIL(error, "its images have no classes; put them in a folder for each, as in "
                               "train/cat/1.jpg or cat/1.jpg");
    for (picture *p = a->pictures, *next = p; p < end; p = next) {
        const char *top = p->rest;
        const grd_part part = has_parts ? part_at_top(p) : GRD_TRAIN;
        for (; next < end && (next == p || (top && next->rest && same_folder(top, next->rest)));
             next++) {
            next->part = part;
            if (has_parts && next->rest) next->rest = below(next->rest);
        }
        if (has_parts) skip_wrappers(p, next);
    }
    return true;
}

// A part whose folders name none of the training classes, such as test/images, has no labels.
static bool leave_out_unlabelled(const album *a, grd_error *error) {
    json_t *trained = json_object();
    bool labelled[GRD_NO_PART + 1] = {false}, listed = true;
    int count = 0;
    const picture *example = NULL;
    for (picture *p = a->pictures; listed && p < a->pictures + a->count; p++) {
        if (!p->rest || !below(p->rest)) p->part = GRD_NO_PART;
        if (p->part == GRD_TRAIN)
            listed = grd_class_number(trained, p->rest, strcspn(p->rest, "/"), error) >= 0;
    }
    for (const picture *p = a->pictures; p < a->pictures + a->count; p++)
        labelled[p->part] |=
            p->part != GRD_NO_PART && json_object_getn(trained, p->rest, strcspn(p->rest, "/"));
    for (picture *p = a->pictures; p < a->pictures + a->count; p++) {
        if (labelled[p->part]) continue;
        p->part = GRD_NO_PART;
        if (count++ == 0) example = p;
    }
    if (example)
        grd_dataset_note(a->loading->dataset, "%d images without a class are left out, such as %s",
                         count, example->member->path);
    json_decref(trained);
    return listed;
}

static void measure(const void *context, int index, int) {
    const album *a = context;
    picture *p = &a->pictures[index];
    p->cause = grd_picture_measure(a->loading->tree, p->member, &p->shape);
}

static bool is_usable(const picture *p) { return p->part != GRD_NO_PART && !p->cause; }

// Images of one modest size keep it. Others become squares of the median shorter side, or less.
static grd_shape choose_shape(const album *a) {
    const grd_shape asked = a->loading->options->shape;
    grd_shape shape = {1, 0, 0};
    int sides[USUAL_SIDE + 1] = {}, count = 0, side = 1;
    bool mixed = false;
    for (const picture *p = a->pictures; p < a->pictures + a->count; p++) {
        if (!is_usable(p)) continue;
        mixed |= count++ > 0 && (p->shape.height != shape.height || p->shape.width != shape.width);
        shape = (grd_shape){grd_max(shape.channels, p->shape.channels), p->shape.height,
                            p->shape.width};
        sides[grd_min(grd_min(shape.height, shape.width), USUAL_SIDE)]++;
    }
    if (asked.channels) shape.channels = asked.channels;
    if (asked.height) return (grd_shape){shape.channels, asked.height, asked.width};
    if (count > 0 && !mixed && grd_max(shape.height, shape.width) <= LARGEST_KEPT_SIDE)
        return shape;
    for (int seen = sides[1]; 2 * seen < count; seen += sides[side]) side++;
    grd_dataset_note(
        a->loading->dataset,
        "the images are %s, so their middles are resized to %dx%d; --image-size sets another size",
        mixed ? "of mixed sizes" : "large", side, side);
    return (grd_shape){shape.channels, side, side};
}

static void decode(const void *context, int index, int) {
    const album *a = context;
    picture *p = &a->pictures[index];
    if (is_usable(p)) p->cause = grd_picture_load(a->loading->tree, p->member, a->shape, p->pixels);
}

static bool make_room(const album *a, grd_error *error) {
    size_t counts[GRD_NO_PART + 1] = {}, all = 0;
    for (const picture *p = a->pictures; p < a->pictures + a->count; p++)
        counts[p->part] += is_usable(p);
    for (int part = 0; part < GRD_NO_PART; part++) all += counts[part];
    const bool holds_out = all == counts[GRD_TRAIN]; // which copies a fifth
    if (!grd_check_room(all + (holds_out ? all / 5 : 0), a->shape, true, error)) return false;
    for (int part = 0; part < GRD_NO_PART; part++) {
        grd_images *images = grd_part_of(a->loading->dataset, (grd_part)part);
        images->shape = a->shape;
        if (!grd_images_reserve(images, counts[part], error)) return false;
        uint8_t *pixels = images->pixels;
        for (picture *p = a->pictures; p < a->pictures + a->count; p++)
            if (is_usable(p) && p->part == (grd_part)part) {
                p->pixels = pixels;
                pixels += grd_shape_size(a->shape);
            }
    }
    return true;
}

// Closes the gaps that unreadable images left, and names those.
static bool collect(const album *a, json_t *seen, grd_error *error) {
    grd_dataset *dataset = a->loading->dataset;
    const size_t size = grd_shape_size(a->shape);
    int failures = 0, successes = 0;
    const picture *example = NULL;
    for (const picture *p = a->pictures; p < a->pictures + a->count; p++) {
        if (p->part == GRD_NO_PART) continue;
        if (p->cause == grd_no_memory)
            return GRD_FAIL(error, "out of memory for %s", p->member->path);
        if (p->cause) {
            if (failures++ < LISTED)
                grd_dataset_note(dataset, "left out %s: %s",
                                 grd_member_path(a->loading->tree, p->member).text, p->cause);
            example = p;
            continue;
        }
        grd_images *images = grd_part_of(dataset, p->part);
        if (images->pixels + size * images->count != p->pixels)
            memcpy(images->pixels + size * images->count, p->pixels, size);
        if ((images->labels[images->count++] =
                 grd_class_number(seen, p->rest, strcspn(p->rest, "/"), error)) < 0)
            return false;
        successes++;
    }
    if (failures > LISTED)
        grd_dataset_note(dataset, "left out %d more images that cannot be read", failures - LISTED);
    return failures <= successes ||
           GRD_FAIL(error, "%d of its %d images cannot be read, such as %s: %s", failures,
                    failures + successes, example->member->path, example->cause);
}

// Grey images that were saved in colour are the same as any other grey ones.
static bool is_all_grey(grd_dataset *dataset) {
    const size_t plane = grd_shape_size(dataset->train.shape) / 3;
    for (int part = 0; part < GRD_NO_PART; part++) {
        const grd_images *images = grd_part_of(dataset, (grd_part)part);
        for (size_t i = 0; i < (size_t)images->count; i++)
            if (memcmp(images->pixels + 3 * plane * i, images->pixels + 3 * plane * i + plane,
                       2 * plane) != 0)
                return false;
    }
    return true;
}

// A file without an image's suffix counts only if it is one.
static void list_pictures(album *a, const grd_device *device) {
    const grd_tree *tree = a->loading->tree;
    for (const grd_member *m = tree->members; m < tree->members + tree->count; m++)
        if (grd_may_be_picture(m->path)) a->pictures[a->count++] = (picture){m, .rest = m->path};
    grd_parallel(device, a->count, measure, a);
    const int candidates = a->count;
    a->count = 0;
    for (const picture *p = a->pictures; p < a->pictures + candidates; p++)
        if (!p->cause || grd_is_picture_name(p->member->path)) a->pictures[a->count++] = *p;
}

static bool fill(album *a, const grd_device *device, json_t *seen, grd_error *error) {
    grd_dataset *dataset = a->loading->dataset;
    list_pictures(a, device);
    if (!assign_parts(a, error) || !leave_out_unlabelled(a, error)) return false;
    a->shape = choose_shape(a);
    if (!make_room(a, error)) return false;
    grd_parallel(device, a->count, decode, a);
    if (!collect(a, seen, error) || !grd_sort_classes(dataset, seen, false, error)) return false;
    const grd_data_options grey = {.shape.channels = 1, .threads = device->threads};
    return a->loading->options->shape.channels || a->shape.channels == 1 || !is_all_grey(dataset) ||
           grd_fit_dataset(dataset, &grey, error);
}

static bool load(const grd_loading *loading, const grd_member *, grd_error *error) {
    album a = {loading,
               .pictures = grd_alloc((size_t)loading->tree->count, sizeof(picture), error)};
    json_t *seen = json_object();
    grd_device device;
    const bool loaded = a.pictures && grd_device_open(&device, loading->options->threads, error) &&
                        fill(&a, &device, seen, error);
    json_decref(seen);
    free(a.pictures);
    return loaded;
}

static bool claims(const grd_member *member, grd_path *set) {
    *set->text = '\0';
    return grd_member_depth(member) > 0 && grd_is_picture_name(member->path);
}

const grd_format grd_folders_format = {"image folders", "a folder of images for each class", claims,
                                       load, .loose = true};
