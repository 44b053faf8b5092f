/* Pixel formats, and images in memory. */
#include "image/image.h"

#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "base/limits.h"
#include "base/options.h"

const fv_pixel_layout fv_pixel_layouts[] = {
    [FV_PIXEL_RGB] = {1, {3}, {0, 0, 0}, {0, 1, 2}},
    [FV_PIXEL_BGR] = {1, {3}, {0, 0, 0}, {2, 1, 0}},
    [FV_PIXEL_RGBA] = {1, {4}, {0, 0, 0}, {0, 1, 2}},
    [FV_PIXEL_BGRA] = {1, {4}, {0, 0, 0}, {2, 1, 0}},
    [FV_PIXEL_GREY] = {1, {1}, {0, 0, 0}, {0, 0, 0}},
    [FV_PIXEL_NV12] = {2, {1, 2}, {0, 1, 1}, {0, 0, 1}},
    [FV_PIXEL_I420] = {3, {1, 1, 1}, {0, 1, 2}, {0, 0, 0}},
};

const float fv_luma[3] = {0.299f, 0.587f, 0.114f};

int fv_frame_plane_count(const fv_frame *frame)
{
    return fv_pixel_layouts[frame->format].plane_count;
}

static size_t row_bytes(const fv_frame *frame, int plane)
{
    const int width = plane ? (frame->width + 1) / 2 : frame->width;
    return (size_t)width * (size_t)fv_pixel_layouts[frame->format].pixel_bytes[plane];
}

static size_t row_count(const fv_frame *frame, int plane)
{
    return (size_t)(plane ? (frame->height + 1) / 2 : frame->height);
}

size_t fv_frame_plane_span(const fv_frame *frame, int plane)
{
    return (row_count(frame, plane) - 1) * frame->strides[plane] + row_bytes(frame, plane);
}

void fv_frame_copy(const fv_frame *from, const fv_frame *to)
{
    for (int i = 0; i < fv_frame_plane_count(from); i++)
        for (size_t y = 0; y < row_count(from, i); y++)
            memcpy(to->planes[i] + y * to->strides[i], from->planes[i] + y * from->strides[i],
                   row_bytes(from, i));
}

fv_status fv_frame_check_size(int width, int height, fv_error *err)
{
    return fv_limit_check(&fv_limit_image_pixels, (int64_t)width * height, err, "an image of %dx%d",
                          width, height);
}

fv_status fv_frame_describe(int width, int height, fv_pixel_format pixel_format, fv_frame *frame,
                            size_t *bytes, fv_error *err)
{
    if ((size_t)pixel_format >= FV_COUNT(fv_pixel_layouts))
        return fv_fail(err, FV_ERR_ARGUMENT, "unknown pixel format %d", (int)pixel_format);
    if (width < 1 || height < 1)
        return fv_fail(err, FV_ERR_ARGUMENT, "an image cannot be %dx%d", width, height);
    FV_TRY(fv_frame_check_size(width, height, err));

    *frame =
        (fv_frame){.size = sizeof *frame, .format = pixel_format, .width = width, .height = height};
    *bytes = 0;
    for (int i = 0; i < fv_frame_plane_count(frame); i++) {
        frame->strides[i] = row_bytes(frame, i);
        *bytes += fv_frame_plane_span(frame, i);
    }
    return FV_OK;
}

void fv_frame_place(fv_frame *frame, uint8_t *pixels)
{
    for (int i = 0; i < fv_frame_plane_count(frame); i++) {
        frame->planes[i] = pixels;
        pixels += fv_frame_plane_span(frame, i);
    }
}

/* From the definition of Y, U and V by the weights of red and blue in luma. */
static void set_yuv_mix(fv_yuv yuv, float mix[3][4])
{
    const bool is_709 = yuv == FV_YUV_BT709 || yuv == FV_YUV_BT709_FULL;
    const bool is_full = yuv == FV_YUV_BT601_FULL || yuv == FV_YUV_BT709_FULL;
    const float red = is_709 ? 0.2126f : fv_luma[0], blue = is_709 ? 0.0722f : fv_luma[2];
    const float green = 1 - red - blue;
    const float y = is_full ? 1 : 255.0f / 219, chroma = is_full ? 1 : 255.0f / 224;
    const float u = 2 * (1 - blue) * chroma, v = 2 * (1 - red) * chroma;
    const float rows[3][3] = {{y, 0, v}, {y, -u * blue / green, -v * red / green}, {y, u, 0}};
    for (int c = 0; c < 3; c++) {
        memcpy(mix[c], rows[c], sizeof rows[c]);
        mix[c][3] = -(is_full ? 0 : 16 * y) - 128 * (rows[c][1] + rows[c][2]);
    }
}

