/* A k-d tree in an array: the middle node of each range bounds it, and halves it along x or y. */
#include "tasks/box_index.h"

#include <stdlib.h>
#include <string.h>

typedef struct fv_box_node {
    float bounds[4]; /* its own box, until the tree above it is built */
    int entry;
} node;

static float area(float left, float top, float right, float bottom)
{
    return fmaxf(right - left, 0) * fmaxf(bottom - top, 0);
}

float fv_box_iou(const float a[4], const float b[4])
{
    const float shared =
        area(fmaxf(a[0], b[0]), fmaxf(a[1], b[1]), fminf(a[2], b[2]), fminf(a[3], b[3]));
    const float either = area(a[0], a[1], a[2], a[3]) + area(b[0], b[1], b[2], b[3]) - shared;
    return shared > 0 ? shared / either : 0;
}

static int compare_edges(const void *first, const void *second, void *axis)
{
    const node *a = first, *b = second;
    const float from = a->bounds[*(int *)axis], to = b->bounds[*(int *)axis];
    return from != to ? (from > to) - (from < to) : a->entry - b->entry;
}

static void widen(float bounds[4], const float box[4])
{
    for (int i = 0; i < 2; i++) {
        bounds[i] = fminf(bounds[i], box[i]);
        bounds[i + 2] = fmaxf(bounds[i + 2], box[i + 2]);
    }
}

static void build(node *nodes, int count)
{
    if (count < 2)
        return;
    float bounds[4];
    memcpy(bounds, nodes->bounds, sizeof bounds);
    for (int i = 1; i < count; i++)
        widen(bounds, nodes[i].bounds);
    int axis = bounds[3] - bounds[1] > bounds[2] - bounds[0];
    qsort_r(nodes, (size_t)count, sizeof *nodes, compare_edges, &axis);

    const int middle = count / 2;
    memcpy(nodes[middle].bounds, bounds, sizeof bounds);
    build(nodes, middle);
    build(nodes + middle + 1, count - middle - 1);
}

fv_status fv_box_index_build(const fv_result *result, fv_arena *arena, fv_box_index *out,
                             fv_error *err)
{
    *out = (fv_box_index){FV_ARENA_NEW(arena, node, result->count), (int)result->count,
                          FV_ARENA_NEW(arena, int, result->count)};
    if (!out->nodes || !out->found)
        return fv_out_of_memory(err);
    for (int i = 0; i < out->count; i++) {
        out->nodes[i].entry = i;
        memcpy(out->nodes[i].bounds, result->entries[i].finding.box, sizeof out->nodes->bounds);
    }
    build(out->nodes, out->count);
    return FV_OK;
}

static int *search(const node *nodes, int count, const float box[4], int *found)
{
    const int middle = count / 2;
    const float *bounds = count ? nodes[middle].bounds : NULL;
    if (!bounds ||
        !(box[0] < bounds[2] && bounds[0] < box[2] && box[1] < bounds[3] && bounds[1] < box[3]))
        return found;
    *found++ = nodes[middle].entry;
    found = search(nodes, middle, box, found);
    return search(nodes + middle + 1, count - middle - 1, box, found);
}

int fv_box_index_search(const fv_box_index *index, const float box[4])
{
    return (int)(search(index->nodes, index->count, box, index->found) - index->found);
}
