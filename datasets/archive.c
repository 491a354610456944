// Zip and tar files, through libarchive.
#include "datasets/tree.h"

#include "src/machine.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>

static bool sniff(gzFile file, void *context, grd_error *) {
    char head[262] = "";
    gzread(file, head, sizeof head);
    *(bool *)context = memcmp(head, "PK\3\4", 4) == 0 || memcmp(head + 257, "ustar", 5) == 0 ||
                       memcmp(head, "BZh", 3) == 0 ||
                       memcmp(head,
                              "\xfd"
                              "7zXZ",
                              5) == 0;
    return true;
}

bool grd_is_archive(const grd_tree *tree, const grd_member *member) {
    bool is_archive = false;
    grd_member_read(tree, member, sniff, &is_archive, &(grd_error){});
    return is_archive && !grd_has_suffix(member->path, ".xlsx .docx .pptx .ods .odt .pt .pth");
}

#if GRD_HAS_LIBARCHIVE
#include <archive.h>
#include <archive_entry.h>

static bool broken(struct archive *archive, grd_error *error) {
    const char *cause = archive_error_string(archive);
    return GRD_FAIL(error, "it is truncated or damaged: %s",
                    cause ? cause : "the archive ends early");
}

// The header's size is only a claim, so memory grows with what arrives.
static bool read_member(struct archive *archive, size_t claimed, size_t room, grd_bytes *bytes,
                        grd_error *error) {
    for (size_t capacity = claimed + 1;; capacity = 2 * capacity + 4096) {
        if (capacity > room)
            return GRD_FAIL(
                error,
                "unpacked, it takes over half of the free memory; unpack it, and name the folder");
        uint8_t *data = realloc(bytes->data, capacity);
        if (!data) return GRD_FAIL(error, "out of memory");
        bytes->data = data;
        while (bytes->size < capacity) {
            const la_ssize_t count =
                archive_read_data(archive, data + bytes->size, capacity - bytes->size);
            if (count <= 0) return count == 0 || broken(archive, error);
            bytes->size += (size_t)count;
        }
    }
}

// Some Windows programs write backslashes.
static grd_path path_for(const char *outer, const char *name) {
    grd_path path = {""};
    grd_append(path.text, sizeof path.text, "%s", outer);
    for (size_t length = 0; *name; name += length + (name[length] != '\0')) {
        length = strcspn(name, "/\\");
        if (length > 0 && !(length <= 2 && strspn(name, ".") == length))
            grd_append(path.text, sizeof path.text, "/%.*s", (int)length, name);
    }
    return path;
}

// Tar stores a file that it has met before as a link to it.
static bool copy_link(const grd_tree *tree, const char *path, size_t room, grd_bytes *bytes,
                      grd_error *error) {
    for (const grd_member *m = tree->members + tree->count; m-- > tree->members;) {
        if (!m->bytes || strcmp(m->path, path) != 0 || m->size > room) continue;
        *bytes = (grd_bytes){grd_alloc(m->size, 1, error), m->size};
        return bytes->data && memcpy(bytes->data, m->bytes, m->size);
    }
    return GRD_FAIL(error, "it links to %s, which it does not hold", path);
}

static bool read_members(grd_tree *tree, struct archive *archive, const char *outer,
                         grd_error *error) {
    size_t room = grd_memory_available() / 2;
    struct archive_entry *entry = NULL;
    for (int status = 0; (status = archive_read_next_header(archive, &entry)) != ARCHIVE_EOF;) {
        if (status < ARCHIVE_WARN) return broken(archive, error);
        const char *name = archive_entry_pathname(entry), *link = archive_entry_hardlink(entry);
        if (!link && archive_entry_filetype(entry) != AE_IFREG) continue;
        if (!name) return GRD_FAIL(error, "the name of one of its files cannot be read");
        const grd_path path = path_for(outer, name);
        bool litter = false;
        for (const char *at = path.text + strlen(outer); *at; at += 1 + strcspn(at + 1, "/"))
            litter |= grd_is_litter(at + 1, strcspn(at + 1, "/"));
        if (litter) continue;
        grd_bytes bytes = {};
        if (link ? !copy_link(tree, path_for(outer, link).text, room, &bytes, error)
                 : !read_member(archive, (size_t)archive_entry_size(entry), room, &bytes, error)) {
            free(bytes.data);
            return false;
        }
        room -= bytes.size;
        if (!grd_tree_add(tree, path.text, bytes.data, bytes.size, error)) return false;
    }
    return true;
}

// libarchive gives names in the locale's encoding.
static bool unpack(grd_tree *tree, grd_member packed, const char *path, grd_error *error) {
    struct archive *archive = archive_read_new();
    if (!archive) return GRD_FAIL(error, "out of memory");
    const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL), before = uselocale(utf8);
    archive_read_support_filter_gzip(archive);
    archive_read_support_filter_bzip2(archive);
    archive_read_support_filter_xz(archive);
    archive_read_support_format_tar(archive);
    archive_read_support_format_zip(archive);
    const int status = packed.bytes ? archive_read_open_memory(archive, packed.bytes, packed.size)
                                    : archive_read_open_filename(archive, path, 1 << 16);
    const bool read = status == ARCHIVE_OK ? read_members(tree, archive, packed.path, error)
                                           : broken(archive, error);
    archive_read_free(archive);
    uselocale(before);
    if (utf8) freelocale(utf8);
    return read;
}
#else
static bool unpack(grd_tree *tree, grd_member packed, const char *path, grd_error *error) {
    (void)tree, (void)packed, (void)path;
    return GRD_FAIL(
        error,
        "this build reads no archives; unpack it, or install libarchive-dev and build again");
}
#endif

bool grd_tree_unpack(grd_tree *tree, int index, grd_error *error) {
    const grd_member packed = tree->members[index];
    const grd_path path = grd_member_path(tree, &packed);
    tree->members[index] = tree->members[--tree->count];
    const bool unpacked = unpack(tree, packed, path.text, error);
    free(packed.path);
    free(packed.bytes);
    grd_tree_sort(tree);
    return unpacked || GRD_FAIL(error, "cannot read %s: %s", path.text, error->message);
}
