#ifndef COMPAT_COLORMAPS_H
#define COMPAT_COLORMAPS_H

#include <stdint.h>

/* The RGB of each level, for a name such as "turbo" or "viridis-inverted". Any other is viridis. */
void colormap_fill(const char *name, uint8_t colours[256][3]);

#endif
