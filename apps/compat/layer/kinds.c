#include "kinds.h"

// clang-format off
const net_kind net_kinds[NET_KIND_COUNT] = {
    [FVC_IMAGENET] = {"imageNet", "classification", FV_TASK_CLASSIFY, "googlenet", "resnet-50",
                      {"output-blob"}, {"prob"}, .threshold = 0.01},
    [FVC_DETECTNET] = {"detectNet", "detection", FV_TASK_DETECT, "ssd-mobilenet-v2", "yolox-nano",
                       {"output-cvg", "output-bbox"}, {"coverage", "bboxes"},
                       .threshold = 0.5, .alpha = 120},
    [FVC_SEGNET] = {"segNet", "segmentation", FV_TASK_SEGMENT, "fcn-resnet18-voc-320x320",
                    "deeplab-v3", {"output-blob"}, {"output_0"}, .alpha = 150},
    [FVC_POSENET] = {"poseNet", "pose", FV_TASK_POSE, "resnet18-body", "bodypix",
                     {"output-cmap", "output-paf"}, {"cmap", "paf"}, .threshold = 0.15},
    [FVC_DEPTHNET] = {"depthNet", "monodepth", FV_TASK_DEPTH, "fcn-mobilenet", NULL,
                      {"output-blob"}, {"output_0"}},
    [FVC_BACKGROUNDNET] = {"backgroundNet", "background", FV_TASK_MATTE, "u2net", "selfie",
                           {"output-blob"}, {"output_0"}},
    [FVC_ACTIONNET] = {"actionNet", "action", FV_TASK_ACTION, "resnet-18", NULL,
                       {"output-blob"}, {"output"}, .threshold = 0.01},
};
// clang-format on
