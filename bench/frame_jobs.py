"""Task commands of a usual size and of any multiple of it, for growth.py.

Their networks do next to nothing, so that the cost is that of reading, decoding and writing.
"""

import math
import subprocess
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from PIL import Image

from workloads import INPUT, Net

# From a new folder and a multiple of the usual size, which may be below 1, to a command's words.
Job = Callable[[Path, float], list[str | Path]]

SIDE = 640
PIXELS = 1920 * 1080
CANDIDATES = 8400
CROWD = 200
FILES = 1000
STREAMS = 16


def count(usual: int, multiple: float) -> int:
    return math.ceil(usual * multiple)


def save_answer(folder: Path, answer: NDArray[np.float64], side: int = 8) -> Path:
    """A model that gives `answer` for any image."""
    net = Net((1, 3, side, side))
    nothing = net.op("Mul", net.op("ReduceMax", INPUT, keepdims=0), net.const(0, np.float32))
    onnx.save(net.model([net.op("Add", nothing, net.const(answer, np.float32))]), folder / "m.onnx")
    return folder / "m.onnx"


def save_photo(path: Path, pixels: int) -> Path:
    side = math.isqrt(pixels)
    noise = np.random.default_rng(0).integers(0, 256, (side // 16 + 1, side // 16 + 1, 3), np.uint8)
    Image.fromarray(noise).resize((side, side)).save(path, compress_level=1)
    return path


def save_detector(folder: Path, boxes: int) -> Path:
    """A YOLOv8 whose boxes all score well, and each overlap a few others."""
    random = np.random.default_rng(0).random
    sizes = (1 + random((2, boxes))) * SIDE / math.sqrt(boxes)
    table = np.concatenate([SIDE * random((2, boxes)), sizes, 0.6 + 0.4 * random((1, boxes))])
    return save_answer(folder, table[None], SIDE)


def save_classifier(folder: Path) -> Path:
    return save_answer(folder, np.array([[0.2, 0.8]]))


def detect(folder: Path, boxes: int, pixels: int, *flags: str | Path) -> list[str | Path]:
    model, photo = save_detector(folder, max(boxes, 8)), save_photo(folder / "a.jpg", pixels)
    return ["detect", model, photo, "--decoder", "yolov8", *flags]


def boxes_on_a_jpeg(folder: Path, multiple: float) -> list[str | Path]:
    return detect(folder, CROWD, count(PIXELS, multiple), "-o", folder / "out.jpg")


def mask_of_a_png(folder: Path, multiple: float) -> list[str | Path]:
    model = save_answer(folder, np.random.default_rng(0).random((1, 8, 16, 16)))
    photo = save_photo(folder / "a.png", count(PIXELS, multiple))
    return ["segment", model, photo, "-o", folder / "out.jpg", "--mask", folder / "mask.png"]


def best_thousand(folder: Path, multiple: float) -> list[str | Path]:
    return detect(folder, count(CANDIDATES, multiple), SIDE**2)


def all_kept(folder: Path, multiple: float) -> list[str | Path]:
    return detect(folder, count(CANDIDATES, multiple), SIDE**2, "--top", "0")


def tracked(tracker: str) -> Job:
    flags = ("--top", "0", "--track", "--tracker", tracker, "--loop", "29")
    return lambda folder, multiple: detect(folder, count(CROWD, multiple), SIDE**2, *flags)


def save_copies(folder: Path, pattern: str, copies: int) -> None:
    content = save_photo(folder / "a.png", 64).read_bytes()
    for i in range(copies):
        path = folder / pattern.format(i)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def one_folder(folder: Path, multiple: float) -> list[str | Path]:
    save_copies(folder, "in/{}.png", count(FILES, multiple))
    return ["classify", save_classifier(folder), folder / "in", "-o", folder / "all.jsonl"]


def namesakes(folder: Path, multiple: float) -> list[str | Path]:
    """Photos of one name, whose pictures must all get others."""
    save_copies(folder, "in/{}/a.png", count(FILES, multiple))
    model = save_answer(folder, np.ones((1, 1, 8, 8)))
    return ["depth", model, folder / "in/*/a.png", "-o", folder / "out"]


def videos(folder: Path, multiple: float) -> list[str | Path]:
    """Each has 30 frames, and is recorded. It needs ffmpeg."""
    clip = folder / "a.mp4"
    source = ["-f", "lavfi", "-i", "testsrc=size=64x48:rate=30:duration=1", "-pix_fmt", "yuv420p"]
    subprocess.run(["ffmpeg", "-v", "error", *source, str(clip)], check=True)
    clips = [clip] * count(STREAMS, multiple)
    return ["classify", save_classifier(folder), *clips, "-o", folder / "out%i.mjpeg"]


JOBS: dict[str, dict[str, Job]] = {
    "pixels": {"boxes on a JPEG": boxes_on_a_jpeg, "mask of a PNG": mask_of_a_png},
    "boxes": {
        "the best 1,000": best_thousand,
        "all kept": all_kept,
        "ByteTrack": tracked("bytetrack"),
        "IoU tracker": tracked("iou"),
    },
    "files": {"one folder": one_folder, "namesakes": namesakes},
    "streams": {"videos": videos},
}
