"""Each trained model, through its task's command, against the results in its about.json."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image
from task_helpers import resize, result, results

pytestmark = pytest.mark.slow


class Model:
    def __init__(self, fovea, data, device, name):
        self.fovea, self.data, self.device = fovea, data, device
        self.folder = data / "models" / name
        self.about = json.loads((self.folder / "about.json").read_text())
        self.cases = self.about["expected"]

    def flags(self):
        """The preprocessing, said with only the flags that every release has."""
        steps, port = self.about["preprocessing"], self.about["input"]
        flags = ["--resize", steps["resize"], "--scale", steps["scale"]]
        flags += ["--mean", ",".join(map(str, steps["mean"]))]
        flags += ["--std", ",".join(map(str, steps["std"]))]
        if steps["channel_order"] in ("RGB", "BGR"):
            flags += ["--channel-order", steps["channel_order"].lower()]
        if "pad_value" in steps:
            flags += ["--pad-value", steps["pad_value"]]
        if -1 in port["shape"] and steps["width"]:
            sides = [steps["height"], steps["width"]]
            shape = [1, *sides, 3] if port["layout"] == "NHWC" else [1, 3, *sides]
            flags += ["--shape", "x".join(map(str, shape))]
        return flags

    def run(self, command, case, *flags):
        photo = (self.data if "/" in case["image"] else self.folder) / case["image"]
        model = self.folder / "model.onnx"
        found = result(self.fovea, command, model, photo, *self.flags(), *flags, device=self.device)
        assert [found["width"], found["height"]] == case["image_size"]
        return found

    def expected_map(self, entry):
        return np.array(Image.open(self.folder / entry["file"]))


@pytest.fixture
def model(request, fovea, data, device):
    return Model(fovea, data, device, request.param)


def models(*names):
    return pytest.mark.parametrize("model", names, indirect=True)


@models("squeezenet-fp16", "mnist", "mobilenet-v1-050-qdq")
def test_classes(model):
    # Its about.json says that rounding moves the quantised model's scores by several 256ths.
    tolerance = 8 / 256 if model.about["input"]["type"] == "uint8" else 0.01
    for case in model.cases:
        found = model.run("classify", case, "--top", 0)["classes"]
        by_id = {entry["class_id"]: entry for entry in found}
        assert found[0]["class_id"] == case["top5"][0]["class_id"]
        for wanted in case["top5"]:
            assert by_id[wanted["class_id"]]["label"] == wanted["label"]
            assert by_id[wanted["class_id"]]["score"] == pytest.approx(
                wanted["score"], abs=tolerance
            )


def nearest(found, key, wanted):
    return min(found, key=lambda entry: np.abs(np.subtract(key(entry), wanted)).max())


@models("ultraface-rfb-640", "yolox-nano", "yunet-n", "ppocr-v3-det")
def test_detections(model):
    for case in model.cases:
        flags = ["--threshold", case["score_threshold"], "--nms-iou", case.get("nms_iou", 1)]
        # One score here is the mean of 7 pixels on a sigmoid's slope. ONNX Runtime moves it by 0.05
        # when only the weights are rounded to FP16, so FP16 cannot be held to the expected value.
        if (model.about["name"], case["image"]) == ("ppocr-v3-det", "images/faces.jpg"):
            flags += ["--precision", "fp32"]
        found = model.run("detect", case, *flags)["detections"]
        assert len(found) == len(case["detections"])
        assert found == sorted(found, key=lambda entry: -entry["score"])
        for wanted in case["detections"]:
            entry = nearest(found, lambda entry: entry["box"], wanted["box"])
            assert (entry["class_id"], entry["label"]) == (wanted["class_id"], wanted["label"])
            assert entry["score"] == pytest.approx(wanted["score"], abs=0.01)
            np.testing.assert_allclose(entry["box"], wanted["box"], atol=1)
            np.testing.assert_allclose(
                entry.get("landmarks", []), wanted.get("landmarks", []), atol=1
            )


def enlarge_cells(cells, width, height):
    """The cell under the centre of each pixel."""
    rows = (np.arange(height) + 0.5) * cells.shape[0] / height
    columns = (np.arange(width) + 0.5) * cells.shape[1] / width
    return cells[np.ix_(rows.astype(int), columns.astype(int))]


@models("espnet-cityscapes", "espnet-c-cityscapes", "deeplab-v3-voc", "mediapipe-selfie")
def test_masks(model, tmp_path):
    """The expected masks are at the network's size, so edges are compared as whole cells."""
    is_coarse = model.about["name"] == "espnet-c-cityscapes"
    for case in model.cases:
        flags = [
            "--mask",
            tmp_path / "mask.png",
            "--upsample",
            "nearest" if is_coarse else "linear",
        ]
        found = model.run("segment", case, *flags)
        mask = Image.open(tmp_path / "mask.png")
        assert (mask.mode, list(mask.size)) == ("L", case["image_size"])
        wanted = enlarge_cells(model.expected_map(case["class_ids"]), *mask.size)
        assert np.mean(np.array(mask) == wanted) > 0.99

        shares = {entry["label"]: entry["share"] for entry in found["classes"]}
        for label, share in case.get("pixel_share", {}).items():
            assert shares[label] == pytest.approx(share, abs=0.003)


@models("mediapipe-selfie")
def test_mattes(model, tmp_path):
    for case in model.cases:
        model.run("matte", case, "--mask", tmp_path / "matte.png", "-o", tmp_path / "cut.png")
        matte = np.array(Image.open(tmp_path / "matte.png"))
        wanted = resize(model.expected_map(case["alpha"]), *case["image_size"])
        assert np.abs(matte - wanted).mean() < 1
        np.testing.assert_array_equal(np.array(Image.open(tmp_path / "cut.png"))[..., 3], matte)


