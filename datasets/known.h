// The datasets that have names: where they lie, and how they are fetched.
#ifndef GRADUS_KNOWN_H
#define GRADUS_KNOWN_H

#include <gradus/data.h>

#include "src/files.h"

typedef struct {
    const char *name, *md5;
} grd_download;

typedef struct {
    grd_kind kind;
    const char *places[8]; // under a data folder; a download goes to the first
    const char *address;   // of the folder that has the files; NULL if Gradus does not fetch it
    grd_download files[5]; // an archive is unpacked
    const char *class_names[11]; // where the files have none
} grd_known;

// Whether a folder or file looks like a dataset, without reading it.
bool grd_holds_data(const char *path);

// Finds its files, or with options->fetches downloads them.
bool grd_known_locate(const grd_known *known, const grd_data_options *options, grd_path *path,
                      grd_error *error);

// The folder appears whole or not at all.
bool grd_fetch(const grd_known *known, const char *folder, const grd_data_options *options,
               grd_error *error);

#endif
