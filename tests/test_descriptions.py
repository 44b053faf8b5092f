"""Where a model's description comes from, and label and colour files as people save them."""

import json
import re

import numpy as np
import pytest
from conftest import ROOT
from task_helpers import result, save_constant_model, save_mirror, save_photo

NAMES = ["ice cream", "nightclub door", "кошка"]


@pytest.fixture
def model(tmp_path):
    scores = np.array([[0.5, 0.3, 0.2]], np.float32)
    return save_constant_model(tmp_path / "net.onnx", {"y": scores}, (1, 3, 8, 8))


def describe(fovea, model, *flags):
    return json.loads(fovea("describe", model, *flags).stdout)


@pytest.mark.parametrize(
    "text",
    [
        "{}\n{}\n{}",
        "\ufeff{}\r\n{}\r\n{}\r\n\r\n\r\n",
        "{}\r{}\r{}\r",
        "\n {} \n\n{}\t\n  \n{}\n",
        "{}, {}, {}\n",
        "{};{};{}",
        "0 {}\n1 {}\n2 {}\n",
        "n07614500 {}\nn03825788 {}\nn02121620 {}",
    ],
)
def test_label_files(fovea, tmp_path, model, text):
    (tmp_path / "names").write_bytes(text.format(*NAMES).encode())
    assert describe(fovea, model, "--labels", tmp_path / "names")["labels"] == NAMES


def test_a_blank_line_may_stand_for_an_unused_class(fovea, tmp_path, model):
    (tmp_path / "labels.txt").write_text("a\n\nc\n")
    save_photo(tmp_path / "p.png")
    found = result(fovea, "classify", model, tmp_path / "p.png")["classes"]
    assert [entry["label"] for entry in found] == ["a", "class 1", "c"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"a\nb\n", ["2 labels", "3 classes", "background"]),
        (b"a\nb\nc\nd\n", ["4 labels", "3 classes", "remove"]),
        (b"", ["0 labels"]),
        ("a\nb\nc\n".encode("utf-16"), ["UTF-16"]),
        ("a\ncafé\nc\n".encode("cp1252"), ["labels.txt:2", "UTF-8"]),
    ],
)
def test_wrong_labels_stop_a_run_only_if_they_were_asked_for(
    fovea, tmp_path, model, content, words
):
    (tmp_path / "labels.txt").write_bytes(content)
    save_photo(tmp_path / "p.png")
    run = ("classify", model, tmp_path / "p.png")
    refused, warned = fovea(*run, "--labels", tmp_path / "labels.txt", status=1), fovea(*run)
    assert all(word in done.stderr for word in words for done in (refused, warned))
    assert "class 0" in warned.stdout


@pytest.mark.parametrize(
    "text",
    [
        "255 0 10\n1 2 3 128\n",
        "\ufeff255,0,10\r\n\r\n1; 2; 3; 128\r\n",
        "255\t0\t10\n(1, 2, 3, 128)",
        "#FF000a\n#01020380\n",
    ],
)
def test_colour_files(fovea, tmp_path, model, text):
    (tmp_path / "colors.txt").write_bytes(text.encode())
    assert describe(fovea, model)["colors"] == [[255, 0, 10], [1, 2, 3, 128]]


def test_a_name_may_follow_three_numbers_of_a_colour(fovea, tmp_path, model):
    (tmp_path / "colors.txt").write_text("64 128 64\tAnimal\n1,2,3, # 4 wheels\n5 6 7 8\n")
    assert describe(fovea, model)["colors"] == [[64, 128, 64], [1, 2, 3], [5, 6, 7, 8]]
    (tmp_path / "c").write_text("0 64 128 64 Animal\n")
    assert (
        "c:1: a colour is" in fovea("describe", model, "--colors", tmp_path / "c", status=1).stderr
    )


def test_a_wrong_colour_is_named_with_its_line(fovea, tmp_path, model):
    (tmp_path / "c").write_text("1 2 3\n\n1 2 300\n")
    message = fovea("describe", model, "--colors", tmp_path / "c", status=1).stderr
    assert "c:3:" in message
    assert "'1 2 300'" in message


def test_a_colour_file_with_no_colours_is_refused(fovea, tmp_path, model):
    (tmp_path / "c").write_text("\n")
    assert (
        "c has no colours" in fovea("describe", model, "--colors", tmp_path / "c", status=1).stderr
    )


