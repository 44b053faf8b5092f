"""The drop-in programs as functions, and readers of what they print and save."""

import re
import subprocess

import numpy as np
import pytest
from conftest import NEEDS_PRELOAD, Program
from PIL import Image
from task_helpers import save_constant_model

NUMBER = r"(-?\d+\.\d\d)"
DETECTION = (
    r"\n\ndetected obj (\d+)  class #(\d+) \((.*)\)  confidence=(\d\.\d{6})\n"
    rf"bounding box \1  \({NUMBER}, {NUMBER}\)  \({NUMBER}, {NUMBER}\)  w={NUMBER}  h={NUMBER}"
    r"(?:\ntracking  ID (\d+)  status=(-?\d)  frames=(\d+)  lost=(\d+))?"
)
# FP16 would move these made-up scores across their thresholds, and tuning only takes time.
EXACT = ["--precision=fp32", "--tune=off", "--threads=1"]
uses_python = pytest.mark.skipif(bool(NEEDS_PRELOAD), reason="Python lacks the runtime of ASan")


def call(name, *arguments, **options):
    """All that the program prints."""
    return Program(name)(*arguments, *EXACT, stderr=subprocess.STDOUT, **options).stdout


def frames(printed):
    return printed.split("Timing Report")[:-1]


def detections(printed):
    """Rows of class, confidence, left, top, right and bottom."""
    rows = [[row[1], *row[3:8]] for row in re.findall(DETECTION, printed)]
    assert re.findall(r"^(\d+) objects detected$", printed, re.M) == [str(len(rows))] * bool(rows)
    return np.array(rows, float).reshape(-1, 6)


def labels_found(printed):
    return [row[2] for row in re.findall(DETECTION, printed)]


def classes(printed):
    """Tuples of class, label and confidence."""
    lines = re.findall(
        r"^(?:image|action)net:  (-?\d+\.\d{5})% class #(\d+) \((.*)\)$", printed, re.M
    )
    return [(int(number), label, float(percent) / 100) for percent, number, label in lines]


def assert_same_boxes(found, expected):
    assert found.shape == expected.shape
    np.testing.assert_allclose(found[:, :2], expected[:, :2], atol=1e-4)
    np.testing.assert_allclose(
        found[:, 2:], expected[:, 2:], atol=0.011
    )  # two decimals are printed


def read(path):
    return np.asarray(Image.open(path))


def assert_same_picture(path, expected):
    """Stores truncate, so rounding can move a value by one."""
    picture = read(path)
    assert picture.shape == expected.shape
    assert abs(picture.astype(int) - expected.astype(int)).max() <= 1


def save_scores(path, scores):
    return save_constant_model(path, {"y": np.float32([scores])})


def save_boxes(path, rows, classes=3):
    """An SSD that finds these rows of class, score and corners as fractions, in any photo."""
    rows = np.float32(rows)
    scores = np.eye(classes, dtype=np.float32)[rows[:, 0].astype(int)] * rows[:, 1:2]
    return save_constant_model(path, {"scores": scores[None], "boxes": rows[None, :, 2:]})
