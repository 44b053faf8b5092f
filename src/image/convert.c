/* From one pixel format to another, on the host. */
#include <stdlib.h>

#include "base/float_state.h"
#include "image/image.h"

enum {
    MIX_BITS = 20 /* after the point, in fixed-point colours */
};

static uint8_t to_byte(int32_t fixed)
{
    return (uint8_t)(fixed < 0 ? 0 : fixed >= 255 << MIX_BITS ? 255 : fixed >> MIX_BITS);
}

static const uint8_t *component_row(const fv_pixels *pixels, int component, int y)
{
    const fv_component *c = &pixels->components[component];
    return c->data + (y >> c->shift) * c->row_stride;
}

/* Two pixels share their U and V, and luma counts alike in all three colours. */
static void yuv_row_to_rgb(const fv_pixels *pixels, int y, uint8_t *restrict rgb)
{
    int32_t mix[3][4];
    for (int c = 0; c < 3; c++)
        for (int i = 0; i < 4; i++)
            mix[c][i] = (int32_t)((pixels->mix[c][i] + (i == 3 ? 0.5 : 0)) * (1 << MIX_BITS));
    const uint8_t *luma = component_row(pixels, 0, y);
    const uint8_t *u = component_row(pixels, 1, y), *v = component_row(pixels, 2, y);
    const int width = pixels->width, step = pixels->components[1].step;
    for (int x = 0; x < width; u += step, v += step) {
        const int32_t red = mix[0][2] * *v + mix[0][3], blue = mix[2][1] * *u + mix[2][3];
        const int32_t green = mix[1][1] * *u + mix[1][2] * *v + mix[1][3];
        for (const int end = x + 2 < width ? x + 2 : width; x < end; x++, rgb += 3) {
            const int32_t grey = mix[0][0] * luma[x];
            rgb[0] = to_byte(grey + red);
            rgb[1] = to_byte(grey + green);
            rgb[2] = to_byte(grey + blue);
        }
    }
}

/* Between formats of one plane. */
static void repack_row(const uint8_t *restrict in, const fv_pixel_layout *from,
                       uint8_t *restrict out, const fv_pixel_layout *to, int width)
{
    const fv_pixel_layout source = *from, target = *to;
    const int in_step = source.pixel_bytes[0], out_step = target.pixel_bytes[0];
    for (int x = 0; x < width; x++, in += in_step, out += out_step) {
        const uint8_t r = in[source.offset[0]], g = in[source.offset[1]], b = in[source.offset[2]];
        if (out_step == 1) {
            out[0] = (uint8_t)(fv_luma[0] * r + fv_luma[1] * g + fv_luma[2] * b + 0.5f);
            continue;
        }
        out[target.offset[0]] = r;
        out[target.offset[1]] = g;
        out[target.offset[2]] = b;
        if (out_step == 4)
            out[3] = in_step == 4 ? in[3] : 255;
    }
}

/* `scratch` has room for a row of RGB. */
static void convert_rows(const fv_image *from, fv_image *to, uint8_t *scratch)
{
    const fv_pixels pixels = fv_frame_pixels(&from->frame);
    const fv_pixel_layout *source = &fv_pixel_layouts[from->frame.format],
                          *target = &fv_pixel_layouts[to->frame.format];
    const fv_pixel_layout *rgb = &fv_pixel_layouts[FV_PIXEL_RGB];
    for (int y = 0; y < pixels.height; y++) {
        uint8_t *out = fv_image_row(to, y);
        if (source->plane_count == 1) {
            repack_row(fv_image_row(from, y), source, out, target, pixels.width);
        } else if (target == rgb) {
            yuv_row_to_rgb(&pixels, y, out);
        } else {
            yuv_row_to_rgb(&pixels, y, scratch);
            repack_row(scratch, rgb, out, target, pixels.width);
        }
    }
}

fv_status fv_image_convert(const fv_image *image, fv_pixel_format pixel_format, fv_image **out,
                           fv_error *err)
{
    FV_DEFAULT_FLOAT_STATE;
    *out = NULL;
    const fv_frame *from = &image->frame;
    FV_TRY(fv_image_require_host(image, err));
    if (pixel_format == FV_PIXEL_NV12 || pixel_format == FV_PIXEL_I420)
        return fv_fail(err, FV_ERR_UNSUPPORTED, "images are not converted to NV12 or I420");
    if (pixel_format == from->format)
        return fv_image_copy_frame(from, out, err);

    uint8_t *scratch = malloc(3 * (size_t)from->width);
    const fv_status status =
        scratch ? fv_image_allocate(from->width, from->height, pixel_format, false, out, err)
                : fv_out_of_memory(err);
    if (status == FV_OK)
        convert_rows(image, *out, scratch);
    free(scratch);
    return status;
}

fv_status fv_image_flatten(const fv_image *image, fv_image **out, fv_error *err)
{
    const fv_frame *frame = &image->frame;
    const int *offset = fv_pixel_layouts[frame->format].offset;
    FV_TRY(fv_image_create(frame->width, frame->height, FV_PIXEL_RGB, out, err));
    for (int y = 0; y < frame->height; y++) {
        const uint8_t *from = fv_image_row(image, y);
        uint8_t *to = fv_image_row(*out, y);
        for (int x = 0; x < frame->width; x++)
            for (int c = 0; c < 3; c++)
                to[3 * x + c] = fv_blend(255, from[4 * x + offset[c]], from[4 * x + 3]);
    }
    return FV_OK;
}
