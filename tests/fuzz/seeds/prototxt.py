"""Prototxts with every layer and every spelling. Each is field 1 of its seed."""

import sys
from pathlib import Path

from protobuf_text import field
from test_caffe import SMALL_LAYERS, SPELLINGS, conv, declare, layer

INPUT = declare("data", 10, 6, 4, 5)

MORE_LAYERS = [
    ("Bias", "data", "biased", "bias_param { axis: 1 num_axes: 2 }"),
    ("Scale", "data", "scaled", "scale_param { bias_term: true num_axes: 1 }"),
    ("BatchNorm", "data", "normal", "batch_norm_param { eps: 0.001 }"),
    ("LRN", "data", "across", "lrn_param { local_size: 3 alpha: 0.1 beta: 0.75 k: 2 }"),
    ("Normalize", "data", "pixels", "norm_param { across_spatial: false channel_shared: false }"),
    ("Softmax", "data", "soft", "softmax_param { axis: 1 }"),
    ("Sigmoid", "data", "gate", "include { phase: TEST stage: 'deploy' min_level: 0 }"),
    ("Dropout", "data", "kept", "dropout_param { dropout_ratio: 0.5 scale_train: false }"),
    ("Concat", "data gate", "joined", "concat_param { axis: 1 }"),
]


def needed_for(rows, index):
    """Row `index`, after those that make its bottoms."""
    needed, wanted = [], set(rows[index][2].split())
    for row in reversed(rows[: index + 1]):
        if wanted & set(row[2].split()):
            needed.insert(0, row)
            wanted |= set(row[1].split())
    return needed


def ssd(tops):
    text = declare("data", 1, 7, 2, 3) + declare("image", 1, 1, 4, 6)
    text += layer("Permute", "data", "pixels", "permute_param { order: 0 order: 2 order: 3 }")
    text += layer("Slice", "pixels", "loc conf", "slice_param { axis: 3 slice_point: 4 }")
    text += layer("PriorBox", "data image", "priors", "prior_box_param { min_size: 2 step: 2 }")
    params = """detection_output_param { num_classes: 3 code_type: CENTER_SIZE keep_top_k: 5
        background_label_id: 0 share_location: true confidence_threshold: 0.2
        nms_param { nms_threshold: 0.2 top_k: 4 eta: 1 } }"""
    return text + layer("DetectionOutput", "loc conf priors", tops, params)


def with_weights():
    """Those that tests/numpy_caffe.py can make weights for, on an input of INPUT's shape."""
    rows = SMALL_LAYERS + MORE_LAYERS
    for index in range(len(rows)):
        yield INPUT + "".join(layer(*row) for row in needed_for(rows, index))
    stem = INPUT + conv("data", "c", 6, 3, "pad: 1 stride: 1 dilation: 1 group: 2")
    tail = [("BatchNorm", ""), ("Scale", "scale_param { bias_term: true }"), ("PReLU", "")]
    text = stem + "".join(layer(kind, "c", "c", params) for kind, params in tail)
    yield text + layer("Eltwise", "c data", "sum") + conv("sum", "y", 2, 1, "bias_term: false")


def texts():
    yield from with_weights()
    yield from SPELLINGS.values()
    yield from map(ssd, ["rows", "rows count"])
    start = 'layer { type: "Input" top: "data" input_param { shape { dim: [1, 2, 4, 4] } } }\n'
    window = "convolution_param { num_output: 2 kernel_h: 3 kernel_w: 1 stride_h: 2 pad_w: 1 }"
    yield start + layer("ConvolutionDepthwise", "data", "c", window) + layer("ReLU6", "c", "c")
    sizes = "min_size: 2 max_size: 3 aspect_ratio: 2 flip: true variance: 0.1 img_size: 8"
    yield start + layer("PriorBox", "data data", "p", f"prior_box_param {{ {sizes} }}")
    yield start + layer("Interp", "data", "big") + layer("ReLU", "big", "y")


if __name__ == "__main__":
    for number, text in enumerate(texts()):
        Path(sys.argv[1], str(number)).write_bytes(field(1, text.lstrip("\ufeff").encode()))
