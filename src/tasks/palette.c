#include "tasks/palette.h"

#include <string.h>
#include <strings.h>

#include "base/arith.h"

static fv_colour from_hex(uint32_t rgb)
{
    return (fv_colour){(uint8_t)(rgb >> 16), (uint8_t)(rgb >> 8), (uint8_t)rgb, 255};
}

fv_colour fv_colour_from_json(const json_t *colour)
{
    uint8_t parts[4] = {0, 0, 0, 255};
    for (size_t i = 0; i < json_array_size(colour); i++)
        parts[i] = (uint8_t)json_number_value(json_array_get(colour, i));
    return (fv_colour){parts[0], parts[1], parts[2], parts[3]};
}

fv_colour fv_distinct_colour(int number)
{
    static const uint32_t colours[] = {
        0x2f80ff, 0x22d36b, 0xff4757, 0xffc312, 0xb45cff, 0x17d4e8, 0xff7f27, 0xff5fc1,
        0xa4e022, 0x5145e0, 0x0c9a83, 0xc2185b, 0xffe9a0, 0x00ffe1, 0x9fc7ff, 0x7b1fa2,
        0x9ff5c9, 0xffa8a0, 0x7d8a14, 0x125a9c, 0xdcb8ff, 0xd84315, 0x1e7a32,
    };
    return from_hex(colours[(unsigned)number % FV_COUNT(colours)]);
}

fv_colour fv_class_colour(const fv_recipe *recipe, int class_id)
{
    const json_t *given = json_array_get(recipe->description.colors, (size_t)class_id);
    return given ? fv_colour_from_json(given) : fv_distinct_colour(class_id);
}

static bool is_background(const fv_recipe *recipe, int class_id)
{
    const char *label = class_id < recipe->class_count ? recipe->labels[class_id] : "";
    return strcasestr(label, "background") || strcasecmp(label, "void") == 0 ||
           (class_id == 0 && recipe->class_count == 2);
}

fv_colour fv_paint_of(const fv_recipe *recipe, int value)
{
    if (recipe->decoder->kind == FV_TASK_MATTE) {
        fv_colour colour = recipe->background_colour;
        colour.a = fv_blend(colour.a, 0, value);
        return colour;
    }
    fv_colour colour = fv_class_colour(recipe, value);
    if (colour.a == 255)
        colour.a =
            is_background(recipe, value) ? 0 : (uint8_t)lround(255 * recipe->description.opacity);
    return colour;
}

void fv_mask_palette(const fv_recipe *recipe, uint8_t palette[256][4])
{
    for (int value = 0; value < 256; value++) {
        const fv_colour colour = fv_paint_of(recipe, value);
        memcpy(palette[value], (uint8_t[]){colour.r, colour.g, colour.b, colour.a}, 4);
    }
}
