"""Photos in, as the network sees them, and pictures out."""

import io
import os
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps
from task_helpers import (
    RAW_PIXELS,
    resize,
    results,
    save_constant_model,
    save_mirror,
    save_photo,
    seen_by,
)

MEAN, STD = np.array([0.4, 0.5, 0.6]), np.array([0.2, 0.25, 0.3])
NORMALISE = ("--scale", "1/255", "--mean", "0.4,0.5,0.6", "--std", "0.2,0.25,0.3")


def on_canvas(pixels, left, top):
    canvas = np.full((12, 16, 3), 114.0)
    canvas[top : top + pixels.shape[0], left : left + pixels.shape[1]] = pixels
    return canvas


@pytest.mark.parametrize(
    ("size", "flags", "place"),
    [
        ((41, 17), ["stretch"], lambda p: resize(p, 16, 12)),
        ((5, 3), ["stretch"], lambda p: resize(p, 16, 12)),
        ((41, 17), ["letterbox"], lambda p: on_canvas(resize(p, 16, 7), 0, 0)),
        ((17, 41), ["centered-letterbox"], lambda p: on_canvas(resize(p, 5, 12), 5, 0)),
        ((9, 7), ["pad"], lambda p: on_canvas(p, 0, 0)),
        ((32, 8), ["pad"], lambda p: on_canvas(resize(p, 16, 4), 0, 0)),
        ((40, 20), ["crop"], lambda p: p[4:16, 12:28]),
        ((40, 20), ["crop", "--crop-origin=30,3"], lambda p: on_canvas(p[3:15, 30:], 0, 0)),
        ((60, 30), ["short-side"], lambda p: resize(p, 24, 12)[:, 4:20]),
        ((60, 30), ["short-side", "--short-side=14"], lambda p: resize(p, 28, 14)[1:13, 6:22]),
    ],
)
def test_resize_modes(fovea, device, tmp_path, size, flags, place):
    pixels = save_photo(tmp_path / "p.png", *size)
    mirror = save_mirror(tmp_path / "m.onnx", (1, 3, 12, 16))
    flags = ["--resize", *flags, "--pad-value", 114, "--channel-order", "bgr", *NORMALISE]
    (seen,) = seen_by(fovea, mirror, tmp_path / "p.png", *flags, device=device)
    wanted = (place(pixels)[..., ::-1] / 255 - MEAN) / STD
    np.testing.assert_allclose(seen, wanted.transpose(2, 0, 1).ravel(), atol=1e-4)


@pytest.mark.parametrize(
    ("shape", "dtype", "arrange", "tolerance"),
    [
        ((1, 6, 8, 3), np.uint8, lambda p: p, 0.501),
        ((1, 6, 8, 3), np.float16, lambda p: p, 0.063),
        ((3, 6, 8), np.float32, lambda p: p.transpose(2, 0, 1), 1e-3),
        (("N", 6, 8), np.float32, lambda p: p @ [0.299, 0.587, 0.114], 1e-3),
        ((1, 1, 6, 8), np.float32, lambda p: p @ [0.299, 0.587, 0.114], 1e-3),
    ],
)
def test_input_types_and_layouts(fovea, device, tmp_path, shape, dtype, arrange, tolerance):
    pixels = save_photo(tmp_path / "p.png", 21, 13)
    mirror = save_mirror(tmp_path / "m.onnx", shape, dtype)
    (seen,) = seen_by(fovea, mirror, tmp_path / "p.png", *RAW_PIXELS, device=device)
    np.testing.assert_allclose(seen, arrange(resize(pixels, 8, 6)).ravel(), atol=tolerance)


@pytest.mark.parametrize("batch", [1, "N"])
def test_a_batch_of_several_sizes_gives_each_photos_own_result(fovea, device, tmp_path, batch):
    sizes = [(30, 20), (7, 50), (8, 6)]
    photos = [save_photo(tmp_path / f"{i}.png", *size, seed=i) for i, size in enumerate(sizes)]
    mirror = save_mirror(tmp_path / "m.onnx", (batch, 6, 8, 3))
    seen = seen_by(fovea, mirror, tmp_path, "--batch", 3, *RAW_PIXELS, device=device)
    np.testing.assert_allclose(seen, [resize(p, 8, 6).ravel() for p in photos], atol=2e-3)


@pytest.fixture
def blind(tmp_path):
    """A detector that finds nothing, so its pictures are the photos as they were read."""
    nothing = np.zeros((1, 5, 6), np.float32)
    return save_constant_model(tmp_path / "blind.onnx", {"y": nothing}, (1, 3, 8, 8))


def over_white(image):
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))


def test_photos_are_read_as_a_viewer_shows_them(fovea, tmp_path, blind):
    folder = tmp_path / "photos"
    folder.mkdir()
    rng = np.random.default_rng(0)
    rgba = Image.fromarray(rng.integers(0, 256, (6, 9, 4), np.uint8)).resize((45, 30))
    rgb = rgba.convert("RGB")
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        rgb.save(folder / f"turned{orientation}.png", exif=exif)
        rgb.save(folder / f"phone{orientation}.JPG", exif=exif)
    rgb.save(folder / "progressive.jpg", progressive=True)
    rgb.save(folder / "misnamed.jpg", format="PNG")
    for mode in ("L", "CMYK"):
        rgb.convert(mode).save(folder / f"jpeg-{mode}.jpeg")
    for mode in ("1", "L", "LA", "P", "RGBA"):
        rgba.convert(mode).save(folder / f"png-{mode}.png")
    wanted = {p.name: over_white(ImageOps.exif_transpose(Image.open(p))) for p in folder.iterdir()}
    Image.fromarray(np.array(rgb.convert("L"), np.uint16) * 257).save(folder / "deep.png")
    wanted["deep.png"] = rgb.convert("L")

    lines = results(fovea, "detect", blind, folder, "-o", tmp_path / "%03d.png")
    assert len(lines) == len(wanted)
    for index, line in enumerate(lines):
        image = wanted[line["source"].rpartition("/")[2]].convert("RGB")
        assert (line["width"], line["height"]) == image.size
        seen = np.array(Image.open(tmp_path / f"{index:03}.png"), int)
        assert np.abs(seen - image).max() <= 2, line["source"]


