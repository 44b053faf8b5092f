#ifndef FOVEA_JETSON_SEG_NET_H
#define FOVEA_JETSON_SEG_NET_H

#include "tensorNet.h"

#define SEGNET_DEFAULT_ALPHA 150

class segNet : public tensorNet
{
public:
    enum FilterMode { FILTER_POINT = FVC_POINT, FILTER_LINEAR = FVC_LINEAR };
    enum VisualizationFlags { VISUALIZE_OVERLAY = 1, VISUALIZE_MASK = 2 };

    static FilterMode FilterModeFromStr(const char *word, FilterMode otherwise = FILTER_LINEAR)
    {
        return fvc_list_has(word, "point")    ? FILTER_POINT
               : fvc_list_has(word, "linear") ? FILTER_LINEAR
                                              : otherwise;
    }

    static uint32_t VisualizationFlagsFromStr(const char *words,
                                              uint32_t otherwise = VISUALIZE_OVERLAY)
    {
        if (!words || !*words)
            return otherwise;
        return (fvc_list_has(words, "overlay") ? VISUALIZE_OVERLAY : 0) |
               (fvc_list_has(words, "mask") ? VISUALIZE_MASK : 0);
    }

    static const char *Usage() { return fvc::usage<FVC_FLAGS_SEGNET>(); }

    static segNet *Create(const commandLine &cmdLine)
    {
        return create<segNet>(FVC_SEGNET, cmdLine);
    }

    static segNet *Create(int argc, char **argv) { return Create(commandLine(argc, argv)); }

    static segNet *Create(const char *network = "fcn-resnet18-voc")
    {
        return Create(commandLine().Add("network", network));
    }

    static segNet *Create(const char *prototxt, const char *model, const char *labels,
                          const char *colors = nullptr, const char *input = nullptr,
                          const char *output = nullptr)
    {
        return Create(filesOf(prototxt, model, labels, input)
                          .Add("colors", colors)
                          .Add("output-blob", output));
    }

    explicit segNet(fvc_net *created) : tensorNet(created) {}

    /** `image` must last until Overlay() has read it. */
    template <typename Pixel>
    bool Process(Pixel *image, uint32_t width, uint32_t height, const char *ignoreClass = "void")
    {
        processed = fvc::picture(image, width, height);
        return fvc::succeeds(fvc_segment, net, &processed, ignoreClass);
    }

    template <typename Pixel>
    bool Overlay(Pixel *output, uint32_t width, uint32_t height, FilterMode filter = FILTER_LINEAR)
    {
        const fvc_picture picture = fvc::picture(output, width, height);
        return fvc::succeeds(fvc_draw_overlay, net, &processed, &picture,
                             static_cast<fvc_filter>(filter));
    }

    /** Bytes get class ids, and other pixels the classes' colours. */
    template <typename Pixel>
    bool Mask(Pixel *output, uint32_t width, uint32_t height, FilterMode filter = FILTER_LINEAR)
    {
        const fvc_picture picture = fvc::picture(output, width, height);
        return fvc::succeeds(fvc_draw_mask, net, &picture, static_cast<fvc_filter>(filter));
    }

    void SetOverlayAlpha(float alpha, bool explicitExempt = true)
    {
        if (set("alpha", alpha) && !explicitExempt)
            for (int i = 0; i < info().class_count; i++)
                fvc_net_class(net, i)->color.a = alpha;
    }

    uint32_t GetGridWidth() const { return static_cast<uint32_t>(info().grid_width); }

    uint32_t GetGridHeight() const { return static_cast<uint32_t>(info().grid_height); }

private:
    fvc_picture processed = {};
};

#endif