def test_usual_values_in_the_metadata_are_guesses(fovea, tmp_path):
    usual = {"fovea.usual_mean": "1,2,3", "fovea.usual_channel_order": "bgr"}
    guesses = describe(fovea, save_mirror(tmp_path / "a.onnx", (1, 3, 2, 2), metadata=usual))[
        "guesses"
    ]
    assert (guesses["mean"], guesses["channel_order"]) == ([1, 2, 3], "bgr")
    wrong = save_mirror(tmp_path / "b.onnx", (1, 3, 2, 2), metadata={"fovea.usual_std": "0"})
    assert "fovea.usual_std" in fovea("describe", wrong, status=1).stderr


def test_later_sources_override_earlier_ones(fovea, tmp_path):
    embedded = {"mean": 1, "std": 2, "scale": 3, "labels": ["a", "b", "c"]}
    model = save_mirror(
        tmp_path / "net.onnx", (1, 3, 1, 1), metadata={"fovea": json.dumps(embedded)}
    )
    (tmp_path / "labels.txt").write_text("x\ny\nz\n")
    (tmp_path / "net.fovea.json").write_bytes(b'\xef\xbb\xbf{\r\n"STD": 4, "Scale": "1/2"}\r\n')
    found = describe(fovea, model, "--scale", 6)
    assert [found[key] for key in embedded] == [[1] * 3, [4] * 3, 6, ["a", "b", "c"]]

    (tmp_path / "other").mkdir()
    (tmp_path / "other/names").write_text("p\nq\nr\n")
    (tmp_path / "other/d.json").write_text('{"labels": "names", "channel-order": "BGR"}')
    found = describe(fovea, model, "--config", tmp_path / "other/d.json")
    assert (found["std"], found["labels"], found["channel_order"]) == ([2] * 3, [*"pqr"], "bgr")


def test_a_described_model_needs_no_other_file(fovea, tmp_path):
    (tmp_path / "names").write_text("\n".join(NAMES))
    flags = ("--labels", tmp_path / "names", "--mean", "1,2,3")
    plain = save_mirror(tmp_path / "plain.onnx", (1, 3, 1, 1))
    text = fovea("describe", plain, *flags).stdout
    packed = save_mirror(tmp_path / "packed.onnx", (1, 3, 1, 1), metadata={"fovea": text})
    save_photo(tmp_path / "p.png")
    wanted = result(fovea, "classify", plain, tmp_path / "p.png", *flags)
    (tmp_path / "names").unlink()
    assert result(fovea, "classify", packed, tmp_path / "p.png") == wanted
    assert describe(fovea, packed) == json.loads(text)


def test_found_labels_stay_a_guess_until_a_task_checks_them(fovea, tmp_path):
    outputs = {"y": np.zeros((1, 1, 64, 96), np.float32)}
    (tmp_path / "labels.txt").write_text("of\nanother\nmodel\n")
    text = fovea("describe", save_constant_model(tmp_path / "a.onnx", outputs)).stdout
    (tmp_path / "labels.txt").unlink()
    packed = save_constant_model(tmp_path / "b.onnx", outputs, metadata={"fovea": text})
    done = fovea("describe", packed, "--task", "segment")
    assert "3 labels" in done.stderr
    assert "labels" not in done.stdout


def test_a_models_own_description_cannot_read_files(fovea, tmp_path):
    (tmp_path / "private").write_text("a\nb\nc\n")
    metadata = {"fovea": json.dumps({"labels": str(tmp_path / "private")})}
    model = save_mirror(tmp_path / "m.onnx", (1, 3, 1, 1), metadata=metadata)
    assert "cannot name a file" in fovea("describe", model, status=1).stderr


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('"treshold": 0.5', "unknown key 'treshold'"),
        ('"threshold": 50', "from 0 to 1, got 50"),
        ('"std": [1, 0, 1]', "above 0"),
        ('"mean": [1, 2]', "1 or 3 numbers"),
        ('"resize": "squash"', "one of stretch, letterbox"),
        ('"Decoder": "yolo"', "no decoder 'yolo'"),
        ('"labels": "absent.txt"', "absent.txt"),
        ('"version": 2', "up to version 1"),
        ('"scale": 1,}', "expected"),
        ('"top": 2', "duplicate"),
    ],
)
def test_a_wrong_key_or_value_is_named_with_its_line(fovea, tmp_path, model, line, words):
    (tmp_path / "net.fovea.json").write_text(f'{{\n"top": 1,\n{line}\n}}')
    message = fovea("describe", model, status=1).stderr
    assert "net.fovea.json:3:" in message
    assert words in message


