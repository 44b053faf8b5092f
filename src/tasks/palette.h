#ifndef FV_TASKS_PALETTE_H
#define FV_TASKS_PALETTE_H

#include "tasks/recipe.h"

/* `colour` passes fv_is_colour(). */
fv_colour fv_colour_from_json(const json_t *colour);

/* Opaque; neighbouring numbers are far apart. */
fv_colour fv_distinct_colour(int number);

/* The description's, or else a distinct one. */
fv_colour fv_class_colour(const fv_recipe *recipe, int class_id);

/* What a value of a mask or a matte paints over the image. */
fv_colour fv_paint_of(const fv_recipe *recipe, int value);

/* The same for every value. */
void fv_mask_palette(const fv_recipe *recipe, uint8_t palette[256][4]);

#endif
