#include "src/files.h"

#include <gradus/random.h>

#include "src/base.h"

#include <ctype.h>
#include <errno.h>
#include <jansson.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

grd_path grd_path_join(const char *folder, const char *name) {
    grd_path path;
    const size_t length = strlen(folder);
    const char *slash = length > 0 && folder[length - 1] == '/' ? "" : "/";
    if (snprintf(path.text, sizeof path.text, "%s%s%s", folder, slash, name) >= PATH_MAX)
        path.text[0] = '\0';
    return path;
}

// The punctuation of a spec becomes '_' without any loss. All else that changes adds a hash.
grd_safe_name grd_file_name(const char *text) {
    enum { LONGEST = 100 };
    grd_safe_name name = {""};
    bool exact = *text && strlen(text) <= LONGEST;
    for (int i = 0; text[i] && i < LONGEST; i++) {
        const unsigned char c = (unsigned char)text[i];
        const bool safe = c <= SCHAR_MAX && (isalnum(c) || (i > 0 && strchr("-_.=+", c)));
        name.text[i] = safe ? (char)c : '_';
        exact &= safe || ((c == ':' || c == ',') && strchr(text + i, '='));
    }
    if (!exact)
        grd_append(name.text, sizeof name.text, "-%08x", (unsigned)grd_key_for(0, text).bits);
    return name;
}

grd_path grd_as_utf8(const char *text) {
    json_t *valid = json_string(text);
    grd_path result = {""};
    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        grd_append(result.text, sizeof result.text,
                   iscntrl(*c) || (!valid && *c > SCHAR_MAX) ? "%%%02X" : "%c", *c);
    json_decref(valid);
    return result;
}

bool grd_is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool grd_exists(const char *path) { return access(path, F_OK) == 0; }

bool grd_make_folders(const char *path, grd_error *error) {
    grd_path prefix = grd_path_join(path, "");
    if (!prefix.text[0]) return GRD_FAIL(error, "the path is too long: %s", path);
    for (char *slash = strchr(prefix.text + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(prefix.text, 0777) != 0) {
            const int cause = errno == EEXIST ? ENOTDIR : errno;
            if (!grd_is_folder(prefix.text))
                return GRD_FAIL(error, "cannot create the folder %s: %s", prefix.text,
                                strerror(cause));
        }
        *slash = '/';
    }
    return true;
}

bool grd_make_new_folder(grd_path *path, const char *name, grd_error *error) {
    if (!grd_make_folders("runs", error)) return false;
    for (int number = 1;; number++) {
        *path = grd_path_join("runs", name);
        if (number > 1) grd_append(path->text, sizeof path->text, "-%d", number);
        if (mkdir(path->text, 0777) == 0) return true;
        if (errno != EEXIST)
            return GRD_FAIL(error, "cannot create the folder %s: %s", path->text, strerror(errno));
    }
}

bool grd_write_file(const char *path, void (*write)(FILE *file, const void *content),
                    const void *content, grd_error *error) {
    char aside[PATH_MAX + 8] = "";
    grd_append(aside, sizeof aside, "%s.part", path);
    FILE *file = fopen(aside, "wb");
    if (!file) return GRD_FAIL(error, "cannot write %s: %s", path, strerror(errno));
    write(file, content);
    const bool written = fflush(file) == 0 && !ferror(file) && fsync(fileno(file)) == 0;
    if (fclose(file) == 0 && written && rename(aside, path) == 0) return true;
    grd_error_set(error, GRD_FAILED, "cannot write %s: %s", path, strerror(errno));
    unlink(aside);
    return false;
}
