/* What the drop-in layer needs to draw and save as the original does. Private; see file.h. */
#ifndef FOVEA_PRIVATE_IMAGE_H
#define FOVEA_PRIVATE_IMAGE_H

#include "fovea/image.h"

/** Holds a size to the limit of pixels. */
FV_API fv_status fv_frame_check_size(int width, int height, fv_error *err);

/** As fv_image_load(), but a file with transparent parts gives RGBA. */
FV_API fv_status fv_image_load_with_alpha(const char *path, fv_image **out, fv_error *err);

/** As fv_image_save(), with a JPEG's quality from 1 to 100 in place of 92. */
FV_API fv_status fv_image_save_with_quality(const fv_image *image, const char *path, int quality,
                                            fv_error *err);

/** The RGB of each level in "inferno", "magma", "plasma", "viridis", "turbo" or "grey". */
FV_API fv_status fv_colormap_get(const char *name, uint8_t colours[256][3], fv_error *err);

/** A typeface at one size. One thread at a time may use it. */
typedef struct fv_font fv_font;

/**
 * Opens a font file, or the built-in font if `path` is NULL, for lines `height` pixels high.
 * The caller owns `*out` and frees it with fv_font_close().
 */
FV_API fv_status fv_font_load(const char *path, float height, fv_font **out, fv_error *err);

/** NULL is allowed. */
FV_API void fv_font_close(fv_font *font);

/** One line of UTF-8, white on black, as a grey image. Free `*out` with fv_image_destroy(). */
FV_API fv_status fv_font_render(fv_font *font, const char *text, fv_image **out, fv_error *err);

#endif
