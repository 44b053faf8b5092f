"""The C++ headers of jetson-inference and the CMake examples, built against an installation."""

import json
import re
from pathlib import Path

import jetson_maths as maths
import numpy as np
import pytest
import test_packages
from conftest import ROOT
from program_helpers import EXACT, assert_same_boxes, assert_same_picture, read, save_boxes
from test_packages import run

pytestmark = test_packages.pytestmark


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("callers")
    test_packages.install(folder / "root", "/usr")
    (folder / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.10)
        project(callers C CXX)
        set(CMAKE_CXX_STANDARD 11)
        set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "{folder}/bin")
        add_compile_options(-Wall -Wextra -Werror)
        add_subdirectory("{ROOT}/examples/ultraface" ultraface)
        add_subdirectory("{ROOT}/examples/caffe-ssd" caffe-ssd)
        find_package(fovea REQUIRED)
        add_executable(caller "{ROOT}/tests/fixtures/jetson/caller.cpp")
        target_link_libraries(caller fovea::jetson)
    """)
    run("cmake", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={folder}/root/usr", ".", cwd=folder)
    run("ninja", cwd=folder)
    return folder / "bin"


def numbers(printed, start):
    lines = [line[len(start) :] for line in printed.splitlines() if line.startswith(start)]
    return np.array([re.findall(r"-?[\d.]+", line) for line in lines], float)


def test_imagenet_h(built, pixels):
    model = maths.save_classifier(Path("net.onnx"))
    printed = run(built / "caller", "classify", "--network=net.onnx", "in.png", "out.png")
    (scores,) = maths.run(model, pixels, **maths.IMAGENET)
    best = scores.argmax()
    np.testing.assert_allclose(numbers(printed, "best"), [[best, best, scores[best]]], atol=2e-3)
    assert "top 2 of net.onnx in FP" in printed
    assert (read("out.png")[..., :3] != pixels).any()


def test_detectnet_h(built, pixels):
    model = maths.save_ssd(Path("net.onnx"))
    flags = "--model=net.onnx", "--overlay=box", *EXACT
    printed = run(built / "caller", "detect", *flags, "in.png", "out.png")
    expected = maths.ssd_detections(model, pixels)
    assert_same_boxes(numbers(printed, "found"), expected)
    assert (read("out.png") != pixels).any() and "Timing Report" in printed
    assert "--output-cvg" in run(built / "caller", "--help")


def test_the_forms_of_2019(built, pixels):
    model = maths.save_classifier(Path("networks/mine/net.onnx"))
    entry = {"googlenet": {"dir": "mine", "model": "net.onnx"}}
    Path("networks/models.json").write_text(json.dumps({"classification": entry}))
    ssd = save_boxes("ssd.onnx", [[2, 0.75, 0.25, 0, 1, 0.5], [1, 0.5625, 0, 0, 1, 1]])
    printed = run(built / "caller", "recognise", f"--model={ssd}", "in.png")
    assert numbers(printed, "best") == maths.run(model, pixels, **maths.IMAGENET)[0].argmax()
    assert numbers(printed, "found").tolist() == [[2, 50, 60]]


def test_segnet_h(built, pixels):
    model, colors = maths.save_map(Path("net.onnx"), 4), maths.save_classes(Path(), 4)
    colors[:, 3] = 70
    run(built / "caller", "segment", "--model=net.onnx", "--alpha=70", *EXACT, "in.png", "out.png")
    grid = maths.class_grid(model, pixels, ignored=0)
    assert_same_picture("out.png", maths.segnet_picture(grid, colors, pixels))


def test_ultraface_example(built, data):
    folder = data / "models/ultraface-rfb-640"
    case = json.loads((folder / "about.json").read_text())["expected"][0]
    found = numbers(run(built / "ultraface", folder / "model.onnx", data / case["image"]), "face")
    expected = sorted(each["box"] for each in case["detections"])
    # The example takes the nearest pixel where the recorded run interpolated.
    np.testing.assert_allclose(sorted(found[:, 1:].tolist()), expected, atol=3)


def test_caffe_ssd_example(built, data):
    folder = data / "models/caffe-yuface-ssd"
    about = json.loads((folder / "about.json").read_text())
    case = about["expected"][0]
    printed = run(
        built / "caffe_ssd", *(folder / name for name in (*about["files"], case["image"]))
    )
    expected = np.array(case["detection_out"])[:3, 1:] * [1, 1, 320, 240, 320, 240]
    np.testing.assert_allclose(numbers(printed, "class"), expected, rtol=5e-3)
