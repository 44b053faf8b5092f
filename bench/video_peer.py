"""Takes a 720p H.264 clip through UltraFace to JSON: Fovea against OpenCV and ONNX Runtime.

Fovea's time is that of its whole process, with a warm tuning cache. The peer's is that of its loop
alone, without starting Python or loading the model. The two take turns, and their faces must agree.
"""

import argparse
import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

THRESHOLD, NMS_IOU = 0.7, 0.3
# The two turn YUV into RGB and resize in different orders, which moves a score a little.
SURE_SCORE, SAME_BOX_PIXELS = 0.9, 8
cv2: Any = importlib.import_module("cv2")


def make_clip(photos: list[Path], frames: int, path: Path) -> None:
    """Pans across each photo in turn."""
    command = ["ffmpeg", "-v", "error", "-f", "rawvideo", "-pix_fmt", "bgr24", "-s", "1280x720"]
    command += ["-r", "30", "-i", "-", "-pix_fmt", "yuv420p", "-colorspace", "smpte170m"]
    command += ["-preset", "veryfast", "-b:v", "4M", str(path)]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as encoder:
        assert encoder.stdin
        for photo in photos:
            wide = cv2.resize(cv2.imread(str(photo)), (1400, 720))
            for left in np.linspace(0, 120, frames // len(photos), dtype=int):
                encoder.stdin.write(wide[:, left : left + 1280].tobytes())


def run_peer(session: onnxruntime.InferenceSession, clip: Path) -> list[str]:
    port = session.get_inputs()[0]
    size = (port.shape[3], port.shape[2])
    capture, lines = cv2.VideoCapture(str(clip)), []
    while (frame := capture.read()[1]) is not None:
        blob = cv2.dnn.blobFromImage(frame, 1 / 128, size, (127, 127, 127), swapRB=True)
        scores, boxes = (output[0] for output in session.run(None, {port.name: blob}))
        likely = scores[:, 1] > THRESHOLD
        extent = frame.shape[1::-1] * 2
        scores, boxes = scores[likely, 1], np.clip(boxes[likely] * extent, 0, extent)
        rectangles = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
        kept = cv2.dnn.NMSBoxes(rectangles, scores, THRESHOLD, NMS_IOU)
        faces = [{"score": float(scores[i]), "box": boxes[i].tolist()} for i in kept]
        lines.append(json.dumps({"detections": faces}))
    return lines


def run_fovea(options: argparse.Namespace, clip: Path) -> list[str]:
    command = [options.fovea, "detect", options.model, clip, "--json", "--quiet", "--device", "cpu"]
    command += ["--threshold", str(THRESHOLD), "--nms-iou", str(NMS_IOU)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()


def share_found(lines: list[str], others: list[str]) -> tuple[int, int]:
    """How many of the sure faces in `lines` the same frames of `others` have, and of how many."""
    found = []
    for line, other in zip(lines, others, strict=True):
        boxes = np.array([face["box"] for face in json.loads(other)["detections"]]).reshape(-1, 4)
        for face in json.loads(line)["detections"]:
            if face["score"] > SURE_SCORE:
                found += [bool((np.abs(boxes - face["box"]).max(axis=1) < SAME_BOX_PIXELS).any())]
    return sum(found), len(found)


def compare(options: argparse.Namespace, clip: Path) -> int:
    settings = onnxruntime.SessionOptions()
    settings.log_severity_level = 3
    settings.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(options.model, settings, ["CPUExecutionProvider"])
    runners: dict[str, Callable[[], list[str]]] = {
        "fovea": lambda: run_fovea(options, clip),
        "peer": lambda: run_peer(session, clip),
    }
    lines = {name: run() for name, run in runners.items()}
    rates: dict[str, list[float]] = {name: [] for name in runners}
    for _ in range(options.rounds):
        for name, run in runners.items():
            start = time.perf_counter()
            rates[name].append(len(run()) / (time.perf_counter() - start))

    ours, theirs = (statistics.median(rates[name]) for name in runners)
    print(f"{len(lines['fovea'])} frames on {settings.intra_op_num_threads} cores")
    print(f"Fovea {ours:.1f} frames/s; OpenCV and ONNX Runtime {theirs:.1f}: {ours / theirs:.2f}x")
    shares = [share_found(lines[a], lines[b]) for a, b in (("fovea", "peer"), ("peer", "fovea"))]
    print("sure faces that the other found too:", ", ".join(f"{a} of {b}" for a, b in shares))
    return int(not all(count and found >= 0.98 * count for found, count in shares))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="UltraFace")
    parser.add_argument("inputs", nargs="+", type=Path, help="photos with faces, or one clip")
    parser.add_argument("--fovea", default="build/fovea")
    parser.add_argument("--frames", type=int, default=300)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if options.inputs[0].suffix == ".mp4":
        return compare(options, options.inputs[0])
    with tempfile.TemporaryDirectory() as folder:
        make_clip(options.inputs, options.frames, Path(folder, "clip.mp4"))
        return compare(options, Path(folder, "clip.mp4"))


if __name__ == "__main__":
    sys.exit(main())
