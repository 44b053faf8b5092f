#include "manifest.h"

#include <errno.h>
#include <ftw.h>
#include <libgen.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/download.h"
#include "common/report.h"
#include "flag_table.h"
#include "log.h"
#include "text.h"

#define MANIFEST "networks/models.json"

__asm__(".pushsection .rodata\n"
        "built_in_networks: .incbin \"" NETWORKS_PATH "\"\n"
        ".byte 0\n"
        ".popsection");
extern const char built_in_networks[] __attribute__((visibility("hidden")));

static bool is_name(const char *known, const char *name)
{
    return known && is_same_name(known, strlen(known), name);
}

static bool has_alias(const json_t *entry, const char *name)
{
    const json_t *alias = json_object_get(entry, "alias");
    for (size_t i = 0; i < json_array_size(alias); i++)
        if (is_name(json_string_value(json_array_get(alias, i)), name))
            return true;
    return is_name(json_string_value(alias), name);
}

/* Takes over `manifest`, and gives a new reference or NULL. */
static json_t *take_entry(json_t *manifest, const net_kind *kind, const char *name)
{
    const char *key;
    json_t *entry, *found = NULL;
    json_object_foreach(json_object_get(manifest, kind->section), key, entry)
        if (!found && (is_name(key, name) || has_alias(entry, name)))
            found = json_incref(entry);
    json_decref(manifest);
    return found;
}

fv_status manifest_find(const net_kind *kind, const char *name, json_t **entry, fv_error *err)
{
    file_path path;
    json_t *users = NULL;
    *entry = NULL;
    if (locate(MANIFEST, &path))
        TRY(read_json(path.text, &users, err));
    if (!(*entry = take_entry(users, kind, name)))
        *entry = take_entry(json_loads(built_in_networks, 0, NULL), kind, name);
    return FV_OK;
}

void manifest_suggest_zoo(const net_kind *kind, fv_error *err)
{
    char *end = strchr(err->message, 0);
    const size_t room = sizeof err->message - (size_t)(end - err->message);
    if (kind->zoo_model)
        snprintf(end, room,
                 "\nFovea's zoo has a model for the same job. To use it, pass:\n"
                 "    --model=\"$(fovea zoo pull %s)\"",
                 kind->zoo_model);
    else
        snprintf(end, room, "\nPass --model=FILE; 'fovea zoo list' has no model for this job.");
}

static fv_status unpack(const char *archive, const char *folder, const char *url, fv_error *err)
{
    const char *const command[] = {"tar",           "--extract", "--no-same-owner",
                                   "--force-local", "--file",    archive,
                                   "--directory",   folder,      NULL};
    pid_t child;
    int outcome = 0;
    const int cause = posix_spawnp(&child, *command, NULL, NULL, (char *const *)command, environ);
    if (cause)
        return FAIL(err, FV_ERR_IO, "cannot run tar: %s", strerror(cause));
    while (waitpid(child, &outcome, 0) < 0)
        if (errno != EINTR)
            return FAIL(err, FV_ERR_IO, "cannot wait for tar: %s", strerror(errno));
    return outcome ? FAIL(err, FV_ERR_FORMAT, "%s is not a whole tar archive", url) : FV_OK;
}

/* The folder takes its name only when it is whole; another process may be first. */
static fv_status fetch_via(const char *scratch, const json_t *entry, const char *folder,
                           fv_error *err)
{
    const remote_file remote = {report_text(entry, "url"),
                                json_string_value(json_object_get(entry, "sha256"))};
    const file_path archive = path_of("%s/.archive", scratch);
    const file_path unpacked = path_of("%s/%s", scratch, report_text(entry, "dir"));
    log_line(FVC_LOG_INFO, "downloading %s into %s", remote.url, folder);
    TRY(download(&remote, archive.text, err));
    TRY(unpack(archive.text, scratch, remote.url, err));
    if (!is_folder(unpacked.text))
        return FAIL(err, FV_ERR_FORMAT, "%s holds no folder %s", remote.url,
                    report_text(entry, "dir"));
    if (rename(unpacked.text, folder) != 0 && errno != ENOTEMPTY && errno != EEXIST)
        return FAIL(err, FV_ERR_IO, "cannot make %s: %s", folder, strerror(errno));
    return FV_OK;
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *place)
{
    (void)info, (void)type, (void)place;
    remove(path);
    return 0;
}

static fv_status fetch(const json_t *entry, file_path *out, fv_error *err)
{
    file_path manifest;
    locate(MANIFEST, &manifest);
    const char *networks = dirname(manifest.text), *name = report_text(entry, "dir");
    if (strchr(name, '/') || *name == '.' || !*name)
        return FAIL(err, FV_ERR_FORMAT, "a download needs a plain name in \"dir\", got '%s'", name);

    *out = path_of("%s/%s", networks, name);
    file_path scratch = path_of("%s/.download-XXXXXX", networks);
    if (!mkdtemp(scratch.text))
        return FAIL(err, FV_ERR_IO, "cannot download into %s: %s", networks, strerror(errno));
    const fv_status status = fetch_via(scratch.text, entry, out->text, err);
    nftw(scratch.text, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    return status;
}

fv_status manifest_folder(const net_kind *kind, const char *name, const json_t *entry,
                          file_path *out, fv_error *err)
{
    if (locate(path_of("networks/%s", report_text(entry, "dir")).text, out))
        return FV_OK;
    if (*report_text(entry, "url")) {
        if (fetch(entry, out, err) == FV_OK)
            return FV_OK;
    } else {
        describe_error(err, FV_ERR_IO,
                       "the network %s needs the folder %s, which is missing, and no " MANIFEST
                       " gives a URL for it%s",
                       name, out->text,
                       *report_text(entry, "cmd") ? "; its \"cmd\" is never run" : "");
    }
    manifest_suggest_zoo(kind, err);
    return err->status;
}
