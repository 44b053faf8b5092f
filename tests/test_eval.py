"""`fovea eval` against NumPy and pycocotools."""

import json

import numpy as np
import pytest
from onnx import helper
from PIL import Image
from task_helpers import RAW_PIXELS, result, results, save_mirror, save_model, save_photo


def test_top1_and_top5(fovea, tmp_path):
    (tmp_path / "labels.txt").write_text("".join(f"Kind {i}, or other\n" for i in range(12)))
    rng, ranks = np.random.default_rng(0), []
    for class_id in (2, 10, 11):
        (tmp_path / f"set/kind_{class_id}").mkdir(parents=True)
        for index in range(10):
            scores = rng.permutation(12).astype(np.uint8)
            path = tmp_path / f"set/kind_{class_id}/{index}.png"
            Image.fromarray(scores.reshape(2, 2, 3)).save(path)
            ranks.append(11 - scores[class_id])
    model = save_mirror(tmp_path / "m.onnx", (1, 2, 2, 3))
    wanted = {"photos": 30, "top1": np.mean(np.less(ranks, 1)), "top5": np.mean(np.less(ranks, 5))}
    assert result(fovea, "eval", model, tmp_path / "set", *RAW_PIXELS) == pytest.approx(wanted)

    (tmp_path / "set/stranger").mkdir()
    assert "'stranger' is not a label" in fovea("eval", model, tmp_path / "set", status=1).stderr


def test_miou(fovea, tmp_path):
    nodes = [helper.make_node("Relu", ["x"], ["y"])]
    model = save_model(tmp_path / "m.onnx", nodes, (1, 3, 20, 30), {"y": np.float32})
    (tmp_path / "images").mkdir()
    (tmp_path / "masks").mkdir()
    found = np.array(
        [save_photo(tmp_path / f"images/{i}.png", 30, 20, i).argmax(2) for i in (0, 1)]
    )
    rng = np.random.default_rng(5)
    truth = np.where(rng.random(found.shape) < 0.6, found, rng.choice([0, 1, 255], found.shape))
    for index, mask in enumerate(truth):
        Image.fromarray(mask.astype(np.uint8)).save(tmp_path / f"masks/{index}.png")

    found, truth = found[truth != 255], truth[truth != 255]
    overlaps = [np.mean((found == truth)[(found == c) | (truth == c)]) for c in range(3)]
    wanted = {"photos": 2, "miou": np.mean(overlaps), "pixel_accuracy": np.mean(found == truth)}
    assert result(fovea, "eval", model, tmp_path, *RAW_PIXELS) == pytest.approx(wanted)

    for image, words in [
        (Image.new("RGB", (30, 20), "red"), "has colours"),
        (Image.new("L", (20, 30)), "is 20x30, but its photo is 30x20"),
        (Image.new("L", (30, 20), 7), "class 7, but the model has 3"),
    ]:
        image.save(tmp_path / "masks/1.png")
        assert words in fovea("eval", model, tmp_path, status=1).stderr


def test_map_is_that_of_pycocotools(fovea, tmp_path):
    coco = pytest.importorskip("pycocotools.coco")
    cocoeval = pytest.importorskip("pycocotools.cocoeval")
    # Each two pixels of a photo are a detection: corners, a score and a class.
    nodes = [helper.make_node("Reshape", ["x", "shape"], ["y"])]
    model = save_model(
        tmp_path / "m.onnx", nodes, (1, 200, 200, 3), {"y": np.float32}, {"shape": [1, -1, 6]}
    )
    (tmp_path / "labels.txt").write_text("cat\ndog\nrare\nabsent\n")
    category_ids = [18, 3, 90, 5]
    rng, images, annotations = np.random.default_rng(1), [], []
    for image_id in range(1, 7):
        corners = rng.integers(5, 120, (12, 2))
        boxes, classes = (
            np.c_[corners, corners + rng.integers(20, 70, (12, 2))],
            rng.choice(3, 12, p=[0.7, 0.25, 0.05]),
        )
        annotations += [
            {
                "id": len(annotations) + i + 1,
                "image_id": image_id,
                "category_id": category_ids[classes[i]],
                "bbox": [*boxes[i, :2].tolist(), *(boxes[i, 2:] - boxes[i, :2]).tolist()],
                "area": int(np.prod(boxes[i, 2:] - boxes[i, :2])),
                "iscrowd": int(i == 0),
            }
            for i in range(12)
        ]
        near = rng.integers(0, 11, 200)
        labels = np.where(rng.random(200) < 0.9, classes[near], rng.integers(0, 4, 200))
        rows = np.zeros((20000, 6), np.uint8)
        rows[:200] = np.c_[
            boxes[near] + rng.integers(-5, 6, (200, 4)),
            rng.geometric(0.03, 200).clip(1, 255),
            labels,
        ]
        Image.fromarray(rows.reshape(200, 200, 3)).save(tmp_path / f"{image_id}.png")
        images.append({"id": image_id, "file_name": f"{image_id}.png"})
    names = ["cat", "dog", "rare", "absent"]
    categories = [{"id": id, "name": name} for id, name in zip(category_ids, names, strict=True)]
    data_set = {
        "info": {},
        "images": images[::-1],
        "annotations": annotations,
        "categories": categories,
    }
    (tmp_path / "coco.json").write_text(json.dumps(data_set))

    flags = ("--decoder", "rows", "--threshold", 0.001, *RAW_PIXELS)
    detections = [
        {
            "image_id": line["frame"] + 1,
            "category_id": category_ids[entry["class_id"]],
            "bbox": [*entry["box"][:2], *np.subtract(entry["box"][2:], entry["box"][:2])],
            "score": entry["score"],
        }
        for line in results(fovea, "detect", model, tmp_path, *flags)
        for entry in line["detections"]
    ]
    truth = coco.COCO(str(tmp_path / "coco.json"))
    judge = cocoeval.COCOeval(truth, truth.loadRes(detections), "bbox")
    judge.evaluate()
    judge.accumulate()
    judge.summarize()

    found = result(fovea, "eval", model, tmp_path / "coco.json", *flags)
    assert judge.stats[0] > 0.05
    assert [found[key] for key in ("map", "map50", "map75")] == pytest.approx(
        judge.stats[:3], abs=1e-6
    )
