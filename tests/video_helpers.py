"""Clips made and read by ffmpeg, and programs that run until they are stopped."""

import json
import queue
import shutil
import signal
import socket
import subprocess
import threading
import time

import numpy as np
import pytest
from conftest import BUILD
from onnx import helper
from task_helpers import RAW_PIXELS, save_model

PATIENCE = 120  # seconds, for what takes one on an idle machine
QUICK = ("--device", "cpu", "--tune", "off", "--threads", 1)
SMALL = ("--width", 64, "--height", 48)
needs_video = pytest.mark.skipif(
    not shutil.which("ffmpeg") or not any(BUILD.glob("fovea-gstreamer-*.so")),
    reason="needs ffmpeg, and a build with GStreamer",
)


def ffmpeg(*arguments, **options):
    command = ["ffmpeg", "-v", "error", "-y", *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, timeout=PATIENCE, **options)


def level(frame):
    """The grey of a frame of save_clip(), which tells its number."""
    return 20 + 7 * (frame % 30)


def greys(count, width=64, height=48):
    return np.broadcast_to(level(np.arange(count))[:, None, None, None], (count, height, width, 3))


def save_clip(path, frames, *flags, rate=10):
    """`frames` are N x height x width x RGB."""
    size = f"{frames.shape[2]}x{frames.shape[1]}"
    source = ("-f", "rawvideo", "-pix_fmt", "rgb24", "-s", size, "-r", rate, "-i", "-")
    pixels = frames.astype(np.uint8).tobytes()
    ffmpeg(*source, "-pix_fmt", "yuv420p", "-threads", 1, *flags, path, input=pixels)
    return path


def read_clip(path, *flags, count=1000):
    """The frames that ffmpeg decodes, as RGB."""
    output = ("-frames:v", count, "-vsync", "passthrough", "-f", "image2pipe", "-c:v", "ppm", "-")
    content = ffmpeg(*flags, "-i", path, "-pix_fmt", "rgb24", *output).stdout
    _, size, _, _ = content.split(b"\n", 3)
    width, height = map(int, size.split())
    header = len(b"P6\n%s\n255\n" % size)
    rows = np.frombuffer(content, np.uint8).reshape(-1, header + 3 * width * height)
    return rows[:, header:].reshape(-1, height, width, 3).astype(int)


def save_meter(folder):
    """A command whose three scores are a frame's mean red, green and blue."""
    nodes = [
        helper.make_node("GlobalAveragePool", ["x"], ["mean"]),
        helper.make_node("Flatten", ["mean"], ["y"]),
    ]
    model = save_model(folder / "meter.onnx", nodes, ("N", 3, 8, 8), {"y": np.float32})
    return ("classify", model, *RAW_PIXELS, "--activation", "none", "--top", 0)


def colour_of(line):
    return [entry["score"] for entry in sorted(line["classes"], key=lambda e: e["class_id"])]


def assert_is_clip(lines, count):
    """Each frame of greys(count) came once, in order, with its own result."""
    assert [line["frame"] for line in lines] == list(range(count))
    found = [colour_of(line)[1] for line in lines]
    np.testing.assert_allclose(found, level(np.arange(count)), atol=3)


def free_port(kind=socket.SOCK_STREAM):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class Running:
    """A task command that prints JSON lines, as a context that kills it."""

    def __init__(self, *arguments, **options):
        command = [BUILD / "fovea", *map(str, (*arguments, *QUICK)), "--json"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        self.process = subprocess.Popen(command, **pipes, **options)
        self.lines, self.log, self.fresh = [], [], queue.Queue()
        self.readers = [threading.Thread(target=read) for read in (self._results, self._messages)]
        for reader in self.readers:
            reader.start()

    def _results(self):
        for text in self.process.stdout:
            if text.endswith("\n"):
                self.fresh.put(json.loads(text))
        self.fresh.put(None)

    def _messages(self):
        for text in self.process.stderr:
            self.log += [text]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.wait()

    def take(self, count, source=""):
        """The next lines of a source whose name starts so."""
        taken, deadline = [], time.monotonic() + PATIENCE
        while len(taken) < count:
            line = self.fresh.get(timeout=PATIENCE)
            assert line and time.monotonic() < deadline, "".join(self.log)
            self.lines.append(line)
            taken += [line] * line["source"].startswith(source)
        return taken

    def skip(self):
        """Moves on to lines that are not yet printed."""
        while not self.fresh.empty():
            self.lines += filter(None, [self.fresh.get()])

    def said(self, words):
        return any(words in line for line in self.log)

    def wait(self):
        status = self.process.wait(PATIENCE)
        for reader in self.readers:
            reader.join()
        self.process.stdout.close()
        self.process.stderr.close()
        self.skip()
        return status

    def stop(self, how=signal.SIGINT):
        self.process.send_signal(how)
        return self.wait()
