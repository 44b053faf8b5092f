#ifndef FV_IMAGE_COLORMAPS_H
#define FV_IMAGE_COLORMAPS_H

#include <stdint.h>

typedef enum fv_colormap {
    FV_COLORMAP_INFERNO,
    FV_COLORMAP_MAGMA,
    FV_COLORMAP_PLASMA,
    FV_COLORMAP_VIRIDIS,
    FV_COLORMAP_TURBO,
    FV_COLORMAP_GREY,
} fv_colormap;

#define FV_COLORMAP_NAMES "inferno", "magma", "plasma", "viridis", "turbo", "grey"

void fv_colormap_table(fv_colormap colormap, uint8_t table[256][3]);

#endif
