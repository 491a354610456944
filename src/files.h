// Paths and whole-file writes.
#ifndef GRADUS_FILES_H
#define GRADUS_FILES_H

#include <gradus/error.h>

#include <limits.h>
#include <stdio.h>

typedef struct {
    char text[PATH_MAX];
} grd_path;

// folder/name. A path that is too long comes out empty, and so names no file.
grd_path grd_path_join(const char *folder, const char *name);

// A name for a file that is safe in any shell and on any system, and that differs for each text.
typedef struct {
    char text[128];
} grd_safe_name;

grd_safe_name grd_file_name(const char *text);

// The text if it is UTF-8, and else with its high bytes spelled %XX. So are control characters.
grd_path grd_as_utf8(const char *text);

bool grd_is_folder(const char *path);
bool grd_exists(const char *path);

// Like mkdir -p.
bool grd_make_folders(const char *path, grd_error *error);

// Makes runs/NAME, or if that is taken runs/NAME-2 and so on.
bool grd_make_new_folder(grd_path *path, const char *name, grd_error *error);

// Runs write(file, content) on a file beside `path`, syncs it and renames it into place, so that
// readers see the old content or the new, never a part.
bool grd_write_file(const char *path, void (*write)(FILE *file, const void *content),
                    const void *content, grd_error *error);

#endif
