#include "base/memory.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    /* Blocks double between these, as every step of a plan has an arena and most hold little. */
    FIRST_BLOCK_BYTES = 512,
    LARGEST_BLOCK_BYTES = 16 << 10,
    HUGE_PAGE = 2 << 20,
};

struct fv_blob {
    atomic_int references;
    void *data;
};

struct fv_arena_block {
    struct fv_arena_block *older;
    size_t used, size;
    alignas(max_align_t) char bytes[];
};

void fv_free(void *memory)
{
    free(memory);
}

void *fv_alloc_aligned(size_t size)
{
    void *memory;
    if (posix_memalign(&memory, size < HUGE_PAGE ? FV_ALIGNMENT : HUGE_PAGE, size ? size : 1) != 0)
        return NULL;
    /* Faulting in small pages would take most of the time that loading a model does. */
    if (size >= HUGE_PAGE)
        madvise(memory, size / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    return memory;
}

fv_blob *fv_blob_adopt(void *data)
{
    fv_blob *blob = data ? malloc(sizeof *blob) : NULL;
    if (!blob) {
        free(data);
        return NULL;
    }
    atomic_init(&blob->references, 1);
    blob->data = data;
    return blob;
}

fv_blob *fv_blob_create(size_t size)
{
    return fv_blob_adopt(fv_alloc_aligned(size));
}

void *fv_blob_data(const fv_blob *blob)
{
    return blob->data;
}

fv_blob *fv_blob_retain(fv_blob *blob)
{
    atomic_fetch_add(&blob->references, 1);
    return blob;
}

bool fv_blob_is_shared(const fv_blob *blob)
{
    return blob->references > 1;
}

void fv_blob_release(fv_blob *blob)
{
    if (blob && atomic_fetch_sub(&blob->references, 1) == 1) {
        free(blob->data);
        free(blob);
    }
}

static size_t room_after(const struct fv_arena_block *last)
{
#ifdef FV_SANITIZED /* a block for each object, so that an overrun of any is seen */
    (void)last;
    return 0;
#else
    if (!last)
        return FIRST_BLOCK_BYTES;
    return last->size < LARGEST_BLOCK_BYTES / 2 ? 2 * last->size : LARGEST_BLOCK_BYTES;
#endif
}

void *fv_arena_alloc(fv_arena *arena, size_t count, size_t element_size)
{
    size_t size;
    if (__builtin_mul_overflow(count, element_size, &size) || size > SIZE_MAX / 2)
        return NULL;

    struct fv_arena_block *block = arena->newest;
    const size_t alignment = alignof(max_align_t);
    size_t start = block ? (block->used + alignment - 1) / alignment * alignment : 0;
    if (!block || start + size > block->size) {
        const size_t room = size > room_after(block) ? size : room_after(block);
        if (!(block = calloc(1, sizeof *block + room)))
            return NULL;
        block->older = arena->newest;
        block->size = room;
        arena->newest = block;
        start = 0;
    }
    block->used = start + size;
    return block->bytes + start;
}

char *fv_arena_strdup(fv_arena *arena, const char *text)
{
    return fv_arena_printf(arena, "%s", text);
}

char *fv_arena_printf(fv_arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const int length = vsnprintf(NULL, 0, format, args);
    va_end(args);

    char *text = length < 0 ? NULL : fv_arena_alloc(arena, (size_t)length + 1, 1);
    if (text) {
        va_start(args, format);
        vsnprintf(text, (size_t)length + 1, format, args);
        va_end(args);
    }
    return text;
}

void fv_arena_free(fv_arena *arena)
{
    while (arena->newest) {
        struct fv_arena_block *block = arena->newest;
        arena->newest = block->older;
        free(block);
    }
}