@models("tcmonodepth-small")
def test_depths(model, tmp_path):
    for case in model.cases:
        model.run("depth", case, "--map", tmp_path / "depth.npy")
        entry = case["inverse_depth"]
        levels = resize(model.expected_map(entry), *case["image_size"])
        wanted = np.interp(levels, [0, 255], [entry["value_at_0"], entry["value_at_255"]])
        np.testing.assert_allclose(np.load(tmp_path / "depth.npy"), wanted, atol=0.031)


@models("bodypix-050")
def test_poses(model):
    def points(pose):
        return np.array([[point["x"], point["y"]] for point in pose["keypoints"]])

    names = (model.folder / "labels.txt").read_text().split()
    for case in model.cases:
        found = model.run("pose", case, "--threshold", case["pose_threshold"])["poses"]
        assert len(found) == len(case["poses"])
        for wanted in case["poses"]:
            places = np.array(wanted["keypoints"])[:, :2]
            pose = nearest(found, points, places)
            assert [point["name"] for point in pose["keypoints"]] == names
            assert pose["score"] == pytest.approx(wanted["score"], abs=0.01)
            np.testing.assert_allclose(points(pose), places, atol=5)


@pytest.mark.parametrize("name", ["ultraface-rfb-640", "yolox-nano", "yunet-n"])
def test_a_familys_preprocessing_is_guessed(fovea, data, name):
    folder = data / "models" / name
    steps = json.loads((folder / "about.json").read_text())["preprocessing"]
    guesses = json.loads(fovea("describe", folder / "model.onnx").stdout)["guesses"]
    assert guesses["channel_order"] == steps["channel_order"].lower()
    for key in ("resize", "scale", "mean", "std"):
        assert guesses[key] == steps[key]


@pytest.mark.parametrize(
    ("name", "photo", "label"),
    [("yunet-n", "portrait.jpg", "face"), ("ppocr-v3-det", "page.png", "text")],
)
def test_a_family_names_its_one_class(fovea, data, tmp_path, name, photo, label):
    alone = shutil.copy(data / "models" / name / "model.onnx", tmp_path)
    found = result(fovea, "detect", alone, data / "images" / photo)["detections"]
    assert {entry["label"] for entry in found} == {label}


@pytest.mark.parametrize(
    ("path", "order", "mean"),
    [
        ("caffe-yuface-ssd/yufacedetectnet-open-v1.caffemodel", "bgr", [104, 117, 123]),
        ("uff-person-cnn/gender_recog.uff", "rgb", [127.5] * 3),
    ],
)
def test_a_frameworks_preprocessing_is_guessed(fovea, data, path, order, mean):
    guesses = json.loads(fovea("describe", data / "models" / path).stdout)["guesses"]
    assert (guesses["channel_order"], guesses["scale"], guesses["mean"]) == (order, 1, mean)


def about_and_flags(data, name):
    """For the Caffe and UFF models, whose photos already have the network's size."""
    folder = data / "models" / name
    about = json.loads((folder / "about.json").read_text())
    (weights,) = [
        f for f in about.get("files", [about.get("file")]) if f.endswith(("model", "uff"))
    ]
    order = about["preprocessing"].get("channel_order", "RGB")
    return folder, about, [folder / weights, "--channel-order", order.lower()]


@pytest.mark.parametrize("name", ["caffe-ultraface-rfb320", "caffe-yuface-ssd"])
def test_caffe_detectors(fovea, data, device, name):
    folder, about, arguments = about_and_flags(data, name)
    (case,) = about["expected"]
    flags = ("--threshold", 0.7, "--nms-iou", 0.3)
    found = result(fovea, "detect", *arguments, folder / case["image"], *flags, device=device)
    boxes = [entry["box"] for entry in case.get("detections", [])]
    boxes += [np.multiply(row[3:], [320, 240] * 2) for row in case.get("detection_out", [])[:3]]
    assert len(found["detections"]) == len(boxes) == 3
    for box in boxes:
        entry = nearest(found["detections"], lambda entry: entry["box"], box)
        np.testing.assert_allclose(entry["box"], box, atol=1)


@pytest.mark.parametrize("name", ["uff-mnist-dense", "uff-mnist-allcnn", "uff-person-cnn"])
def test_uff_classifiers(fovea, data, device, name):
    folder, about, arguments = about_and_flags(data, name)
    photos = [folder / case["image"] for case in about["expected"]]
    flags = ["--shape", "x".join(map(str, about["input"]["shape"]))]
    flags += ["--scale", 1 if "unscaled" in about["preprocessing"]["pixels"] else "1/255"]
    lines = results(fovea, "classify", *arguments, *photos, *flags, device=device)
    for line, case in zip(lines, about["expected"], strict=True):
        assert line["classes"][0]["class_id"] == np.argmax(case["probabilities"])
        assert line["classes"][0]["score"] == pytest.approx(max(case["probabilities"]), abs=0.01)


def test_a_digits_classifier_with_its_mean_image(fovea, data, device):
    folder, about, arguments = about_and_flags(data, "caffe-digits-lenet")
    photos = [folder / case["image"] for case in about["expected"]]
    flags = ("--mean-file", folder / "mean.binaryproto")
    lines = results(fovea, "classify", *arguments, *photos, *flags, device=device)
    for line, case in zip(lines, about["expected"], strict=True):
        assert line["classes"][0]["class_id"] == case["digit"]
        assert line["classes"][0]["score"] == pytest.approx(case["probability"], abs=1e-3)
