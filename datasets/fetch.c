// Downloads, through libcurl, checked by libmd.
#include "datasets/known.h"

#include "datasets/tree.h"

#if GRD_HAS_CURL
#include <curl/curl.h>
#include <errno.h>
#include <md5.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CONNECT_SECONDS = 8, STALL_SECONDS = 20, LARGEST_DOWNLOAD = 1 << 28 };

typedef struct {
    const grd_data_options *options;
    const char *name;
    FILE *stream; // into memory
    size_t size;
} transfer;

static size_t receive(char *bytes, size_t size, size_t count, void *context) {
    transfer *t = context;
    return (t->size += size * count) > LARGEST_DOWNLOAD ? 0 : fwrite(bytes, size, count, t->stream);
}

static int report(void *context, curl_off_t total, curl_off_t done, curl_off_t to_send,
                  curl_off_t sent) {
    (void)to_send, (void)sent;
    const transfer *t = context;
    if (t->options->on_download && total > 0)
        t->options->on_download(t->options->context, t->name, (double)done / (double)total);
    return 0;
}

static bool transfer_from(const char *address, transfer *t, grd_error *error) {
    CURL *curl = t->stream ? curl_easy_init() : NULL;
    if (!curl) return GRD_FAIL(error, "out of memory");
    char detail[CURL_ERROR_SIZE] = "";
    const struct {
        CURLoption option;
        long value;
    } settings[] = {{CURLOPT_FOLLOWLOCATION, 1},    {CURLOPT_MAXREDIRS, 10},
                    {CURLOPT_FAILONERROR, 1},       {CURLOPT_NOPROGRESS, 0},
                    {CURLOPT_NOSIGNAL, 1},          {CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS},
                    {CURLOPT_LOW_SPEED_LIMIT, 100}, {CURLOPT_LOW_SPEED_TIME, STALL_SECONDS}};
    for (int i = 0; i < GRD_COUNT(settings); i++)
        curl_easy_setopt(curl, settings[i].option, settings[i].value);
    curl_easy_setopt(curl, CURLOPT_URL, address);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, t);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, report);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, t);
    const CURLcode code = curl_easy_perform(curl);
    curl_easy_cleanup(curl);
    return code == CURLE_OK || GRD_FAIL(error, "%s: %s", address,
                                        t->size > LARGEST_DOWNLOAD ? "it is far too large"
                                        : *detail                  ? detail
                                                                   : curl_easy_strerror(code));
}

// Adds the file to the tree, or an archive's members.
static bool download(const grd_known *known, const grd_download *file,
                     const grd_data_options *options, grd_tree *tree, grd_error *error) {
    const grd_path address =
        grd_path_join(options->mirror ? options->mirror : known->address, file->name);
    char *bytes = NULL, md5[MD5_DIGEST_STRING_LENGTH];
    size_t size = 0;
    transfer t = {options, file->name, open_memstream(&bytes, &size), 0};
    if (options->on_download) options->on_download(options->context, address.text, -1);
    bool whole = transfer_from(address.text, &t, error);
    if (t.stream && fclose(t.stream) != 0) whole = GRD_FAIL(error, "out of memory");
    if (whole && strcmp(MD5Data((uint8_t *)bytes, size, md5), file->md5) != 0)
        whole = GRD_FAIL(error, "%s has the MD5 checksum %s, and the published one is %s",
                         address.text, md5, file->md5);
    if (!whole) free(bytes);
    return whole && grd_tree_add(tree, file->name, (uint8_t *)bytes, size, error) &&
           (!grd_has_suffix(file->name, ".tar.gz") ||
            grd_tree_unpack(tree, tree->count - 1, error));
}

static void write_member(FILE *file, const void *content) {
    const grd_member *member = content;
    fwrite(member->bytes, 1, member->size, file);
}

// Only the last part of a member's name is used, so none can land elsewhere.
static bool install(const grd_tree *tree, const char *aside, const char *folder, grd_error *error) {
    bool written = true;
    for (const grd_member *m = tree->members; written && m < tree->members + tree->count; m++)
        written =
            grd_write_file(grd_path_join(aside, basename(m->path)).text, write_member, m, error);
    if (written && rename(aside, folder) == 0) return true;
    if (written && !grd_holds_data(folder)) // else another process was quicker
        written = GRD_FAIL(error, "cannot move it to %s: %s", folder, strerror(errno));
    for (const grd_member *m = tree->members; m < tree->members + tree->count; m++)
        unlink(grd_path_join(aside, basename(m->path)).text);
    rmdir(aside);
    return written;
}

bool grd_fetch(const grd_known *known, const char *folder, const grd_data_options *options,
               grd_error *error) {
    grd_path aside = {""};
    grd_append(aside.text, sizeof aside.text, "%s.part-%ld", folder, (long)getpid());
    if (!grd_make_folders(aside.text, error)) return false; // shows early that it can be written
    rmdir(aside.text);
    grd_tree tree = {.count = 0};
    bool fetched = true;
    for (const grd_download *file = known->files; fetched && file->name; file++)
        fetched = download(known, file, options, &tree, error);
    fetched =
        fetched && grd_make_folders(aside.text, error) && install(&tree, aside.text, folder, error);
    grd_tree_free(&tree);
    return fetched;
}
#else
bool grd_fetch(const grd_known *known, const char *folder, const grd_data_options *options,
               grd_error *error) {
    (void)known, (void)folder, (void)options;
    return GRD_FAIL(error,
                    "this build has no downloads; they need libcurl4-openssl-dev and libmd-dev");
}
#endif
