/*
 * Readers take no lock, as a file is only ever replaced whole. Writers lock the folder, so that
 * none loses another's records, and so that any temporary file they find is a dead writer's.
 */
#include "engine/tune/cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/file.h"
#include "base/limits.h"
#include "base/log.h"
#include "engine/json.h"
#include "fovea/report.h"

#define RECORD_FILES "tuning-????????????????.json"
#define TEMPORARY_FILES RECORD_FILES ".*.tmp"
#define FILE_BYTES (64 << 20) /* far more than FV_LIMIT_CACHE_RECORDS fill */

typedef struct path {
    char text[PATH_MAX];
} path;

static fv_status join(const char *folder, const char *name, path *out, fv_error *err)
{
    if (snprintf(out->text, sizeof out->text, "%s%s", folder, name) >= (int)sizeof out->text)
        return fv_fail(err, FV_ERR_IO, "the cache's path is too long: %s", folder);
    return FV_OK;
}

static fv_status find_folder(path *out, fv_error *err)
{
    static const char *const places[][2] = {
        {"FOVEA_CACHE", "/"}, {"XDG_CACHE_HOME", "/fovea/"}, {"HOME", "/.cache/fovea/"}};
    for (int i = 0; i < 3; i++) {
        const char *root = getenv(places[i][0]);
        if (root && *root)
            return join(root, places[i][1], out, err);
    }
    return fv_fail(err, FV_ERR_IO, "there is no folder for the cache; set FOVEA_CACHE");
}

static fv_status find_file(const path *folder, const char *device_name, path *out, fv_error *err)
{
    const uint64_t seed = XXH64(fv_version(), strlen(fv_version()), 0);
    char name[sizeof RECORD_FILES];
    snprintf(name, sizeof name, "tuning-%016" PRIx64 ".json",
             (uint64_t)XXH64(device_name, strlen(device_name), seed));
    return join(folder->text, name, out, err);
}

/* NULL if it cannot be read, or is not what fv_cache_merge() writes. */
static json_t *load(const path *file)
{
    /* Not the user's limit on text: lowering that must not make a sound cache look damaged. */
    static fv_limit limit = {.unit = "bytes", .most = FILE_BYTES, .value = FILE_BYTES};
    fv_bytes bytes;
    if (fv_file_read(file->text, &limit, &bytes, NULL) != FV_OK)
        return NULL;
    json_t *root = json_loadb((const char *)bytes.data, bytes.size, 0, NULL);
    free(bytes.data);
    if (json_is_object(json_object_get(root, "records")))
        return root;
    json_decref(root);
    return NULL;
}

static json_t *load_records(const path *file)
{
    json_t *root = load(file);
    json_t *records = json_incref(json_object_get(root, "records"));
    json_decref(root);
    return records;
}

json_t *fv_cache_read(const char *device_name)
{
    path folder, file;
    if (find_folder(&folder, NULL) != FV_OK ||
        find_file(&folder, device_name, &file, NULL) != FV_OK || access(file.text, F_OK) != 0)
        return json_object();
    json_t *records = load_records(&file);
    if (records)
        return records;
    fv_log(FV_LOG_WARNING, "the tuning cache %s is damaged or unreadable; tuning again", file.text);
    return json_object();
}

/* The next regular file whose name fits `pattern`, or NULL. */
static const char *next_file(DIR *listing, const char *pattern, struct stat *info)
{
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (fnmatch(pattern, entry->d_name, 0) == 0 &&
            fstatat(dirfd(listing), entry->d_name, info, 0) == 0 && S_ISREG(info->st_mode))
            return entry->d_name;
    rewinddir(listing);
    return NULL;
}

static bool remove_files(DIR *listing, const char *pattern)
{
    bool removed = true;
    struct stat info;
    for (const char *name; (name = next_file(listing, pattern, &info));)
        removed &= unlinkat(dirfd(listing), name, 0) == 0;
    return removed;
}

/* Each release and device has a file, so the stalest goes when there are too many. */
static void bound_files(DIR *listing)
{
    char stalest[sizeof RECORD_FILES];
    time_t written = 0;
    int count = 0;
    struct stat info;
    for (const char *name; (name = next_file(listing, RECORD_FILES, &info));) {
        if (count++ == 0 || info.st_mtime < written) {
            written = info.st_mtime;
            snprintf(stalest, sizeof stalest, "%.*s", (int)sizeof stalest - 1, name);
        }
    }
    if (count > FV_LIMIT_CACHE_FILES)
        unlinkat(dirfd(listing), stalest, 0);
}

