"""fovea.Task, its images and its results, with the command line as the judge."""

import gc
import hashlib
import io
import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import PIL.Image
import pytest
from conftest import Program
from helpers import save_classifier
from onnx import helper
from task_helpers import result, save_constant_model, save_mirror, save_model, save_photo

import fovea

CPU = {"device": "cpu", "threads": 1, "tune": "off"}
RAW = {"scale": 1, "mean": 0, "std": 1, "activation": "none", "top": 0}
WIDTH, HEIGHT = 8, 6


@pytest.fixture
def mirror(tmp_path):
    return fovea.Task(save_mirror(tmp_path / "mirror.onnx", (1, 3, HEIGHT, WIDTH)), **RAW, **CPU)


def seen(result):
    """The pixels that a mirror was given."""
    planes = result.scores[np.argsort(result.class_ids)].reshape(3, HEIGHT, WIDTH)
    return planes.transpose(1, 2, 0)


@pytest.fixture
def photo(tmp_path):
    return tmp_path / "photo.png"


@pytest.fixture
def pixels(photo):
    return save_photo(photo, WIDTH, HEIGHT)


@pytest.fixture
def detector(tmp_path):
    scores = np.array([[[0.1, 0.9, 0], [0.3, 0, 0.7], [0.6, 0.4, 0]]], np.float32)
    boxes = np.array([[[0, 0, 0.5, 0.5], [0.5, 0.5, 1, 1], [0.5, 0, 1, 0.25]]], np.float32)
    path = save_constant_model(tmp_path / "pets.onnx", {"scores": scores, "boxes": boxes})
    return fovea.Task(path, "detect", decoder="ssd", labels=["none", "cat", "chïen"], **CPU)


BLANK = np.zeros((100, 200, 3), np.uint8)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "model", "image"),
    [
        ("classify", "mnist", "page.png"),
        ("detect", "yunet-n", "faces.jpg"),
        ("segment", "deeplab-v3-voc", "rider.jpg"),
        ("pose", "bodypix-050", "people.jpg"),
        ("depth", "tcmonodepth-small", "dog.jpg"),
        ("matte", "mediapipe-selfie", "portrait.jpg"),
    ],
)
def test_results_are_those_of_the_command_line(data, tmp_path, kind, model, image):
    model, image = data / "models" / model / "model.onnx", data / "images" / image
    saved = {"depth": ["--map", "map.npy"], "segment": ["--mask", "map.png"]}
    saved["matte"] = saved["segment"]
    flags = ["-o", "drawn.png", *saved.get(kind, [])]
    expected = result(Program("fovea"), kind, model, image, *flags, cwd=tmp_path)

    found = fovea.Task(model, kind, **CPU)(image)
    assert found and found.to_dict() == expected
    assert repr(found).startswith(f"{image} ({expected['width']}x{expected['height']}): ")
    np.testing.assert_array_equal(found.draw(), PIL.Image.open(tmp_path / "drawn.png"))
    for path in tmp_path.glob("map.*"):
        np.testing.assert_array_equal(
            found.map, (np.load if kind == "depth" else PIL.Image.open)(path)
        )
    assert (found.map is None) == (kind not in saved)
    for finding, line in zip(found, expected.get("poses", []), strict=kind == "pose"):
        points = [
            (p["name"], *(pytest.approx(p[k], abs=0.01) for k in ("x", "y", "score")))
            for p in line["keypoints"]
        ]
        assert list(finding.keypoints) == points


def test_findings(detector):
    found = detector(BLANK)
    assert (detector.kind, detector.labels) == ("detect", ("none", "cat", "chïen"))
    assert found[0] == fovea.Finding(1, "cat", pytest.approx(0.9), fovea.Box(0, 0, 100, 50))
    assert found.boxes.tolist() == [[0, 0, 100, 50], [100, 50, 200, 100]]
    assert found.class_ids.tolist() == [1, 2]
    assert repr(found) == (
        "image (200x100): 2 detections\n"
        "   90.0%  cat at (0, 0, 100, 50)\n"
        "   70.0%  chïen at (100, 50, 200, 100)"
    )


