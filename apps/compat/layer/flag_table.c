#include "flag_table.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define FLAG(name, value, help)       \
    {                                 \
        name, value, NULL, NULL, help \
    }
#define ALIASED(name, alias, value, help)    \
    {                                        \
        name, value, NULL, NULL, help, alias \
    }
#define ROWS(...) ((const flag[]){__VA_ARGS__, {0}})

#define LABELS ALIASED("--labels", "--class-labels", "FILE", "a line for each class")
#define COLORS ALIASED("--colors", "--class-colors", "FILE", "a line of 'R G B [A]' for each class")
#define OUTPUT_BLOB FLAG("--output-blob", "NAME", "the tensor to read, if not the model's output")
#define FILTER FLAG("--filter-mode", "linear|point", "how the network's map is enlarged")
#define THRESHOLD(usual) \
    ALIASED("--threshold", "--confidence", "T", "the least confidence (default: " usual ")")

enum {
    NETWORKS = FVC_FLAGS_SOURCE - 1
};

// clang-format off
static const struct {
    unsigned sets;
    flag_group group;
} sections[] = {
    {NETWORKS, {"Network", ROWS(
        FLAG("--network", "NAME", "a built-in name, or a model file"),
        FLAG("--model", "FILE", "the same: ONNX, Caffe, UFF or a Fovea engine"),
        FLAG("--prototxt", "FILE", "the deploy file of a Caffe model"),
        FLAG("--input-blob", "NAME", "the name of the input, which is only checked"),
        FLAG("--batch-size", "N", "has no effect"),
        FLAG("--profile", NULL, "also time each layer"))}},
    {FVC_FLAGS_IMAGENET, {"imageNet (default network: googlenet)", ROWS(
        OUTPUT_BLOB, LABELS, THRESHOLD("0.01"),
        FLAG("--topK", "K", "how many classes to show; 0 shows all (default: 1)"),
        FLAG("--smoothing", "S", "the newest frame's weight, or above 1 a count of frames"))}},
    {FVC_FLAGS_DETECTNET, {"detectNet (default network: ssd-mobilenet-v2)", ROWS(
        FLAG("--output-cvg", "NAME", "the tensor of scores or coverage"),
        FLAG("--output-bbox", "NAME", "the tensor of boxes"),
        FLAG("--output-blob", "NAME", "the one tensor of a model that has no others"),
        LABELS, COLORS, THRESHOLD("0.5"),
        FLAG("--clustering", "T", "merge boxes that overlap by more than this (default: 0.75)"),
        FLAG("--mean-pixel", "V", "taken off each pixel of a Caffe model (default: 0)"),
        FLAG("--alpha", "A", "of the boxes, from 0 to 255 (default: 120)"),
        FLAG("--overlay", "LIST",
             "of box, lines, labels, conf, track, none (default: box,labels,conf)"),
        FLAG("--line-width", "W", "of the lines (default: 2)"),
        FLAG("--tracking", NULL, "follow objects from frame to frame"),
        FLAG("--tracker", "IOU", "the same"),
        FLAG("--tracker-min-frames", "N", "matches before a track is shown (default: 3)"),
        FLAG("--tracker-drop-frames", "N", "misses before it is dropped (default: 15)"),
        FLAG("--tracker-overlap", "T", "the least IoU of a match (default: 0.5)"))}},
    {FVC_FLAGS_SEGNET, {"segNet (default network: fcn-resnet18-voc-320x320)", ROWS(
        OUTPUT_BLOB, LABELS, COLORS, FILTER,
        FLAG("--alpha", "A", "of the overlay, from 0 to 255 (default: 150)"),
        FLAG("--visualize", "LIST", "of overlay, mask (default: both)"),
        FLAG("--ignore-class", "LABEL", "give its cells to the next best class (default: void)"),
        FLAG("--legend", "FILE", "save a picture of the classes' colours"),
        FLAG("--stats", NULL, "segnet.py: print each class's share of the cells"))}},
    {FVC_FLAGS_POSENET, {"poseNet (default network: resnet18-body)", ROWS(
        FLAG("--output-cmap", "NAME", "the tensor of heat maps"),
        FLAG("--output-paf", "NAME", "the tensor of part affinity fields"),
        FLAG("--topology", "FILE", "JSON with the keypoints and the skeleton"),
        FLAG("--colors", "FILE", "a line of 'R G B [A]' for each keypoint"),
        THRESHOLD("0.15"),
        FLAG("--overlay", "LIST", "of links, keypoints, boxes, none (default: links,keypoints)"),
        FLAG("--keypoint-scale", "S", "a disc's radius over the image's size (default: 0.0052)"),
        FLAG("--link-scale", "S", "likewise for a link's width (default: 0.0013)"))}},
    {FVC_FLAGS_DEPTHNET, {"depthNet (default network: fcn-mobilenet)", ROWS(
        OUTPUT_BLOB, FILTER,
        FLAG("--visualize", "LIST", "of input, depth (default: both)"),
        FLAG("--depth-size", "S", "the depth picture's size over the input's (default: 1)"),
        FLAG("--colormap", "NAME",
             "inferno, magma, parula, plasma, turbo or viridis, each also -inverted (default: "
             "viridis-inverted)"))}},
    {FVC_FLAGS_BACKGROUNDNET, {"backgroundNet (default network: u2net)", ROWS(
        OUTPUT_BLOB, FILTER,
        FLAG("--replace", "IMAGE", "the new background"))}},
    {FVC_FLAGS_ACTIONNET, {"actionNet (default network: resnet-18)", ROWS(
        OUTPUT_BLOB, LABELS, THRESHOLD("0.01"),
        FLAG("--skip-frames", "N", "left out after each frame that is seen (default: 1)"))}},
    {NETWORKS, {"Added by Fovea", ROWS(
        FLAG("--precision", "auto|fp32|fp16|int8", "auto is FP16 on a GPU and FP32 on the CPU"),
        FLAG("--device", "NAME", "auto, CPU, GPU, cuda:N, DLA_0 or DLA_1"),
        ALIASED("--allowGPUFallback", "--allow-gpu-fallback", NULL,
                "run elsewhere if that device cannot be used"),
        FLAG("--threads", "N", "on the CPU (default: one for each core)"),
        FLAG("--tune", "off|fast|full", "how many kernels to time at first (default: fast)"),
        FLAG("--scale", "S", "the network gets (pixel * S - mean) / std"),
        FLAG("--mean", "A,B,C", "in the network's channel order"),
        FLAG("--std", "A,B,C", "likewise"),
        FLAG("--channel-order", "rgb|bgr", "of the network"),
        FLAG("--resize", "MODE", "stretch, letterbox, centered-letterbox, pad, crop, short-side"),
        FLAG("--sampling", "nearest|linear", "how the image is scaled"),
        FLAG("--pad-value", "V", "the pixel value around a letterboxed or padded image"),
        FLAG("--size", "WxH", "for a model that leaves its size free"),
        FLAG("--shape", "1x3x480x640", "likewise, as the input's whole shape"),
        FLAG("--activation", "none|sigmoid|softmax", "what scores still need"),
        FLAG("--decoder", "NAME", "how to read the outputs, where their shapes do not tell"),
        FLAG("--config", "FILE", "a description, in place of MODEL.fovea.json"))}},
    {FVC_FLAGS_SOURCE,
     {"Input: photos, a video, /dev/videoN, csi://N (the default), rtp:// or rtsp://", ROWS(
        FLAG("--camera", "URI", "the input, if no argument names one"),
        FLAG("--input-width", "W", "asked of a camera; other frames are scaled to it"),
        FLAG("--input-height", "H", "likewise"),
        FLAG("--input-rate", "FPS", "asked of a camera"),
        FLAG("--input-codec", "NAME", "h264, h265, vp8, vp9, mpeg2, mpeg4, mjpeg or raw"),
        FLAG("--input-decoder", "NAME", "cpu, omx, v4l2 or nvdec"),
        ALIASED("--input-flip", "--input-flip-method", "HOW",
                "none, clockwise, counterclockwise, rotate-180, horizontal, vertical, upper- "
                "right-diagonal or upper-left-diagonal"),
        FLAG("--flip-method", "HOW", "the same"),
        FLAG("--input-save", "FILE", "a video file that also gets the input"),
        ALIASED("--input-latency", "--input-rtsp-latency", "MS",
                "to wait for late packets (default: 10)"),
        ALIASED("--loop", "--input-loop", "N", "extra passes over files; -1 for ever"),
        FLAG("--num-buffers", "N", "frames that are held ready (default: 4)"))}},
    {FVC_FLAGS_OUTPUT,
     {"Output: photos, a video, display://N (the default), rtp://, rtsp:// or webrtc://", ROWS(
        FLAG("--output-width", "W", "that frames are scaled to"),
        FLAG("--output-height", "H", "likewise"),
        FLAG("--output-rate", "FPS", "of a video (default: 30)"),
        ALIASED("--output-codec", "--codec", "NAME", "as for --input-codec (default: h264)"),
        FLAG("--output-encoder", "NAME", "cpu, omx, v4l2 or nvenc"),
        ALIASED("--output-flip", "--output-flip-method", "HOW", "as for --input-flip"),
        FLAG("--output-save", "FILE", "a video file that also gets the output"),
        FLAG("--output-latency", "MS", "of a network stream"),
        FLAG("--bitrate", "BPS", "of a video (default: 4000000)"),
        ALIASED("--headless", "--no-display", NULL, "open no window"),
        FLAG("--fullscreen", NULL, "of the window"),
        FLAG("--maximized", NULL, "likewise"),
        FLAG("--ssl-key", "FILE", "for webrtc:// (default: $SSL_KEY)"),
        FLAG("--ssl-cert", "FILE", "likewise (default: $SSL_CERT)"),
        FLAG("--stun-server", "HOST", "has no effect"))}},
    {FVC_FLAGS_SOURCE | FVC_FLAGS_OUTPUT, {"Both streams", ROWS(
        FLAG("--width", "W", "stands in for --input-width and --output-width"),
        FLAG("--height", "H", "likewise"),
        FLAG("--framerate", "FPS", "likewise"))}},
    {FVC_FLAGS_LOG, {"Log", ROWS(
        FLAG("--log-file", "FILE", "a path, stderr or stdout (the default)"),
        FLAG("--log-level", "LEVEL",
             "silent, error, warning, success, info, verbose (the default) or debug"),
        FLAG("--verbose", NULL, "the same as --log-level=verbose"),
        FLAG("--debug", NULL, "the same as --log-level=debug"),
        FLAG("--help", NULL, "print this help"))}},
};
// clang-format on

static int fold(char c)
{
    return c == '_' ? '-' : tolower((unsigned char)c);
}

bool is_same_name(const char *a, size_t length, const char *b)
{
    for (size_t i = 0; i < length; i++)
        if (fold(a[i]) != fold(b[i]))
            return false;
    return !b[length];
}

const flag *find_flag(unsigned sets, const char *name, size_t length)
{
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        for (const flag *row = sections[i].group.flags; sections[i].sets & sets && row->name; row++)
            if (is_same_name(name, length, row->name + 2) ||
                (row->alias && is_same_name(name, length, row->alias + 2)))
                return row;
    return NULL;
}

char *fvc_usage(unsigned sets)
{
    const flag_group *groups[COUNT_OF(sections) + 1] = {0};
    for (size_t i = 0, count = 0; i < COUNT_OF(sections); i++)
        if (sections[i].sets & sets)
            groups[count++] = &sections[i].group;

    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return NULL;
    flags_write_help(stream, groups, "=");
    fclose(stream);
    return text;
}
