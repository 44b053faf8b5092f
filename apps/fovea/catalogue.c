#include "catalogue.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"

enum {
    CATALOGUE_VERSION = 1,
    SHA256_DIGITS = 64
};

__asm__(".pushsection .rodata\n"
        "built_in_zoo: .incbin \"" ZOO_PATH "\"\n"
        ".byte 0\n"
        ".popsection");
extern const char built_in_zoo[] __attribute__((visibility("hidden")));

static bool consists_of(const char *text, const char *characters)
{
    return *text && !text[strspn(text, characters)];
}

bool is_zoo_name(const char *text)
{
    return consists_of(text, NAME_CHARACTERS);
}

static fv_status refuse(const char *key, const char *wanted, const char *text, fv_error *err)
{
    return FAIL(err, FV_ERR_FORMAT, "%s needs %s, got '%s'", key, wanted, text);
}

static fv_status read_file(json_t *json, zoo_file *file, fv_error *err)
{
    remote_file *remote = &file->remote;
    json_error_t problem;
    if (json_unpack_ex(json, &problem, JSON_STRICT, "{ss ss ss sI}", "name", &file->name, "url",
                       &remote->url, "sha256", &remote->sha256, "bytes", &remote->bytes))
        return FAIL(err, FV_ERR_FORMAT, "in files: %s", problem.text);
    if (file->name[0] == '.' || !consists_of(file->name, NAME_CHARACTERS "."))
        return refuse("a file's name", "letters, digits, '-', '_' and inner dots", file->name, err);
    if (strncasecmp(remote->url, "https://", strlen("https://")) != 0)
        return refuse("url", "to start with https://", remote->url, err);
    if (strlen(remote->sha256) != SHA256_DIGITS ||
        !consists_of(remote->sha256, "0123456789abcdefABCDEF"))
        return refuse("sha256", "64 hexadecimal digits", remote->sha256, err);
    if (remote->bytes < 1)
        return FAIL(err, FV_ERR_FORMAT, "bytes needs 1 or more, got %lld", remote->bytes);
    return FV_OK;
}

static fv_status read_entry(json_t *json, zoo_entry *entry, fv_error *err)
{
    *entry = (zoo_entry){.json = json, .summary = "", .publisher = "", .tried = ""};
    json_t *files;
    json_error_t problem;
    if (json_unpack_ex(json, &problem, JSON_STRICT, "{ss ss so so s?s s?s s?s s?b}", "name",
                       &entry->name, "licence", &entry->licence, "files", &files, "description",
                       &entry->description, "summary", &entry->summary, "publisher",
                       &entry->publisher, "tried", &entry->tried, "default", &entry->is_default))
        return FAIL(err, FV_ERR_FORMAT, "%s", problem.text);
    if (!is_zoo_name(entry->name))
        return refuse("name", "letters, digits, '-' and '_'", entry->name, err);
    if (!json_is_object(entry->description))
        return FAIL(err, FV_ERR_FORMAT, "description needs an object");

    entry->file_count = json_array_size(files);
    if (entry->file_count < 1 || entry->file_count > MAX_ZOO_FILES)
        return FAIL(err, FV_ERR_FORMAT, "files needs a list of 1 to %d, got %zu", MAX_ZOO_FILES,
                    entry->file_count);
    for (size_t i = 0; i < entry->file_count; i++)
        TRY(read_file(json_array_get(files, i), &entry->files[i], err));
    return FV_OK;
}

static fv_status read_entries(catalogue *self, const char *origin, fv_error *err)
{
    const json_t *models = json_object_get(self->root, "models");
    if (json_integer_value(json_object_get(self->root, "version")) != CATALOGUE_VERSION ||
        !json_is_array(models))
        return FAIL(err, FV_ERR_FORMAT, "%s needs \"version\": %d and a list of \"models\"", origin,
                    CATALOGUE_VERSION);
    if (!(self->entries = calloc(json_array_size(models) + 1, sizeof *self->entries)))
        return OUT_OF_MEMORY(err);

    for (; self->count < json_array_size(models); self->count++) {
        zoo_entry *entry = &self->entries[self->count];
        fv_error cause;
        if (read_entry(json_array_get(models, self->count), entry, &cause) != FV_OK)
            return FAIL(err, cause.status, "%s: model %zu: %s", origin, self->count + 1,
                        cause.message);
        if (catalogue_find(self, entry->name))
            return FAIL(err, FV_ERR_FORMAT, "%s lists '%s' twice", origin, entry->name);
    }
    return FV_OK;
}

static fv_status parse(catalogue *self, const char *text, const char *origin, fv_error *err)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (strncmp(text, byte_order_mark, strlen(byte_order_mark)) == 0)
        text += strlen(byte_order_mark);
    json_error_t problem;
    if (!(self->root = json_loads(text, JSON_REJECT_DUPLICATES, &problem)))
        return FAIL(err, FV_ERR_FORMAT, "%s:%d: %s", origin, problem.line, problem.text);
    return read_entries(self, origin, err);
}

fv_status catalogue_open(catalogue *self, fv_error *err)
{
    *self = (catalogue){0};
    const char *path = getenv("FOVEA_ZOO");
    if (!path || !*path)
        return parse(self, built_in_zoo, "zoo.json", err);

    FILE *stream = fopen(path, "r");
    if (!stream)
        return FAIL(err, FV_ERR_IO, "cannot read %s, which FOVEA_ZOO names: %m", path);
    char *text = NULL;
    size_t capacity = 0;
    const bool has_text = getdelim(&text, &capacity, 0, stream) > 0;
    fclose(stream);
    const fv_status status = parse(self, has_text ? text : "", path, err);
    free(text);
    return status;
}

void catalogue_close(catalogue *self)
{
    free(self->entries);
    json_decref(self->root);
}

const zoo_entry *catalogue_find(const catalogue *self, const char *name)
{
    for (size_t i = 0; i < self->count; i++)
        if (strcasecmp(self->entries[i].name, name) == 0)
            return &self->entries[i];
    return NULL;
}
