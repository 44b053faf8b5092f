"""Video files in and out, alone and together. ffmpeg makes the clips and judges what we write."""

import json
import os
import pty
import subprocess

import numpy as np
import pytest
from conftest import BUILD
from PIL import Image
from task_helpers import RAW_PIXELS, results, save_constant_model, save_mirror, save_photo, seen_by
from video_helpers import (
    QUICK,
    assert_is_clip,
    colour_of,
    ffmpeg,
    greys,
    level,
    needs_video,
    read_clip,
    save_clip,
    save_meter,
)

pytestmark = needs_video


@pytest.fixture(scope="module")
def meter(tmp_path_factory):
    return save_meter(tmp_path_factory.mktemp("meter"))


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """12 frames, with B-frames, so that they are stored out of order."""
    return save_clip(tmp_path_factory.mktemp("clip") / "clip.mp4", greys(12), "-bf", 2, "-qp", 10)


@pytest.fixture
def boxer(tmp_path):
    """A detector that finds one box in the lower right of every frame."""
    rows = np.zeros((1, 5, 6), np.float32)
    rows[0, 0] = 5, 5, 7, 7, 0.9, 0
    model = save_constant_model(tmp_path / "boxer.onnx", {"y": rows}, (1, 3, 8, 8))
    return ("detect", model, "--resize", "stretch")


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("batch", [1, 5])
def test_each_frame_comes_once_in_order_with_its_time(fovea, device, meter, clip, batch):
    lines = results(fovea, *meter, clip, "--batch", batch, device=device)
    assert_is_clip(lines, 12)
    np.testing.assert_allclose([line["time"] for line in lines], np.arange(12) / 10, atol=1e-6)


@pytest.mark.slow
def test_frames_give_the_results_of_their_photos(fovea, data, tmp_path):
    names = ("faces", "people", "dog", "portrait", "man-and-dog")
    photos = [Image.open(data / f"images/{name}.jpg").resize((640, 480)) for name in names]
    save_clip(tmp_path / "clip.mp4", np.stack(photos), "-preset", "ultrafast", "-qp", 15)
    exact = ("-sws_flags", "neighbor+accurate_rnd+full_chroma_int")
    ffmpeg("-i", tmp_path / "clip.mp4", *exact, "-compression_level", 0, tmp_path / "%d.png")

    model = data / "models/ultraface-rfb-640/model.onnx"
    frames = results(fovea, "detect", model, tmp_path / "clip.mp4", "--threshold", 0.8)
    stills = results(fovea, "detect", model, tmp_path, "--threshold", 0.8)
    assert [line["frame"] for line in frames] == list(range(5))
    assert sum(len(line["detections"]) for line in stills) >= 5
    for frame, still in zip(frames, stills, strict=True):
        # A photo's RGB is rounded to 8 bits, and a frame's is not.
        found, wanted = (
            sorted([*face["box"], 100 * face["score"]] for face in line["detections"])
            for line in (frame, still)
        )
        np.testing.assert_allclose(found, wanted, atol=1)


@pytest.mark.parametrize(("width", "name"), [(66, "a.mp4"), (67, "a.webm")])
def test_a_width_that_is_no_multiple_of_four(fovea, tmp_path, width, name):
    ramp = np.broadcast_to(np.linspace(20, 230, width)[:, None], (2, 30, width, 3))
    save_clip(tmp_path / name, ramp, "-crf", 4)
    mirror = save_mirror(tmp_path / "m.onnx", (1, 30, width, 3))
    seen = seen_by(fovea, mirror, tmp_path / name, *RAW_PIXELS)
    np.testing.assert_allclose(np.reshape(seen, ramp.shape), ramp, atol=4)

    blind = save_constant_model(tmp_path / "b.onnx", {"y": np.zeros((1, 5, 6), np.float32)})
    fovea("detect", blind, tmp_path / name, "-o", tmp_path / "out.mp4", *QUICK)
    written = read_clip(tmp_path / "out.mp4")
    assert written.shape == (2, 30, width + width % 2, 3)
    np.testing.assert_allclose(written[:, :, :width], ramp, atol=9)


