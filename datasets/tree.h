// The files of a dataset, whether they lie in a folder or in an archive.
#ifndef GRADUS_TREE_H
#define GRADUS_TREE_H

#include "src/base.h"
#include "src/files.h"

#include <stdint.h>
#include <zlib.h>

enum { GRD_MAX_FILES = 20000000, GRD_MAX_DEPTH = 16 };

enum { GRD_FEW_BYTES = 1 << 26 }; // not worth checking against the free memory

typedef struct {
    char *path;     // from the root
    uint8_t *bytes; // if it came from an archive
    size_t size;    // of those
} grd_member;

// Start from {}, and free it whatever fails. Hidden files and other litter are left out.
typedef struct {
    grd_path root;
    grd_member *members; // sorted by path, folder by folder
    int count, capacity;
} grd_tree;

// The files down to `depth` levels. A file's tree is its folder, with it alone in it.
bool grd_tree_list(grd_tree *tree, const char *path, int depth, grd_error *error);
void grd_tree_free(grd_tree *tree);

bool grd_is_litter(const char *name, size_t length);

// Takes over `bytes`. Call grd_tree_sort after the last.
bool grd_tree_add(grd_tree *tree, const char *path, uint8_t *bytes, size_t size, grd_error *error);
void grd_tree_sort(grd_tree *tree);

// Leaves only the files whose path contains the text.
void grd_tree_filter(grd_tree *tree, const char *text);

// The file of this name in the folder of another, or NULL.
const grd_member *grd_tree_sibling(const grd_tree *tree, const grd_member *other, const char *name);

// For messages.
grd_path grd_member_path(const grd_tree *tree, const grd_member *member);

int grd_member_depth(const grd_member *member);              // 0 at the root
bool grd_has_suffix(const char *path, const char *suffixes); // in any case; as in ".a .b"

// A stream that undoes any gzip. `read` names the cause of a failure, and this adds the path.
typedef bool grd_reader(gzFile file, void *context, grd_error *error);
bool grd_member_read(const grd_tree *tree, const grd_member *member, grd_reader *read,
                     void *context, grd_error *error);

// For readers. Reaching the end makes zlib check its checksum.
bool grd_read_exactly(gzFile file, void *bytes, size_t count, grd_error *error);
bool grd_check_stream(gzFile file, grd_error *error); // also that it is no gzip bomb

// All that is left, with a zero after it. Start from {}, and free the data even if it fails.
typedef struct {
    uint8_t *data;
    size_t size;
} grd_bytes;

grd_reader grd_read_bytes;

// archive.c. Members go into memory under the archive's path, and so never touch the disk.
bool grd_is_archive(const grd_tree *tree, const grd_member *member);
bool grd_tree_unpack(grd_tree *tree, int index, grd_error *error);

#endif