def test_settings_change_for_this_task_and_its_copies_alone(detector):
    before = detector.clone()
    detector.set(threshold=np.float32(0.3))
    copies = detector, detector.clone(), pickle.loads(pickle.dumps(detector))
    assert [len(task(BLANK)) for task in copies] == [3, 3, 3]
    assert detector.description["threshold"] == pytest.approx(0.3)
    assert len(pickle.loads(pickle.dumps(before))(BLANK)) == 2
    with pytest.raises(fovea.ArgumentError, match="threshold needs"):
        detector.set(threshold="high")
    detector.set(threshold=0.95)
    assert not detector(BLANK) and detector(BLANK).boxes.shape == (0, 4)


def test_settings_take_python_values(tmp_path, pixels):
    path = save_mirror(tmp_path / "mirror.onnx", (1, 3, "height", "width"))
    (tmp_path / "colours.txt").write_text("1 2 3\n")
    settings = RAW | {"mean": np.array([-1, -2, -3]), "std": (2, 2, 4.0), "size": [WIDTH, HEIGHT]}
    task = fovea.Task(path, colors=tmp_path / "colours.txt", track=False, **settings, **CPU)
    np.testing.assert_allclose(
        seen(task(pixels)), (pixels - settings["mean"]) / [2, 2, 4], atol=1e-4
    )
    with pytest.raises(fovea.ArgumentError, match="unknown key 'treshold'"):
        fovea.Task(path, treshold=0.5)
    with pytest.raises(TypeError, match="cannot be a set"):
        fovea.Task(path, labels={"cat"})


def test_labels_as_training_libraries_keep_them(tmp_path):
    path = save_classifier(tmp_path / "net.onnx")
    by_id = {3: "3", 2: "2", 1: "1", 0: "0"}
    for labels in by_id, json.loads(json.dumps(by_id)), range(4), np.arange(4), iter("0123"):
        assert fovea.Task(path, labels=labels, **CPU).labels == ("0", "1", "2", "3")
    assert fovea.Task(path, labels=np.array(list("abcd"), "S"), **CPU).labels == tuple("abcd")
    with pytest.raises(fovea.ArgumentError, match="no name for the class 0"):
        fovea.Task(path, labels={1: "cat"})


def test_a_tasks_files_are_found_from_another_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "names.txt").write_text("a\nb\nc\nd\n")
    task = fovea.Task(save_classifier("net.onnx"), labels="names.txt", **CPU)
    monkeypatch.chdir("/")
    assert sorted(each.label for each in pickle.loads(pickle.dumps(task))(BLANK)) == list("abcd")


def test_a_guess_is_a_warning(tmp_path, caplog):
    fovea.Task(save_classifier(tmp_path / "net.onnx"), **CPU)
    (record,) = caplog.records
    assert record.levelname == "WARNING" and "--mean 0.485" in record.message


def test_every_form_of_an_image_gives_the_same_pixels(mirror, photo, pixels):
    wide = np.zeros((HEIGHT + 2, WIDTH + 5, 3), np.uint8)
    wide[1:-1, 2:-3] = pixels
    with_alpha = np.dstack([pixels, pixels[..., 0]])
    forms = [
        *(photo, str(photo), photo.read_bytes(), PIL.Image.open(photo), fovea.Image(photo)),
        *(pixels, wide[1:-1, 2:-3], with_alpha, with_alpha[..., :3], np.asfortranarray(pixels)),
        pixels[::-1].copy()[::-1],
        pixels[..., ::-1].copy()[..., ::-1],
        fovea.Image(pixels[..., ::-1].copy(), "bgr"),
        fovea.Image(with_alpha[..., [2, 1, 0, 3]], "BGRA"),
        pickle.loads(pickle.dumps(fovea.Image(pixels[..., ::-1], "bgr"))),
    ]
    for found in mirror(forms):
        np.testing.assert_array_equal(seen(found), pixels)


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGBA", "I;16"])
def test_pillow_images_are_read_as_their_files_are(photo, mode):
    values = np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH, 4), np.uint8)
    wide = PIL.Image.fromarray(values.view(np.uint16)[..., 0].copy())
    (wide if mode == "I;16" else PIL.Image.fromarray(values).convert(mode)).save(photo)
    ours, pillows = fovea.Image(photo).numpy(), fovea.Image(PIL.Image.open(photo)).numpy()
    assert np.abs(ours.astype(int) - pillows).max() <= 1


