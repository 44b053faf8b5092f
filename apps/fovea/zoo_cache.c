#include "zoo_cache.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/report.h"
#include "fovea/private/file.h"
#include "fovea/report.h"

/* Every hash has a part in the name, so a changed entry never meets its old files. */
static fv_status find_folder(const zoo_entry *entry, file_path *out, fv_error *err)
{
    unsigned long long revision = 0;
    for (size_t i = 0; i < entry->file_count; i++)
        for (const char *digit = entry->files[i].remote.sha256; *digit; digit++)
            revision = revision * 31 + (unsigned)tolower(*digit);

    char *text;
    json_t *cache;
    TRY(fv_cache_inspect(&text, err));
    TRY(report_parse(text, &cache, err));
    *out = path_of("%s/zoo/%s-%016llx", report_text(cache, "path"), entry->name, revision);
    json_decref(cache);
    return FV_OK;
}

fv_status zoo_find_place(const zoo_entry *entry, zoo_place *out, fv_error *err)
{
    TRY(find_folder(entry, &out->folder, err));
    const char *folder = out->folder.text, *model = entry->files[0].name;
    const char *dot = strrchr(model, '.');
    const int stem = (int)(dot ? (size_t)(dot - model) : strlen(model));
    out->description = path_of("%s/%.*s.fovea.json", folder, stem, model);
    out->lock = path_of("%s/.lock", folder);
    for (size_t i = 0; i < entry->file_count; i++)
        out->files[i] = path_of("%s/%s", folder, entry->files[i].name);
    return FV_OK;
}

/* Hashes were checked on arrival, and reading every byte again would slow each start. */
bool zoo_has_files(const zoo_entry *entry, const zoo_place *at)
{
    for (size_t i = 0; i < entry->file_count; i++) {
        struct stat info;
        if (stat(at->files[i].text, &info) != 0 || info.st_size != entry->files[i].remote.bytes)
            return false;
    }
    return true;
}

static bool has_description(const zoo_entry *entry, const zoo_place *at)
{
    json_t *saved = json_load_file(at->description.text, 0, NULL);
    const bool is_current = json_equal(saved, entry->description);
    json_decref(saved);
    return is_current;
}

static fv_status save_description(const zoo_entry *entry, const zoo_place *at, fv_error *err)
{
    char *text = json_dumps(entry->description, JSON_INDENT(2));
    const fv_status status =
        text ? fv_file_write(at->description.text, text, strlen(text), err) : OUT_OF_MEMORY(err);
    free(text);
    return status;
}

static fv_status fill(const zoo_entry *entry, const zoo_place *at, fv_error *err)
{
    for (size_t i = 0; i < entry->file_count; i++) {
        const remote_file *remote = &entry->files[i].remote;
        if (is_copy_of(at->files[i].text, remote))
            continue;
        console_log(FV_LOG_INFO, "fetching %s (%s)", remote->url, entry->licence);
        const fv_status status = download(remote, at->files[i].text, err);
        if (status != FV_OK) {
            console_log(FV_LOG_INFO, "a copy that is fetched some other way belongs at %s",
                        at->files[i].text);
            return status;
        }
    }
    return has_description(entry, at) ? FV_OK : save_description(entry, at, err);
}

/* Of several processes that want one entry, the first downloads and the others find it there. */
fv_status zoo_pull(const zoo_entry *entry, const zoo_place *at, fv_error *err)
{
    TRY(fv_make_folders(at->folder.text, err));
    const int lock = open(at->lock.text, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (lock < 0)
        return FAIL(err, FV_ERR_IO, "cannot write in %s: %s", at->folder.text, strerror(errno));
    bool is_locked = flock(lock, LOCK_EX | LOCK_NB) == 0;
    if (!is_locked && errno == EWOULDBLOCK) {
        console_log(FV_LOG_INFO, "waiting for another download of %s", entry->name);
        is_locked = flock(lock, LOCK_EX) == 0;
    }
    const fv_status status =
        is_locked ? fill(entry, at, err)
                  : FAIL(err, FV_ERR_IO, "cannot lock %s: %s", at->lock.text, strerror(errno));
    close(lock);
    return status;
}

bool is_zoo_operand(const char *model)
{
    struct stat info;
    return is_zoo_name(model) && (stat(model, &info) != 0 || S_ISDIR(info.st_mode));
}

static fv_status locate(const catalogue *zoo, const char *name, file_path *out, fv_error *err)
{
    const zoo_entry *entry = catalogue_find(zoo, name);
    if (!entry)
        return FAIL(err, FV_ERR_IO, "'%s' is neither a file nor a name in 'fovea zoo list'", name);
    zoo_place at;
    TRY(zoo_find_place(entry, &at, err));
    if (!zoo_has_files(entry, &at) || !has_description(entry, &at))
        TRY(zoo_pull(entry, &at, err));
    *out = at.files[0];
    return FV_OK;
}

fv_status zoo_locate(const char *name, file_path *out, fv_error *err)
{
    catalogue zoo;
    fv_status status = catalogue_open(&zoo, err);
    if (status == FV_OK)
        status = locate(&zoo, name, out, err);
    catalogue_close(&zoo);
    return status;
}
