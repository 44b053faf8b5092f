"""Bad input gets a message that names the cause, exit status 1, and no output."""

import re

import numpy as np
import pytest
from helpers import noise, save_classifier, save_graph
from onnx.helper import make_node
from PIL import Image


@pytest.fixture
def model(tmp_path):
    return save_classifier(tmp_path / "model.onnx")


@pytest.fixture
def refusal(fovea, tmp_path):
    """Runs a model on an array, expects a clean failure, and gives its message."""

    def run(model, *flags, array=None):
        np.save(tmp_path / "x.npy", noise(1, 3, 16, 16) if array is None else array)
        given = [] if "--input" in flags else ["--input", "x.npy"]
        result = fovea("run", model, *given, "--output-dir=out", *flags, cwd=tmp_path, status=1)
        assert result.stdout == ""
        assert not (tmp_path / "out").exists()
        return result.stderr

    return run


LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 9\n" % (b"0" * 64)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "empty"),
        (
            b"\n<!DOCTYPE html>\n<html><body>Sign in</body></html>\n",
            "web page.*download the raw file",
        ),
        (LFS_POINTER, "git lfs pull"),
        (b"PK\x03\x04" + bytes(26) + b"archive/data.pkl" + bytes(64), "pytorch.*torch.onnx.export"),
        (b"\x1c\x00\x00\x00TFL3" + bytes(64), "lite.*tf2onnx"),
        (b"ptrt" + bytes(64), "tensorrt.*model that it was built from"),
        (b"ftrt" + bytes(64), "tensorrt.*model that it was built from"),
    ],
    ids=["empty", "html", "lfs", "pytorch", "tflite", "tensorrt7", "tensorrt8"],
)
def test_a_foreign_file_is_named(refusal, model, contents, cause):
    model.write_bytes(contents)
    message = refusal(model.name)
    assert model.name in message
    assert re.search(cause, message.lower())


@pytest.mark.parametrize("share", [0.01, 0.5, 0.95])
def test_a_cut_model(refusal, model, share):
    whole = model.read_bytes()
    model.write_bytes(whole[: int(len(whole) * share)])
    assert "cut" in refusal(model.name)


def test_a_missing_model_or_a_folder(refusal):
    assert "absent.onnx: No such file" in refusal("absent.onnx")
    assert "directory" in refusal(".")


def test_unsupported_operators_are_listed_at_once(refusal, tmp_path):
    nodes = [
        make_node("Levitate", ["x"], ["a"], "first"),
        make_node("Relu", ["a"], ["b"]),
        make_node("Teleport", ["b"], ["c"], "second"),
        make_node("Vanish", ["c"], ["y"], "third"),
    ]
    message = refusal(save_graph(tmp_path / "m.onnx", nodes, {"x": [1, 3, 16, 16]}, ["y"]))
    for word in ("Levitate", "Teleport", "Vanish", "first", "second", "third"):
        assert word in message


def test_shapes_that_do_not_add_up(fovea, refusal, tmp_path):
    nodes, weights = [make_node("Add", ["x", "w"], ["y"], "culprit")], {"w": noise(5, 7)}
    path = save_graph(tmp_path / "m.onnx", nodes, {"x": [1, 3, 16, 16]}, ["y"], weights)
    for message in (refusal(path), fovea("inspect", path, status=1).stderr):
        for word in ("culprit", "1x3x16x16", "5x7"):
            assert word in message


def test_an_array_that_does_not_fit(refusal, model):
    message = refusal(model, array=noise(1, 4, 16, 16))
    assert "1x4x16x16" in message
    assert "1x3x16x16" in message
    assert "float32" in refusal(model, array=np.zeros((1, 3, 16, 16), np.int32))


def test_a_wrong_input_name_lists_the_right_ones(refusal, model):
    assert "no input 'data'; it has 'input_0'" in refusal(model, "--input", "data=x.npy")


def test_too_many_or_broken_arrays(refusal, model):
    assert "one too many" in refusal(model, "--input", "x.npy", "--input", "x.npy")
    assert model.name in refusal(model, "--input", model.name)


def test_a_missing_gpu_is_refused(refusal, model, no_gpu):
    assert "cuda" in refusal(model, "--device=cuda").lower()


def test_a_gpu_that_is_not_there_is_refused(refusal, model, gpu):
    assert "63" in refusal(model, "--device=cuda:63")


def test_a_precision_is_delivered_or_refused(refusal, model):
    assert "int8" in refusal(model, "--precision=int8").lower()
    assert "fp16" in refusal(model, "--precision=fp16", "--device=cpu").lower()


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_a_broken_image_leaves_no_output(fovea, model, tmp_path, suffix):
    photo, annotated = tmp_path / f"photo{suffix}", tmp_path / "annotated.png"
    Image.effect_noise((64, 64), 50).save(photo)
    photo.write_bytes(photo.read_bytes()[:1000])
    result = fovea("classify", model, photo, "-o", annotated, status=1)
    assert photo.name in result.stderr
    assert not annotated.exists()
