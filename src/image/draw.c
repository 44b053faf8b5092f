#include "image/draw.h"

/* A NaN becomes `low`. */
static float clamp(float x, float low, float high)
{
    return x > low ? (x < high ? x : high) : low;
}

/* The pixels of `size` that the interval touches. */
typedef struct span {
    int first, end;
} span;

static span pixels_within(float low, float high, int size)
{
    return (span){(int)clamp(low, 0, (float)size), (int)ceilf(clamp(high, 0, (float)size))};
}

void fv_draw_pixel(fv_image *image, int x, int y, fv_colour colour, float coverage)
{
    const int alpha = (int)(coverage * (float)colour.a + 0.5f);
    uint8_t *pixel = fv_image_row(image, y) + 3 * x;
    pixel[0] = fv_blend(pixel[0], colour.r, alpha);
    pixel[1] = fv_blend(pixel[1], colour.g, alpha);
    pixel[2] = fv_blend(pixel[2], colour.b, alpha);
}

static float overlap(int pixel, float low, float high)
{
    return clamp(high - (float)pixel, 0, 1) - clamp(low - (float)pixel, 0, 1);
}

void fv_draw_rectangle(fv_image *image, fv_point corner, fv_point opposite, fv_colour colour)
{
    if (!(corner.x < opposite.x && corner.y < opposite.y))
        return;
    const span columns = pixels_within(corner.x, opposite.x, image->frame.width);
    const span rows = pixels_within(corner.y, opposite.y, image->frame.height);
    for (int y = rows.first; y < rows.end; y++)
        for (int x = columns.first; x < columns.end; x++)
            fv_draw_pixel(image, x, y, colour,
                          overlap(x, corner.x, opposite.x) * overlap(y, corner.y, opposite.y));
}

void fv_draw_line(fv_image *image, fv_point from, fv_point to, float width, fv_colour colour)
{
    const float reach = width / 2 + 0.5f, dx = to.x - from.x, dy = to.y - from.y;
    const float squared_length = fmaxf(dx * dx + dy * dy, 1e-6f);
    const span columns =
        pixels_within(fminf(from.x, to.x) - reach, fmaxf(from.x, to.x) + reach, image->frame.width);
    const span rows = pixels_within(fminf(from.y, to.y) - reach, fmaxf(from.y, to.y) + reach,
                                    image->frame.height);
    for (int y = rows.first; y < rows.end; y++) {
        for (int x = columns.first; x < columns.end; x++) {
            const float u = (float)x + 0.5f - from.x, v = (float)y + 0.5f - from.y;
            const float along = clamp((u * dx + v * dy) / squared_length, 0, 1);
            const float off_x = u - along * dx, off_y = v - along * dy;
            const float squared = off_x * off_x + off_y * off_y;
            if (squared < reach * reach)
                fv_draw_pixel(image, x, y, colour, clamp(reach - sqrtf(squared), 0, 1));
        }
    }
}
