#include "tasks/blocks.h"

#include <stdlib.h>

static void free_block(fv_device *device, fv_block *block)
{
    device->ops->free_staging(device, block->data);
    free(block);
}

/*
 * Takes a spare of this size if there is one, else any spare, for the caller to free. So there
 * are never more blocks than were once in use together, whatever sizes come.
 */
static fv_block *take_spare(fv_recipe *recipe, size_t size)
{
    pthread_mutex_lock(&recipe->lock);
    fv_block **link = &recipe->spare_blocks;
    while (*link && (*link)->size != size && (*link)->next)
        link = &(*link)->next;
    fv_block *block = *link;
    if (block)
        *link = block->next;
    pthread_mutex_unlock(&recipe->lock);
    return block;
}

fv_status fv_block_take(fv_recipe *recipe, size_t size, fv_block **out, fv_error *err)
{
    fv_device *device = recipe->device;
    fv_block *block = take_spare(recipe, size);
    if (block && block->size != size) {
        free_block(device, block);
        block = NULL;
    }
    if (!block) {
        void *data = NULL;
        FV_TRY(device->ops->allocate_staging(device, size, &data, err));
        if (!(block = malloc(sizeof *block))) {
            device->ops->free_staging(device, data);
            return fv_out_of_memory(err);
        }
        *block = (fv_block){.data = data, .size = size};
    }
    block->recipe = fv_recipe_retain(recipe);
    *out = block;
    return FV_OK;
}

void fv_block_return(fv_block *block)
{
    if (!block)
        return;
    fv_recipe *recipe = block->recipe;
    pthread_mutex_lock(&recipe->lock);
    block->next = recipe->spare_blocks;
    recipe->spare_blocks = block;
    pthread_mutex_unlock(&recipe->lock);
    fv_recipe_release(recipe);
}

void fv_blocks_free(fv_recipe *recipe)
{
    for (fv_block *block; (block = take_spare(recipe, 0));)
        free_block(recipe->device, block);
}
