// Finds the one dataset at a path, and hands it to its format.
#include "datasets/format.h"
#include "datasets/known.h"
#include "datasets/picture.h"
#include "src/spec.h"

#include <stdlib.h>
#include <string.h>

// In order of precedence.
static const grd_format *const formats[] = {&grd_idx_format, &grd_cifar_format, &grd_numpy_format,
                                            &grd_folders_format, &grd_csv_format};

enum { MOST_ARCHIVES = 8, ARCHIVE_LEVELS = 3, SNIFFED_FILES = 64 };

grd_path grd_folder_of(const grd_member *member) {
    grd_path folder = {""};
    grd_append(folder.text, sizeof folder.text, "%.*s",
               grd_max((int)(basename(member->path) - member->path) - 1, 0), member->path);
    return folder;
}

typedef struct {
    const grd_format *format;
    const grd_member *first;
    grd_path set, rival; // the second is another set as near the root, if there is one
    bool has_rival;
} choice;

static int depth_of(const char *set) {
    return *set ? grd_member_depth(&(grd_member){.path = (char *)set}) + 1 : 0;
}

// Of the formats with fixed names, or else of the first loose one that has any, the set nearest the
// root.
static choice choose(const grd_tree *tree, bool loose_too) {
    choice best = {.format = NULL};
    grd_path set;
    for (int i = 0; i < GRD_COUNT(formats) && !(formats[i]->loose && (best.format || !loose_too));
         i++)
        for (const grd_member *m = tree->members; m && m < tree->members + tree->count; m++) {
            if (!formats[i]->claims(m, &set)) continue;
            if (!best.format || depth_of(set.text) < depth_of(best.set.text)) {
                best = (choice){formats[i], m, set, .has_rival = false};
            } else if (depth_of(set.text) == depth_of(best.set.text) &&
                       strcmp(set.text, best.set.text) != 0) {
                best.rival = set;
                best.has_rival = true;
            }
        }
    return best;
}

static bool is_archive(const grd_tree *tree, const grd_member *member) {
    return (tree->count <= SNIFFED_FILES ||
            grd_has_suffix(member->path, ".zip .npz .tar .tgz .tar.gz .tar.bz2 .tar.xz")) &&
           grd_is_archive(tree, member);
}

// Opens all that the tree has now, such as train.zip and test.zip, but none that they hold.
static bool open_archives(grd_tree *tree, bool *any, grd_error *error) {
    const char *paths[MOST_ARCHIVES];
    int count = 0;
    for (const grd_member *m = tree->members; m && m < tree->members + tree->count; m++) {
        if (!is_archive(tree, m)) continue;
        if (count == MOST_ARCHIVES)
            return GRD_REFUSE(error, "%s holds more than %d archives; name one of them",
                              tree->root.text, MOST_ARCHIVES);
        paths[count++] = m->path;
    }
    *any = count > 0;
    while (count-- > 0) {
        int index = 0;
        while (tree->members[index].path != paths[count]) index++;
        if (!grd_tree_unpack(tree, index, error)) return false;
    }
    return true;
}

// One file of a format with fixed names stands for its whole set.
static bool add_companions(grd_tree *tree, grd_error *error) {
    const choice alone = choose(tree, false);
    if (!alone.format) return true;
    const grd_path folder = tree->root;
    grd_tree_free(tree);
    if (!grd_tree_list(tree, *folder.text ? folder.text : ".", 1, error)) return false;
    grd_tree_filter(tree, alone.set.text);
    return true;
}

// Files with fixed names near the top spare a walk through whatever lies below.
static bool list_files(grd_tree *tree, const char *path, const char *part, grd_error *error) {
    const bool is_folder = grd_is_folder(path);
    if (!grd_tree_list(tree, path, 2, error) || (!is_folder && !add_companions(tree, error)))
        return false;
    if (is_folder && (part || !choose(tree, false).format)) {
        grd_tree_free(tree);
        if (!grd_tree_list(tree, path, GRD_MAX_DEPTH, error)) return false;
    }
    bool any = true;
    for (int level = 0; any && level < ARCHIVE_LEVELS && !choose(tree, true).format; level++)
        if (!open_archives(tree, &any, error)) return false;
    if (part) grd_tree_filter(tree, part);
    return true;
}

bool grd_holds_data(const char *path) {
    grd_tree tree = {.count = 0};
    bool holds = grd_tree_list(&tree, path, 3, &(grd_error){}) && choose(&tree, true).format;
    for (int i = 0; !holds && i < tree.count; i++) holds = is_archive(&tree, &tree.members[i]);
    grd_tree_free(&tree);
    return holds;
}

static bool refuse_path(const char *path, const char *part, grd_error *error) {
    char wanted[512] = "";
    for (int i = 0; i < GRD_COUNT(formats); i++)
        grd_append(wanted, sizeof wanted, "\n  %s", formats[i]->files);
    return GRD_FAIL(
        error, "%s is not a known kind of dataset%s. Name a folder or archive that holds one of:%s",
        path, part ? ", in the files that --data-part leaves" : "", wanted);
}

