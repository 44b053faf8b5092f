#include "engine/tune/records.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/limits.h"
#include "engine/json.h"
#include "engine/plan/plan.h"
#include "engine/tune/cache.h"

static uint64_t mix(uint64_t hash, int64_t number)
{
    return XXH64(&number, sizeof number, hash);
}

static uint64_t mix_text(uint64_t hash, const char *text)
{
    return XXH64(text, strlen(text), hash);
}

static uint64_t mix_value(uint64_t hash, const fv_value *value)
{
    if (!value)
        return mix(hash, -1);
    const fv_view *view = &value->view;
    hash = mix(mix(hash, view->dtype), fv_value_is_constant(value));
    hash = mix(hash, view->offset * (int64_t)fv_dtype_size(view->dtype) % FV_BUFFER_ALIGNMENT);
    for (int axis = 0; axis < value->shape.rank; axis++) {
        const int64_t size = value->shape.dims[axis];
        hash = mix(mix(hash, size), size > 1 ? view->strides[axis] : 0);
    }
    return hash;
}

/* Field by field, as the bytes between them are anyone's. */
static uint64_t mix_attrs(uint64_t hash, const fv_node *node)
{
    for (const fv_attr_def *field = node->op->fields; field && field->name; field++) {
        const void *at = (const char *)node->attrs + field->offset;
        if (field->kind == FV_ATTR_INT)
            hash = mix(hash, *(const int64_t *)at);
        else if (field->kind == FV_ATTR_ENUM)
            hash = mix(hash, *(const int *)at);
        for (int i = 0; field->kind == FV_ATTR_INTS && i < ((const fv_ints *)at)->count; i++)
            hash = mix(hash, ((const fv_ints *)at)->at[i]);
    }
    return hash;
}

static uint64_t mix_node(uint64_t hash, const fv_node *node)
{
    hash = mix_attrs(mix_text(hash, node->op->name), node);
    for (int i = 0; i < node->input_count; i++)
        hash = mix_value(hash, node->inputs[i]);
    for (int i = 0; i < node->output_count; i++)
        hash = mix_value(hash, node->outputs[i]);
    return hash;
}

uint64_t fv_problem_key(const fv_step *step, const fv_tactic_candidate *candidates, int count)
{
    uint64_t hash = step->arithmetic;
    for (int n = 0; n < step->node_count; n++)
        hash = mix_node(hash, step->nodes[n]);
    /* A new rival reopens the question. The sum ignores their order, which estimates decide. */
    uint64_t field = 0;
    for (int i = 0; i < count; i++)
        field += mix_text((uint64_t)candidates[i].variant, candidates[i].tactic->name);
    return mix(hash, (int64_t)field);
}

uint64_t fv_network_key(const fv_graph *graph)
{
    uint64_t hash = 0;
    FV_EACH_NODE(node, graph)
        if (fv_role_of(node) == FV_ROLE_STEP)
            hash = mix_node(hash, node);
    return hash;
}

uint64_t fv_key_within(uint64_t network, uint64_t problem)
{
    return mix(network, (int64_t)problem);
}

typedef struct key_string {
    char text[17];
} key_string;

static key_string spell(uint64_t key)
{
    key_string string;
    snprintf(string.text, sizeof string.text, "%016" PRIx64, key);
    return string;
}

/* Appends the candidate that a list's tactic, variant and seconds describe, if there is one. */
static bool unpack_finalist(json_t *list, const fv_tactic_candidate *candidates, int count,
                            fv_finalists *out)
{
    const char *name;
    int variant;
    double seconds;
    /* No step takes an hour, and sums of times must stay finite. */
    if (json_unpack(list, "[siF]", &name, &variant, &seconds) || seconds < 0 || seconds >= 3600)
        return false;
    for (int i = 0; i < count; i++) {
        if (candidates[i].variant == variant && strcmp(candidates[i].tactic->name, name) == 0) {
            out->at[out->count] = candidates[i];
            out->at[out->count++].cost = seconds;
            return true;
        }
    }
    return false;
}

/* A record is [tactic, variant, seconds, whether tuning was full, runner-up, runner-up...]. */
enum {
    IS_FULL = 3
};

static bool unpack(json_t *entry, fv_tuning tuning, const fv_tactic_candidate *candidates,
                   int count, fv_finalists *out)
{
    out->count = 0;
    if ((tuning == FV_TUNE_FULL && !json_is_true(json_array_get(entry, IS_FULL))) ||
        !unpack_finalist(entry, candidates, count, out))
        return false;
    for (size_t i = 1; i < FV_MAX_FINALISTS; i++)
        unpack_finalist(json_array_get(entry, IS_FULL + i), candidates, count, out);
    return true;
}