@pytest.mark.parametrize("mode", ["La", "RGBa"])
def test_premultiplied_transparency_is_white_too(mode):
    assert (fovea.Image(PIL.Image.new(mode, (2, 2))).numpy() == 255).all()


def test_a_pillow_image_is_copied_once(monkeypatch):
    copied, tobytes = [], PIL.Image.Image.tobytes
    monkeypatch.setattr(PIL.Image.Image, "tobytes", lambda it: copied.append(it) or tobytes(it))
    fovea.Image(PIL.Image.new("RGB", (2, 2)))
    assert len(copied) == 1


def test_yuv_is_laid_out_as_by_opencv():
    luma = np.full((4, 4), 81, np.uint8)
    u, v = np.array([90, 128, 128, 128], np.uint8), np.array([240, 128, 128, 128], np.uint8)
    expected = np.full((4, 4, 3), 76)
    expected[:2, :2] = 254, 0, 0
    for format, chroma in ("i420", np.stack([u, v])), ("nv12", np.stack([u, v], 1).reshape(2, 4)):
        padded = np.pad(np.vstack([luma, chroma]), ((0, 0), (0, 3)))
        np.testing.assert_allclose(fovea.Image(padded[:, :4], format), expected, atol=1)


def test_an_array_is_borrowed_and_kept_alive(mirror, pixels):
    array = pixels.copy()
    image = fovea.Image(array[:])
    array[0, 0] = 7
    del array
    gc.collect()
    assert seen(mirror(image))[0, 0].tolist() == [7, 7, 7]


