"""The .py programs, and the streams of jetson_utils."""

import ast
import gc
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time

import jetson_maths as maths
import numpy as np
import pytest
from conftest import BUILD
from PIL import Image, ImageGrab
from task_helpers import save_photo

import jetson_utils as utils

EXACT = "--precision=FP32"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for variable in ("PYTHONPATH", "DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(variable, raising=False)


def run(command, *more, status=0):
    name, *arguments = command.split()
    done = subprocess.run(
        [sys.executable, BUILD / name, *arguments, *more],
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def read(path):
    return np.asarray(Image.open(path), int)


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "images").mkdir()
    return [save_photo(f"images/{name}.png", 64, 48, name) for name in (1, 2, 10)]


def test_sources_keep_to_python_3_6():
    for path in (BUILD / "python").glob("[jJ]etson*/**/*.py"):
        ast.parse(path.read_text(), path, feature_version=(3, 6))
        assert "import annotations" not in path.read_text()


def test_programs_run_from_the_build_folder():
    names = {path.name for path in BUILD.glob("*.py")}
    assert {"posenet.py", "detectnet-camera.py", "video-viewer.py"} < names and len(names) == 14
    for name in ("detectnet-camera.py", "video-viewer.py"):
        printed = subprocess.check_output([BUILD / name, "-h"], text=True)
        assert printed.startswith(f"usage: {name}") and "--input-codec" in printed


def test_detectnet(tmp_path, photos):
    model = maths.save_ssd(tmp_path / "models/Person/ssd-mobilenet.onnx")
    (model.parent / "labels.txt").write_text("BACKGROUND\nperson\nhat\n")
    printed = run(
        "detectnet.py --model=models/Person/ssd-mobilenet.onnx --labels=models/Person/labels.txt"
        " --input-blob=input_0 --output-cvg=scores --output-bbox=boxes images/*.png test_Person",
        *(EXACT, "--threshold", "0.4", "--thresold=1"),
    )
    expected = [maths.ssd_detections(model, pixels, 0.4) for pixels in photos]
    assert re.findall(r"detected (\d+) objects in image", printed) == [
        str(len(e)) for e in expected
    ]
    columns = ("ClassID", "Confidence", "Left", "Top", "Right", "Bottom")
    found = np.array([re.findall(rf"-- {name}: +(\S+)", printed) for name in columns], float)
    np.testing.assert_allclose(found.T, np.vstack(expected), atol=1e-3)
    assert "--thresold" in printed and printed.count("Timing Report") == 3
    assert sorted(path.name for path in tmp_path.glob("test_Person/*")) == [
        "0.jpg",
        "1.jpg",
        "2.jpg",
    ]


def test_segnet_by_name_and_by_its_engines_name(tmp_path):
    folder = tmp_path / "networks/FCN-ResNet18-Cityscapes-2048x1024"
    model = maths.save_map(folder / "fcn_resnet18.onnx", 21, (2048, 1024), 32)
    colors, pixels = maths.save_classes(folder, 21), save_photo("in.png")
    run("segnet-console.py --network=FCN-ResNet18-Cityscapes-2048x1024 in.png out.png", EXACT)
    expected = maths.segnet_picture(maths.class_grid(model, pixels, 0), colors, pixels)
    assert np.abs(read("out.png") - expected).max() <= 1

    files = f"--labels={folder}/classes.txt --colors={folder}/colors.txt"
    run(f"segnet-console.py --model={model}.1.1.7103.GPU.FP16.engine {files} in.png too.png", EXACT)
    assert np.array_equal(read("too.png"), read("out.png"))


def test_segnet_with_a_custom_model(tmp_path):
    model = maths.save_map(tmp_path / "custom.onnx", 5, names=("image.1", "391"))
    colors, pixels = maths.save_classes(tmp_path, 5), save_photo("in.png")
    printed = run(
        "segnet.py --model=custom.onnx --labels=classes.txt --colors=colors.txt"
        " --input_blob=image.1 --output_blob=391 in.png out.png --filter-mode=point",
        *(EXACT, "--stats", "--legend=legend.png"),
    )
    grid = maths.class_grid(model, pixels, 0)
    assert np.array_equal(read("out.png"), maths.segnet_picture(grid, colors, pixels, "point"))
    assert re.search(rf"  3  class 3 +{(grid == 3).sum()} ", printed) and read("legend.png").any()


def test_imagenet_writes_a_frame_even_without_a_class(tmp_path):
    model, pixels = maths.save_classifier(tmp_path / "net.onnx"), save_photo("in.png")
    (scores,) = maths.run(model, pixels, **maths.IMAGENET)
    printed = run("imagenet.py --model=net.onnx --topK=2 in.png out.png --log-level=silent", EXACT)
    lines = [f"imagenet:  {100 * s:05.2f}% class #{i} (Class #{i})" for i, s in enumerate(scores)]
    assert printed.splitlines() == [lines[i] for i in np.argsort(-scores)[:2]]
    assert not np.array_equal(read("out.png"), pixels)
    run("imagenet-console.py --model=net.onnx --threshold=1 in.png out.png")
    assert np.array_equal(read("out.png"), pixels)


def test_actionnet(tmp_path, photos):
    maths.save_classifier(tmp_path / "a.onnx", (1, 3, 2, 6, 8), ("input", "output"), "Identity")
    printed = run("actionnet.py --model=a.onnx images")
    first, skipped, third = re.findall(r"actionnet:  \d+\.\d{5}% class #\d .*", printed)
    assert first == skipped != third


def test_posenet(tmp_path):
    save_photo("in.png", 160, 96)
    printed = run("posenet.py in.png out.png", *maths.save_arm_finder(tmp_path))
    assert "detected 1 objects in image\n<poseNet.ObjectPose object>" in printed
    assert "Links [(0, 1), (1, 2)]" in printed and list(read("out.png")[27, 55]) == [0, 255, 0]


def test_depthnet(tmp_path):
    model, pixels = maths.save_map(tmp_path / "depth.onnx", 1), save_photo("in.png", 16, 12)
    run("depthnet.py --model=depth.onnx --depth-size=0.5 in.png out.png", EXACT)
    picture, (depths,) = read("out.png"), maths.run(model, pixels)
    assert picture.shape == (12, 24, 3) and np.array_equal(picture[:, :16], pixels)
    assert list(picture[:6, 16:].reshape(-1, 3)[depths.argmax()]) == [68, 1, 84]


def test_backgroundnet(tmp_path):
    model = maths.save_map(tmp_path / "u2net.onnx", 1, last="Sigmoid")
    pixels, scenery = save_photo("in.png"), save_photo("scenery.png", 30, 20, seed=1)
    run("backgroundnet.py --model=u2net.onnx --replace=scenery.png in.png out.png", EXACT)
    weights = maths.stretch(maths.run(model, pixels, **maths.IMAGENET)[0][0], 200, 120)[..., None]
    cutout = np.dstack([pixels * weights, 255 * weights])
    expected = maths.blend(maths.stretch(scenery, 200, 120), cutout)
    # The cutout, its alpha and the result are each truncated.
    assert np.abs(read("out.png")[..., :3] - expected).max() < 3


def test_failures_set_the_exit_status(photos):
    assert "usage" in run("video-viewer.py", status=2)
    assert "absent.png" in run("video-viewer.py absent.png", status=1)
    assert "absent.onnx" in run("imagenet.py --model=absent.onnx images", status=1)
    assert "1.png/out.png" in run("video-viewer.py images images/1.png/out.png", status=1)
    assert "Traceback" not in run("segnet.py images --visualize=neither", status=1)


def test_ctrl_c_ends_a_program_well(photos):
    command = [sys.executable, BUILD / "video-viewer.py", "images", "out.png", "--loop=-1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as viewer:
        assert any("captured 1 frames (64 x 48)" in line for line in viewer.stdout)
        viewer.send_signal(signal.SIGINT)
        viewer.communicate(timeout=60)
    assert viewer.returncode == 0 and read("out.png").shape == (48, 64, 3)


def test_photos_in_and_out(photos):
    source = utils.videoSource(argv=["script.py", "--headless", "images"], positionArg=0)
    output = utils.videoOutput("out/%02i.png")
    assert not source.IsStreaming() and output.IsStreaming()
    frames = []
    while not frames or source.IsStreaming():
        frames.append(source.Capture(format="bgr32f"))
        output.Render(frames[-1])
        output.SetStatus("100%s")
    assert (source.GetWidth(), source.GetHeight(), source.GetFrameCount()) == (64, 48, 3)
    with pytest.raises(Exception, match="videoSource failed to capture image"):
        source.Capture()

    source.Close()
    output.Close()
    for i, (frame, pixels) in enumerate(zip(frames, photos, strict=True)):
        assert np.array_equal(frame, pixels[..., ::-1])
        assert np.array_equal(read(f"out/{i:02}.png"), pixels)
    with pytest.raises(Exception, match="is closed"):
        output.Render(frames[1])
    assert not source.IsStreaming() and np.array_equal(source.Capture(), photos[0])
    source.Close()
    source.Open()
    assert source.IsStreaming() and np.array_equal(source.Capture(), photos[0])


def test_flags_override_options(photos):
    options = {"width": 16, "height": 12, "flipMethod": "vertical", "loop": 2, "resource": "images"}
    source = utils.videoSource(argv=["--width=32", "--flip-method=none"], options=options)
    assert source.Capture().shape == (12, 32, 3)
    assert source.GetOptions().items() >= {"width": 32, "loop": 2, "resource": "images"}.items()
    assert "--input-codec" in utils.videoSource.Usage() and "--bitrate" in utils.videoOutput.Usage()


def test_a_video_is_finished_at_exit_and_read_to_its_last_frame(gstreamer):
    script = """
import jetson_utils as utils
output = utils.videoOutput("clip.mp4", options={"framerate": 10, "codec": "h264"})
output.keeps_itself = output
for level in range(0, 250, 50):
    image = utils.cudaImage(66, 48)
    utils.cudaDrawRect(image, (0, 0, 66, 48), (level, 100, 200))
    output.Render(image)
assert output.GetFrameRate() == 10
"""
    subprocess.run(
        [sys.executable, "-c", script],
        check=True,
        env={"PYTHONPATH": BUILD / "python"} | os.environ,
    )
    source, frames = utils.videoSource("clip.mp4"), []
    while not frames or source.IsStreaming():
        frames.append(source.Capture())
    assert source.GetFrameRate() == 10
    assert [frame.timestamp for frame in frames] == [i * 100_000_000 for i in range(5)]
    colors = [(level, 100, 200) for level in range(0, 250, 50)]
    np.testing.assert_allclose([frame[24, 60] for frame in frames], colors, atol=6)


def test_a_silent_stream_times_out(gstreamer):
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    source = utils.videoSource(f"rtp://127.0.0.1:{port}", ["--input-codec=h264"])
    assert source.Capture(timeout=10) is None and source.IsStreaming()


def test_the_camera_of_2019(gstreamer):
    camera = utils.gstCamera(64, 48, "test://")
    image, width, height = camera.CaptureRGBA(zeroCopy=1)
    assert (image.format, width, height) == ("rgba32f", 64, 48) and np.ptp(image) > 200
    assert (camera.Capture()[0].format, camera.GetWidth()) == ("nv12", 64)


@pytest.fixture
def screen(gstreamer, monkeypatch):
    if not shutil.which("Xvfb"):
        pytest.skip("needs Xvfb")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "320x240x24", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        monkeypatch.setenv("DISPLAY", f":{server.stdout.readline().strip()}")
        yield lambda: np.asarray(ImageGrab.grab(xdisplay=os.environ["DISPLAY"]), int)
        gc.collect()
        server.terminate()


def test_a_status_is_the_windows_title(screen):
    if not shutil.which("xdotool"):
        pytest.skip("needs xdotool")
    output, display = utils.videoOutput("display://0"), utils.glDisplay("First")
    output.SetStatus("100%s")
    display.SetTitle("Second")
    for title in ("^100%s$", "^Second$"):
        assert subprocess.check_output(["xdotool", "search", "--sync", "--name", title], timeout=60)


def test_the_display_of_2019(screen):
    def show(draw, place, color):
        deadline = time.monotonic() + 60
        while np.abs(screen()[place] - color).max() > 4:
            assert display.IsOpen() and time.monotonic() < deadline
            draw()

    def compose():
        display.BeginRender()
        display.Render(red, x=40, y=8, normalize=0)
        display.EndRender()

    display = utils.glDisplay("Test", 96, 64, r=0, g=0, b=1)
    red = utils.cudaFromNumpy(np.tile([1.0, 0, 0], (16, 16, 1)))
    green = utils.cudaFromNumpy(np.tile([0.0, 255, 0, 255], 256))
    show(compose, (16, 48), (255, 0, 0))
    show(compose, (16, 20), (0, 0, 255))
    display.SetTitle(f"{display.GetFPS():.0f} FPS")
    display.SetMaximized(True)
    display.SetFullscreen(True)
    assert display.IsMaximized() and display.IsFullscreen() and display.GetFPS() > 0
    show(lambda: display.RenderOnce(green, 16, 16, format="rgba32f"), (38, 13), (0, 255, 0))