@pytest.mark.parametrize(
    "flags",
    [
        ("-vf", "scale=out_color_matrix=bt709", "-colorspace", "bt709"),
        ("-vf", "scale=out_color_matrix=bt601", "-colorspace", "smpte170m"),
        ("-pix_fmt", "yuvj420p", "-colorspace", "smpte170m"),
        ("-pix_fmt", "yuv444p10le", "-colorspace", "smpte170m"),
        ("-pix_fmt", "yuvj420p"),
        ("-s", "64x720"),
    ],
    ids=["709", "601", "full", "10-bit", "full-unnamed", "tall-unnamed"],
)
def test_colours_follow_the_files_own_matrix(fovea, tmp_path, meter, flags):
    colour = (220, 120, 30)
    save_clip(tmp_path / "a.mp4", np.broadcast_to(colour, (1, 48, 64, 3)), "-qp", 1, *flags)
    (line,) = results(fovea, *meter, "a.mp4", "--input-save", "b.webm", cwd=tmp_path)
    np.testing.assert_allclose(colour_of(line), colour, atol=3)
    np.testing.assert_allclose(read_clip(tmp_path / "b.webm")[0, 9, 9], colour, atol=5)


def test_grey_video_keeps_its_range_and_gets_no_tint(fovea, tmp_path, meter):
    save_clip(tmp_path / "a.mkv", greys(2), "-pix_fmt", "gray", "-c:v", "ffv1")
    found = [colour_of(line) for line in results(fovea, *meter, tmp_path / "a.mkv")]
    np.testing.assert_allclose(found, greys(2)[:, 0, 0], atol=3)


def test_times_start_at_the_first_frame(fovea, tmp_path, meter):
    lines = results(fovea, *meter, save_clip(tmp_path / "a.ts", greys(3), "-bf", 2))
    np.testing.assert_allclose([line["time"] for line in lines], [0, 0.1, 0.2], atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "codec"),
    [
        *[(f"a.{end}", None) for end in ("mp4", "mov", "mkv", "webm", "avi", "flv", "ts", "h264")],
        *[("a.h265", None), ("a.mkv", "vp9"), ("a.avi", "mjpeg"), ("a.mkv", "raw")],
    ],
)
def test_what_we_write_plays_in_ffmpeg_and_in_fovea(
    fovea, tmp_path, boxer, meter, clip, name, codec
):
    fovea(*boxer, clip, "-o", tmp_path / name, *(["--codec", codec] if codec else []), *QUICK)
    frames = read_clip(tmp_path / name)
    np.testing.assert_allclose(frames[:, 2, 2, 1], level(np.arange(12)), atol=4)
    assert (np.ptp(frames[:, 28:44, 38:58], axis=3).max(axis=(1, 2)) > 40).all(), "no box is drawn"
    assert [line["frame"] for line in results(fovea, *meter, tmp_path / name)] == list(range(12))


def test_uneven_times_are_kept(fovea, tmp_path, meter):
    uneven = ("-vf", "settb=1/1000,setpts=N*N*40", "-vsync", "passthrough", "-enc_time_base", 0.001)
    save_clip(tmp_path / "a.mkv", greys(5), *uneven)
    fovea(*meter, tmp_path / "a.mkv", "-o", tmp_path / "b.mp4", *QUICK)
    for name in ("a.mkv", "b.mp4"):
        times = [line["time"] for line in results(fovea, *meter, tmp_path / name)]
        np.testing.assert_allclose(times, np.arange(5) ** 2 * 0.04, atol=1e-3)


