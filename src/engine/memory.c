/*
 * Places storages and workspaces in one arena: the largest first, each at the lowest offset where
 * it meets nothing that is in use at the same time.
 */
#include <stdlib.h>

#include "base/arith.h"
#include "engine/planner.h"

typedef struct access {
    int step;
    struct access *earlier;
} access;

typedef struct block {
    size_t size, offset;
    access *uses, *writes;
    bool outlasts_run;
    struct block *above; /* the placed blocks, by offset */
} block;

/* Whether every use of `a` is over before anything writes to `b`. */
static bool dies_before(const fv_planner *planner, const block *a, const block *b)
{
    if (a->outlasts_run)
        return false;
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
    return add_access(planner, &b->uses, step) &&
           (!writes || add_access(planner, &b->writes, step));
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
        storages[value->view.buffer].outlasts_run |= fv_is_exit(value);
    for (int i = 0; i < plan->watched_count; i++)
        storages[plan->watched[i]->view.buffer].outlasts_run = true;
    return true;
}

static int by_size(const void *left, const void *right)
{
    const block *a = *(block *const *)left, *b = *(block *const *)right;
    if (a->size != b->size)
        return a->size > b->size ? -1 : 1;
    return a < b ? -1 : 1;
}

static void move_into_arena(fv_planner *planner, const block *storages, const block *workspaces)
{
    for (int i = 0; i < planner->plan->step_count; i++)
        planner->plan->steps[i]->workspace_offset = workspaces[i].offset;
    for (fv_value *value = planner->graph->newest_value; value; value = value->older) {
        fv_view *view = &value->view;
        if (view->buffer == 0 || fv_is_input_storage(planner->graph, view->buffer))
            continue;
        view->offset += (int64_t)(storages[view->buffer].offset / fv_dtype_size(view->dtype));
        view->buffer = 0;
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

    for (size_t i = 0; i < count; i++)
        queue[i] = &blocks[i];
    qsort(queue, count, sizeof(block *), by_size);
    block *lowest = NULL;
    for (size_t i = 0; i < count && queue[i]->size > 0; i++) {
        place(planner, &lowest, queue[i]);
        if (queue[i]->offset + queue[i]->size > plan->arena_bytes)
            plan->arena_bytes = queue[i]->offset + queue[i]->size;
    }
    move_into_arena(planner, blocks, blocks + planner->storage_count);
    return FV_OK;
}
