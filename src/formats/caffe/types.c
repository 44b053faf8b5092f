/* The types of layers, and the parameters that belong to none. */
#include <ctype.h>
#include <string.h>

#include "base/arith.h"
#include "formats/caffe/layer.h"

bool fv_caffe_is_type(const char *given, const char *name)
{
    for (; *given; given++)
        if (*given != '_' && tolower((unsigned char)*given) != tolower((unsigned char)*name++))
            return false;
    return !*name;
}

static bool is_called(const fv_caffe_type *type, const char *name)
{
    return fv_caffe_is_type(name, type->name);
}

static bool owns_block(const fv_caffe_type *type, const char *key)
{
    return type->params && strcmp(type->params, key) == 0;
}

static const fv_caffe_type *find_type_by(bool (*matches)(const fv_caffe_type *, const char *),
                                         const char *word)
{
    static const fv_caffe_type *const tables[] = {
        fv_caffe_window_types,  fv_caffe_elementwise_types, fv_caffe_normalising_types,
        fv_caffe_shaping_types, fv_caffe_ssd_types,
    };
    for (size_t i = 0; i < FV_COUNT(tables); i++)
        for (const fv_caffe_type *type = tables[i]; type->name; type++)
            if (matches(type, word))
                return type;
    return NULL;
}

const fv_caffe_type *fv_caffe_find_type(const char *name)
{
    return find_type_by(is_called, name);
}

static bool is_for_training(const char *key)
{
    static const char *const parts[] = {
        "filler",         "engine",          "cudnn",      "algo",       "im2col",
        "moving_average", "save_",           "visualize",  "scale_bias", "stable_prod_grad",
        "random_seed",    "transform_param", "loss_param",
    };
    for (size_t i = 0; i < FV_COUNT(parts); i++)
        if (strstr(key, parts[i]))
            return true;
    return false;
}

/* The first key in `block`, at any depth, that may change a result but was not read; or NULL. */
static const char *unread_key(const fv_field *block)
{
    for (const fv_field *field = block ? block->first : NULL; field; field = field->next) {
        const char *key = field->was_read ? unread_key(field) : field->key;
        if (key && !is_for_training(key))
            return key;
    }
    return NULL;
}

/* A fork's block of parameters, which a layer of a standard type may have beside its own. */
static const char *foreign_block(fv_block text)
{
    for (const fv_field *field = text.field->first; field; field = field->next)
        if (!field->was_read && !field->value && strstr(field->key, "_param") &&
            !is_for_training(field->key) && !find_type_by(owns_block, field->key))
            return field->key;
    return NULL;
}

const char *fv_caffe_ignored_key(const fv_caffe_layer *layer, fv_block text)
{
    const char *key = unread_key(layer->params.field);
    return key ? key : foreign_block(text);
}