def test_many_streams_each_get_their_own_frames_and_outputs(fovea, device, tmp_path, meter, clip):
    short = save_clip(tmp_path / "short.mkv", greys(5, 32, 32))
    save_photo(tmp_path / "p.png", 8, 8)
    outputs = ("-o", "out%i.mp4", "-o", "all.jsonl", "-o", "frames")
    lines = results(fovea, *meter, clip, short, "p.png", *outputs, cwd=tmp_path, device=device)
    assert_is_clip([line for line in lines if line["source"] == str(clip)], 12)
    assert_is_clip([line for line in lines if line["source"] == str(short)], 5)
    saved = map(json.loads, (tmp_path / "all.jsonl").read_text().splitlines())
    assert sorted(saved, key=str) == sorted(lines, key=str)
    assert [len(read_clip(tmp_path / f"out{i}.mp4")) for i in range(3)] == [12, 5, 1]
    assert names_in(tmp_path / "frames/1") == [f"{i}.jpg" for i in range(5)]
    assert names_in(tmp_path / "frames/2") == ["p.png"]


def test_each_stream_has_its_own_tracker_on_any_device(fovea, tmp_path, boxer, clip):
    other = save_clip(tmp_path / "other.mp4", greys(6, 128, 96))
    done = fovea(*boxer, clip, other, clip, "--track", "--json", *QUICK, "--device", "cpu,cpu")
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert len(lines) == 30
    assert {found["track_id"] for line in lines for found in line["detections"]} == {1}
    assert all(line["detections"] for line in lines if line["frame"] > 2)


def test_outputs_that_would_collide_are_refused(fovea, tmp_path, meter, clip):
    before = clip.read_bytes()
    for arguments, words in [
        ((clip, "-o", clip), "this run reads it"),
        ((clip, "--input-save", clip), "this run reads it"),
        ((clip, clip, "-o", "x.mp4"), "2 streams need an -o each"),
        ((clip, clip, "-o", "x.mp4", "-o", "./x.mp4"), "written twice"),
        ((clip, "-o", "x.gif"), "a video, a .jpg or .png"),
        ((clip, "-o", "x.h264", "--codec", "vp8"), "cannot hold vp8"),
        ((clip, "-o", "test://"), "not an output"),
        ((clip, "--input-flip", "over"), "got 'over'"),
        (("gopher://x",), "unknown kind of stream"),
        (("rtp://127.0.0.1:5000",), "--input-codec"),
        (("rtsp://127.0.0.1:99999/a",), "port"),
    ]:
        assert words in fovea(*meter, *arguments, *QUICK, status=2, cwd=tmp_path).stderr
    assert clip.read_bytes() == before
    assert not names_in(tmp_path)


@pytest.mark.parametrize(
    ("name", "codec"), [("a.webm", "h265"), ("a.avi", "vp9"), ("a.mov", "raw")]
)
def test_a_codec_that_the_file_cannot_hold(fovea, tmp_path, meter, clip, name, codec):
    (tmp_path / name).write_text("old")
    done = fovea(*meter, clip, "-o", name, "--codec", codec, *QUICK, status=1, cwd=tmp_path)
    assert f"{name}: this kind of file cannot hold {codec}" in done.stderr
    assert (tmp_path / name).read_text() == "old"


def test_a_recording_goes_through_a_link_to_no_file_yet(fovea, tmp_path, meter, clip):
    (tmp_path / "link.mp4").symlink_to("real.mp4")
    fovea(*meter, clip, "-o", tmp_path / "link.mp4", *QUICK)
    assert len(read_clip(tmp_path / "real.mp4")) == 12


def test_a_full_disk_is_a_failure(fovea, tmp_path, meter, clip):
    for name in ("full.mp4", "full.jsonl"):
        (tmp_path / name).symlink_to("/dev/full")
        assert name in fovea(*meter, clip, "-o", tmp_path / name, *QUICK, status=1).stderr


