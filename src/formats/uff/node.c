/* Reading a node's fields. */
#include "formats/uff/node.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "formats/format.h"
#include "graph/size.h"

fv_value *fv_uff_refuse(fv_uff_node *node, const char *what)
{
    char text[120];
    snprintf(text, sizeof text, "%s with %s", node->proto->operation, what);
    node->fields_read = UINT64_MAX;
    return fv_node_result(fv_refuse(node->graph, text, node->inputs, node->input_count, 1));
}

int fv_uff_by_key(const void *a, const void *b)
{
    return strcmp((*(Uff__Entry *const *)a)->key, (*(Uff__Entry *const *)b)->key);
}

static const Uff__Data *dereference(const fv_uff_node *node, char *reference)
{
    const Uff__Entry *wanted = &(Uff__Entry){.key = reference};
    Uff__Entry *const *found =
        node->file->n_referenced
            ? bsearch(&wanted, node->file->referenced, node->file->n_referenced,
                      sizeof(Uff__Entry *), fv_uff_by_key)
            : NULL;
    return found ? (*found)->value : FV_UFF_FAIL(node, "the file lacks the data \"%s\"", reference);
}

const Uff__Data *fv_uff_field(fv_uff_node *node, const char *key)
{
    const size_t length = strlen(key);
    for (size_t i = 0; i < node->proto->n_fields; i++) {
        const Uff__Entry *field = node->proto->fields[i];
        if (strncmp(field->key, key, length) != 0 ||
            (field->key[length] && strncmp(field->key + length, "_u_", 3) != 0))
            continue;
        node->fields_read |= i < 64 ? (uint64_t)1 << i : 0;
        const Uff__Data *data = field->value;
        return data && data->reference ? dereference(node, data->reference) : data;
    }
    return NULL;
}

static bool is_small(int64_t number)
{
    return number >= INT32_MIN && number <= INT32_MAX;
}

int64_t fv_uff_int(fv_uff_node *node, const char *key, int64_t otherwise)
{
    const Uff__Data *data = fv_uff_field(node, key);
    if (data && data->has_truth)
        return data->truth;
    if (data && data->has_integer && is_small(data->integer))
        return data->integer;
    if (data)
        FV_UFF_FAIL(node, "%s must be a whole number within 32 bits", key);
    return otherwise;
}

float fv_uff_real(fv_uff_node *node, const char *key, float otherwise)
{
    const Uff__Data *data = fv_uff_field(node, key);
    if (data && (data->has_real || data->has_integer))
        return data->has_real ? (float)data->real : (float)data->integer;
    if (data)
        FV_UFF_FAIL(node, "%s must be a number", key);
    return otherwise;
}

const char *fv_uff_text(fv_uff_node *node, const char *key, const char *otherwise)
{
    const Uff__Data *data = fv_uff_field(node, key);
    if (data && !data->text)
        FV_UFF_FAIL(node, "%s must be text", key);
    return data && data->text ? data->text : otherwise;
}

fv_ints fv_uff_ints(fv_uff_node *node, const char *key)
{
    const Uff__Data *data = fv_uff_field(node, key);
    fv_ints list = {0};
    bool is_sound = !data || (data->integers && data->integers->n_at <= FV_COUNT(list.at));
    for (size_t i = 0; data && is_sound && i < data->integers->n_at; i++)
        is_sound = is_small(list.at[list.count++] = data->integers->at[i]);
    if (!is_sound)
        FV_UFF_FAIL(node, "%s must be a short list of whole numbers within 32 bits", key);
    return is_sound ? list : (fv_ints){0};
}

const Uff__Reals *fv_uff_reals(fv_uff_node *node, const char *key)
{
    static const Uff__Reals none = UFF__REALS__INIT;
    const Uff__Data *data = fv_uff_field(node, key);
    if (data && !data->reals)
        FV_UFF_FAIL(node, "%s must be a list of real numbers", key);
    return data && data->reals ? data->reals : &none;
}

fv_shape fv_uff_shape(fv_uff_node *node)
{
    const fv_ints dims = fv_uff_ints(node, "shape");
    fv_shape shape = {(int)fv_min(dims.count, FV_MAX_RANK)};
    if (node->graph->error.status == FV_OK)
        fv_rank_check(dims.count, node->proto->id, &node->graph->error);
    memcpy(shape.dims, dims.at, sizeof shape.dims);
    return shape;
}

fv_dtype fv_uff_dtype(fv_uff_node *node)
{
    static const struct {
        int32_t code;
        fv_dtype dtype;
    } types[] = {
        {0x10008, FV_I8},  {0x10010, FV_I16}, {0x10020, FV_I32},
        {0x10040, FV_I64}, {0x20010, FV_F16}, {0x20020, FV_F32},
    };
    const Uff__Data *data = fv_uff_field(node, "dtype");
    for (size_t i = 0; data && i < FV_COUNT(types); i++)
        if (types[i].code == data->dtype)
            return types[i].dtype;
    if (data)
        FV_UFF_FAIL(node, "its dtype 0x%x is unknown", (unsigned)data->dtype);
    return FV_F32;
}

fv_ints fv_uff_to_canonical(fv_uff_node *node, int index, fv_ints otherwise)
{
    const Uff__Data *data = fv_uff_field(node, "inputs_orders");
    if (!data || !data->orders || (size_t)index >= data->orders->n_at)
        return otherwise;
    const Uff__Orders *orders = data->orders->at[index];
    const Uff__Integers *axes = orders->n_by_rank ? orders->by_rank[0]->axes : NULL;

    /* The list names the canonical axis at each position; INT32_MAX is "the other spatial ones". */
    fv_ints perm = {otherwise.count};
    uint32_t seen = 0;
    for (size_t at = 0; axes && axes->n_at == (size_t)perm.count && at < axes->n_at; at++) {
        const int64_t axis = axes->at[at] == INT32_MAX ? 3 : axes->at[at];
        if (axis >= 0 && axis < perm.count) {
            perm.at[axis] = (int64_t)at;
            seen |= 1U << axis;
        }
    }
    if (seen == (1U << perm.count) - 1)
        return perm;
    FV_UFF_FAIL(node, "the order of input %d does not name %d axes", index, perm.count);
    return otherwise;
}
