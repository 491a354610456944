#include "datasets/tree.h"

#include "src/machine.h"

#include <errno.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_COMPRESSION = 500 };

bool grd_is_litter(const char *name, size_t length) {
    static const char *const names[] = {"__MACOSX", "Thumbs.db", "desktop.ini", "@eaDir",
                                        "__pycache__"};
    for (int i = 0; i < GRD_COUNT(names); i++)
        if (length == strlen(names[i]) && strncasecmp(name, names[i], length) == 0) return true;
    return *name == '.';
}

bool grd_tree_add(grd_tree *tree, const char *path, uint8_t *bytes, size_t size, grd_error *error) {
    if (tree->count == tree->capacity && tree->count < GRD_MAX_FILES) {
        const int capacity = grd_min(2 * tree->count + 64, GRD_MAX_FILES);
        grd_member *members = realloc(tree->members, sizeof *members * capacity);
        if (members) {
            tree->members = members;
            tree->capacity = capacity;
        }
    }
    char *copy = tree->count < tree->capacity ? strdup(path) : NULL;
    if (copy) {
        tree->members[tree->count++] = (grd_member){copy, bytes, size};
        return true;
    }
    free(bytes);
    return tree->count < GRD_MAX_FILES ? GRD_FAIL(error, "out of memory")
                                       : GRD_FAIL(error, "%s holds more than the limit of %d files",
                                                  tree->root.text, GRD_MAX_FILES);
}

// A slash sorts first, so that "a/z" comes before "a b/c", as the folders' names do.
static int by_path(const void *first, const void *second) {
    const unsigned char *a = (unsigned char *)((const grd_member *)first)->path,
                        *b = (unsigned char *)((const grd_member *)second)->path;
    while (*a && *a == *b) a++, b++;
    return (*a == '/' ? 1 : 2 * *a) - (*b == '/' ? 1 : 2 * *b);
}

void grd_tree_sort(grd_tree *tree) {
    if (tree->count) qsort(tree->members, (size_t)tree->count, sizeof *tree->members, by_path);
}

// A link that leads nowhere is kept, so that reading it names it.
static bool walk(grd_tree *tree, FTS *walker, int depth, grd_error *error) {
    const size_t root = strlen(grd_path_join(tree->root.text, "").text);
    for (FTSENT *entry = NULL; (entry = fts_read(walker));) {
        const int kind = entry->fts_info;
        const bool litter =
            entry->fts_level > 0 && grd_is_litter(entry->fts_name, entry->fts_namelen);
        if (kind == FTS_D && !litter && entry->fts_level == GRD_MAX_DEPTH)
            return GRD_FAIL(error, "%s lies deeper than the limit of %d folders", entry->fts_path,
                            GRD_MAX_DEPTH);
        if (kind == FTS_D && (litter || entry->fts_level == depth))
            fts_set(walker, entry, FTS_SKIP);
        if (litter || (kind == FTS_DNR && depth < GRD_MAX_DEPTH))
            continue; // a glance may pass it by
        if (kind == FTS_DNR || kind == FTS_ERR)
            return GRD_FAIL(error, "cannot read %s: %s", entry->fts_path,
                            strerror(entry->fts_errno));
        if ((kind == FTS_F || kind == FTS_SLNONE || kind == FTS_NS) && entry->fts_level > 0 &&
            !grd_tree_add(tree, entry->fts_path + root, NULL, 0, error))
            return false;
    }
    return errno == 0 || GRD_FAIL(error, "cannot read %s: %s", tree->root.text, strerror(errno));
}

bool grd_tree_list(grd_tree *tree, const char *path, int depth, grd_error *error) {
    struct stat status;
    if (stat(path, &status) != 0 || access(path, R_OK) != 0)
        return GRD_FAIL(error, "cannot read %s: %s", path, strerror(errno));
    if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
        return GRD_FAIL(error, "%s is neither a file nor a folder", path);
    size_t length = S_ISDIR(status.st_mode) ? strlen(path) : strlen(path) - strlen(basename(path));
    while (length > 1 && path[length - 1] == '/') length--;
    snprintf(tree->root.text, sizeof tree->root.text, "%.*s", (int)length, path);
    if (!S_ISDIR(status.st_mode)) return grd_tree_add(tree, basename(path), NULL, 0, error);

    FTS *walker = fts_open((char *[]){tree->root.text, NULL}, FTS_LOGICAL, NULL);
    const bool listed = walker ? walk(tree, walker, depth, error)
                               : GRD_FAIL(error, "cannot read %s: %s", path, strerror(errno));
    if (walker) fts_close(walker);
    grd_tree_sort(tree);
    return listed;
}

