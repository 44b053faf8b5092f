#include "cpu/best.h"

static void sift_down(uint64_t *keys, int64_t parent, int64_t count, uint64_t key)
{
    for (int64_t child; (child = 2 * parent + 1) < count; parent = child) {
        child += child + 1 < count && keys[child + 1] > keys[child];
        if (keys[child] < key)
            break;
        keys[parent] = keys[child];
    }
    keys[parent] = key;
}

void fv_heap_make(uint64_t *keys, int64_t count)
{
    for (int64_t parent = count / 2 - 1; parent >= 0; parent--)
        sift_down(keys, parent, count, keys[parent]);
}

uint64_t fv_heap_take(uint64_t *keys, int64_t *count)
{
    const uint64_t top = keys[0];
    --*count;
    sift_down(keys, 0, *count, keys[*count]);
    return top;
}

void fv_best_add(fv_best *best, uint64_t key)
{
    if (best->count == best->wanted) {
        sift_down(best->heap, 0, best->count, ~key);
    } else {
        best->heap[best->count++] = ~key;
        if (best->count < best->wanted)
            return;
        fv_heap_make(best->heap, best->count);
    }
    best->bar = ~best->heap[0];
}

void fv_best_finish(fv_best *best)
{
    if (best->count < best->wanted)
        fv_heap_make(best->heap, best->count);
    for (int64_t left = best->count; left > 0;) {
        const uint64_t key = ~fv_heap_take(best->heap, &left);
        best->heap[left] = key;
    }
}
