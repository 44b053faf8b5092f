#include "engine/layers.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

bool fv_layer_matches(const char *pattern, const char *node_name)
{
    static const char separator[] = " + ";
    if (strcmp(pattern, node_name) == 0)
        return true;
    for (const char *rest = node_name;;) {
        const char *end = strstr(rest, separator);
        char layer[1024];
        snprintf(layer, sizeof layer, "%.*s", end ? (int)(end - rest) : (int)strlen(rest), rest);
        if (strcmp(pattern, layer) == 0 || fnmatch(pattern, layer, 0) == 0)
            return true;
        if (!end)
            return false;
        rest = end + strlen(separator);
    }
}

bool fv_layer_is_listed(const fv_layer_list *list, const fv_node *node)
{
    for (; list; list = list->next)
        if (fv_layer_matches(list->pattern, node->name))
            return true;
    return false;
}

fv_status fv_layer_list_add(const fv_layer_list **list, const char *pattern, fv_arena *arena,
                            fv_error *err)
{
    fv_layer_list *entry = FV_ARENA_NEW(arena, fv_layer_list, 1);
    if (!entry || !(entry->pattern = fv_arena_strdup(arena, pattern)))
        return fv_out_of_memory(err);
    entry->next = *list;
    *list = entry;
    return FV_OK;
}

const char **fv_layer_list_flatten(const fv_layer_list *list, fv_arena *arena, size_t *count)
{
    *count = 0;
    for (const fv_layer_list *layer = list; layer; layer = layer->next)
        ++*count;
    const char **patterns = FV_ARENA_NEW(arena, const char *, *count);
    for (size_t i = *count; patterns && list; list = list->next)
        patterns[--i] = list->pattern;
    return patterns;
}
