"""Outputs when the disk fills or the program is killed. A cap on file size stands for the disk."""

import json
import resource
import signal

import numpy as np
import pytest
from PIL import Image
from task_helpers import save_constant_model, save_photo
from video_helpers import QUICK, Running, needs_video, read_clip, save_clip, save_meter, wait_until


def room_for(size):
    def cap():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    return {"preexec_fn": cap}


@pytest.fixture(autouse=True)
def out(tmp_path, monkeypatch):
    """An empty folder within the working folder, which has a photo of noise."""
    monkeypatch.chdir(tmp_path)
    save_photo("a.png", 300, 200)
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


@pytest.fixture
def meter(tmp_path):
    return save_meter(tmp_path)


@pytest.mark.parametrize("is_new", [True, False])
@pytest.mark.parametrize(
    ("task", "flag", "name"),
    [
        ("depth", "-o", "b.jpg"),
        ("depth", "-o", "b.png"),
        ("depth", "--map", "b.npy"),
        ("matte", "--mask", "b.png"),
    ],
)
def test_a_picture_that_does_not_fit_changes_nothing(fovea, out, task, flag, name, is_new):
    noise = np.random.default_rng(0).random((1, 1, 64, 96), np.float32)
    model = save_constant_model("m.onnx", {"y": noise})
    before = {} if is_new else {name: b"old"}
    for old, content in before.items():
        (out / old).write_bytes(content)
    done = fovea(task, model, "a.png", flag, out / name, *QUICK, status=1, **room_for(5000))
    assert f"{name}: File too large" in done.stderr
    assert {path.name: path.read_bytes() for path in out.iterdir()} == before


def test_lines_that_do_not_fit_end_with_a_whole_one(fovea, out, meter):
    flags = ("--loop", 99, "-o", out / "a.jsonl", *QUICK)
    done = fovea(*meter, "a.png", *flags, status=1, **room_for(5000))
    assert "a.jsonl: File too large" in done.stderr
    text = (out / "a.jsonl").read_text()
    assert len(text) > 4500 and text.endswith("\n")
    assert {json.loads(line)["source"] for line in text.splitlines()} == {"a.png"}


@needs_video
@pytest.mark.parametrize(
    ("flag", "name"), [("-o", "b.mp4"), ("-o", "b.mkv"), ("--input-save", "b.mp4")]
)
def test_a_video_that_does_not_fit_plays_up_to_there(fovea, out, meter, flag, name):
    clip = save_clip("a.mp4", np.random.default_rng(0).integers(0, 256, (60, 48, 64, 3)), "-qp", 10)
    fovea(*meter, clip, flag, name, *QUICK)  # which also lets GStreamer write its registry
    half = (out.parent / name).stat().st_size // 2
    done = fovea(*meter, clip, flag, out / name, *QUICK, status=1, **room_for(half))
    assert name in done.stderr and "File too large" in done.stderr
    assert 10 < len(read_clip(out / name)) < 60


def test_a_killed_run_leaves_whole_pictures(out, meter):
    """Nearly all of its time goes to writing them."""
    with Running(*meter, *["a.png"] * 2000, "-o", out / "%i.png") as run:
        wait_until(lambda: (out / "3.png").exists())
        assert run.stop(signal.SIGKILL) == -signal.SIGKILL
    names = {path.name for path in out.iterdir()}
    assert names == {f"{i}.png" for i in range(len(names))}
    for name in names:
        with Image.open(out / name) as picture:
            assert np.asarray(picture).shape == (200, 300, 3)


def test_a_killed_run_leaves_the_lines_that_it_had(out, meter):
    with Running(*meter, "a.png", "--loop", -1, "-o", out / "a.jsonl") as run:
        run.take(20)
        assert run.stop(signal.SIGKILL) == -signal.SIGKILL
    *whole, _ = (out / "a.jsonl").read_text().split("\n")
    assert [json.loads(line) for line in whole[: len(run.lines)]] == run.lines