@pytest.mark.parametrize(
    ("image", "kind", "words"),
    [
        (
            BLANK.astype(np.float32),
            fovea.ShapeError,
            "must be uint8, from 0 to 255, but is float32",
        ),
        (BLANK.transpose(2, 0, 1), fovea.ShapeError, r"\(3, 100, 200\); put its channels last"),
        (BLANK[None], fovea.ShapeError, "a batch is a list"),
        (BLANK[:0], fovea.ShapeError, "height x width"),
        (BLANK.ravel(), fovea.ShapeError, "height x width"),
        (np.broadcast_to(np.uint8(0), (2**20, 2**20)), fovea.FormatError, "too large"),
        (PIL.Image.new("F", (4, 4)), fovea.ShapeError, "mode F"),
        (b"<html>", fovea.FormatError, "JPEG"),
        ("missing.jpg", fovea.FileError, r"missing\.jpg"),
        ("a\0.jpg", ValueError, "null byte"),
        (None, TypeError, "got NoneType"),
        (io.BytesIO(), TypeError, "a path, the bytes of a file, .* got BytesIO"),
        ([BLANK, 5], fovea.ShapeError, "uint8"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_wrong_image_raises_and_spoils_nothing(detector, image, kind, words):
    with pytest.raises(kind, match=words):
        detector(image)
    assert len(detector(BLANK)) == 2


def test_a_wrong_call_says_what_a_task_takes(detector):
    for call in detector, lambda: detector(BLANK, BLANK), lambda: detector(BLANK, threshold=0.3):
        with pytest.raises(TypeError, match=r"one image or one list.*set\(\)"):
            call()


def test_a_wrong_format(photo, pixels):
    with pytest.raises(fovea.ShapeError, match="in rgba must be height x width x 4"):
        fovea.Image(pixels, "rgba")
    with pytest.raises(fovea.ShapeError, match="nv12 needs"):
        fovea.Image(pixels[:5, :, 0], "nv12")
    with pytest.raises(fovea.ArgumentError, match="not 'hsv'"):
        fovea.Image(pixels, "hsv")
    with pytest.raises(fovea.ArgumentError, match="only an array"):
        fovea.Image(photo, "bgr")


def test_a_list_is_one_batch(tmp_path):
    """Each score is the largest in the batch, which images that ran in turn would not give."""
    nodes = [
        helper.make_node("ReduceMean", ["x"], ["own"], axes=[2, 3], keepdims=0),
        helper.make_node("ReduceMax", ["own"], ["most"], axes=[0]),
        helper.make_node("Max", ["own", "most"], ["y"]),
    ]
    path = save_model(tmp_path / "most.onnx", nodes, ("batch", 3, 4, 4), {"y": np.float32})
    task = fovea.Task(path, **RAW, **CPU)
    assert [found[0].score for found in task([BLANK + 1, BLANK + 9, BLANK + 2])] == [9, 9, 9]
    assert task([]) == []


def test_a_result_outlives_its_task(detector, tmp_path):
    with detector:
        found = detector(BLANK.copy())
    with pytest.raises(ValueError, match="the task is closed"):
        detector(BLANK)
    gc.collect()
    found.save(tmp_path / "drawn.png")
    shown = np.asarray(PIL.Image.open(io.BytesIO(found._repr_png_())))
    np.testing.assert_array_equal(shown, fovea.Image(tmp_path / "drawn.png"))
    assert shown.any() and not found.image.numpy().any()
    with pytest.raises(fovea.ArgumentError, match="200x100 image, but this is 200x50"):
        found.draw(BLANK[:50])


def test_a_pickled_result_keeps_all_but_the_picture(tmp_path):
    scores = np.zeros((1, 2, 4, 4), np.float32)
    scores[0, 1, :2] = scores[0, 0, 2:] = 1
    path = save_constant_model(tmp_path / "halves.onnx", {"y": scores})
    found = fovea.Task(path, "segment", output_layout="nchw", **CPU)(BLANK)
    copy = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(found))))
    assert (list(copy), copy.to_dict(), repr(copy)) == (list(found), found.to_dict(), repr(found))
    assert copy.map[:40].all() and not copy.map[60:].any()
    assert copy._repr_png_() is None
    with pytest.raises(fovea.ArgumentError, match="pickled result cannot be drawn"):
        copy.draw()


def test_threads_share_a_task_or_its_clones(mirror):
    def check(task, shade):
        assert (seen(task(BLANK + shade)).round() == shade).all()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, [mirror, mirror, mirror.clone()] * 80, range(240)))


def test_a_name_from_the_zoo(tmp_path, monkeypatch):
    """Its file is put in the cache, so nothing is downloaded."""
    body = save_classifier(tmp_path / "net.onnx").read_bytes()
    file = {"name": "net.onnx", "url": "https://127.0.0.1/net.onnx", "bytes": len(body)}
    file["sha256"] = hashlib.sha256(body).hexdigest()
    entry = {"name": "pets", "licence": "MIT", "files": [file]}
    entry["description"] = {"task": "classify", "labels": list("abcd")}
    (tmp_path / "zoo.json").write_text(json.dumps({"version": 1, "models": [entry]}))
    monkeypatch.setenv("FOVEA_ZOO", str(tmp_path / "zoo.json"))
    cached = tmp_path / json.loads(Program("fovea")("zoo", "list", "--json").stdout)["path"]
    cached.parent.mkdir(parents=True)
    cached.write_bytes(body)

    task = pickle.loads(pickle.dumps(fovea.Task("pets", **CPU)))
    assert sorted(finding.label for finding in task(BLANK)) == list("abcd")
    with pytest.raises(fovea.FileError, match="'pest' is not a name in 'fovea zoo list'"):
        fovea.Task("pest")