static json_t *pack_finalist(const fv_tactic_candidate *finalist)
{
    return json_pack("[sif]", finalist->tactic->name, finalist->variant, finalist->cost);
}

static json_t *pack(const fv_finalists *finalists, fv_tuning tuning)
{
    json_t *entry = pack_finalist(&finalists->at[0]);
    json_array_append_new(entry, json_boolean(tuning == FV_TUNE_FULL));
    for (int i = 1; i < finalists->count; i++)
        json_array_append_new(entry, pack_finalist(&finalists->at[i]));
    return entry;
}

/* Takes over `entry`. */
static void put(json_t **table, const char *key, json_t *entry)
{
    if (!*table)
        *table = json_object();
    json_object_set_new(*table, key, entry);
}

bool fv_records_find(fv_records *records, fv_tuning tuning, const fv_tactic_candidate *candidates,
                     int count, fv_finalists *out)
{
    const key_string name = spell(out->problem);
    if (unpack(json_object_get(records->used, name.text), tuning, candidates, count, out) ||
        unpack(json_object_get(records->pinned, name.text), tuning, candidates, count, out))
        return true;
    if (tuning == FV_TUNE_OFF)
        return false;
    if (!records->stored)
        records->stored = fv_cache_read(records->device->name);
    json_t *entry = json_object_get(records->stored, name.text);
    if (!unpack(entry, tuning, candidates, count, out))
        return false;
    put(&records->used, name.text, json_incref(entry));
    return true;
}

void fv_records_add(fv_records *records, const fv_finalists *finalists, fv_tuning tuning)
{
    put(&records->used, spell(finalists->problem).text, pack(finalists, tuning));
    records->has_news = true;
}

void fv_records_pin(fv_records *records, const fv_finalists *finalists)
{
    /* Shapes may never stop changing. */
    if (json_object_size(records->pinned) < FV_LIMIT_CACHE_RECORDS)
        put(&records->pinned, spell(finalists->problem).text, pack(finalists, FV_TUNE_OFF));
}

void fv_records_import(fv_records *records, const fv_choices *choices)
{
    for (size_t i = 0; i < choices->record_count; i++) {
        const fv_tuning_record *record = &choices->records[i];
        if (strcmp(record->device, records->device->name) == 0)
            put(&records->pinned, record->problem, json_loads(record->choice, 0, NULL));
    }
}

static int by_device_and_problem(const void *left, const void *right)
{
    const fv_tuning_record *a = left, *b = right;
    const int order = strcmp(a->device, b->device);
    return order != 0 ? order : strcmp(a->problem, b->problem);
}

/* Appends the entries of `table` that `overriding` lacks. */
static bool export_table(json_t *table, const json_t *overriding, const char *device,
                         fv_arena *arena, fv_choices *out)
{
    const char *key;
    json_t *entry;
    json_object_foreach(table, key, entry) {
        if (json_object_get(overriding, key))
            continue;
        char *text = fv_json_dump(entry, JSON_COMPACT);
        const fv_tuning_record record = {device, fv_arena_strdup(arena, key),
                                         text ? fv_arena_strdup(arena, text) : NULL};
        free(text);
        if (!record.problem || !record.choice)
            return false;
        out->records[out->record_count++] = record;
    }
    return true;
}

fv_status fv_records_export(const fv_records *records, const fv_choices *inherited, fv_arena *arena,
                            fv_choices *out, fv_error *err)
{
    const char *device = records->device->name;
    out->record_count = 0;
    out->records = FV_ARENA_NEW(arena, fv_tuning_record,
                                inherited->record_count + json_object_size(records->used) +
                                    json_object_size(records->pinned));
    if (!out->records || !export_table(records->used, NULL, device, arena, out) ||
        !export_table(records->pinned, records->used, device, arena, out))
        return fv_out_of_memory(err);
    for (size_t i = 0; i < inherited->record_count; i++)
        if (strcmp(inherited->records[i].device, device) != 0)
            out->records[out->record_count++] = inherited->records[i];
    qsort(out->records, out->record_count, sizeof *out->records, by_device_and_problem);
    return FV_OK;
}

void fv_records_save(fv_records *records)
{
    if (records->has_news && records->used)
        fv_cache_merge(records->device->name, records->used);
    records->has_news = false;
}

void fv_records_free(fv_records *records)
{
    json_decref(records->used);
    json_decref(records->pinned);
    json_decref(records->stored);
}
