/* Preparing steps, and the device data that they share. */
#include "backend/weights.h"

#include <assert.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

typedef struct fv_weights_entry {
    const void *source; /* a node, or a constant kept as it is */
    const char *format;
    void *address;
    size_t size;
    int claim_count;
    bool is_listed; /* among the weights' `loose` ones */
    struct fv_weights_entry *next_loose;
    char text[];
} entry;

typedef struct fv_weights_claim {
    entry *entry;
    struct fv_weights_claim *next;
} claim;

static int by_source_and_format(const void *left, const void *right)
{
    const entry *a = left, *b = right;
    if (a->source != b->source)
        return (uintptr_t)a->source < (uintptr_t)b->source ? -1 : 1;
    return strcmp(a->format, b->format);
}

static entry *find(const fv_weights *weights, const void *source, const char *format)
{
    entry *const *found = tfind(&(entry){source, format}, &weights->tree, by_source_and_format);
    return found ? *found : NULL;
}

static void list_as_loose(fv_weights *weights, entry *loose)
{
    if (loose->is_listed)
        return;
    loose->is_listed = true;
    loose->next_loose = weights->loose;
    weights->loose = loose;
}

/* Room that no one can find before publish(), and that the next trim frees unless it is claimed. */
static fv_status add(fv_weights *weights, const char *format, size_t size, entry **out,
                     fv_error *err)
{
    entry *made = calloc(1, sizeof *made + strlen(format) + 1);
    if (!made)
        return fv_out_of_memory(err);
    const fv_status status =
        weights->device->ops->allocate(weights->device, size, &made->address, err);
    if (status != FV_OK) {
        free(made);
        return status;
    }
    made->size = size;
    made->format = memcpy(made->text, format, strlen(format) + 1);
    list_as_loose(weights, made);
    weights->bytes += size;
    *out = made;
    return FV_OK;
}

static fv_status publish(fv_weights *weights, entry *filled, const void *source, fv_error *err)
{
    filled->source = source;
    if (tsearch(filled, &weights->tree, by_source_and_format))
        return FV_OK;
    filled->source = NULL;
    return fv_out_of_memory(err);
}

static fv_status add_claim(fv_step *step, entry *wanted, fv_error *err)
{
    claim *made = FV_ARENA_NEW(&step->arena, claim, 1);
    if (!made)
        return fv_out_of_memory(err);
    *made = (claim){wanted, step->claims};
    step->claims = made;
    wanted->claim_count++;
    return FV_OK;
}

static fv_status fill(fv_device *device, const entry *target, const fv_node *node, fv_pack_fn *pack,
                      const void *how, fv_error *err)
{
    if (device->is_host) {
        pack(node, how, memset(target->address, 0, target->size));
        return FV_OK;
    }
    void *packed = calloc(1, target->size + 1);
    if (!packed)
        return fv_out_of_memory(err);
    pack(node, how, packed);
    const fv_status status =
        device->ops->upload(device, target->address, packed, target->size, err);
    free(packed);
    return status;
}

fv_status fv_step_pack(fv_step *step, const fv_node *node, const char *format, size_t size,
                       fv_pack_fn *pack, const void *how, const void **out, fv_error *err)
{
    entry *packed = find(step->weights, node, format);
    if (!packed) {
        FV_TRY(add(step->weights, format, size, &packed, err));
        FV_TRY(fill(step->device, packed, node, pack, how, err));
        FV_TRY(publish(step->weights, packed, node, err));
    }
    assert(packed->size == size);
    *out = packed->address;
    return add_claim(step, packed, err);
}

fv_status fv_step_upload(fv_step *step, const fv_value *constant, fv_error *err)
{
    if (!constant || !fv_value_is_constant(constant) || step->device->is_host)
        return FV_OK;
    entry *kept = find(step->weights, constant, "");
    if (!kept) {
        const size_t size = fv_shape_bytes(&constant->shape, constant->dtype);
        FV_TRY(add(step->weights, "", size, &kept, err));
        FV_TRY(step->device->ops->upload(step->device, kept->address, constant->data, size, err));
        FV_TRY(publish(step->weights, kept, constant, err));
    }
    return add_claim(step, kept, err);
}

static fv_status prepare(fv_step *step, fv_error *err)
{
    if (!step->tactic->packs_constants) {
        for (int n = 0; n < step->node_count; n++) {
            const fv_node *node = step->nodes[n];
            for (int i = 0; i < node->input_count; i++)
                FV_TRY(fv_step_upload(step, node->inputs[i], err));
        }
    }
    return step->tactic->prepare ? step->tactic->prepare(step, err) : FV_OK;
}

fv_status fv_step_prepare(fv_step *step, fv_weights *weights, fv_error *err)
{
    step->weights = weights;
    const fv_status status = prepare(step, err);
    if (status != FV_OK)
        fv_step_release(step);
    return status;
}

void fv_step_release(fv_step *step)
{
    for (const claim *held = step->claims; held; held = held->next)
        if (--held->entry->claim_count == 0)
            list_as_loose(step->weights, held->entry);
    fv_arena_free(&step->arena);
    step->claims = NULL;
    step->state = NULL;
    step->workspace_size = 0;
}

void *fv_step_address(const fv_step *step, void *const *buffers, const fv_value *value)
{
    if (!value)
        return NULL;
    const fv_view *view = &value->view;
    if (!fv_value_is_constant(value))
        return (char *)buffers[view->buffer] + view->offset * (int64_t)fv_dtype_size(view->dtype);
    for (const claim *held = step->claims; held; held = held->next)
        if (held->entry->source == value)
            return held->entry->address;
    assert(step->device->is_host);
    return value->data;
}

void fv_weights_trim(fv_weights *weights)
{
    while (weights->loose) {
        entry *known = weights->loose;
        weights->loose = known->next_loose;
        known->is_listed = false;
        if (known->claim_count > 0)
            continue;
        tdelete(known, &weights->tree, by_source_and_format);
        weights->bytes -= known->size;
        weights->device->ops->free(weights->device, known->address);
        free(known);
    }
}
