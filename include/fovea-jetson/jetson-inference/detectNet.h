#ifndef FOVEA_JETSON_DETECT_NET_H
#define FOVEA_JETSON_DETECT_NET_H

#include "tensorNet.h"

#define DETECTNET_DEFAULT_THRESHOLD 0.5f
#define DETECTNET_DEFAULT_ALPHA 120

class detectNet : public tensorNet
{
public:
    // clang-format off
    struct Detection {
        uint32_t ClassID;
        float Confidence;
        int TrackID, TrackStatus, TrackFrames, TrackLost;
        float Left, Right, Top, Bottom;

        float Width() const { return Right - Left; }
        float Height() const { return Bottom - Top; }
        float Area() const { return Width() * Height(); }
        void Center(float *x, float *y) const { *x = Left + Width() / 2; *y = Top + Height() / 2; }
        bool Contains(float x, float y) const
        {
            return x >= Left && x <= Right && y >= Top && y <= Bottom;
        }
    };
    // clang-format on

    enum OverlayFlags {
        OVERLAY_NONE = 0,
        OVERLAY_BOX = FVC_OVERLAY_BOX,
        OVERLAY_LABEL = FVC_OVERLAY_LABEL,
        OVERLAY_CONFIDENCE = FVC_OVERLAY_CONFIDENCE,
        OVERLAY_TRACKING = FVC_OVERLAY_TRACKING,
        OVERLAY_LINES = FVC_OVERLAY_LINES,
        OVERLAY_DEFAULT = OVERLAY_BOX | OVERLAY_LABEL | OVERLAY_CONFIDENCE,
    };

    static uint32_t OverlayFlagsFromStr(const char *words)
    {
        return words
                   ? fvc_overlay_named(words) & (OVERLAY_DEFAULT | OVERLAY_TRACKING | OVERLAY_LINES)
                   : 0;
    }

    static const char *Usage() { return fvc::usage<FVC_FLAGS_DETECTNET>(); }

    static detectNet *Create(const commandLine &cmdLine)
    {
        return create<detectNet>(FVC_DETECTNET, cmdLine);
    }

    static detectNet *Create(int argc, char **argv) { return Create(commandLine(argc, argv)); }

    static detectNet *Create(const char *network = "ssd-mobilenet-v2",
                             float threshold = DETECTNET_DEFAULT_THRESHOLD)
    {
        return Create(commandLine().Add("network", network).Add("threshold", threshold));
    }

    /** `prototxt` and `meanPixel` are for a Caffe model. */
    static detectNet *Create(const char *prototxt, const char *model, float meanPixel,
                             const char *labels = nullptr,
                             float threshold = DETECTNET_DEFAULT_THRESHOLD,
                             const char *input = nullptr, const char *coverage = nullptr,
                             const char *boxes = nullptr)
    {
        commandLine line = filesOf(prototxt, model, labels, input);
        if (meanPixel != 0)
            line.Add("mean-pixel", meanPixel);
        return Create(
            line.Add("threshold", threshold).Add("output-cvg", coverage).Add("output-bbox", boxes));
    }

    explicit detectNet(fvc_net *created) : tensorNet(created) {}

    /** Draws on `image`, and returns how many there are, or -1. They last until the next call. */
    template <typename Pixel>
    int Detect(Pixel *image, uint32_t width, uint32_t height, Detection **out,
               uint32_t overlay = OVERLAY_DEFAULT)
    {
        const fvc_picture picture = fvc::picture(image, width, height);
        const fvc_detection *found = nullptr;
        size_t count = 0;
        if (!fvc::succeeds(fvc_detect, net, &picture, 1, &found, &count) ||
            !fvc::succeeds(fvc_draw_detections, net, &picture, &picture, found, count, overlay))
            return -1;
        detections.clear();
        for (const fvc_detection *box = found; box != found + count; box++)
            detections.push_back({static_cast<uint32_t>(box->class_id), box->confidence,
                                  box->track_id, box->track_status, box->track_frames,
                                  box->track_lost, box->left, box->right, box->top, box->bottom});
        if (out)
            *out = detections.data();
        return static_cast<int>(count);
    }

    float GetConfidenceThreshold() const { return get("threshold"); }

    void SetConfidenceThreshold(float threshold) { set("threshold", threshold); }

    void SetThreshold(float threshold) { SetConfidenceThreshold(threshold); }

    void SetClusteringThreshold(float threshold) { set("clustering", threshold); }

    void SetOverlayAlpha(float alpha) { set("alpha", alpha); }

private:
    std::vector<Detection> detections;
};

#endif
