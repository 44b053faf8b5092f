"""
Faults of jetson-inference that the drop-in programs must not have. Those of its tracker, clips,
partial poses, flat depths and Inception-v4 are held off by the checks of test_programs.py, and
those of its downloads by test_program_names.py.
"""

import json
from pathlib import Path

import jetson_maths as maths
import numpy as np
import pytest
from numpy_caffe import Net
from program_helpers import (
    EXACT,
    assert_same_boxes,
    call,
    classes,
    detections,
    frames,
    labels_found,
    read,
    save_boxes,
    save_scores,
    uses_python,
)
from task_helpers import save_constant_model, save_photo
from test_caffe import conv, declare, layer

pytestmark = pytest.mark.usefixtures("pixels")

F = np.float32
BOX = [1, 0.9, 0.1, 0.1, 0.5, 0.5]


def test_flags_match_whole_names(pixels):
    save_boxes("net.onnx", [BOX])
    assert (
        len(detections(call("detectnet", "--model=net.onnx", "--tracker-overlap=0.3", "in.png")))
        == 1
    )
    call("video-viewer", "in.png", "out.png", "--input-flip-method=rotate-180")
    assert (read("out.png") == pixels[::-1, ::-1]).all()


def test_a_flag_without_its_value_is_named():
    assert "--labels needs a value" in call("imagenet", "in.png", "--labels", status=1)
    assert "is unknown" in call("video-viewer", "in.png", "--" + "a-_" * 3000)


@pytest.mark.parametrize(
    "program", [pytest.param("video-viewer.py", marks=uses_python), "video-viewer"]
)
def test_a_pattern_without_quotes_overwrites_no_photo(program, pixels):
    second = save_photo("b.png", seed=1)
    save_photo("c.png", seed=2)
    printed = call(program, "in.png", "b.png", "c.png", "results", status=1)
    assert "b.png would be overwritten" in printed and (read("b.png") == second).all()
    assert "needs quotes" in call(program, "in.png", "b.png", "facenet")
    assert (read("b.png") == pixels).all()


