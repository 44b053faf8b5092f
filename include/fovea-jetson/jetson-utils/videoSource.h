#ifndef FOVEA_JETSON_VIDEO_SOURCE_H
#define FOVEA_JETSON_VIDEO_SOURCE_H

#include <deque>

#include "videoStream.h"

class videoSource
    : public fvc::videoStream<videoSource, fvc_source, fvc_source_open, fvc_source_get_info>
{
public:
    enum Status { ERROR = -2, EOS, TIMEOUT, OK };
    enum { DEFAULT_TIMEOUT = 1000 };

    static const char *Usage() { return fvc::usage<FVC_FLAGS_SOURCE>(); }

    explicit videoSource(fvc_source *opened) : videoStream(opened) {}

    ~videoSource() { fvc_source_destroy(handle); }

    /** The image is the source's, and lasts for --num-buffers captures. */
    template <typename Pixel>
    bool Capture(Pixel **image, uint64_t timeoutMs = DEFAULT_TIMEOUT, int *status = nullptr)
    {
        const Status outcome = capture(fvc::format_of<Pixel>(), timeoutMs);
        if (outcome == OK)
            *image = static_cast<Pixel *>(frames.back().get());
        if (status)
            *status = outcome;
        return outcome == OK;
    }

    template <typename Pixel> bool Capture(Pixel **image, int *status)
    {
        return Capture(image, DEFAULT_TIMEOUT, status);
    }

private:
    Status capture(fvc_format format, uint64_t timeoutMs)
    {
        fvc_picture frame;
        fv_error err;
        const int timeout = timeoutMs > INT_MAX ? -1 : static_cast<int>(timeoutMs);
        const fv_status status = fvc_source_capture(handle, format, timeout, &frame, &err);
        if (status == FV_ERR_TIMEOUT || status == FV_ERR_END)
            return status == FV_ERR_END ? EOS : TIMEOUT;
        if (status != FV_OK) {
            LogError("[fovea]  %s\n", err.message);
            return ERROR;
        }
        frames.emplace_back(frame.data, fvc_release);
        if (frames.size() > static_cast<size_t>(fvc_source_get_info(handle)->buffers))
            frames.pop_front();
        return OK;
    }

    std::deque<std::unique_ptr<void, void (*)(void *)>> frames;
};

#endif