def test_names_stay_text(fovea, tmp_path, meter, clip):
    name = "<b onload=x> ! fakesink name=\"'%s%n.mp4"
    (tmp_path / name).symlink_to(clip)
    lines = results(fovea, *meter, name, "-o", f"out {name}", cwd=tmp_path)
    assert {line["source"] for line in lines} == {name}
    assert len(read_clip(tmp_path / f"out {name}")) == 12


def test_stream_options(fovea, tmp_path, meter):
    frames = np.full((3, 48, 64, 3), 30)
    frames[:, :, 32:] = 220
    save_clip(tmp_path / "a.mp4", frames)
    Image.fromarray(frames[0].astype(np.uint8)).save(tmp_path / "a.png")
    options = ("--input-flip", "clockwise", "--input-width", 24, "--loop", 1, "--input-rate", 10)
    for name, count in (("a.mp4", 6), ("a.png", 2)):
        lines = results(fovea, *meter, name, *options, "--input-save", "copy.mkv", cwd=tmp_path)
        np.testing.assert_allclose([line["time"] for line in lines], np.arange(count) / 10)
        copy = read_clip(tmp_path / "copy.mkv")
        assert copy.shape == (count, 32, 24, 3)
        np.testing.assert_allclose(copy[0, [4, 28], 12, 0], [30, 220], atol=6)

    options = ("--output-flip", "horizontal-flip", "--output-height", 96)
    fovea(*meter, "a.mp4", *options, "-o", "b.mp4", "-o", "b%02i.png", *QUICK, cwd=tmp_path)
    for frame in (read_clip(tmp_path / "b.mp4")[2], np.array(Image.open(tmp_path / "b02.png"))):
        assert frame.shape == (96, 128, 3)
        np.testing.assert_allclose(frame[94, [4, 124], 0], [220, 30], atol=6)


def test_a_phones_video_is_turned_upright(fovea, tmp_path, meter, clip):
    ffmpeg("-i", clip, "-c", "copy", "-metadata:s:v", "rotate=90", tmp_path / "phone.mp4")
    lines = results(fovea, *meter, tmp_path / "phone.mp4")
    assert {(line["width"], line["height"]) for line in lines} == {(48, 64)}


