#ifndef FOVEA_JETSON_VIDEO_STREAM_H
#define FOVEA_JETSON_VIDEO_STREAM_H

#include "commandLine.h"
#include "fovea/compat/stream.h"
#include "imageFormat.h"

namespace fvc
{

/** What videoSource and videoOutput share. `Stream` is the one, and `Handle` its C object. */
template <typename Stream, typename Handle,
          fv_status (*open)(const char *, const fvc_args *, Handle **, fv_error *),
          const fvc_stream_info *(*info)(const Handle *)>
class videoStream
{
public:
    static Stream *Create(const char *uri, const commandLine &cmdLine = commandLine())
    {
        Handle *opened = nullptr;
        return succeeds(open, uri, cmdLine.Args(), &opened) ? new Stream(opened) : nullptr;
    }

    static Stream *Create(const commandLine &cmdLine, int positionArg = -1)
    {
        return Create(cmdLine.GetPosition(positionArg), cmdLine);
    }

    static Stream *Create(int argc, char **argv, int positionArg = -1)
    {
        return Create(commandLine(argc, argv), positionArg);
    }

    videoStream(const videoStream &) = delete;
    videoStream &operator=(const videoStream &) = delete;

    bool IsStreaming() const { return info(handle)->is_streaming; }

    uint32_t GetWidth() const { return static_cast<uint32_t>(info(handle)->width); }

    uint32_t GetHeight() const { return static_cast<uint32_t>(info(handle)->height); }

    float GetFrameRate() const { return static_cast<float>(info(handle)->rate); }

protected:
    explicit videoStream(Handle *opened) : handle(opened) {}

    ~videoStream() = default;

    Handle *handle;
};

} // namespace fvc

#endif
