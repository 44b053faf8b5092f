/* A description as a JSON file, and as the flags that would state it. */
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "engine/json.h"
#include "tasks/decoder.h"
#include "tasks/keys.h"
#include "tasks/text.h"

/* The key of an object that holds what was only guessed. */
#define GUESSES "guesses"

/* Jansson keeps no positions, so this looks for the key in quotes before a colon. */
static int line_of_key(const char *text, const char *key)
{
    const size_t length = strlen(key);
    int line = 1;
    for (const char *at = text; *at; at++) {
        line += *at == '\n';
        if (*at == '"' && strncmp(at + 1, key, length) == 0 && at[1 + length] == '"' &&
            at[2 + length + strspn(at + 2 + length, " \t\r\n")] == ':')
            return line;
    }
    return 1;
}

/* On failure `*key` is the one to blame. */
static fv_status put_members(fv_description *self, json_t *root, const char *folder,
                             const char **key, fv_error *err)
{
    json_t *guesses = json_object_get(root, GUESSES), *value = NULL;
    json_object_foreach(root, *key, value) {
        if (strcmp(*key, "$schema") != 0 && !(value == guesses && json_is_object(value)))
            FV_TRY(fv_description_put(self, *key, json_incref(value), folder, err));
        if (self->decoder && !fv_decoder_find(self->decoder))
            return fv_decoder_refuse_name(self->decoder, FV_TASK_AUTO, err);
    }
    json_object_foreach(guesses, *key, value)
        FV_TRY(fv_description_recall(self, *key, json_incref(value), err));
    return FV_OK;
}

static fv_status put_file(fv_description *self, json_t *root, const char *folder, const char **key,
                          fv_error *err)
{
    /* A newer version may have keys that we lack, so it comes first. */
    const double version = json_number_value(json_object_get(root, *key = "version"));
    if (version > FV_DESCRIPTION_VERSION)
        return fv_fail(err, FV_ERR_VERSION, "this is version %.0f; Fovea %s reads up to version %d",
                       version, fv_version(), FV_DESCRIPTION_VERSION);
    if (!json_is_object(root))
        return fv_fail(err, FV_ERR_FORMAT, "a description is a JSON object");
    return put_members(self, root, folder, key, err);
}

fv_status fv_description_parse(fv_description *self, const char *text, const char *origin,
                               const char *folder, fv_error *err)
{
    json_t *root = NULL;
    FV_TRY(fv_json_parse(text, JSON_REJECT_DUPLICATES, origin, &root, err));

    const char *key = NULL;
    fv_status status = put_file(self, root, folder, &key, err);
    if (status != FV_OK)
        fv_error_prefix(err, "%s:%d", origin, line_of_key(text, key));
    json_decref(root);
    if (status == FV_ERR_ARGUMENT) {
        status = FV_ERR_FORMAT;
        if (err)
            err->status = status;
    }
    return status;
}

char *fv_description_dump(const fv_description *self)
{
    json_t *root = json_object();
    fv_json_merge(&root, json_incref(self->stated));
    if (self->background_is_file)
        json_object_del(root, "background");
    if (json_object_size(self->guessed))
        fv_json_merge(&root, json_pack("{sO}", GUESSES, self->guessed));
    char *text = fv_json_dump(root, JSON_INDENT(2) | JSON_PRESERVE_ORDER | JSON_REAL_PRECISION(15));
    json_decref(root);
    return text;
}

/* As it would be typed. Jansson writes the numbers, since printf() follows the locale. */
static void print_value(FILE *stream, const fv_key *key, const json_t *value)
{
    if (json_is_string(value))
        fputs(json_string_value(value), stream);
    else if (json_is_number(value))
        json_dumpf(value, stream, JSON_ENCODE_ANY | JSON_REAL_PRECISION(6));
    for (size_t i = 0; i < json_array_size(value); i++) {
        if (i)
            fputc(key->type == FV_KEY_WHOLES ? 'x' : ',', stream);
        json_dumpf(json_array_get(value, i), stream, JSON_ENCODE_ANY | JSON_REAL_PRECISION(6));
    }
}

static void log_flags(const char *lead, const json_t *layer)
{
    char line[1024] = "";
    FILE *stream = fmemopen(line, sizeof line - 1, "w");
    if (!stream)
        return;
    for (const fv_key *key = fv_keys; key->name; key++) {
        const json_t *value = json_object_get(layer, key->name);
        if (!value || !key->is_shown)
            continue;
        fputs(" --", stream);
        for (const char *c = key->name; *c; c++)
            fputc(*c == '_' ? '-' : *c, stream);
        fputc(' ', stream);
        print_value(stream, key, value);
    }
    fclose(stream);
    if (*line)
        fv_log(FV_LOG_INFO, "%s%s", lead, line);
}

void fv_description_log(const fv_description *self)
{
    log_flags("described:", self->stated);
    log_flags("guessed (pass the flag to change it):", self->guessed);
}
