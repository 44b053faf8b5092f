/* Aligned memory, shared bytes and arenas. Every allocator here returns NULL when out of memory. */
#ifndef FV_BASE_MEMORY_H
#define FV_BASE_MEMORY_H

#include "base/error.h"

#define FV_ALIGNMENT 64

/* Uninitialised and FV_ALIGNMENT-aligned, even for size 0. Free it with free(). */
void *fv_alloc_aligned(size_t size);

/* Bytes with several owners, such as weights that a model and its plans share. Thread-safe. */
typedef struct fv_blob fv_blob;

/* Uninitialised and aligned, with one reference. */
fv_blob *fv_blob_create(size_t size);
/* Takes over `data`, which came from malloc(), even on failure. */
fv_blob *fv_blob_adopt(void *data);
void *fv_blob_data(const fv_blob *blob);
fv_blob *fv_blob_retain(fv_blob *blob);
bool fv_blob_is_shared(const fv_blob *blob);
/* NULL is allowed. */
void fv_blob_release(fv_blob *blob);

/* Small objects that die together. A zeroed arena is empty. */
typedef struct fv_arena {
    struct fv_arena_block *newest;
} fv_arena;

/* `count` zeroed elements, aligned for any standard type. */
void *fv_arena_alloc(fv_arena *arena, size_t count, size_t element_size);
char *fv_arena_strdup(fv_arena *arena, const char *text);
FV_PRINTF(2, 3) char *fv_arena_printf(fv_arena *arena, const char *format, ...);
void fv_arena_free(fv_arena *arena);

#define FV_ARENA_NEW(arena, type, count) ((type *)fv_arena_alloc(arena, count, sizeof(type)))

#endif
