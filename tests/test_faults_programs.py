"""Every program on a full disk, into a closed pipe, with no cache, and killed while it writes."""

import fcntl
import os
import resource
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from conftest import Program
from helpers import noise, save_classifier, save_graph
from onnx import helper
from program_helpers import uses_python

pytestmark = pytest.mark.usefixtures("files")

FOVEA = "--device=cpu --tune=off"
TRTEXEC = "trtexec --onnx=net.onnx --duration=0 --warmUp=0 --iterations=2"
JETSON = "--device=cpu --tune=off --headless"


def script(command):
    return pytest.param(command, marks=uses_python)


# Each writes one file in out/, and names it last.
WRITERS = [
    f"fovea classify net.onnx in.png {FOVEA} --output=out/picture.png",
    f"fovea depth map.onnx in.png {FOVEA} --map=out/depths.npy",
    f"fovea matte map.onnx in.png {FOVEA} --mask=out/matte.png",
    f"fovea build net.onnx {FOVEA} --output=out/net.fovea",
    f"fovea bench net.onnx {FOVEA} --duration=0 --warmup=0 --trace=out/trace.json",
    f"fovea run net.onnx {FOVEA} --input=x.npy --output-dir=out",
    f"{TRTEXEC} --saveEngine=out/net.engine",
    f"{TRTEXEC} --exportTimes=out/times.json",
    f"{TRTEXEC} --exportOutput=out/output.json",
    f"{TRTEXEC} --exportProfile=out/profile.json",
    f"{TRTEXEC} --exportLayerInfo=out/layers.json",
    f"imagenet --model=net.onnx {JETSON} in.png out/picture.jpg",
    f"depthnet --model=map.onnx {JETSON} in.png out/picture.png",
    "video-viewer --headless in.png out/picture.bmp",
    script(f"imagenet.py --model=net.onnx {JETSON} in.png out/picture.png"),
]
# Those that can, never end by themselves.
PRINTERS = [
    f"fovea classify net.onnx in.png {FOVEA} --loop=-1",
    f"fovea classify net.onnx in.png {FOVEA} --loop=-1 --json",
    "fovea inspect net.onnx",
    TRTEXEC,
    f"imagenet --model=net.onnx {JETSON} --loop=-1 in.png",
    "video-viewer --headless --loop=-1 in.png",
    "detectnet --help",
    script(f"imagenet.py --model=net.onnx {JETSON} --loop=-1 in.png"),
    script("video-viewer.py --headless --loop=-1 in.png"),
]


@pytest.fixture
def files(pixels):
    save_classifier(Path("net.onnx"))
    grey = [helper.make_node("ReduceMean", ["x"], ["y"], axes=[1])]
    save_graph(Path("map.onnx"), grey, {"x": (1, 3, 16, 16)}, ["y"])
    np.save("x.npy", noise(1, 3, 16, 16))
    Path("out").mkdir()


def run(command, **options):
    name, *arguments = command.split()
    return Program(name)(*arguments, timeout=60, **options)


def contents():
    return {path.name: path.read_bytes() for path in Path("out").iterdir()}


def leave_old_file(command):
    """Puts other bytes where the command writes, and gives the folder's contents."""
    name = command.rpartition("out/")[2] if "out/" in command else "output_0.npy"
    Path("out", name).write_text("old")
    return contents()


def fill_the_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20))


def die_at_the_first_write():
    folder = os.open("out", os.O_RDONLY)
    os.set_inheritable(folder, True)
    fcntl.fcntl(folder, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(folder, fcntl.F_NOTIFY, fcntl.DN_MODIFY)


@pytest.mark.parametrize("command", WRITERS)
def test_a_full_disk_keeps_the_old_file(command):
    old = leave_old_file(command)
    done = run(command, status=1, preexec_fn=fill_the_disk, stderr=subprocess.STDOUT)
    assert f"{next(iter(old))}: File too large" in done.stdout
    assert contents() == old


@pytest.mark.parametrize("command", WRITERS)
def test_a_kill_while_writing_keeps_the_old_file(command):
    old = leave_old_file(command)
    run(command, status=-signal.SIGKILL, preexec_fn=die_at_the_first_write, close_fds=False)
    assert contents() == old


@pytest.mark.parametrize("command", PRINTERS)
def test_a_closed_pipe_is_an_error(command):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as pipe:
        complaint = run(command, status=1, stdout=pipe).stderr.splitlines()[-1]
    assert "cannot write" in complaint or complaint.endswith(".py: [Errno 32] Broken pipe")


@pytest.mark.parametrize("program", ["video-viewer", script("video-viewer.py")])
def test_a_log_file_on_a_full_disk_is_an_error(program):
    done = run(f"{program} --headless --log-file=/dev/full in.png", status=1)
    assert "cannot write the log to /dev/full: No space left" in done.stderr


@pytest.mark.parametrize(
    "command",
    ["fovea classify net.onnx in.png", TRTEXEC, "imagenet --model=net.onnx --headless in.png"],
)
def test_a_cache_that_cannot_be_written_costs_one_warning(command, monkeypatch):
    """It lies under a file, as permissions would not stop root."""
    monkeypatch.setenv("FOVEA_CACHE", "in.png/cache")
    assert run(command, stderr=subprocess.STDOUT).stdout.count("in.png/cache") == 1
