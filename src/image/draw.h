/*
 * Antialiased shapes and text on an RGB image in host memory. Coordinates are continuous: pixel
 * (0, 0) spans 0 to 1. What falls outside the image is dropped.
 */
#ifndef FV_IMAGE_DRAW_H
#define FV_IMAGE_DRAW_H

#include "fovea/private/image.h"
#include "image/image.h"

typedef struct fv_colour {
    uint8_t r, g, b, a;
} fv_colour;

typedef struct fv_point {
    float x, y;
} fv_point;

/* Blends `coverage`, from 0 to 1, of `colour` into a pixel that lies within the image. */
void fv_draw_pixel(fv_image *image, int x, int y, fv_colour colour, float coverage);

void fv_draw_rectangle(fv_image *image, fv_point corner, fv_point opposite, fv_colour colour);

/* With round ends, so a line from a point to itself is a disc. */
void fv_draw_line(fv_image *image, fv_point from, fv_point to, float width, fv_colour colour);

/* The built-in font, with an em of `pixels`. */
fv_status fv_font_open(int pixels, fv_font **out, fv_error *err);

/* Fails if a glyph was left out for want of memory since the last call. */
fv_status fv_font_status(fv_font *font, fv_error *err);

/* `text` is valid UTF-8. */
float fv_text_width(fv_font *font, const char *text);
void fv_draw_text(fv_image *image, fv_font *font, fv_point baseline, const char *text,
                  fv_colour colour);

#endif
