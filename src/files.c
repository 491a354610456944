#include "src/files.h"

#include "src/base.h"

#include <errno.h>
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