def encoded(kind):
    stream = io.BytesIO()
    Image.effect_noise((64, 64), 50).save(stream, kind)
    return stream.getvalue()


def enormous_png():
    header = b"IHDR" + struct.pack(">II", 60000, 60000) + encoded("PNG")[24:29]
    return (
        encoded("PNG")[:12] + header + struct.pack(">I", zlib.crc32(header)) + encoded("PNG")[33:]
    )


BROKEN = {
    "empty": (b"", "is empty"),
    "cut-jpeg": (encoded("JPEG")[:900], "JPEG is cut"),
    "cut-png": (encoded("PNG")[:900], "PNG is cut"),
    "page": (b"<!DOCTYPE html>", "web page"),
    "gif": (encoded("GIF"), "a GIF"),
    "enormous": (enormous_png(), "60000x60000"),
}


def test_broken_photos_are_named_and_the_rest_run(fovea, tmp_path, blind):
    for name, (content, _) in BROKEN.items():
        (tmp_path / f"{name}.jpg").write_bytes(content)
    for name in ("a.png", "z.png"):
        save_photo(tmp_path / name, 8, 8)
    out = tmp_path / "out"
    done = fovea("detect", blind, tmp_path, "absent.png", "--batch=3", "-o", out, status=1)
    assert sorted(path.name for path in out.iterdir()) == ["a.png", "z.png"]
    assert "absent.png" in done.stderr
    assert "7 of 9 inputs" in done.stderr
    for name, (_, cause) in BROKEN.items():
        assert any(f"{name}.jpg" in line and cause in line for line in done.stderr.splitlines())


def test_folders_and_patterns_are_sequences_in_natural_order(fovea, tmp_path, blind):
    for name in ("10.png", "2.png", "1.jpg", ".hidden.png"):
        save_photo(tmp_path / name, 8, 8)
    lines = results(fovea, "detect", blind, ".", "*.png", "2.png", "1.jpg", cwd=tmp_path)
    assert [(line["source"], line["frame"]) for line in lines] == [
        *[("./1.jpg", 0), ("./2.png", 1), ("./10.png", 2)],
        *[("2.png", 0), ("10.png", 1)],
        *[("2.png", 0), ("1.jpg", 1)],
    ]
    assert "matches no" in fovea("detect", blind, tmp_path / "*.jpeg", status=1).stderr


def test_a_name_that_is_not_utf8_gives_valid_json(fovea, tmp_path, blind):
    save_photo(tmp_path / os.fsdecode(b"caf\xe9 %s.png"), 8, 8)
    assert results(fovea, "detect", blind, tmp_path)[0]["source"].endswith("caf? %s.png")


def test_outputs_overwrite_neither_photos_nor_each_other(fovea, tmp_path, blind):
    for folder in ("a", "b"):
        (tmp_path / folder).mkdir()
        save_photo(tmp_path / folder / "x.png", 8, 8)
    run = ("detect", blind, "a", "b", "-o")
    assert "would write over" in fovea(*run, "b", status=2, cwd=tmp_path).stderr
    assert "for 2 photos" in fovea(*run, "one.png", status=2, cwd=tmp_path).stderr
    assert ".jpg or .png" in fovea(*run, "movie.gif", status=2, cwd=tmp_path).stderr
    fovea(*run, "new/out", cwd=tmp_path)
    assert sorted(path.name for path in (tmp_path / "new/out").iterdir()) == ["x-2.png", "x.png"]
    save_photo(tmp_path / "x-3.png", 8, 8)
    fovea("detect", blind, "x-3.png", "a", "b", "a", "b", "-o", "more", cwd=tmp_path)
    names = {path.stem for path in (tmp_path / "more").iterdir()}
    assert names == {"x", "x-2", "x-3", "x-4", "x-5"}


def test_boxes_and_labels_are_drawn_where_they_belong(fovea, tmp_path):
    rows = np.array([[[40, 60, 160, 140, 0.9, 0]]], np.float32)
    model = save_constant_model(tmp_path / "m.onnx", {"y": rows}, (1, 3, 200, 200))
    (tmp_path / "labels.txt").write_text("кошка %s%n\n")
    (tmp_path / "colors.txt").write_text("0 0 200\n")
    Image.new("RGB", (200, 200)).save(tmp_path / "p.png")
    fovea("detect", model, tmp_path / "p.png", "-o", tmp_path / "o.png")

    picture = np.array(Image.open(tmp_path / "o.png"))
    assert (picture[60:140, [40, 159]] == [0, 0, 200]).all()
    assert not picture[65:135, 45:155].any()
    assert len(np.unique(picture[:60, :, 0])) > 50, "the text has no soft edges"
