/*
 * Places storages and workspaces in one arena: stretch by stretch and the largest first, each at
 * the lowest offset where it meets nothing that is in use at the same time.
 */
#include <limits.h>
#include <stdlib.h>

#include "base/arith.h"
#include "base/limits.h"
#include "engine/plan/planner.h"

/* The last use of a block that outlasts the run. */
#define NEVER_DONE INT_MAX

typedef struct access {
    int step;
    struct access *earlier;
} access;

typedef struct block {
    size_t size, offset;
    int first_use, last_use;
    int stretch;           /* of its first use */
    access *uses, *writes; /* within that stretch */
    struct block *above;   /* the placed blocks, by offset */
    int output_count, buffer;
} block;

/* Whether every use of `a` is over before anything writes to `b`. */
static bool dies_before(const fv_planner *planner, const block *a, const block *b)
{
    if (a->last_use >= b->first_use || a->stretch != b->stretch)
        return false;
    if (!planner->device->runs_branches)
        return true;
    for (const access *use = a->uses; use; use = use->earlier)
        for (const access *write = b->writes; write; write = write->earlier)
            if (!fv_step_precedes(planner, use->step, write->step))
                return false;
    return true;
}

static void place(const fv_planner *planner, block **lowest, block *next)
{
    for (const block *b = *lowest; b && b->offset < next->offset + next->size; b = b->above)
        if (b->offset + b->size > next->offset && !dies_before(planner, b, next) &&
            !dies_before(planner, next, b))
            next->offset = b->offset + b->size;

    while (*lowest && (*lowest)->offset < next->offset)
        lowest = &(*lowest)->above;
    next->above = *lowest;
    *lowest = next;
}

/*
 * Keeps the list of placed blocks short. Those that are done with go, and those that live on stand
 * in the way for the whole stretch, so neighbours that end in the same one can count as one block.
 */
static void enter_stretch(const fv_planner *planner, block **link, int stretch)
{
    for (block *below = NULL, *b; (b = *link);) {
        const int end = fv_stretch_of(planner, b->last_use);
        const bool joins = below && below->offset + below->size == b->offset &&
                           fv_stretch_of(planner, below->last_use) == end;
        if (joins)
            below->size += b->size;
        if (joins || end < stretch) {
            *link = b->above;
        } else {
            below = b;
            link = &b->above;
        }
    }
}

static bool add_access(fv_planner *planner, access **list, int step)
{
    access *made = FV_ARENA_NEW(&planner->scratch, access, 1);
    if (made) {
        *made = (access){step, *list};
        *list = made;
    }
    return made;
}

static bool note_use(fv_planner *planner, block *b, size_t end, int step, bool writes)
{
    b->size = (size_t)fv_max((int64_t)b->size, fv_round_up((int64_t)end, FV_BUFFER_ALIGNMENT));
    if (!b->uses) {
        b->first_use = step;
        b->stretch = fv_stretch_of(planner, step);
    }
    b->last_use = step;
    return fv_stretch_of(planner, step) > b->stretch ||
           (add_access(planner, &b->uses, step) &&
            (!writes || add_access(planner, &b->writes, step)));
}

static bool find_lifetimes(fv_planner *planner, block *storages, block *workspaces)
{
    const fv_plan *plan = planner->plan;
    for (int i = 0; i < plan->step_count; i++) {
        if (!note_use(planner, &workspaces[i], plan->steps[i]->workspace_size, i, true))
            return false;
        FV_EACH_OPERAND(operand, plan->steps[i]) {
            const int storage = operand.value->view.buffer;
            if (!fv_is_input_storage(planner->graph, storage) &&
                !note_use(planner, &storages[storage], fv_extent_of(operand.value).end, i,
                          operand.is_written))
                return false;
        }
    }
    for (const fv_value *value = planner->graph->newest_value; value; value = value->older)
        if (fv_is_exit(value))
            storages[value->view.buffer].last_use = NEVER_DONE;
    for (int i = 0; i < plan->watched_count; i++)
        storages[plan->watched[i]->view.buffer].last_use = NEVER_DONE;
    return true;
}

static int by_stretch_and_size(const void *left, const void *right)
{
    const block *a = *(block *const *)left, *b = *(block *const *)right;
    if (a->stretch != b->stretch)
        return a->stretch - b->stretch;
    if (a->size != b->size)
        return a->size > b->size ? -1 : 1;
    return a < b ? -1 : 1;
}

static bool number_buffers(fv_planner *planner, block *storages)
{
    fv_plan *plan = planner->plan;
    const fv_graph *graph = planner->graph;
    plan->buffer_count = FV_FIRST_INPUT_BUFFER + graph->input_count;
    plan->buffer_offsets =
        FV_ARENA_NEW(&plan->memory, size_t, (size_t)(plan->buffer_count + graph->output_count));
    if (!plan->buffer_offsets)
        return false;
    for (int i = 0; i < graph->output_count; i++)
        storages[graph->outputs[i].value->view.buffer].output_count++;
    for (int i = 0; i < graph->output_count && planner->device->is_host; i++) {
        const fv_value *value = graph->outputs[i].value;
        block *b = &storages[value->view.buffer];
        if (b->size > 0 && b->output_count == 1 && value->view.offset == 0 &&
            b->size < fv_extent_of(value).end + FV_BUFFER_ALIGNMENT)
            plan->buffer_offsets[b->buffer = plan->buffer_count++] = b->offset;
    }
    return true;
}

static void move_into_arena(fv_planner *planner, const block *storages, const block *workspaces)
{
    for (int i = 0; i < planner->plan->step_count; i++)
        planner->plan->steps[i]->workspace_offset = workspaces[i].offset;
    for (fv_value *value = planner->graph->newest_value; value; value = value->older) {
        fv_view *view = &value->view;
        if (view->buffer == 0 || fv_is_input_storage(planner->graph, view->buffer))
            continue;
        const block *storage = &storages[view->buffer];
        view->buffer = storage->buffer;
        if (view->buffer == 0)
            view->offset += (int64_t)(storage->offset / fv_dtype_size(view->dtype));
    }
}

fv_status fv_place_memory(fv_planner *planner, fv_error *err)
{
    fv_plan *plan = planner->plan;
    const size_t count = (size_t)planner->storage_count + (size_t)plan->step_count;
    block *blocks = FV_ARENA_NEW(&planner->scratch, block, count);
    block **queue = FV_ARENA_NEW(&planner->scratch, block *, count);
    if (!blocks || !queue || !find_lifetimes(planner, blocks, blocks + planner->storage_count))
        return fv_out_of_memory(err);

    size_t queued = 0;
    for (size_t i = 0; i < count; i++)
        if (blocks[i].size > 0)
            queue[queued++] = &blocks[i];
    qsort(queue, queued, sizeof(block *), by_stretch_and_size);
    block *lowest = NULL;
    for (size_t i = 0; i < queued; i++) {
        if (i > 0 && queue[i]->stretch != queue[i - 1]->stretch)
            enter_stretch(planner, &lowest, queue[i]->stretch);
        place(planner, &lowest, queue[i]);
        if (queue[i]->offset + queue[i]->size > plan->arena_bytes)
            plan->arena_bytes = queue[i]->offset + queue[i]->size;
    }
    FV_TRY(fv_limit_check(&fv_limit_arena_bytes, (int64_t)plan->arena_bytes, err,
                          "the memory of a run's tensors, %zu bytes,", plan->arena_bytes));
    if (!number_buffers(planner, blocks))
        return fv_out_of_memory(err);
    move_into_arena(planner, blocks, blocks + planner->storage_count);
    return FV_OK;
}
