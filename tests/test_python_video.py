"""fovea.Video, fovea.Writer and Task.stream."""

import itertools
import json
import signal
import socket
import subprocess
import sys

import numpy as np
import pytest
from task_helpers import save_constant_model, save_mirror, save_photo

import fovea

CPU = {"device": "cpu", "threads": 1, "tune": "off"}
SHADES = [20, 60, 100, 140, 180]


def frame(shade):
    return np.full((48, 64, 3), shade, np.uint8)


@pytest.fixture
def shade_of(tmp_path):
    """Makes a task whose scores are the image's colour."""
    path = save_mirror(tmp_path / "mirror.onnx", (1, 3, 1, 1))
    raw = {"scale": 1, "mean": 0, "std": 1, "activation": "none"}
    return lambda **settings: fovea.Task(path, **raw, **settings, **CPU)


@pytest.fixture
def folder(tmp_path):
    with fovea.Writer(tmp_path / "frames/%02d.png") as writer:
        assert all(writer.write(frame(shade)) for shade in SHADES)
    return tmp_path / "frames"


@pytest.mark.parametrize("batch", [1, 2])
def test_a_stream_remembers_its_frames(shade_of, folder, batch):
    task = shade_of(smoothing=0.5)
    expected = list(itertools.accumulate(SHADES, lambda last, shade: (last + shade) / 2))
    for frames in folder, fovea.Video(folder), map(frame, SHADES):
        assert [found[0].score for found in task.stream(frames, batch=batch)] == expected


def test_tracks_and_json_lines(tmp_path, folder):
    scores, boxes = np.array([[[0.1, 0.9]]], np.float32), np.array([[[0, 0, 1, 1]]], np.float32)
    path = save_constant_model(tmp_path / "m.onnx", {"scores": scores, "boxes": boxes})
    task = fovea.Task(path, decoder="ssd", track=True, **CPU)
    results = list(task.stream(folder))
    assert [(found.image.frame, found[0].track_id) for found in results] == [
        (number, 1) for number in range(5)
    ]
    assert task(frame(0))[0].track_id is None

    with fovea.Writer(tmp_path / "found.jsonl") as writer:
        for found in results:
            writer.write(found)
    lines = (tmp_path / "found.jsonl").read_text().splitlines()
    assert list(map(json.loads, lines)) == [found.to_dict() for found in results]


def test_a_video_file_out_and_in(gstreamer, shade_of, tmp_path):
    with fovea.Writer(tmp_path / "clip.mp4", rate=10) as writer:
        for shade in SHADES:
            writer.write(frame(shade))

    with fovea.Video(tmp_path / "clip.mp4") as video:
        results = list(shade_of().stream(video))
        assert (video.rate, video.length, video.dropped) == (10, 5, 0)
    assert [found[0].score for found in results] == pytest.approx(SHADES, abs=4)
    assert [found.to_dict()["time"] for found in results] == pytest.approx([0, 0.1, 0.2, 0.3, 0.4])
    np.testing.assert_allclose(results[2].image, frame(SHADES[2]), atol=4)


def test_a_broken_photo_raises_or_is_skipped(folder, caplog):
    (folder / "01.png").write_bytes(b"no photo")
    video = fovea.Video(folder)
    next(video)
    with pytest.raises(fovea.FormatError, match=r"01\.png"):
        next(video)
    assert [image.numpy()[0, 0, 0] for image in video] == SHADES[2:]
    assert len(list(fovea.Video(folder, skip_broken=True))) == 4
    assert "01.png" in caplog.text


def test_a_broken_photo_does_not_take_its_batch_along(shade_of, folder):
    (folder / "02.png").write_bytes(b"no photo")
    results = shade_of().stream(folder, batch=4)
    assert [next(results)[0].score for _ in range(2)] == SHADES[:2]
    with pytest.raises(fovea.FormatError, match=r"02\.png"):
        next(results)


def test_a_stream_closes_only_the_video_that_it_opened(shade_of, folder, monkeypatch):
    closed = []
    monkeypatch.setattr(fovea.Video, "close", lambda video: closed.append(video))
    for frames, count in (fovea.Video(folder), 0), (folder, 1):
        for _ in shade_of().stream(frames):
            break
        assert len(closed) == count


def test_a_file_is_finished_at_exit(gstreamer, tmp_path):
    script = (
        "import sys, threading, numpy, fovea\n"
        "writer = fovea.Writer(sys.argv[1], rate=None)\n"
        "for _ in range(3): writer.write(numpy.zeros((48, 64, 3), 'uint8'))\n"
        "threading.Thread(target=lambda _: threading.Event().wait(), args=[writer], daemon=True)"
        ".start()"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "clip.mp4"], check=True, timeout=120)
    assert len(list(fovea.Video(tmp_path / "clip.mp4"))) == 3


def test_wrong_streams(shade_of, tmp_path):
    save_photo(photo := tmp_path / "photo.png")
    with pytest.raises(fovea.FileError, match="missing"):
        shade_of().stream(tmp_path / "missing/*.jpg")
    with pytest.raises(fovea.ArgumentError, match="not 0"):
        shade_of().stream(photo, batch=0)
    for image in frame(0), photo.read_bytes():
        with pytest.raises(TypeError, match="for one, call the task"):
            shade_of().stream(image)
    with pytest.raises(TypeError, match="fps"):
        fovea.Video(photo, fps=30)
    with pytest.raises(fovea.ArgumentError, match="sideways"):
        fovea.Video(photo, flip="sideways")


def test_use_after_close(shade_of, folder, tmp_path):
    with fovea.Video(folder) as video, fovea.Writer(tmp_path / "x.png") as writer:
        image = next(video)
    with shade_of() as task:
        next(results := task.stream(folder))
    for use in (lambda: next(video), lambda: writer.write(image), lambda: next(results)):
        with pytest.raises(fovea.ArgumentError, match="is closed"):
            use()
    np.testing.assert_array_equal(image, frame(SHADES[0]))


def test_ctrl_c_ends_the_wait_for_a_silent_camera(gstreamer):
    script = (
        "import signal, sys, fovea\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "video = fovea.Video(sys.argv[1])\n"
        "print(flush=True); next(video)"
    )
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(120)
        command = [sys.executable, "-c", script, f"rtsp://127.0.0.1:{server.getsockname()[1]}/cam"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            try:
                process.stdout.readline()
                with server.accept()[0] as connection:
                    connection.recv(1)
                    process.send_signal(signal.SIGINT)
                    assert b"KeyboardInterrupt" in process.communicate(timeout=120)[1]
            finally:
                process.kill()
