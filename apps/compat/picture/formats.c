#include <strings.h>

#include "gpu.h"
#include "job.h"

static const char *const names[FVC_FORMAT_COUNT] = {
    "rgb8",       "rgba8",      "rgb32f",     "rgba32f",    "bgr8",  "bgra8",   "bgr32f",
    "bgra32f",    "yuyv",       "yvyu",       "uyvy",       "i420",  "yv12",    "nv12",
    "bayer-bggr", "bayer-gbrg", "bayer-grbg", "bayer-rggb", "gray8", "gray32f",
};

const char *fvc_format_name(fvc_format format)
{
    return (unsigned)format < FVC_FORMAT_COUNT ? names[format] : NULL;
}

fv_status fvc_format_parse(const char *name, fvc_format *out, fv_error *err)
{
    static const struct {
        const char *name;
        fvc_format format;
    } aliases[] = {
        {"grey8", FVC_GRAY8},    {"grey32f", FVC_GRAY32F}, {"rgb32", FVC_RGB32F},
        {"rgba32", FVC_RGBA32F}, {"yuy2", FVC_YUYV},
    };
    for (*out = 0; *out < FVC_FORMAT_COUNT; ++*out)
        if (strcasecmp(name, names[*out]) == 0)
            return FV_OK;
    for (size_t i = 0; i < COUNT_OF(aliases); i++) {
        if (strcasecmp(name, aliases[i].name) == 0) {
            *out = aliases[i].format;
            return FV_OK;
        }
    }
    return FAIL(err, FV_ERR_ARGUMENT, "'%s' is not an image format, as rgb8 and rgba32f are", name);
}

int fvc_format_channels(fvc_format format)
{
    return channel_count(format);
}

size_t bits_per_pixel(fvc_format format)
{
    if (is_yuv(format))
        return is_yuv420(format) ? 12 : 16;
    return (size_t)channel_count(format) * (is_float(format) ? 32 : 8);
}

fv_status fvc_picture_bytes(const fvc_picture *picture, size_t *out, fv_error *err)
{
    const fvc_format format = picture->format;
    const int width = picture->width, height = picture->height, least = is_bayer(format) ? 2 : 1;
    if (!fvc_format_name(format))
        return FAIL(err, FV_ERR_ARGUMENT, "%d is not an image format", (int)format);
    if (width < least || height < least)
        return FAIL(err, FV_ERR_ARGUMENT, "an image in %s cannot be %dx%d", names[format], width,
                    height);
    if ((is_yuv(format) && width % 2) || (is_yuv420(format) && height % 2))
        return FAIL(err, FV_ERR_ARGUMENT, "%s needs an even size, not %dx%d", names[format], width,
                    height);
    if ((int64_t)width * height > FVC_LIMIT_PIXELS)
        return FAIL(err, FV_ERR_LIMIT, "the image is %dx%d; the limit is %d million pixels", width,
                    height, FVC_LIMIT_PIXELS / 1000000);
    *out = (size_t)width * (size_t)height * bits_per_pixel(format) / 8;
    return FV_OK;
}

fv_status check_picture(const fvc_picture *picture, size_t *bytes, fv_error *err)
{
    TRY(fvc_picture_bytes(picture, bytes, err));
    if (!picture->data || (is_float(picture->format) && (uintptr_t)picture->data % sizeof(float)))
        return FAIL(err, FV_ERR_ARGUMENT, "an image in %s cannot start at %p",
                    names[picture->format], picture->data);
    return check_inherited(picture->data, err);
}

fv_status fvc_picture_create(int width, int height, fvc_format format, fvc_picture *out,
                             fv_error *err)
{
    *out = (fvc_picture){NULL, width, height, format};
    size_t bytes = 0;
    TRY(fvc_picture_bytes(out, &bytes, err));
    return fvc_allocate(bytes, true, &out->data, err);
}
