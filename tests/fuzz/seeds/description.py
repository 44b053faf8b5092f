"""For each made-up model, descriptions that between them use every key."""

import json
import sys
from pathlib import Path

HEADS, UNNAMED = 23, 128
OWN = [
    {"version": 1, "task": "auto", "resize": "crop", "crop_origin": [2, 3], "track": "iou"},
    {"resize": "short-side", "short_side": 40, "size": [32, 32], "sampling": "nearest", "top": 2},
    {"resize": "pad", "multiple": 8, "pad_value": 114, "raw": True, "layout": "nchw"},
    {"scale": "1/255", "mean": [0.4, 0.5, 0.6], "std": 0.2, "channel_order": "bgr", "frames": 2},
    {"labels": ["a", "background", "c"], "ignore": "a", "colors": ["#102030", [1, 2, 3, 4]]},
    {"threshold": 0.1, "nms_iou": 0.9, "any_class": True, "track": "bytetrack", "smoothing": 0.5},
    {"keypoints": ["a", "b"], "skeleton": [[1, 2]], "peak_threshold": 0.1, "activation": "none"},
    {"priors": [[8, 10, 16, 24], [16, 32, 48], [32, 64, 96], [64, 1, 2, 3]], "shape": "1x3x32x32"},
    {"upsample": "nearest", "output_layout": "nhwc", "opacity": 1, "background": "0,9,0,128"},
    {"colormap": "turbo", "invert": True, "skip_frames": 1, "clip_start": "zeros"},
    {"$schema": "", "guesses": {"decoder": "ssd", "size": [64, 32], "labels": ["a", "b", "c"]}},
]
CONFIG = {"model_type": "rt_detr", "problem_type": "", "id2label": {"0": "a", "1": "b", "2": "c"}}
PREPROCESSORS = [
    {"size": {"shortest_edge": 32}, "crop_pct": 0.9, "image_mean": [1, 2, 3], "image_std": 2},
    {"size": 40, "do_center_crop": True, "crop_size": {"width": 32, "height": 32}},
    {"size": 32, "max_size": 64, "ensure_multiple_of": 4, "rescale_factor": 0.5},
]


def main(folder: Path) -> None:
    texts = [
        *[json.dumps(keys) for keys in OWN],
        "\0{0: 'a', 1: \"b's\", 2: 'c\\''}\0[32, 32]",
        *[f"\0\0\0{json.dumps(CONFIG)}\0{json.dumps(keys)}" for keys in PREPROCESSORS],
    ]
    for head in range(HEADS):
        for i, text in enumerate(texts):
            first = head + UNNAMED * ((head + i) % 4 == 0)
            (folder / f"{head}-{i}").write_bytes(bytes([first]) + text.encode())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