def test_a_tilde_is_the_home_folder_in_outputs_as_in_inputs(pixels, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    call("video-viewer", "~/*.png", "~/results/%i.png")
    assert (read("results/0.png") == pixels).all() and not Path("~").exists()


def test_an_unknown_filter_is_named():
    flags = f"--model={maths.save_map(Path('net.onnx'), 4)}", "in.png"
    assert "'nearest' is ignored" in call("segnet", *flags, "--filter-mode=nearest")
    assert "--filter-mode" not in call("segnet", *flags, "--filter-mode=Linear")


def test_h_is_help():
    assert call("detectnet", "-h").startswith("Usage: detectnet")


def test_a_threshold_of_zero_is_zero():
    save_boxes("net.onnx", [[1, 0.01, 0.1, 0.1, 0.5, 0.5], [1, 0, 0.6, 0.6, 0.7, 0.7]])
    assert len(detections(call("detectnet", "--model=net.onnx", "--threshold=0", "in.png"))) == 2

    faint = {"cmap": np.zeros((1, 2, 3, 3), F), "paf": np.full((1, 2, 3, 3), 0.05, F)}
    faint["cmap"][0, [0, 1], 1, [0, 2]] = 0.05
    save_constant_model("pose.onnx", faint, (1, 3, 8, 8))
    Path("pair.json").write_text('{"keypoints": ["a", "b"], "skeleton": [[1, 2]]}')
    flags = "--model=pose.onnx", "--topology=pair.json", "in.png"
    assert "detected 0 person" in call("posenet", *flags)
    assert "detected 1 person" in call("posenet", *flags, "--threshold=0")
    assert "(default: 0.15)" in call("posenet", "--help")


def test_the_limit_of_pixels_holds_for_every_format(monkeypatch):
    call("video-viewer", "in.png", "in.bmp")
    monkeypatch.setenv("FOVEA_MAX_IMAGE_PIXELS", "100")
    assert "FOVEA_MAX_IMAGE_PIXELS" in call("video-viewer", "in.bmp", status=1)


def test_headless_needs_no_output():
    assert "captured 0 frames" in call("video-viewer", "--headless", "in.png")


@pytest.mark.parametrize(
    ("program", "arguments", "cause"),
    [
        ("video-viewer", "in.png taken.png/out.png", "taken.png"),
        ("video-viewer", "in.png out.xyz", "out.xyz"),
        ("video-viewer", "missing.png", "missing.png"),
        ("video-viewer", "in.png nonsense://out", "nonsense"),
        ("imagenet-console", "in.png --model=missing.onnx", "missing.onnx"),
        ("detectnet-camera", "--camera=missing.jpg", "missing.jpg"),
        ("segnet", "in.png --model=map.onnx --input-blob=data", "input_0"),
        ("segnet", "in.png --model=map.onnx --output-blob=nothing", "nothing"),
        ("backgroundnet", "in.png --model=map.onnx --replace=missing.png", "missing.png"),
    ],
)
def test_failures_are_named_and_exit_with_one(program, arguments, cause):
    Path("taken.png").touch()
    maths.save_map(Path("map.onnx"), 1)
    assert cause in call(program, *arguments.split(), status=1).split("error: ")[1]


@uses_python
def test_a_script_fails_on_wrong_usage():
    assert "usage" in call("video-viewer.py", status=2)


def test_imagenet_writes_a_frame_with_no_class(pixels):
    save_scores("net.onnx", [0.001, 0.002])
    assert not classes(call("imagenet", "--model=net.onnx", "in.png", "out.png"))
    assert (read("out.png") == pixels).all()


def test_paths_and_labels_are_only_text():
    model = save_scores("a b;$(touch made) %s.onnx", [0.1, 0.9])
    Path("names.txt").write_text("a\n%s%n\n")
    printed = call(
        "imagenet", f"--model={model}", "--labels=names.txt", "in.png", "100%s%n_%i_%i.png"
    )
    assert classes(printed)[0][1] == "%s%n"
    assert {path.name for path in Path().iterdir()} == {
        model,
        "names.txt",
        "in.png",
        "100%s%n_0_%i.png",
    }


def test_a_changed_prototxt_or_tensor_name_takes_effect():
    text = declare("data", 1, 3, 4, 4) + conv("data", "fc", 3, 4) + layer("Softmax", "fc", "prob")
    Net(text, {"data": np.full((1, 3, 4, 4), 60, F)}).save(Path("net.caffemodel"))

    def best(prototxt, *flags):
        Path("deploy.prototxt").write_text(prototxt)
        flags += (
            "--model=net.caffemodel",
            "--prototxt=deploy.prototxt",
            "--topK=0",
            "--threshold=-99",
        )
        return classes(call("imagenet", *flags, "in.png"))[0][2]

    chance, logit = best(text), best(text, "--output-blob=fc")
    assert chance != pytest.approx(logit, abs=0.01)
    assert best(text.replace("Softmax", "Sigmoid")) == pytest.approx(
        1 / (1 + np.exp(-logit)), abs=1e-5
    )


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("start", "end"), [("", ""), ("\ufeff", "\n\n")])
def test_label_files(ending, start, end):
    lines = [
        "n01440764 tench, Tinca tinca",
        "no person here",
        "",
        "nightclub door",
        "n02085620 Köter",
    ]
    Path("names.txt").write_bytes((start + "\n".join(lines) + end).replace("\n", ending).encode())
    save_scores("net.onnx", [0.5, 0.4, 0.3, 0.2, 0.1])
    printed = call("imagenet", "--model=net.onnx", "--labels=names.txt", "--topK=0", "in.png")
    assert [label for _, label, _ in classes(printed)] == [
        "tench, Tinca tinca",
        *lines[1:4],
        "Köter",
    ]


def test_labels_that_do_not_fit():
    save_scores("net.onnx", [0.1, 0.2, 0.7])
    flags = "--model=net.onnx", "--labels=names.txt", "in.png"
    assert classes(call("imagenet", *flags))[0][1] == "Class #2"
    Path("names.txt").write_text("a\nb\n")
    printed = call("imagenet", *flags)
    assert classes(printed)[0][1] == "Class #2" and "2 labels, but the model has 3" in printed
    Path("names.txt").write_text("a\nb\nc\nd\n")
    assert "4 labels, but the model has 3" in call("imagenet", *flags, status=1)
    Path("names.txt").write_text("a\nb\nc\n", "utf-16")
    assert "UTF-16" in call("imagenet", *flags, status=1)


def test_void_matches_in_a_crlf_file():
    save_boxes("net.onnx", [BOX, [2, *BOX[1:]]])
    Path("names.txt").write_bytes(b"BACKGROUND\r\nvoid\r\n" + b"x" * 600 + b"\r\n")
    printed = call("detectnet", "--model=net.onnx", "--labels=names.txt", "in.png", "out.png")
    assert labels_found(printed) == ["x" * 600]  # which is also longer than the original's buffers


