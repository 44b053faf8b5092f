/* The image files that the original takes besides JPEG and PNG, by way of stb. */
#ifndef COMPAT_PICTURE_RARE_FILES_H
#define COMPAT_PICTURE_RARE_FILES_H

#include <stdio.h>

#include "fovea/compat/picture.h"

/*
 * Creates `out` in the format that it has; the caller releases it even on failure. For a file of
 * no kind that stb knows, `err` is left as it was.
 */
fv_status load_rare(FILE *stream, const char *path, fvc_picture *out, fv_error *err);

/* Writes packed grey, RGB or RGBA as a TGA or a BMP. */
fv_status save_rare(const fv_frame *frame, bool as_tga, const char *path, fv_error *err);

#endif
