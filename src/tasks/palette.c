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

enum {
    STOP_SPACING = 15
};

/*
 * Every 15th entry of the published maps: inferno, magma, plasma and viridis by Nathaniel Smith,
 * Stefan van der Walt and Eric Firing (CC0), and Turbo by Anton Mikhailov (Apache-2.0).
 */
static const uint32_t stops[][255 / STOP_SPACING + 1] = {
    [FV_COLORMAP_INFERNO] = {0x000004, 0x0a0722, 0x1e0c45, 0x380962, 0x510e6c, 0x69166e, 0x801f6c,
                             0x982766, 0xb0315b, 0xc63d4d, 0xd94d3d, 0xe9612b, 0xf47918, 0xfa9407,
                             0xfcb014, 0xf8cd37, 0xf2ea69, 0xfcffa4},
    [FV_COLORMAP_MAGMA] = {0x000004, 0x090720, 0x1a1042, 0x311165, 0x4a1079, 0x621980, 0x792282,
                           0x912b81, 0xaa337d, 0xc23b75, 0xd9466b, 0xec5860, 0xf7725c, 0xfc8e64,
                           0xfeaa74, 0xfec68a, 0xfde2a3, 0xfcfdbf},
    [FV_COLORMAP_PLASMA] = {0x0d0887, 0x2f0596, 0x4903a0, 0x6100a7, 0x7801a8, 0x8e0ca4, 0xa21d9a,
                            0xb42e8d, 0xc43e7f, 0xd24f71, 0xde6164, 0xe97257, 0xf3854b, 0xf99a3e,
                            0xfdaf31, 0xfdc627, 0xf8df25, 0xf0f921},
    [FV_COLORMAP_VIRIDIS] = {0x440154, 0x481769, 0x472a7a, 0x433d84, 0x3d4e8a, 0x355e8d, 0x2e6d8e,
                             0x297b8e, 0x23898e, 0x1f978b, 0x21a585, 0x2eb37c, 0x46c06f, 0x65cb5e,
                             0x89d548, 0xb0dd2f, 0xd8e219, 0xfde725},
    [FV_COLORMAP_TURBO] = {0x30123b, 0x3f3e9c, 0x4666dd, 0x458cfd, 0x2fb2f4, 0x1ad4d0, 0x22ebaa,
                           0x52fa7a, 0x8bff4b, 0xb7f735, 0xdbe236, 0xf5c53a, 0xfea130, 0xf9751d,
                           0xe84b0c, 0xce2d04, 0xa91601, 0x7a0403},
};

void fv_colormap_table(fv_colormap colormap, uint8_t table[256][3])
{
    for (int i = 0; i < 256; i++) {
        if (colormap == FV_COLORMAP_GREY) {
            memset(table[i], i, 3);
            continue;
        }
        const fv_colour below = from_hex(stops[colormap][i / STOP_SPACING]);
        const fv_colour above = from_hex(stops[colormap][fv_div_up(i, STOP_SPACING)]);
        const int weight = i % STOP_SPACING * 255 / STOP_SPACING;
        table[i][0] = fv_blend(below.r, above.r, weight);
        table[i][1] = fv_blend(below.g, above.g, weight);
        table[i][2] = fv_blend(below.b, above.b, weight);
    }
}
