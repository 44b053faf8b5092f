"""Each limit on images, descriptions and streams is refused by name, under a cap on memory."""

import io
import json
import os
import re
import struct
import zlib
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import numpy as np
import pytest
from conftest import sanitizer_runtime
from PIL import Image
from task_helpers import save_constant_model, save_mirror, save_photo
from test_limits_models import FIXED, cap_memory
from test_page import free_port
from video_helpers import QUICK, Running, greys, needs_video, save_clip

CAP = None if sanitizer_runtime() else cap_memory  # ASan reserves terabytes


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The working folder, with a classifier of three classes and a photo."""
    monkeypatch.chdir(tmp_path)
    save_mirror("m.onnx", (1, 3, 1, 1))
    save_photo("a.png", 8, 8)
    return tmp_path


@pytest.fixture
def refusal(fovea):
    """Runs a task on m.onnx. Keywords in capitals set limits."""

    def run(*arguments, task="classify", status=1, input=None, **limits):
        env = os.environ | {f"FOVEA_MAX_{key}": value for key, value in limits.items()}
        options = {"status": status, "input": input, "env": env, "preexec_fn": CAP}
        return fovea(task, "m.onnx", *arguments, *QUICK, **options).stderr

    return run


def save_hollow(path, size):
    with path.open("wb") as file:
        file.truncate(size)
    return path


def save_png_header(path, width, height):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + zlib.crc32(kind + data).to_bytes(4, "big")
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 6, 0, 0, 0))
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(b"")))
    return path


def progressive_jpeg():
    file = io.BytesIO()
    Image.new("L", (8, 8)).save(file, "JPEG", progressive=True)
    return file.getvalue()


def save_jpeg_header(path, width, height):
    content = progressive_jpeg()
    at = content.index(b"\xff\xc2") + 5
    path.write_bytes(content[:at] + struct.pack(">HH", height, width) + content[at + 4 :])
    return path


def with_scans(content, count):
    """The last scan is repeated."""
    last = content[content.rindex(b"\xff\xda") : -2]
    return content[:-2] + last * (count - content.count(b"\xff\xda")) + content[-2:]


def test_an_image_file_that_is_too_large(refusal, folder):
    assert "set FOVEA_MAX_IMAGE_BYTES" in refusal(save_hollow(folder / "a.jpg", 2 << 30))


def test_a_pipe_that_brings_too_much(refusal):
    message = refusal("/dev/stdin", input="x" * (2 << 20), IMAGE_BYTES="1M")
    assert "set FOVEA_MAX_IMAGE_BYTES" in message


@pytest.mark.parametrize("save", [save_png_header, save_jpeg_header])
def test_a_header_that_claims_too_many_pixels(refusal, folder, save):
    message = refusal(save(folder / "a.png", 60_000, 50_000))
    assert "60000x50000" in message and "set FOVEA_MAX_IMAGE_PIXELS" in message


def test_a_photo_that_is_scaled_to_too_many_pixels(refusal):
    assert "set FOVEA_MAX_IMAGE_PIXELS" in refusal("a.png", "--width", 16384)


@needs_video
def test_a_video_of_too_many_pixels(refusal, folder):
    (folder / "a.y4m").write_text("YUV4MPEG2 W30000 H20000 F1:1 Ip A1:1 C420\nFRAME\n" + "a" * 9000)
    assert "set FOVEA_MAX_IMAGE_PIXELS" in refusal("a.y4m")
    assert "set FOVEA_MAX_IMAGE_PIXELS" in refusal(save_clip("a.mp4", greys(1)), IMAGE_PIXELS="1K")


@pytest.mark.parametrize(
    ("save", "most"), [(save_png_header, 1_000_000), (save_jpeg_header, 65_500)]
)
def test_an_image_with_too_long_a_side(refusal, folder, save, most):
    assert f"{most} pixels a side, {FIXED}" in refusal(save(folder / "a.png", most + 1, 1))


def test_scans_are_counted_before_any_is_decoded(refusal, folder):
    """The first is far too short for this size, and decoding would say so."""
    path = save_jpeg_header(folder / "a.jpg", 15_000, 15_000)
    path.write_bytes(with_scans(path.read_bytes(), 501))
    assert f"500 scans, {FIXED}" in refusal(path)


def test_only_scans_count_as_scans(fovea, folder):
    """Neither a comment does, nor the video that a phone puts after a photo."""
    content, decoys = with_scans(progressive_jpeg(), 500), b"\xff\xda\0\2" * 1000
    comment = b"\xff\xfe" + struct.pack(">H", 2 + len(decoys)) + decoys
    at = content.rindex(b"\xff\xda")
    (folder / "a.jpg").write_bytes(content[:at] + comment + content[at:] + decoys)
    assert json.loads(fovea("classify", "m.onnx", "a.jpg", "--json", *QUICK).stdout)["width"] == 8


@pytest.mark.parametrize("flag", ["--config", "--labels", "--colors"])
def test_a_text_file_that_is_too_large(refusal, folder, flag):
    message = refusal("a.png", flag, save_hollow(folder / "text", 2 << 30), task="segment")
    assert "set FOVEA_MAX_TEXT_BYTES" in message


def test_too_long_a_label(refusal, fovea, folder, monkeypatch):
    (folder / "names").write_text("a\nb\n" + "c" * 4097)
    message = refusal("a.png", "--labels", "names")
    assert "label 2" in message and "set FOVEA_MAX_LABEL_BYTES" in message
    monkeypatch.setenv("FOVEA_MAX_LABEL_BYTES", "5K")
    assert "c" * 4097 in fovea("classify", "m.onnx", "a.png", "--labels", "names", *QUICK).stdout


@pytest.mark.parametrize("separator", ["\n", ","])
def test_too_many_labels_in_a_file(refusal, folder, separator):
    (folder / "names").write_text(f"a{separator}" * 30_000_000)
    assert "set FOVEA_MAX_CLASSES" in refusal("a.png", "--labels", "names")


def test_too_many_labels_in_a_description(refusal, folder):
    """This decoder takes any number."""
    save_constant_model("m.onnx", {"y": np.zeros((1, 5, 6), np.float32)})
    (folder / "m.fovea.json").write_text(json.dumps({"labels": ["a"] * 1_000_001}))
    assert "set FOVEA_MAX_CLASSES" in refusal("a.png", task="detect")


def test_a_model_of_too_many_classes(refusal):
    save_mirror("m.onnx", (1, 3, 8192, 8192))
    message = refusal("a.png")
    assert "201326592 classes" in message and "set FOVEA_MAX_CLASSES" in message


def test_too_many_keypoints(refusal):
    save_constant_model("m.onnx", {"y": np.zeros((1, 5 + 3 * 1025, 126), np.float32)})
    assert f"1025 keypoints is past the limit of 1024, {FIXED}" in refusal("a.png", task="pose")


def test_a_model_with_too_large_an_input(refusal):
    save_mirror("m.onnx", (1, 3, 16385, 16385))
    assert f"16384 a side, {FIXED}" in refusal("a.png")


def test_an_input_that_follows_too_long_a_photo(refusal):
    save_constant_model("m.onnx", {"y": np.ones((1, 3), np.float32)}, (1, 3, "H", "W"))
    save_photo("a.png", 16385, 1)
    assert f"16384 a side, {FIXED}; set --size" in refusal("a.png", "--resize", "pad")


@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize(("width", "cause"), [(16385, "16384 a side"), (9000, "TENSOR_BYTES")])
def test_a_photo_past_a_limit_is_named_and_skipped(fovea, monkeypatch, batch, width, cause):
    monkeypatch.setenv("FOVEA_MAX_TENSOR_BYTES", "4M")
    save_constant_model("m.onnx", {"y": np.ones((1, 3), np.float32)}, (1, 3, "H", "W"))
    save_photo("b.png", width, 64)
    save_photo("c.png", 8, 8)
    result = fovea("classify", "m.onnx", "*.png", "--resize=pad", f"--batch={batch}", status=1)
    assert re.search(f"b.png: .*{cause}", result.stderr)
    assert "1 of 3 inputs" in result.stderr
    assert re.findall(r"\w\.png", result.stdout) == ["a.png", "c.png"]


@pytest.mark.parametrize(
    ("flag", "most"), [("--input-width", 16384), ("--input-rate", 1000), ("--num-buffers", 1024)]
)
def test_a_stream_option_past_its_range(refusal, flag, most):
    assert f"to {most}, got {most + 1}" in refusal("a.png", flag, most + 1, status=2)


def test_too_many_streams_are_refused_before_any_is_opened(refusal):
    message = refusal(*[f"absent{i}.mp4" for i in range(1025)])
    assert f"1024 streams, {FIXED}" in message and "absent" not in message


@needs_video
def test_too_many_streams_for_the_page(refusal):
    message = refusal(*["test://"] * 257, "-o", f"http://127.0.0.1:{free_port()}")
    assert f"256 streams, {FIXED}" in message


def test_too_many_clients_of_the_page(microhttpd, monkeypatch):
    monkeypatch.setenv("FOVEA_MAX_PAGE_CLIENTS", "2")
    port = free_port()
    flags = "--loop=-1", "--input-rate=5", "-o", f"http://127.0.0.1:{port}"
    with (
        Running("classify", "m.onnx", "a.png", *flags, preexec_fn=CAP) as run,
        ExitStack() as stack,
    ):
        run.take(1)
        clients = [stack.enter_context(closing(HTTPConnection("127.0.0.1", port))) for _ in "abc"]
        replies = []
        for client in clients:
            client.request("GET", "/events")
            replies.append(client.getresponse())
        assert [reply.status for reply in replies] == [200, 200, 503]
        assert b"set FOVEA_MAX_PAGE_CLIENTS" in replies[-1].read()
