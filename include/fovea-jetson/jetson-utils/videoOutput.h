#ifndef FOVEA_JETSON_VIDEO_OUTPUT_H
#define FOVEA_JETSON_VIDEO_OUTPUT_H

#include "videoStream.h"

class videoOutput
    : public fvc::videoStream<videoOutput, fvc_output, fvc_output_open, fvc_output_get_info>
{
public:
    static const char *Usage() { return fvc::usage<FVC_FLAGS_OUTPUT>(); }

    explicit videoOutput(fvc_output *opened) : videoStream(opened) {}

    ~videoOutput() { fvc::succeeds(fvc_output_close, handle); }

    template <typename Pixel> bool Render(Pixel *image, uint32_t width, uint32_t height)
    {
        const fvc_picture picture = fvc::picture(image, width, height);
        return fvc::succeeds(fvc_output_render, handle, &picture);
    }

    void SetStatus(const char *text) { fvc_output_set_status(handle, text); }
};

#endif
