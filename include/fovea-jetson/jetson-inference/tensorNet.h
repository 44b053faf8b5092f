#ifndef FOVEA_JETSON_TENSOR_NET_H
#define FOVEA_JETSON_TENSOR_NET_H

#include "../jetson-utils/commandLine.h"
#include "../jetson-utils/cudaMappedMemory.h"
#include "fovea/compat/net.h"

// No TensorRT is involved. Callers test these to choose code, and get that for a recent release.
#ifndef NV_TENSORRT_MAJOR
#define NV_TENSORRT_MAJOR 8
#define NV_TENSORRT_MINOR 5
#define NV_TENSORRT_PATCH 0
#endif

enum precisionType { TYPE_DISABLED, TYPE_FASTEST, TYPE_FP32, TYPE_FP16, TYPE_INT8, NUM_PRECISIONS };

inline const char *precisionTypeToStr(precisionType precision)
{
    static const char *const names[] = {"DISABLED", "FASTEST", "FP32", "FP16", "INT8"};
    return precision < NUM_PRECISIONS ? names[precision] : "UNKNOWN";
}

class tensorNet
{
public:
    tensorNet(const tensorNet &) = delete;
    tensorNet &operator=(const tensorNet &) = delete;

    virtual ~tensorNet() { fvc_net_destroy(net); }

    const char *GetNetworkName() const { return info().name; }

    const char *GetModelPath() const { return info().model_path; }

    /** In milliseconds. */
    float GetNetworkTime() const { return info().network_ms; }

    float GetNetworkFPS() const { return 1000 / GetNetworkTime(); }

    precisionType GetPrecision() const
    {
        const std::string name = info().precision;
        return name == "FP16" ? TYPE_FP16 : name == "INT8" ? TYPE_INT8 : TYPE_FP32;
    }

    void EnableLayerProfiler() { set("profile", 1); }

    void PrintProfilerTimes() const { fvc_net_print_times(net); }

    uint32_t GetNumClasses() const { return static_cast<uint32_t>(info().class_count); }

    const char *GetClassLabel(int index) const
    {
        const fvc_class *found = fvc_net_class(net, index);
        return found ? found->label : "none";
    }

    const char *GetClassDesc(int index) const { return GetClassLabel(index); }

    const char *GetClassSynset(int index) const
    {
        const fvc_class *found = fvc_net_class(net, index);
        return found ? found->synset : "none";
    }

protected:
    explicit tensorNet(fvc_net *created) : net(created) {}

    /** Null if it cannot be loaded; the log says why. */
    template <typename Network>
    static Network *create(fvc_net_kind kind, const commandLine &cmdLine)
    {
        fvc_net *created = nullptr;
        return fvc::succeeds(fvc_net_create, kind, cmdLine.Args(), &created) ? new Network(created)
                                                                             : nullptr;
    }

    static commandLine filesOf(const char *prototxt, const char *model, const char *labels,
                               const char *input)
    {
        return commandLine()
            .Add("prototxt", prototxt)
            .Add("model", model)
            .Add("labels", labels)
            .Add("input-blob", input);
    }

    const fvc_net_info &info() const { return *fvc_net_get_info(net); }

    float get(const char *name) const { return static_cast<float>(fvc_net_get(net, name)); }

    bool set(const char *name, double value)
    {
        return fvc::succeeds(fvc_net_set, net, name, value);
    }

    fvc_net *net;
};

#endif
