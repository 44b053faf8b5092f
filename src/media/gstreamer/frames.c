/* Between GStreamer's descriptions of frames and ours. */
#include "gst.h"

static const GstVideoFormat formats[] = {
    [FV_PIXEL_RGB] = GST_VIDEO_FORMAT_RGB,    [FV_PIXEL_BGR] = GST_VIDEO_FORMAT_BGR,
    [FV_PIXEL_RGBA] = GST_VIDEO_FORMAT_RGBA,  [FV_PIXEL_BGRA] = GST_VIDEO_FORMAT_BGRA,
    [FV_PIXEL_GREY] = GST_VIDEO_FORMAT_GRAY8, [FV_PIXEL_NV12] = GST_VIDEO_FORMAT_NV12,
    [FV_PIXEL_I420] = GST_VIDEO_FORMAT_I420,
};

fv_frame fv_frame_of(GstVideoFrame *mapped)
{
    const GstVideoInfo *info = &mapped->info;
    fv_frame frame = {.size = sizeof frame, .width = info->width, .height = info->height};
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (formats[i] == GST_VIDEO_INFO_FORMAT(info))
            frame.format = (fv_pixel_format)i;
    for (unsigned i = 0; i < GST_VIDEO_INFO_N_PLANES(info); i++) {
        frame.planes[i] = mapped->data[i];
        frame.strides[i] = (size_t)info->stride[i];
    }
    /* Of the two that we have, BT.709 is the nearer to BT.2020. */
    const bool is_709 = info->colorimetry.matrix == GST_VIDEO_COLOR_MATRIX_BT709 ||
                        info->colorimetry.matrix == GST_VIDEO_COLOR_MATRIX_BT2020;
    if (info->colorimetry.range == GST_VIDEO_COLOR_RANGE_0_255)
        frame.yuv = is_709 ? FV_YUV_BT709_FULL : FV_YUV_BT601_FULL;
    else
        frame.yuv = is_709 ? FV_YUV_BT709 : FV_YUV_BT601;
    return frame;
}

GstVideoInfo fv_video_info_of(const fv_frame *frame, double rate)
{
    GstVideoInfo info;
    gst_video_info_init(&info);
    gst_video_info_set_format(&info, formats[frame->format], (unsigned)frame->width,
                              (unsigned)frame->height);
    gst_util_double_to_fraction(rate, &info.fps_n, &info.fps_d);
    if (GST_VIDEO_INFO_IS_YUV(&info)) {
        const bool is_709 = frame->yuv == FV_YUV_BT709 || frame->yuv == FV_YUV_BT709_FULL;
        gst_video_colorimetry_from_string(&info.colorimetry, is_709 ? "bt709" : "bt601");
        if (frame->yuv == FV_YUV_BT601_FULL || frame->yuv == FV_YUV_BT709_FULL)
            info.colorimetry.range = GST_VIDEO_COLOR_RANGE_0_255;
    }
    return info;
}