def test_tracks_may_outnumber_the_networks_rows():
    model = maths.save_ssd(Path("net.onnx"))
    photos = [save_photo(f"{i}.png", seed=i) for i in range(2)]
    flags = (
        "--threshold=0",
        "--clustering=1",
        "--tracking",
        "--tracker-min-frames=0",
        "--overlay=none",
    )
    printed = call("detectnet", f"--model={model}", *flags, "--tracker-overlap=1", "?.png")
    counts = [len(detections(frame)) for frame in frames(printed)]
    assert len(counts) == len(photos) and counts[0] == 3000 < counts[-1]


def test_a_count_of_rows_is_not_trusted():
    rows = F([0, *BOX]).reshape(1, 1, 1, 7)
    save_constant_model("net.onnx", {"rows": rows, "count": np.int32([[[[1_000_000]]]])})
    assert len(detections(call("detectnet", "--model=net.onnx", "in.png"))) == 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"skeleton": [[1, 2], [2, 4]]}, "links keypoint 4"),
        ({"skeleton": [[1, 2], [0, 1]]}, "from 1"),
        ({"skeleton": [[1, 2]]}, "outputs"),
        ({"keypoints": ["a", "b"]}, "3 keypoints"),
        ({"keypoints": None}, '"keypoints"'),
    ],
)
def test_a_topology_must_fit_its_model(change, cause):
    flags = maths.save_arm_finder(Path())
    Path("arm.json").write_text(json.dumps(json.loads(Path("arm.json").read_text()) | change))
    assert cause in call("posenet", *flags, "in.png", status=1)


def test_depths_past_the_range_of_an_integer():
    field = np.linspace(1, 2, 24, dtype=F).reshape(1, 1, 4, 6)
    for name, gain in (("near", 1), ("far", 2**40)):
        save_constant_model("net.onnx", {"y": field * F(gain)})
        call("depthnet", "--model=net.onnx", "in.png", f"{name}.png")
    assert (read("near.png") == read("far.png")).all()


def test_class_ids_do_not_wrap():
    maths.save_map(Path("net.onnx"), 257)
    assert "up to 256 classes" in call("segnet", "--model=net.onnx", "in.png", status=1)


def test_the_contents_of_a_model_pick_its_maths(pixels):
    model = maths.save_ssd(Path("net.onnx"))
    call("fovea", "build", model, "-o", "net.engine")
    expected = maths.ssd_detections(model, pixels)
    flags = "--output-cvg=scores", "--output-bbox=boxes", "in.png"
    for name in ("net.engine", model.rename("net.uff")):
        assert_same_boxes(detections(call("detectnet", f"--model={name}", *flags)), expected)


@uses_python
def test_a_list_is_one_batch_and_drawing_keeps_what_was_drawn(pixels):
    import jetson_inference
    import jetson_utils

    model, photos = maths.save_ssd(Path("net.onnx")), [pixels, save_photo("other.png", 90, 70, 1)]
    net = jetson_inference.detectNet(argv=[f"--model={model}", *EXACT])
    images = [jetson_utils.cudaFromNumpy(photo) for photo in photos]
    batch = net.Detect(images, overlay="none")
    for found, photo in zip(batch, photos, strict=True):
        rows = np.array([[d.ClassID, d.Confidence, *d.ROI] for d in found])
        assert_same_boxes(rows, maths.ssd_detections(model, photo))

    apart = jetson_utils.cudaAllocMapped(like=images[0])
    net.Overlay(images[0], batch[0], overlay="lines", output=apart)
    assert (np.asarray(images[0]) == pixels).all()
    net.Overlay(images[0], batch[0], overlay="lines")
    assert (np.asarray(apart) == np.asarray(images[0])).all() and (
        np.asarray(apart) != pixels
    ).any()


@uses_python
def test_other_pixel_formats_give_real_results(pixels):
    import jetson_inference
    import jetson_utils

    model = maths.save_ssd(Path("net.onnx"))
    net = jetson_inference.detectNet(argv=[f"--model={model}", *EXACT])
    grey = pixels[..., :1].copy()
    for given, seen in ((grey, grey.repeat(3, 2)), (F(pixels[..., ::-1]), pixels)):
        found = net.Detect(jetson_utils.cudaFromNumpy(given, isBGR=True), overlay="none")
        rows = np.array([[d.ClassID, d.Confidence, *d.ROI] for d in found]).reshape(-1, 6)
        expected = maths.ssd_detections(model, seen)
        # Equal greys give equal areas, whose order is left to rounding.
        assert_same_boxes(*(each[np.lexsort(each[:, 2:].round(1).T)] for each in (rows, expected)))
