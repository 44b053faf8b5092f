/* Pictures of results: a map is painted first, and findings are drawn over it. */
#include <string.h>

#include "base/float_state.h"
#include "tasks/annotate.h"
#include "tasks/palette.h"

static void paint_mask(const fv_result *result, const fv_image *image, fv_image *picture)
{
    uint8_t *pixels = picture->frame.planes[0];
    if (result->painted) {
        memcpy(pixels, result->painted->data, result->painted->size);
        return;
    }
    fv_overlay_job job = {fv_frame_pixels(&image->frame), result->map.data, .out = pixels};
    fv_mask_palette(result->recipe, job.palette);
    fv_frame_reference.overlay(NULL, &job, NULL);
}

static void paint_depth(const fv_result *result, fv_image *picture)
{
    const fv_description *description = &result->recipe->description;
    const fv_map_summary range = fv_result_summarise(result);
    const float gain = range.high > range.low ? 255 / (range.high - range.low) : 0;
    uint8_t table[256][3];
    fv_colormap_table(description->colormap, table);

    const float *depths = result->map.data;
    const int64_t count = fv_shape_count(&result->map.shape);
    for (int64_t i = 0; i < count; i++) {
        const float level = (depths[i] - range.low) * gain + 0.5f;
        const int shade = level > 0 ? (level < 255 ? (int)level : 255) : 0;
        memcpy(picture->frame.planes[0] + 3 * i, table[description->invert ? 255 - shade : shade],
               3);
    }
}

static fv_status cut_out(const fv_result *result, const fv_image *image, fv_image **out,
                         fv_error *err)
{
    FV_TRY(fv_image_convert(image, FV_PIXEL_RGBA, out, err));
    const uint8_t *matte = result->map.data;
    for (size_t i = 0; i < result->map_block->size; i++)
        (*out)->frame.planes[0][4 * i + 3] = matte[i];
    return FV_OK;
}

static fv_status replace_background(const fv_result *result, const fv_image *image,
                                    fv_image *picture, fv_error *err)
{
    fv_image *front = NULL;
    FV_TRY(fv_scale_into(result->recipe->background_image, FV_FIT_SHORT_SIDE, picture, err));
    FV_TRY(fv_image_convert(image, FV_PIXEL_RGB, &front, err));
    const uint8_t *matte = result->map.data;
    uint8_t *pixels = picture->frame.planes[0];
    for (size_t i = 0; i < 3 * result->map_block->size; i++)
        pixels[i] = fv_blend(pixels[i], front->frame.planes[0][i], matte[i / 3]);
    fv_image_destroy(front);
    return FV_OK;
}

static fv_status paint(const fv_result *result, const fv_image *image, fv_image **out,
                       fv_error *err)
{
    const fv_recipe *recipe = result->recipe;
    const fv_task_kind kind = recipe->decoder->kind;
    if (!result->map_block)
        return fv_image_convert(image, FV_PIXEL_RGB, out, err);
    if (recipe->description.raw)
        return fv_fail(err, FV_ERR_UNSUPPORTED,
                       "a raw map is not of the image's size, so it has no picture");
    if (kind == FV_TASK_MATTE && !recipe->background_image && !recipe->background_colour.a)
        return cut_out(result, image, out, err);

    FV_TRY(fv_image_create(result->width, result->height, FV_PIXEL_RGB, out, err));
    if (recipe->background_image)
        return replace_background(result, image, *out, err);
    if (kind == FV_TASK_DEPTH)
        paint_depth(result, *out);
    else
        paint_mask(result, image, *out);
    return FV_OK;
}

fv_status fv_result_draw(const fv_result *result, const fv_image *image, fv_image **out,
                         fv_error *err)
{
    FV_DEFAULT_FLOAT_STATE;
    *out = NULL;
    FV_TRY(fv_image_require_host(image, err));
    if (image->frame.width != result->width || image->frame.height != result->height)
        return fv_fail(err, FV_ERR_ARGUMENT, "the result is of a %dx%d image, but this is %dx%d",
                       result->width, result->height, image->frame.width, image->frame.height);

    fv_status status = paint(result, image, out, err);
    if (status == FV_OK)
        status = fv_annotate(result, *out, err);
    if (status != FV_OK) {
        fv_image_destroy(*out);
        *out = NULL;
    }
    return status;
}