fv_pixels fv_frame_pixels(const fv_frame *frame)
{
    const fv_pixel_layout *layout = &fv_pixel_layouts[frame->format];
    fv_pixels pixels = {.width = frame->width, .height = frame->height};
    for (int c = 0; c < 3; c++) {
        const int plane = layout->plane[c];
        pixels.components[c] = (fv_component){
            .data = frame->planes[plane] + layout->offset[c],
            .row_stride = (int64_t)frame->strides[plane],
            .step = layout->pixel_bytes[plane],
            .shift = plane > 0,
        };
        pixels.mix[c][c] = 1;
    }
    if (layout->plane_count > 1)
        set_yuv_mix(frame->yuv, pixels.mix);
    return pixels;
}

static fv_status check_plane(fv_frame *frame, int plane, fv_error *err)
{
    const size_t least = row_bytes(frame, plane);
    if (!frame->planes[plane])
        return fv_fail(err, FV_ERR_ARGUMENT, "plane %d of the image is NULL", plane);
    if (frame->strides[plane] == 0)
        frame->strides[plane] = least;
    if (frame->strides[plane] < least || frame->strides[plane] > INT32_MAX)
        return fv_fail(err, FV_ERR_ARGUMENT, "plane %d has rows of %zu bytes, but a stride of %zu",
                       plane, least, frame->strides[plane]);
    return FV_OK;
}

fv_status fv_image_wrap(const fv_frame *frame, fv_image **out, fv_error *err)
{
    *out = NULL;
    fv_frame given, dense;
    size_t bytes = 0;
    FV_TRY(fv_options_read(frame, &given, sizeof given, err));
    FV_TRY(fv_frame_describe(given.width, given.height, given.format, &dense, &bytes, err));
    if ((unsigned)given.yuv > FV_YUV_BT709_FULL || (unsigned)given.memory > FV_MEMORY_DEVICE)
        return fv_fail(err, FV_ERR_ARGUMENT, "unknown yuv %d or memory %d", (int)given.yuv,
                       (int)given.memory);
    for (int i = 0; i < fv_frame_plane_count(&given); i++)
        FV_TRY(check_plane(&given, i, err));

    if (!(*out = calloc(1, sizeof **out)))
        return fv_out_of_memory(err);
    (*out)->frame = given;
    (*out)->frame.size = sizeof given;
    return FV_OK;
}

fv_status fv_image_allocate(int width, int height, fv_pixel_format pixel_format, bool is_zeroed,
                            fv_image **out, fv_error *err)
{
    *out = NULL;
    fv_frame frame;
    size_t bytes = 0;
    FV_TRY(fv_frame_describe(width, height, pixel_format, &frame, &bytes, err));
    if (!(*out = is_zeroed ? calloc(1, sizeof **out + bytes) : malloc(sizeof **out + bytes)))
        return fv_out_of_memory(err);
    fv_frame_place(&frame, (uint8_t *)(*out + 1));
    **out = (fv_image){frame};
    return FV_OK;
}

fv_status fv_image_create(int width, int height, fv_pixel_format pixel_format, fv_image **out,
                          fv_error *err)
{
    return fv_image_allocate(width, height, pixel_format, true, out, err);
}

fv_status fv_image_copy_frame(const fv_frame *frame, fv_image **out, fv_error *err)
{
    FV_TRY(fv_image_allocate(frame->width, frame->height, frame->format, false, out, err));
    (*out)->frame.yuv = frame->yuv;
    fv_frame_copy(frame, &(*out)->frame);
    return FV_OK;
}

void fv_image_destroy(fv_image *image)
{
    if (image && image->release)
        image->release(image->owner);
    free(image);
}

const fv_frame *fv_image_frame(const fv_image *image)
{
    return &image->frame;
}

fv_status fv_image_require_host(const fv_image *image, fv_error *err)
{
    if (image->frame.memory != FV_MEMORY_HOST)
        return fv_fail(err, FV_ERR_ARGUMENT, "the image must be in host memory");
    return FV_OK;
}