/* On a file system without locks, the worst is a lost record. */
static DIR *open_locked(const path *folder)
{
    DIR *listing = opendir(folder->text);
    if (listing)
        flock(dirfd(listing), LOCK_EX);
    return listing;
}

/* Closing alone would leave the lock with any child that another thread has forked meanwhile. */
static void close_locked(DIR *listing)
{
    flock(dirfd(listing), LOCK_UN);
    closedir(listing);
}

static fv_status rewrite(const path *file, const char *device_name, json_t *news, fv_error *err)
{
    json_t *records = load_records(file);
    if (!records)
        records = json_object();
    /* Objects keep their order, so with these put last, the least recently used come first. */
    const char *key;
    json_t *record;
    json_object_foreach(news, key, record) {
        json_object_del(records, key);
        json_object_set(records, key, record);
    }
    while (json_object_size(records) > FV_LIMIT_CACHE_RECORDS)
        json_object_del(records, json_object_iter_key(json_object_iter(records)));

    json_t *root = json_pack("{so ss so}", "device", fv_json_text(device_name), "version",
                             fv_version(), "records", records);
    char *text = fv_json_dump(root, JSON_COMPACT);
    json_decref(root);
    const fv_status status =
        text ? fv_file_write(file->text, text, strlen(text), err) : fv_out_of_memory(err);
    free(text);
    return status;
}

static fv_status merge(const char *device_name, json_t *records, fv_error *err)
{
    path folder, file;
    FV_TRY(find_folder(&folder, err));
    FV_TRY(find_file(&folder, device_name, &file, err));
    FV_TRY(fv_make_folders(folder.text, err));
    DIR *listing = open_locked(&folder);
    if (!listing)
        return fv_file_fail("open", folder.text, err);
    remove_files(listing, TEMPORARY_FILES);
    const fv_status status = rewrite(&file, device_name, records, err);
    bound_files(listing);
    close_locked(listing);
    return status;
}

void fv_cache_merge(const char *device_name, json_t *records)
{
    fv_error err;
    if (merge(device_name, records, &err) != FV_OK)
        fv_log(FV_LOG_WARNING, "the next start will tune again: %s", err.message);
}

static json_t *describe_file(const path *folder, const char *name)
{
    path file;
    json_t *root = join(folder->text, name, &file, NULL) == FV_OK ? load(&file) : NULL;
    const char *device = "(damaged)", *version = "";
    json_unpack(root, "{ss ss}", "device", &device, "version", &version);
    json_t *entry = json_pack("{ss ss sI}", "name", device, "version", version, "records",
                              (json_int_t)json_object_size(json_object_get(root, "records")));
    json_decref(root);
    return entry;
}

fv_status fv_cache_inspect(char **json, fv_error *err)
{
    *json = NULL;
    path folder;
    FV_TRY(find_folder(&folder, err));
    DIR *listing = opendir(folder.text);
    if (!listing && errno != ENOENT)
        return fv_file_fail("open", folder.text, err);

    json_t *devices = json_array();
    json_int_t bytes = 0;
    struct stat info;
    for (const char *name; listing && (name = next_file(listing, RECORD_FILES, &info));) {
        bytes += info.st_size;
        fv_json_append(&devices, describe_file(&folder, name));
    }
    if (listing)
        closedir(listing);
    folder.text[strlen(folder.text) - 1] = 0;
    return fv_json_finish(json_pack("{so sI so}", "path", fv_json_text(folder.text), "bytes", bytes,
                                    "devices", devices),
                          json, err);
}

fv_status fv_cache_clear(fv_error *err)
{
    path folder;
    FV_TRY(find_folder(&folder, err));
    DIR *listing = open_locked(&folder);
    const bool cleared =
        listing ? remove_files(listing, RECORD_FILES) && remove_files(listing, TEMPORARY_FILES)
                : errno == ENOENT;
    const fv_status status = cleared ? FV_OK : fv_file_fail("clear", folder.text, err);
    if (listing)
        close_locked(listing);
    return status;
}
