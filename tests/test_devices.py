"""Cameras and hardware codecs against stand-ins, and GStreamer with parts of it missing."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from conftest import BUILD
from task_helpers import results, save_photo
from video_helpers import (
    QUICK,
    Running,
    assert_is_clip,
    colour_of,
    greys,
    needs_video,
    read_clip,
    save_clip,
    save_meter,
)

pytestmark = needs_video
# Releases differ in how they divide the conversions among plugins.
PLAIN = ("coreelements", "typefindfunctions", "playback", "app", "videofilter", "videotestsrc")
PLAIN += ("videoconvert*", "videoscale", "isomp4", "videoparsersbad")


@pytest.fixture(scope="module")
def meter(tmp_path_factory):
    return save_meter(tmp_path_factory.mktemp("meter"))


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return save_clip(tmp_path_factory.mktemp("clip") / "clip.mp4", greys(4), "-qp", 10)


def environment_with(folder, plugins):
    """One in which GStreamer has only these of its plugins, and any that `folder` holds."""
    command = ["pkg-config", "--variable=pluginsdir", "gstreamer-1.0"]
    system = Path(subprocess.check_output(command, text=True).strip())
    for path in (path for name in plugins for path in system.glob(f"libgst{name}.so")):
        (folder / path.name).symlink_to(path)
    paths = {"GST_PLUGIN_SYSTEM_PATH_1_0": str(folder), "GST_REGISTRY_1_0": f"{folder}/registry"}
    return os.environ | paths | {"GST_REGISTRY_FORK": "no"}


@pytest.fixture(scope="module")
def jetson(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugins")
    shutil.copy(BUILD / "tests/libgststandins.so", folder)
    return environment_with(folder, [*PLAIN, "libav", "x264"])


def test_a_webcam_gives_its_nearest_mode(meter, jetson):
    """It has 64x48 at 30 or 15 frames a second, and 320x240 at 5."""
    for flags, width, period in ((["--width", 64, "--height", 48], 64, 1 / 30), ([], 320, 1 / 5)):
        rate = ("--framerate", round(1 / period), "--num-buffers", 100)
        with Running(*meter, "v4l2:///dev/null", *flags, *rate, env=jetson) as run:
            first, second = run.take(2)
            assert run.stop() == 0
        assert run.said('v4l2src device="/dev/null"')
        assert first["width"] == width
        assert second["time"] - first["time"] == pytest.approx(period, abs=1e-3)
        np.testing.assert_allclose(colour_of(first), (0, 255, 0), atol=4)


def test_a_csi_camera(meter, jetson):
    with Running(*meter, "csi://1", "--width", 96, "--height", 64, env=jetson) as run:
        (line,) = run.take(1)
        assert run.stop() == 0
    assert run.said("nvarguscamerasrc sensor-id=1")
    assert (line["width"], line["height"]) == (96, 64)
    np.testing.assert_allclose(colour_of(line), (0, 0, 255), atol=4)


def test_hardware_codecs_are_used_unless_the_cpu_is_asked_for(fovea, tmp_path, meter, clip, jetson):
    run = (*meter, clip, "-o", tmp_path / "a.mp4", "--bitrate", 123456, "-v")
    with Running(*run, env=jetson) as done:
        assert done.wait() == 0
    assert done.said("decoding with nvv4l2decoder") and done.said("nvv4l2h264enc bitrate=123456")
    assert_is_clip(done.lines, 4)
    assert len(read_clip(tmp_path / "a.mp4")) == 4

    log = fovea(*run, *QUICK, "--input-decoder=cpu", "--output-encoder=cpu", env=jetson).stderr
    assert "with avdec_h264" in log and "with x264enc" in log and "nvv4l2" not in log
    refused = fovea(*meter, clip, *QUICK, "--input-decoder=nvdec", env=jetson, status=1)
    assert "no nvdec decoder" in refused.stderr


def test_a_missing_codec_names_its_package(fovea, tmp_path, meter, clip):
    options = {"env": environment_with(tmp_path, PLAIN), "status": 1, "cwd": tmp_path}
    save_clip(tmp_path / "a.mkv", greys(1))
    for arguments, package in [
        ([clip], "gstreamer1.0-libav"),
        (["a.mkv"], "gstreamer1.0-plugins-good"),
        (["test://", "-o", "a.mp4"], "gstreamer1.0-plugins-ugly"),
        (["csi://0"], "nvidia-l4t-gstreamer"),
    ]:
        assert package in fovea(*meter, *arguments, *QUICK, **options).stderr
    assert not (tmp_path / "a.mp4").exists()


def test_photos_need_no_gstreamer(fovea, tmp_path, meter, clip):
    for path in (BUILD / "fovea", *BUILD.glob("libfovea.so*")):
        shutil.copy(path, tmp_path, follow_symlinks=False)
    alone = type(fovea)(tmp_path / "fovea")
    save_photo(tmp_path / "a.png")
    assert len(results(alone, *meter, tmp_path, "-o", tmp_path / "out/%i.jpg")) == 1
    assert "video needs GStreamer" in alone(*meter, clip, status=1).stderr