def test_a_change_of_size_is_followed(fovea, tmp_path, meter):
    parts = [save_clip(tmp_path / "part.h264", frames).read_bytes() for frames in
             (greys(8)[:4], greys(8, 96, 32)[4:])]  # fmt: skip
    (tmp_path / "both.h264").write_bytes(b"".join(parts))
    lines = results(fovea, *meter, tmp_path / "both.h264", "-o", tmp_path / "out.mp4", "--batch", 3)
    assert_is_clip(lines, 8)
    assert [line["width"] for line in lines] == [64] * 4 + [96] * 4
    assert read_clip(tmp_path / "out.mp4").shape == (8, 48, 64, 3)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_a_cut_video_gives_the_frames_that_it_has(fovea, tmp_path, meter, name):
    frames = greys(30) + np.random.default_rng(0).integers(-8, 9, (30, 48, 64, 1))
    flags = ("-c:v", "libx264", "-g", 1, "-qp", 5, "-movflags", "faststart")
    content = save_clip(tmp_path / name, frames, *flags).read_bytes()
    (tmp_path / name).write_bytes(content[: len(content) // 2])
    done = fovea(*meter, tmp_path / name, "--json", *QUICK, status=1)
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert 11 <= len(lines) <= 15
    assert_is_clip(lines[:11], 11)
    assert "damaged" in done.stderr and name in done.stderr


def test_a_video_with_a_hole_goes_on_after_it(fovea, tmp_path, meter):
    frames = greys(30) + np.random.default_rng(0).integers(-8, 9, (30, 48, 64, 1))
    content = bytearray(save_clip(tmp_path / "a.mp4", frames, "-g", 1, "-qp", 5).read_bytes())
    content[len(content) // 2 : len(content) // 2 + 4000] = bytes(4000)
    (tmp_path / "a.mp4").write_bytes(content)
    done = fovea(*meter, tmp_path / "a.mp4", "--json", *QUICK, status=1)
    assert json.loads(done.stdout.splitlines()[-1])["time"] == 2.9
    assert "damaged" in done.stderr


def test_longer_sound_is_no_damage(fovea, tmp_path, meter, clip):
    sound = ("-f", "lavfi", "-i", "sine=d=4:r=8000")
    for name in ("a.mp4", "a.mkv"):
        ffmpeg("-i", clip, *sound, "-c:v", "copy", "-c:a", "aac", tmp_path / name)
        assert_is_clip(results(fovea, *meter, tmp_path / name), 12)


@pytest.mark.parametrize(
    "flags",
    [
        ("-itsoffset", 100),
        ("-itsoffset", 3_000_000),  # which needs the header of 64 bits
        ("-f", "lavfi", "-i", "sine=d=10:r=8000"),
    ],
)
def test_video_that_fills_little_of_its_mp4(fovea, tmp_path, meter, clip, flags):
    ffmpeg(*flags, "-i", clip, "-c:v", "copy", tmp_path / "a.mp4")
    lines = results(fovea, *meter, tmp_path / "a.mp4", "--loop", 1)
    assert_is_clip(lines[:12], 12)
    np.testing.assert_allclose([line["time"] for line in lines], np.arange(24) / 10, atol=1e-6)


def test_inputs_that_are_no_video_are_named_and_the_rest_run(fovea, tmp_path, meter, clip):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "page.mp4").write_text("<!DOCTYPE html><html><body>Not found</body></html>")
    (tmp_path / "no-index.mp4").write_bytes(clip.read_bytes()[:900])
    ffmpeg("-f", "lavfi", "-i", "sine=d=0.2:r=8000", tmp_path / "sound.mp4")
    names = ["empty.mp4", "page.mp4", "no-index.mp4", "sound.mp4", "absent.mp4", "/dev/video9999"]
    done = fovea(*meter, *names, clip, "--json", *QUICK, status=1, cwd=tmp_path)
    assert len(done.stdout.splitlines()) == 12
    assert all(f"error: {name}" in done.stderr for name in names)
    assert "6 of 7 inputs" in done.stderr


def test_json_among_photos_is_one_bad_photo(fovea, tmp_path, meter):
    save_photo(tmp_path / "a.png", 8, 8)
    (tmp_path / "b.json").write_text("{}")
    lines = results(fovea, *meter, "a.png", "b.json", "a.png", status=1, cwd=tmp_path)
    assert [line["frame"] for line in lines] == [0, 2]


def test_maps_of_a_video_are_numbered(fovea, tmp_path, clip):
    model = save_constant_model(tmp_path / "m.onnx", {"y": np.zeros((1, 1, 64, 96), np.float32)})
    run = ("matte", model, clip, "--activation", "none", *QUICK)
    assert "needs a folder" in fovea(*run, "--mask", tmp_path / "m.png", status=2).stderr
    fovea(*run, "--mask", tmp_path / "masks", "-o", tmp_path / "a.mp4")
    assert set(names_in(tmp_path / "masks")) == {f"{i}.png" for i in range(12)}
    assert read_clip(tmp_path / "a.mp4").min() > 250, "what is transparent is not white"


def test_a_terminal_gets_a_bar_and_a_summary(meter, clip):
    ours, theirs = pty.openpty()
    command = [BUILD / "fovea", *map(str, (*meter, clip, "--loop", 10000, *QUICK))]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=theirs) as process:
        os.close(theirs)
        shown = b""
        while b" left" not in shown:
            shown += os.read(ours, 4096)
        process.terminate()
        while b"batches of" not in shown:
            shown += os.read(ours, 4096)
    os.close(ours)
    assert b"[....................] " in shown and b" of 120012 frames" in shown
    assert b" 0 dropped" in shown and process.returncode == 0
