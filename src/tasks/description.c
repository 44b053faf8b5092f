#include "tasks/description.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tasks/keys.h"
#include "tasks/labels.h"
#include "tasks/text.h"

fv_status fv_description_init(fv_description *self, fv_error *err)
{
    *self = (fv_description){
        .stated = json_pack("{si}", "version", FV_DESCRIPTION_VERSION),
        .guessed = json_object(),
        .earlier_guesses = json_object(),
    };
    return self->stated && self->guessed && self->earlier_guesses ? FV_OK : fv_out_of_memory(err);
}

void fv_description_free(fv_description *self)
{
    json_decref(self->stated);
    json_decref(self->guessed);
    json_decref(self->earlier_guesses);
    free(self->labels_file);
}

bool fv_description_has(const fv_description *self, const char *key)
{
    return json_object_get(self->stated, key) || json_object_get(self->guessed, key);
}

int fv_label_count(const fv_description *self)
{
    int count = 0;
    for (size_t i = 0; i < json_array_size(self->labels); i++)
        count += json_string_length(json_array_get(self->labels, i)) > 0;
    return count;
}

static bool is_json_list(const char *text)
{
    json_t *list = json_loads(text, 0, NULL);
    const bool is_list = json_is_array(list);
    json_decref(list);
    return is_list;
}

static bool names_file(const fv_key *key, const json_t *value)
{
    if (!json_string_length(value))
        return false;
    if (key->offset != offsetof(fv_description, background))
        return (key->type == FV_KEY_NAMES || key->type == FV_KEY_COLOURS) &&
               !is_json_list(json_string_value(value));
    json_t *colour = fv_parse_colour(json_string_value(value));
    const bool is_colour = fv_is_colour(colour);
    json_decref(colour);
    return !is_colour;
}

/* Lists are read at once, so that a saved description needs no other file. */
static fv_status read_file(const fv_key *key, const char *path, json_t **out, fv_error *err)
{
    if (key->type == FV_KEY_NAMES)
        return fv_labels_read(path, out, err);
    if (key->type == FV_KEY_COLOURS)
        return fv_colours_read(path, out, err);
    *out = json_string_nocheck(path);
    return FV_OK;
}

/* The standard form of `value`. If it names a file, the caller also gets and frees its `*path`. */
static fv_status read_value(const fv_key *key, json_t *value, const char *folder, char **path,
                            json_t **out, fv_error *err)
{
    if (!value)
        return fv_out_of_memory(err);
    errno = 0;
    if (!names_file(key, value))
        return fv_key_read(key, value, out, err);
    if (fv_was_out_of_memory())
        return fv_out_of_memory(err);

    const char *name = json_string_value(value);
    if (!folder)
        return fv_fail(err, FV_ERR_ARGUMENT, "%s cannot name a file here, got '%s'", key->name,
                       name);
    if (asprintf(path, "%s%s", name[0] == '/' ? "" : folder, name) < 0) {
        *path = NULL;
        return fv_out_of_memory(err);
    }
    return read_file(key, *path, out, err);
}

/* `layer` is one of the description's three objects. */
static fv_status put(fv_description *self, json_t *layer, const char *name, json_t *value,
                     const char *folder, fv_error *err)
{
    const fv_key *key = NULL;
    char *path = NULL;
    json_t *standard = NULL;
    fv_status status = fv_key_find(name, &key, err);
    if (status == FV_OK)
        status = read_value(key, value, folder, &path, &standard, err);
    json_decref(value);
    if (status == FV_OK && json_object_set_new(layer, key->name, standard))
        status = fv_out_of_memory(err);

    if (status == FV_OK && layer != self->earlier_guesses) {
        fv_key_store(key, standard, self);
        if (key->offset == offsetof(fv_description, background))
            self->background_is_file = path != NULL;
        if (key->offset == offsetof(fv_description, labels)) {
            free(self->labels_file);
            self->labels_file = path;
            self->labels_were_found = layer == self->guessed;
            return FV_OK;
        }
    }
    free(path);
    return status;
}

fv_status fv_description_put(fv_description *self, const char *key, json_t *value,
                             const char *folder, fv_error *err)
{
    return put(self, self->stated, key, value, folder, err);
}

fv_status fv_description_recall(fv_description *self, const char *key, json_t *value, fv_error *err)
{
    return put(self, self->earlier_guesses, key, value, NULL, err);
}

fv_status fv_description_set(fv_description *self, const char *key, const char *text, fv_error *err)
{
    if (!key || !text)
        return fv_fail(err, FV_ERR_ARGUMENT, "a setting's key or value is NULL");
    /* A file's name need not be UTF-8. */
    return put(self, self->stated, key, json_string_nocheck(text), "", err);
}

fv_status fv_description_adjust(fv_description *self, const char *name, const char *text,
                                fv_error *err)
{
    const fv_key *key = NULL;
    FV_TRY(fv_key_find(name, &key, err));
    if (!key->is_adjustable)
        return fv_fail(err, FV_ERR_ARGUMENT, "%s is fixed when a task is created", key->name);

    json_t *given = json_string_nocheck(text), *value = NULL;
    const fv_status status = given ? fv_key_read(key, given, &value, err) : fv_out_of_memory(err);
    if (status == FV_OK)
        fv_key_store(key, value, self);
    json_decref(given);
    json_decref(value);
    return status;
}

fv_status fv_description_guess(fv_description *self, const fv_setting *guesses, fv_error *err)
{
    for (; guesses && guesses->key; guesses++)
        if (!fv_description_has(self, guesses->key))
            FV_TRY(put(self, self->guessed, guesses->key, json_string(guesses->value), NULL, err));
    return FV_OK;
}

fv_status fv_description_repeat_guesses(fv_description *self, fv_error *err)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(self->earlier_guesses, key, value)
        if (!fv_description_has(self, key))
            FV_TRY(put(self, self->guessed, key, json_incref(value), NULL, err));
    return FV_OK;
}