@pytest.mark.parametrize(
    "flag", ["--mean=1,x,3", "--std=0", "--scale=1/0", "--top=-1", "--resize=no"]
)
def test_a_wrong_flag_is_bad_usage(fovea, model, flag):
    name, value = flag.strip("-").split("=")
    message = fovea("describe", model, flag, status=2).stderr
    assert f"{name} needs" in message
    assert value in message


def test_guesses_are_printed_once_as_flags_that_reproduce_them(fovea, tmp_path):
    mirror = save_mirror(tmp_path / "m.onnx", (1, 3, "H", "W"))
    save_photo(tmp_path / "p.png")
    run = ("classify", mirror, tmp_path / "p.png", tmp_path / "p.png", "--mean", "0.5")
    (line,) = [line for line in fovea(*run).stderr.splitlines() if "guessed" in line]
    flags = line[line.index("--") :].split()
    assert "--size 224x224" in line
    assert "--scale 0.00392157" in line
    stated = fovea(*run, *flags).stderr
    assert "guessed" not in stated
    (line,) = [line for line in stated.splitlines() if "described" in line]
    assert "--scale 0.00392157 --mean 0.5,0.5,0.5" in line


def test_ultralytics_metadata(fovea, tmp_path):
    metadata = {
        "task": "detect",
        "stride": "32",
        "imgsz": "[64, 96]",
        "names": repr({0: "driver's seat", 1: 'a "b", 2: c', 2: "猫"}),
    }
    table = np.zeros((1, 7, 126), np.float32)
    model = save_constant_model(tmp_path / "m.onnx", {"y": table}, ("N", 3, "H", "W"), metadata)
    found = describe(fovea, model)
    assert found["labels"] == ["driver's seat", 'a "b", 2: c', "猫"]
    assert (found["size"], found["resize"]) == ([96, 64], "centered-letterbox")
    assert (found["task"], found["guesses"]["decoder"]) == ("detect", "yolov8")


@pytest.mark.parametrize(
    ("config", "wanted"),
    [
        ({"size": 224, "crop_pct": 0.875}, ("short-side", [224, 224], 256)),
        ({"size": {"height": 32, "width": 48}}, ("stretch", [48, 32], None)),
        (
            {"size": {"shortest_edge": 40}, "do_center_crop": True, "crop_size": 32},
            ("short-side", [32, 32], 40),
        ),
        ({"size": 800, "max_size": 1333}, ("stretch", None, 800)),
    ],
)
def test_hugging_face_configs(fovea, tmp_path, config, wanted):
    (tmp_path / "onnx").mkdir()
    scores = {"y": np.zeros((1, 2), np.float32)}
    model = save_constant_model(tmp_path / "onnx/model.onnx", scores, (1, 3, "H", "W"))
    (tmp_path / "config.json").write_text('{"id2label": {"1": "dog", "0": "cat"}}')
    config = config | {"image_mean": [0.1, 0.2, 0.3], "image_std": [0.5, 0.5, 0.5]}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(config))
    found = describe(fovea, model)
    assert (found["resize"], found.get("size"), found.get("short_side")) == wanted
    assert (found["labels"], found["mean"]) == (["cat", "dog"], [0.1, 0.2, 0.3])
    assert found["scale"] == pytest.approx(1 / 255)


def test_the_schema_and_the_manual_have_every_key(fovea, tmp_path, model):
    (tmp_path / "net.fovea.json").write_text('{"?": 0}')
    message = fovea("describe", model, status=1).stderr
    keys = set(message.split("the keys are ")[1].strip().split(", "))
    schema = json.loads((ROOT / "docs/description.schema.json").read_text())
    assert set(schema["properties"]) == keys | {"$schema", "guesses"}
    manual = (ROOT / "docs/descriptions.md").read_text()
    rows = "".join(re.findall(r"^\| (`.*?) \|", manual, re.MULTILINE))
    assert keys <= set(re.findall(r"`(\w+)`", rows))
