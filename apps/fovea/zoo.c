#include "zoo.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "catalogue.h"
#include "command.h"
#include "common/files.h"
#include "common/report.h"
#include "fovea/report.h"

#define MAKE_PATH(out, err, ...)                             \
    (snprintf((out)->text, PATH_MAX, __VA_ARGS__) < PATH_MAX \
         ? FV_OK                                             \
         : FAIL(err, FV_ERR_IO, "the path is too long: %s", (out)->text))

/* Where an entry lies in the cache. */
typedef struct place {
    zoo_path folder, lock, description, files[MAX_ZOO_FILES];
} place;

/* Every hash has a part in the name, so a changed entry never meets its old files. */
static fv_status find_folder(const zoo_entry *entry, zoo_path *out, fv_error *err)
{
    unsigned long long revision = 0;
    for (size_t i = 0; i < entry->file_count; i++)
        for (const char *digit = entry->files[i].remote.sha256; *digit; digit++)
            revision = revision * 31 + (unsigned)tolower(*digit);

    char *text;
    json_t *cache;
    TRY(fv_cache_inspect(&text, err));
    TRY(report_parse(text, &cache, err));
    const fv_status status =
        MAKE_PATH(out, err, "%s/zoo/%s-%016llx", report_text(cache, "path"), entry->name, revision);
    json_decref(cache);
    return status;
}

static fv_status find_place(const zoo_entry *entry, place *out, fv_error *err)
{
    TRY(find_folder(entry, &out->folder, err));
    const char *folder = out->folder.text, *model = entry->files[0].name;
    const char *dot = strrchr(model, '.');
    const int stem = (int)(dot ? (size_t)(dot - model) : strlen(model));
    TRY(MAKE_PATH(&out->description, err, "%s/%.*s.fovea.json", folder, stem, model));
    TRY(MAKE_PATH(&out->lock, err, "%s/.lock", folder));
    for (size_t i = 0; i < entry->file_count; i++)
        TRY(MAKE_PATH(&out->files[i], err, "%s/%s", folder, entry->files[i].name));
    return FV_OK;
}

/* Hashes were checked on arrival, and reading every byte again would slow each start. */
static bool has_files(const zoo_entry *entry, const place *at)
{
    for (size_t i = 0; i < entry->file_count; i++) {
        struct stat info;
        if (stat(at->files[i].text, &info) != 0 || info.st_size != entry->files[i].remote.bytes)
            return false;
    }
    return true;
}

static bool has_description(const zoo_entry *entry, const place *at)
{
    json_t *saved = json_load_file(at->description.text, 0, NULL);
    const bool is_current = json_equal(saved, entry->description);
    json_decref(saved);
    return is_current;
}

static fv_status save_description(const zoo_entry *entry, const place *at, fv_error *err)
{
    char *text = json_dumps(entry->description, JSON_INDENT(2));
    const fv_status status = text ? save_text(at->description.text, text, err) : OUT_OF_MEMORY(err);
    free(text);
    return status;
}

static double megabytes(const zoo_entry *entry)
{
    double total = 0;
    for (size_t i = 0; i < entry->file_count; i++)
        total += (double)entry->files[i].remote.bytes / 1e6;
    return total;
}

static fv_status fill(const zoo_entry *entry, const place *at, fv_error *err)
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
static fv_status pull(const zoo_entry *entry, const place *at, fv_error *err)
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

static fv_status locate(const catalogue *zoo, const char *name, zoo_path *out, fv_error *err)
{
    const zoo_entry *entry = catalogue_find(zoo, name);
    if (!entry)
        return FAIL(err, FV_ERR_IO, "'%s' is neither a file nor a name in 'fovea zoo list'", name);
    place at;
    TRY(find_place(entry, &at, err));
    if (!has_files(entry, &at) || !has_description(entry, &at))
        TRY(pull(entry, &at, err));
    *out = at.files[0];
    return FV_OK;
}

fv_status zoo_locate(const char *name, zoo_path *out, fv_error *err)
{
    catalogue zoo;
    fv_status status = catalogue_open(&zoo, err);
    if (status == FV_OK)
        status = locate(&zoo, name, out, err);
    catalogue_close(&zoo);
    return status;
}

static bool as_json;

static const flag_group zoo_flags = {
    "Report",
    (const flag[]){
        {"--json", NULL, flag_switch, &as_json, "print a line of JSON for each model"},
        {0},
    },
};

static void print_json(const zoo_entry *entry, const place *at)
{
    json_object_set_new(entry->json, "path", json_string(at->files[0].text));
    json_object_set_new(entry->json, "cached", json_boolean(has_files(entry, at)));
    report_print(entry->json);
}

static void print_row(const zoo_entry *entry, const place *at)
{
    printf("%-17s %-8s %6.1f MB  %s%s%s\n", entry->name, report_text(entry->description, "task"),
           megabytes(entry), entry->licence, entry->is_default ? ", default" : "",
           has_files(entry, at) ? ", cached" : "");
    const char *const notes[][2] = {
        {"", entry->summary}, {"From: ", entry->publisher}, {"Tried: ", entry->tried}};
    for (size_t i = 0; i < COUNT_OF(notes); i++)
        if (*notes[i][1])
            printf("    %s%s\n", notes[i][0], notes[i][1]);
}

static fv_status visit(const zoo_entry *entry, bool pulls, fv_error *err)
{
    place at;
    TRY(find_place(entry, &at, err));
    if (pulls)
        TRY(pull(entry, &at, err));
    if (as_json)
        print_json(entry, &at);
    else if (pulls)
        puts(at.files[0].text);
    else
        print_row(entry, &at);
    return FV_OK;
}

static fv_status visit_all(const catalogue *zoo, bool pulls, text_list names, fv_error *err)
{
    for (size_t i = 0; i < names.count; i++)
        if (!catalogue_find(zoo, names.items[i]))
            return FAIL(err, FV_ERR_IO, "'%s' is not a name in 'fovea zoo list'", names.items[i]);
    for (size_t i = 0; i < names.count; i++)
        TRY(visit(catalogue_find(zoo, names.items[i]), pulls, err));
    for (size_t i = 0; i < zoo->count && !names.count; i++)
        if (!pulls || zoo->entries[i].is_default)
            TRY(visit(&zoo->entries[i], pulls, err));
    return FV_OK;
}

static fv_status run_zoo(const text_list *operands, fv_error *err)
{
    const char *action = operands->count ? operands->items[0] : "list";
    const bool pulls = strcmp(action, "pull") == 0;
    if (!pulls && strcmp(action, "list") != 0)
        return FAIL(err, FV_ERR_ARGUMENT, "expected 'list' or 'pull', got '%s'", action);
    const text_list names =
        operands->count ? (text_list){operands->items + 1, operands->count - 1} : *operands;

    catalogue zoo;
    fv_status status = catalogue_open(&zoo, err);
    if (status == FV_OK)
        status = visit_all(&zoo, pulls, names, err);
    catalogue_close(&zoo);
    return status;
}

const command zoo_command = {
    .name = "zoo",
    .summary = "List or download the trained models whose names work as MODEL",
    .usage = "list|pull [NAME...] [--json]",
    .example = "fovea zoo pull resnet-50",
    .max_operands = SIZE_MAX,
    .groups = {&zoo_flags},
    .run = run_zoo,
};
