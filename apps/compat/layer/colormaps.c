#include "colormaps.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "common/console.h"
#include "fovea/private/image.h"

/* Parula's table is not free, so a line through nine of its colours stands in for it. */
static void fill_parula(uint8_t colours[256][3])
{
    static const uint32_t stops[] = {0x352a86, 0x0363e1, 0x1485d4, 0x06a7c6, 0x38b99e,
                                     0x92bf73, 0xd9ba56, 0xfcce2e, 0xf8fa0d};
    for (uint32_t level = 0; level < 256; level++) {
        const uint32_t place = level * (uint32_t)(COUNT_OF(stops) - 1), weight = place % 255;
        const uint32_t below = stops[place / 255], above = stops[place / 255 + (weight > 0)];
        for (int c = 0, shift = 16; c < 3; c++, shift -= 8)
            colours[level][c] = (uint8_t)(((below >> shift & 255) * (255 - weight) +
                                           (above >> shift & 255) * weight) /
                                          255);
    }
}

void colormap_fill(const char *name, uint8_t colours[256][3])
{
    char base[32];
    snprintf(base, sizeof base, "%s", name ? name : "");
    char *suffix = base + strcspn(base, "-_");
    bool is_inverted = *suffix && strcasecmp(suffix + 1, "inverted") == 0;
    if (is_inverted)
        *suffix = 0;

    uint8_t upright[256][3];
    if (strcasecmp(base, "parula") == 0) {
        fill_parula(upright);
    } else if (fv_colormap_get(base, upright, NULL) != FV_OK) {
        fv_colormap_get("viridis", upright, NULL);
        is_inverted = false;
    }
    for (int level = 0; level < 256; level++)
        memcpy(colours[level], upright[is_inverted ? 255 - level : level], sizeof *upright);
}
