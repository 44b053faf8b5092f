#ifndef FOVEA_JETSON_IMAGE_NET_H
#define FOVEA_JETSON_IMAGE_NET_H

#include <utility>

#include "tensorNet.h"

class imageNet : public tensorNet
{
public:
    typedef std::vector<std::pair<uint32_t, float>> Classifications;

    /** How older versions of my-recognition name their network. */
    static constexpr const char *GOOGLENET = "googlenet";

    static const char *Usage() { return fvc::usage<FVC_FLAGS_IMAGENET>(); }

    static imageNet *Create(const commandLine &cmdLine)
    {
        return create<imageNet>(FVC_IMAGENET, cmdLine);
    }

    static imageNet *Create(int argc, char **argv) { return Create(commandLine(argc, argv)); }

    static imageNet *Create(const char *network = GOOGLENET)
    {
        return Create(commandLine().Add("network", network));
    }

    /** As in the original, the mean file is not applied. */
    static imageNet *Create(const char *prototxt, const char *model, const char * /* mean */,
                            const char *labels, const char *input = nullptr,
                            const char *output = nullptr)
    {
        return Create(filesOf(prototxt, model, labels, input).Add("output-blob", output));
    }

    explicit imageNet(fvc_net *created) : tensorNet(created) {}

    /** Returns the best class; -1 if none reaches the threshold, and -2 on failure. */
    template <typename Pixel>
    int Classify(Pixel *image, uint32_t width, uint32_t height, Classifications &classes,
                 int topK = 1)
    {
        const fvc_picture picture = fvc::picture(image, width, height);
        const fvc_prediction *found = nullptr;
        size_t count = 0;
        classes.clear();
        if (!fvc::succeeds(fvc_classify, net, &picture, topK, &found, &count))
            return -2;
        for (size_t i = 0; i < count; i++)
            classes.emplace_back(found[i].class_id, found[i].confidence);
        return count ? found->class_id : -1;
    }

    template <typename Pixel>
    int Classify(Pixel *image, uint32_t width, uint32_t height, float *confidence = nullptr)
    {
        Classifications classes;
        const int best = Classify(image, width, height, classes);
        if (confidence)
            *confidence = best < 0 ? 0 : classes[0].second;
        return best;
    }

    float GetThreshold() const { return get("threshold"); }

    void SetThreshold(float threshold) { set("threshold", threshold); }

    void SetSmoothing(float factor) { set("smoothing", factor); }
};

#endif
