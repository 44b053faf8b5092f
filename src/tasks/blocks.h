/* Staging memory that results carry away. It is slow to get, so it comes back for reuse. */
#ifndef FV_TASKS_BLOCKS_H
#define FV_TASKS_BLOCKS_H

#include "tasks/recipe.h"

struct fv_block {
    uint8_t *data;
    size_t size;
    fv_recipe *recipe; /* retained while the block is out */
    fv_block *next;
};

fv_status fv_block_take(fv_recipe *recipe, size_t size, fv_block **out, fv_error *err);
/* NULL is allowed. Any thread may call it. */
void fv_block_return(fv_block *block);
void fv_blocks_free(fv_recipe *recipe);

#endif