// Images without suffixes, and a lone file of any name, get the benefit of the doubt.
static choice guess(const grd_tree *tree) {
    if (tree->count == 1 && grd_member_depth(tree->members) == 0 &&
        !grd_is_picture_name(tree->members->path))
        return (choice){&grd_csv_format, .first = tree->members};
    grd_shape shape;
    for (int i = 0; i < grd_min(tree->count, SNIFFED_FILES); i++)
        if (!grd_picture_measure(tree, &tree->members[i], &shape))
            return (choice){&grd_folders_format, .first = &tree->members[i]};
    return (choice){.format = NULL};
}

static bool load_tree(const grd_loading *loading, const char *path, grd_error *error) {
    grd_dataset *dataset = loading->dataset;
    choice c = choose(loading->tree, true);
    if (!c.format) c = guess(loading->tree);
    if (!c.format) return refuse_path(path, loading->options->part, error);
    if (c.has_rival)
        return GRD_REFUSE(error,
                          "%s holds several datasets, such as %s and %s; name one, or choose with "
                          "--data-part TEXT",
                          path, c.set.text, c.rival.text);
    if (loading->options->labels && !c.format->has_label_choice)
        return GRD_REFUSE(
            error, "labels: %s has only one kind; the option is for CIFAR-100 and CSV", path);
    dataset->format = c.format->name;
    if (c.format->load(loading, c.first, error) && grd_settle_classes(dataset, error) &&
        grd_settle_parts(dataset, error) && grd_fit_dataset(dataset, loading->options, error))
        return true;
    if (!strstr(error->message, "cannot read "))
        grd_error_set(error, error->status, "cannot use %s: %s", path, error->message);
    return false;
}

// A known name goes before a folder of that name here, which in turn goes before a download.
static bool locate(const char *what, const grd_data_options *options, const grd_known **known,
                   grd_path *path, grd_error *error) {
    const bool here = grd_exists(what);
    grd_data_options looking = *options;
    grd_error by_name = {};
    *known = strpbrk(what, "/.") ? NULL
                                 : (const grd_known *)grd_find_kind(&grd_datasets, what, &by_name);
    looking.fetches &= *known && !grd_holds_data(what);
    if (*known && grd_known_locate(*known, &looking, path, &by_name)) return true;
    if (by_name.status != GRD_OK && (!here || (*known && looking.fetches))) {
        *error = by_name;
        return false;
    }
    *known = NULL;
    snprintf(path->text, sizeof path->text, "%s", what);
    return true;
}

grd_dataset *grd_dataset_of_tree(const grd_tree *tree, const char *path,
                                 const grd_data_options *options, grd_error *error) {
    grd_dataset *dataset = grd_alloc(1, sizeof *dataset, error);
    if (dataset && load_tree(&(grd_loading){tree, options, dataset}, path, error)) return dataset;
    grd_dataset_free(dataset);
    return NULL;
}

grd_dataset *grd_dataset_open(const char *what, const grd_data_options *options, grd_error *error) {
    const grd_data_options defaults = {.folder = NULL};
    if (!options) options = &defaults;
    const grd_known *known = NULL;
    grd_tree tree = {.count = 0};
    grd_path path;
    const bool listed = locate(what, options, &known, &path, error) &&
                        list_files(&tree, path.text, options->part, error);
    grd_dataset *dataset = listed ? grd_dataset_of_tree(&tree, path.text, options, error) : NULL;
    grd_tree_free(&tree);
    bool opened = dataset != NULL;
    for (int c = 0; opened && known && known->class_names[c]; c++)
        opened =
            grd_name_class(dataset, c, known->class_names[c], strlen(known->class_names[c]), error);
    if (opened && known) dataset->name = known->kind.name;
    if (opened) return dataset;
    grd_dataset_free(dataset);
    return NULL;
}

void grd_dataset_free(grd_dataset *dataset) {
    if (!dataset) return;
    for (int part = 0; part < GRD_NO_PART; part++)
        grd_images_free(grd_part_of(dataset, (grd_part)part));
    for (int c = 0; c < dataset->classes; c++) free(dataset->class_names[c]);
    free(dataset->class_names);
    free(dataset);
}

static uLong add_to_crc(uLong crc, const grd_images *images) {
    if (images->count == 0) return crc;
    crc = crc32_z(crc, images->pixels, grd_shape_size(images->shape) * images->count);
    return crc32_z(crc, (const Bytef *)images->labels, sizeof(int) * images->count);
}

uint32_t grd_dataset_fingerprint(const grd_dataset *dataset) {
    return (uint32_t)add_to_crc(add_to_crc(add_to_crc(0, &dataset->train), &dataset->test),
                                &dataset->validation);
}
