/*
 * An arena calls malloc() once for hundreds of objects, so most of its callers would never see a
 * failure. The linker sends them here, where each object also costs an allocation that may fail.
 */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names. */
__typeof__(fv_arena_alloc) __real_fv_arena_alloc, __wrap_fv_arena_alloc;
__typeof__(fv_arena_strdup) __real_fv_arena_strdup, __wrap_fv_arena_strdup;
__typeof__(fv_arena_printf) __wrap_fv_arena_printf;

static bool is_granted(void)
{
    void *volatile probe = malloc(1);
    const bool has_memory = probe;
    free(probe);
    return has_memory;
}

void *__wrap_fv_arena_alloc(fv_arena *arena, size_t count, size_t element_size)
{
    return is_granted() ? __real_fv_arena_alloc(arena, count, element_size) : NULL;
}

char *__wrap_fv_arena_strdup(fv_arena *arena, const char *text)
{
    return is_granted() ? __real_fv_arena_strdup(arena, text) : NULL;
}

char *__wrap_fv_arena_printf(fv_arena *arena, const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    const int length = vasprintf(&text, format, args);
    va_end(args);
    if (length < 0)
        return NULL;
    char *copy = __real_fv_arena_strdup(arena, text);
    free(text);
    return copy;
}
/* NOLINTEND(bugprone-reserved-identifier) */