void grd_tree_filter(grd_tree *tree, const char *text) {
    int kept = 0;
    for (const grd_member *m = tree->members; m && m < tree->members + tree->count; m++) {
        if (text && strstr(m->path, text)) {
            tree->members[kept++] = *m;
        } else {
            free(m->path);
            free(m->bytes);
        }
    }
    tree->count = kept;
}

void grd_tree_free(grd_tree *tree) {
    grd_tree_filter(tree, NULL);
    free(tree->members);
    *tree = (grd_tree){.count = 0};
}

const grd_member *grd_tree_sibling(const grd_tree *tree, const grd_member *other,
                                   const char *name) {
    grd_path path = {""};
    grd_append(path.text, sizeof path.text, "%.*s%s", (int)(basename(other->path) - other->path),
               other->path, name);
    return bsearch(&(grd_member){.path = path.text}, tree->members, (size_t)tree->count,
                   sizeof *other, by_path);
}

grd_path grd_member_path(const grd_tree *tree, const grd_member *member) {
    grd_path path = {""};
    if (*tree->root.text) return grd_path_join(tree->root.text, member->path);
    grd_append(path.text, sizeof path.text, "%s", member->path);
    return path;
}

int grd_member_depth(const grd_member *member) {
    int depth = 0;
    for (const char *c = member->path; *c; c++) depth += *c == '/';
    return depth;
}

bool grd_has_suffix(const char *path, const char *suffixes) {
    for (const size_t size = strlen(path); *suffixes; suffixes += strspn(suffixes, " ")) {
        const size_t length = strcspn(suffixes, " ");
        if (size >= length && strncasecmp(path + size - length, suffixes, length) == 0) return true;
        suffixes += length;
    }
    return false;
}

// zlib reads only from descriptors, so an archive's member gets one.
static gzFile open_bytes(const grd_member *member) {
    const int descriptor = memfd_create("member", MFD_CLOEXEC);
    size_t done = 0;
    for (ssize_t count = 1; descriptor >= 0 && count > 0 && done < member->size;
         done += count > 0 ? count : 0)
        count = pwrite(descriptor, member->bytes + done, member->size - done, (off_t)done);
    gzFile file = descriptor >= 0 && done == member->size ? gzdopen(descriptor, "rb") : NULL;
    if (!file && descriptor >= 0) close(descriptor);
    return file;
}

bool grd_member_read(const grd_tree *tree, const grd_member *member, grd_reader *read,
                     void *context, grd_error *error) {
    const grd_path path = grd_member_path(tree, member);
    gzFile file = member->bytes ? open_bytes(member) : gzopen(path.text, "rbe");
    if (file) gzbuffer(file, 1 << 15);
    const bool done = file ? read(file, context, error) : GRD_FAIL(error, "%s", strerror(errno));
    if (file) gzclose(file);
    if (!done) grd_error_set(error, error->status, "cannot read %s: %s", path.text, error->message);
    return done;
}

bool grd_check_stream(gzFile file, grd_error *error) {
    int status = Z_OK;
    gzerror(file, &status);
    if (status == Z_OK)
        return gztell(file) < GRD_FEW_BYTES || gztell(file) / MOST_COMPRESSION < gzoffset(file) ||
               GRD_FAIL(error, "it unpacks to over %d times its size, which is the limit",
                        MOST_COMPRESSION);
    return GRD_FAIL(error, "%s",
                    status == Z_ERRNO       ? strerror(errno)
                    : status == Z_MEM_ERROR ? "out of memory"
                    : status == Z_BUF_ERROR ? "it is truncated"
                                            : "its gzip data is damaged");
}

bool grd_read_exactly(gzFile file, void *bytes, size_t count, grd_error *error) {
    return gzfread(bytes, 1, count, file) == count ||
           (grd_check_stream(file, error) && GRD_FAIL(error, "it is truncated"));
}

bool grd_read_bytes(gzFile file, void *context, grd_error *error) {
    grd_bytes *bytes = context;
    for (size_t capacity = 1 << 16;; capacity *= 2) {
        if (capacity > GRD_FEW_BYTES && capacity > grd_memory_available())
            return GRD_FAIL(error, "it is too large for memory: over %.0f MB",
                            (double)bytes->size / 1e6);
        uint8_t *data = realloc(bytes->data, capacity + 1);
        if (!data) return GRD_FAIL(error, "out of memory");
        bytes->data = data;
        bytes->size += gzfread(data + bytes->size, 1, capacity - bytes->size, file);
        data[bytes->size] = '\0';
        if (!grd_check_stream(file, error)) return false;
        if (bytes->size < capacity) return true;
    }
}
