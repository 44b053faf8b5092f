"""Calibrates three trained models on some photos, and compares INT8 with FP32 on others.

Each photo that is tried counts six times: whole, mirrored, and as four crops. Exits with 1 if a
model misses its bound.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from suite import BUILD, CORES, DATA

# Each half has a street scene first, and has faces.
HALVES = (
    ["crosswalk.jpg", "people.jpg", "man-and-dog.jpg", "apple.jpg"],
    ["street.jpg", "faces.jpg", "portrait.jpg", "dog.jpg", "rider.jpg"],
)
CONFIDENT = 0.5
FACE_SCORE = 0.7
CROP = 0.8

Verdict = tuple[bool, str]


def call(*arguments: object) -> list[Any]:
    """The lines of JSON that `fovea` prints."""
    command = [str(BUILD / "fovea"), *map(str, arguments), "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return [json.loads(line) for line in done.stdout.splitlines()]


def save_views(photo: Path, folder: Path) -> list[Path]:
    image = Image.open(photo).convert("RGB")
    width, height = (int(side * CROP) for side in image.size)
    corners = [(x, y) for x in (0, image.width - width) for y in (0, image.height - height)]
    views = [image, ImageOps.mirror(image)]
    views += [image.crop((x, y, x + width, y + height)) for x, y in corners]
    paths = [folder / f"{photo.name}-{i}.png" for i in range(len(views))]
    for view, path in zip(views, paths, strict=True):
        view.save(path, compress_level=0)
    return paths


@dataclass(frozen=True)
class Trial:
    engine: Path
    views: Sequence[Path]
    flags: Sequence[str]

    def run(self, precision: str, command: str, *flags: object) -> list[Any]:
        return call(
            command, self.engine, *self.views, "--precision", precision, *self.flags, *flags
        )

    def pairs(self, command: str, key: str, *flags: object) -> list[tuple[Any, Any]]:
        """For each view, what FP32 finds and what INT8 finds."""
        both = ([r[key] for r in self.run(p, command, *flags)] for p in ("fp32", "int8"))
        return list(zip(*both, strict=True))


def judge_classes(trial: Trial) -> Verdict:
    agreements = [
        wanted[0]["class_id"] == found[0]["class_id"]
        for wanted, found in trial.pairs("classify", "classes", "--top=1")
        if wanted and wanted[0]["score"] >= CONFIDENT
    ]
    share = float(np.mean(agreements))
    return share >= 0.97, f"{sum(agreements)} of {len(agreements)} confident answers ({share:.1%})"


def iou(a: Sequence[float], b: Sequence[float]) -> float:
    both = max(min(a[2], b[2]) - max(a[0], b[0]), 0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0)
    areas = sum((box[2] - box[0]) * (box[3] - box[1]) for box in (a, b))
    return both / (areas - both)


def judge_faces(trial: Trial) -> Verdict:
    best = [
        max((iou(face["box"], other["box"]) for other in found), default=0)
        for wanted, found in trial.pairs("detect", "detections", f"--threshold={FACE_SCORE}")
        for face in wanted
    ]
    kept = sum(overlap >= 0.9 for overlap in best)
    return kept == len(best), f"{kept} of {len(best)} faces at IoU 0.9 (least {min(best):.3f})"


def judge_pixels(trial: Trial) -> Verdict:
    def masks(precision: str) -> list[Any]:
        folder = trial.engine.with_name(f"{precision}-masks")
        trial.run(precision, "segment", "--mask", f"{folder}/")
        return [np.array(Image.open(path)) for path in sorted(folder.iterdir())]

    shares = [np.mean(a == b) for a, b in zip(masks("fp32"), masks("int8"), strict=True)]
    share = float(np.mean(shares))
    return share >= 0.97, f"{share:.2%} of the pixels (least in a view {min(shares):.2%})"


JUDGES: dict[str, Callable[[Trial], Verdict]] = {
    "squeezenet-fp16": judge_classes,
    "ultraface-rfb-640": judge_faces,
    "espnet-cityscapes": judge_pixels,
}


def source_of(name: str) -> list[object]:
    """The model and its preprocessing. Any other name is that of a classifier in the zoo."""
    if name not in JUDGES:
        return [name]
    folder = DATA / "models" / name
    steps = json.loads((folder / "about.json").read_text())["preprocessing"]
    flags = [f"--{key}={','.join(map(str, steps[key]))}" for key in ("mean", "std")]
    flags += [f"--{key}={steps[key]}" for key in ("resize", "scale")]
    return [folder / "model.onnx", *flags, f"--channel-order={steps['channel_order'].lower()}"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", default=list(JUDGES), help="of the three, or classifiers of the zoo")
    add("--device", default="cpu")
    add("--threads", default=CORES)
    add("--photos", type=Path, metavar="DIR", help="more of them, dealt out to both halves")
    add("--swap", action="store_true", help="calibrate on the second half, and try the first")
    add("--method", default="auto")
    add("--max-drift")
    add("--jobs", type=int, default=1, help="models at a time")
    args = parser.parse_args()

    more = sorted(args.photos.iterdir()) if args.photos else []
    halves = [[DATA / "images" / name for name in half] for half in HALVES]
    halves = [half + more[i::2] for i, half in enumerate(halves)]
    known, unknown = reversed(halves) if args.swap else halves
    print("calibrated on", *(path.name for path in known))
    print("tried on", *(path.name for path in unknown), "(ESPNet on the first, a street)")
    flags = [f"--device={args.device}", f"--threads={args.threads}", "--tune=off"]
    recipe = [f"--calibrate={path}" for path in known] + [f"--method={args.method}"]
    recipe += [f"--max-drift={args.max_drift}"] if args.max_drift else []

    def try_model(name: str) -> bool:
        judge = JUDGES.get(name, judge_classes)
        with tempfile.TemporaryDirectory() as scratch:
            engine = Path(scratch) / "model.fovea"
            (report,) = call("build", *source_of(name), *recipe, *flags, "-o", engine)
            photos = unknown[:1] if judge is judge_pixels else unknown
            views = [view for photo in photos for view in save_views(photo, Path(scratch))]
            ok, finding = judge(Trial(engine, views, flags))
        print(
            f"{'ok  ' if ok else 'MISS'} {name}: {finding}; {report['integer_layer_count']} layers "
            f"in INT8, {len(report['kept'])} kept in float; drift {report['drift']:.3f} "
            f"({report['drift_with_none_kept']:.3f} with none kept)",
            flush=True,
        )
        return ok

    with ThreadPoolExecutor(args.jobs) as pool:
        return 0 if all(list(pool.map(try_model, args.models))) else 1


if __name__ == "__main__":
    sys.exit(main())
