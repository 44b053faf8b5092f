"""The programs of jetson-inference, against the NumPy version of its maths."""

import json
import re
import signal
import subprocess
from pathlib import Path

import jetson_maths as maths
import numpy as np
import pytest
from conftest import BUILD
from numpy_caffe import Net
from PIL import Image
from program_helpers import (
    DETECTION,
    EXACT,
    assert_same_boxes,
    assert_same_picture,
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
from task_helpers import resize, save_constant_model, save_photo, softmax
from test_caffe import conv, declare, detectnet_on_alexnet, layer
from test_uff import Graph

pytestmark = pytest.mark.usefixtures("pixels")

F = np.float32


def bgr_input(pixels, width, height, mean=0):
    return np.rint(maths.network_input(pixels, width, height) * 255)[:, ::-1] - F(mean).reshape(
        -1, 1, 1
    )


def save_caffe(text, x, name):
    net = Net(text, {"data": x})
    Path("deploy.prototxt").write_text(text)
    net.save(Path(name))
    return {key: tensor[0] for key, tensor in net.tensors.items()}


@uses_python
def test_typed_detectnet_on_a_retrained_ssd():
    import jetson.inference
    import jetson.utils

    model = maths.save_ssd(Path("models/Person/ssd-mobilenet.onnx"), background=3.5)
    Path("models/Person/labels.txt").write_text("BACKGROUND\nPerson\nDog\n")
    Path("images").mkdir()
    paths = ["images/2.jpg", "images/10.jpg"]
    for seed, path in enumerate(paths):
        Image.fromarray(save_photo(path, 640, 427 + seed, seed)).save(
            path, quality=95, subsampling=0
        )
    flags = [f"--model={model}", "--labels=models/Person/labels.txt", "--input-blob=input_0"]
    flags += ["--output-cvg=scores", "--output-bbox=boxes"]
    printed = call("detectnet", *flags, "images/*.jpg", "test_Person")
    assert "warning" not in printed
    assert sorted(path.name for path in Path("test_Person").iterdir()) == ["0.jpg", "1.jpg"]

    net = jetson.inference.detectNet(argv=flags + EXACT, threshold=0.5)
    for path, frame in zip(paths, frames(printed), strict=True):
        expected = maths.ssd_detections(model, read(path))
        assert len(maths.ssd_detections(model, read(path), overlap=1)) > len(expected) > 3
        assert_same_boxes(detections(frame), expected)
        assert labels_found(frame) == [["", "Person", "Dog"][int(row[0])] for row in expected]
        found = net.Detect(jetson.utils.loadImage(path))
        assert_same_boxes(np.array([[d.ClassID, d.Confidence, *d.ROI] for d in found]), expected)


@pytest.mark.parametrize(
    "program", [pytest.param("segnet-console.py", marks=uses_python), "segnet-console"]
)
def test_typed_segnet_by_name_and_by_its_cached_engine(program, pixels):
    folder = Path("networks/FCN-ResNet18-Cityscapes-2048x1024")
    model = maths.save_map(folder / "fcn_resnet18.onnx", 21, (2048, 1024), stride=32)
    colors = maths.save_classes(folder, 21)
    void = np.bincount(maths.class_grid(model, pixels).ravel()).argmax()
    (folder / "classes.txt").write_text(
        "".join("void\n" if i == void else f"{i}th\n" for i in range(21))
    )
    engine = "fcn_resnet18.onnx.1.1.7103.GPU.FP16.engine"
    (folder / engine).write_bytes(b"ptrt" + bytes(100))

    call(program, "--network=FCN-ResNet18-Cityscapes-2048x1024", "in.png", "out.png")
    grid = maths.class_grid(model, pixels, ignored=void)
    assert grid.shape == (32, 64)
    assert_same_picture("out.png", maths.segnet_picture(grid, colors, pixels))
    for name in (engine, folder / engine):
        call(program, f"--model={name}", "in.png", "again.png")
        assert (read("again.png") == read("out.png")).all()


@pytest.mark.parametrize("program", [pytest.param("segnet.py", marks=uses_python), "segnet"])
def test_typed_segnet_on_a_custom_model(program, pixels):
    model = maths.save_map(Path("custom.onnx"), 4, names=("image.1", "391"))
    colors = maths.save_classes(Path(), 4)
    flags = "--model=custom.onnx --labels=classes.txt --colors=colors.txt --input_blob=image.1"
    call(program, *flags.split(), "--output_blob=391", "in.png", "out.png", "--filter-mode=point")
    grid = maths.class_grid(model, pixels, ignored=0)
    assert_same_picture("out.png", maths.segnet_picture(grid, colors, pixels, "point"))


def test_typed_detectnet_console_on_a_digits_model(pixels):
    text = detectnet_on_alexnet()
    net = Net(text, {"data": bgr_input(pixels, 163, 131)})
    # Made-up weights alone give boxes of no size. These are about a cell wide, so some touch.
    corners, biases = F([0, 0, 17, 9]), [*net.weights.values()][-1][-1]
    biases += corners
    coverage, edges = net.tensors["coverage"][0], net.tensors["bboxes"][0] + corners[:, None, None]
    Path("deploy.prototxt").write_text(text)
    net.save(Path("snapshot_iter_500.caffemodel"))
    flags = "--prototxt=deploy.prototxt --model=snapshot_iter_500.caffemodel --input_blob=data"
    flags += " --output_cvg=coverage --output_bbox=bboxes"
    printed = call("detectnet-console", "in.png", "out.jpg", *flags.split())

    cells = list(maths.grid_candidates(coverage, edges, (163, 131), (200, 120), False))
    expected = maths.cluster(cells, 200, 120, overlap=None)
    assert 3 < len(expected) < len(cells)
    assert_same_boxes(detections(printed), expected)

    # The boxes are as NumPy fills them, and the captions add white.
    call("detectnet-console", "in.png", "boxes.png", *flags.split(), "--overlay=box")
    assert_same_picture("boxes.png", maths.fill_boxes(pixels, expected))
    assert (read("boxes.png") != pixels).any(2).mean() > 0.1
    call("detectnet-console", "in.png", "all.png", *flags.split())
    captions = read("all.png").astype(int) - read("boxes.png")
    assert captions.min() >= -1 and captions.max() > 100  # stores truncate
    # The JPEG is no further from that than Pillow's of the same quality.
    Image.open("all.png").save("peer.jpg", quality=95)
    ours, peers = (abs(read(f) - F(read("all.png"))).mean() for f in ("out.jpg", "peer.jpg"))
    assert ours <= 1.05 * peers


@pytest.mark.parametrize("is_tao", [False, True])
def test_grid_detectors_cluster_as_the_original(is_tao):
    rng = np.random.default_rng(0)
    coverage = F(rng.random((2, 4, 6)) ** 2)
    if is_tao:
        edges = F(rng.uniform(1.7, 2, (8, 4, 6)))
    else:
        edges = F(rng.integers(0, 3, (4, 4, 6)) * 2 + np.reshape([0, 0, 12, 12], (4, 1, 1)))
    save_constant_model("net.onnx", {"a": coverage[None], "b": edges[None]})
    cells = list(maths.grid_candidates(coverage, edges, (96, 64), (200, 120), is_tao))
    expected = maths.cluster(cells, 200, 120, 0.75 if is_tao else None)
    assert 2 < len(expected) < len(cells)
    found = detections(call("detectnet", "--model=net.onnx", "in.png"))
    # Rounding decides the order of equal areas.
    assert_same_boxes(*(rows[rows[:, 1].argsort()] for rows in (found, expected)))


def test_boxes_are_sorted_before_they_are_clamped_and_void_is_dropped(pixels):
    rows = [[1, 0.5, 0.1, 0.1, 0.4, 0.4], [1, 0.6, 0.9, 0.9, 2, 1], [2, 0.9, 0, 0, 1, 1]]
    rows += [[1, 0.4999, 0.5, 0.5, 0.6, 0.6], [1, 0.7, -1, -1, 0.05, 0.05]]
    save_boxes("net.onnx", rows)
    Path("names.txt").write_text("BACKGROUND\nthing\nvoid\n")
    flags = "--model=net.onnx", "--labels=names.txt", "--overlay=box", "--alpha=90"
    printed = call("detectnet", *flags, "in.png", "out.png")
    expected = np.array(
        [[1, 0.7, 0, 0, 10, 6], [1, 0.6, 180, 108, 199, 119], [1, 0.5, 20, 12, 80, 48]]
    )
    assert_same_boxes(detections(printed), expected)
    assert_same_picture("out.png", maths.fill_boxes(pixels, expected, 90))


def test_overlay_words(pixels):
    save_boxes("net.onnx", [[1, 0.9, 0.125, 0.125, 0.875, 0.875]])

    def changed(words):
        call("detectnet", "--model=net.onnx", f"--overlay={words}", "in.png", "out.png")
        return (read("out.png") != pixels).any(2)

    assert not changed("none").any()
    lines = changed("LINES|nonsense")
    assert lines[60, 23:28].all() and not lines[60, 28:173].any() and not lines[60, :23].any()
    assert 0 < changed("conf").sum() < changed("labels,conf").sum() < changed("default").sum()


def test_uff_ssd_gets_bgr_and_its_count_of_rows(pixels):
    g = Graph((1, 3, 5, 7))
    flat = g.add("Reshape", g.input, [1, 15, 1, 7])
    masks = {"begin_mask": 7, "end_mask": 7}
    loc, conf = (
        g.add(
            "_FlattenConcat_TRT",
            g.add("StridedSlice", flat, [0, 0, 0, a], [0, 0, 0, b], [1] * 4, **masks),
        )
        for a, b in ((0, 4), (4, 7))
    )
    grid = {"numLayers_u_int": 1, "minSize_u_float": 0.5, "featureMapShapes_u_ilist": [1, 5]}
    grid |= {"aspectRatios_u_flist": [1.0, 2.0, 0.5], "variance_u_flist": [0.1, 0.1, 0.2, 0.2]}
    rule = {"numClasses": 3, "topK": 15, "keepTopK": 40, "confSigmoid": 1, "inputOrder": [1, 0, 2]}
    rule |= {"confidenceThreshold": 0.5, "nmsThreshold": 0.6}
    model = g.save(
        Path(), g.add("_NMS_TRT", conf, loc, g.add("_GridAnchorRect_TRT", "dummy", **grid), **rule)
    )
    np.save("x.npy", F(bgr_input(pixels, 7, 5) * 2 / 255 - 1))
    call("fovea", "run", model, "--input=x.npy", "--output-dir=.")
    rows = np.load("output_0.npy")[0, 0, : np.load("output_1.npy").item(), 1:] * [
        1,
        1,
        200,
        120,
        200,
        120,
    ]
    assert 2 in rows[:, 0]
    rows[rows[:, 0] == 2, 0] = 0  # it has no label

    Path("names.txt").write_text("unlabeled\nthing\n")
    printed = call("detectnet", f"--model={model}", "--labels=names.txt", "in.png")
    assert_same_boxes(detections(printed), maths.cluster(rows, 200, 120))


def test_tracker_follows_the_rules_and_starts_one_track_for_an_object():
    """The network reads its boxes from the photo: a row of pixels holds a score and corners."""
    nodes = [
        maths.node("Slice", "x zero one one", "red"),
        maths.node("Squeeze", "red one", "plane"),
    ]
    nodes += [maths.node("Mul", "plane half", "halved"), maths.node("Add", "halved half", "rows")]
    nodes += [
        maths.node("Slice", "rows zero two two", "scores"),
        maths.node("Slice", "rows two six two", "boxes"),
    ]
    weights = {"zero": [0], "one": [1], "two": [2], "six": [6], "half": 0.5}
    model = maths.save_network(
        Path("net.onnx"), "x", (1, 3, 2, 6), nodes, ["scores", "boxes"], weights
    )
    Path("clip").mkdir()
    seen = []
    for i in range(14):
        rows = [
            [0, 250 * (i < 7), 10 + 3 * i, 20, 90 + 3 * i, 100],
            [0, 200 * (i not in (0, 6)), 30, 30, 110, 120],
        ]
        photo = np.uint8(rows).repeat(64, 0).repeat(32, 1)[..., None].repeat(3, 2)
        Image.fromarray(photo).save(f"clip/{i}.png")
        seen.append(maths.ssd_detections(model, photo))

    printed = call("detectnet", "--model=net.onnx", "clip", "--tracking", "--tracker-drop-frames=4")
    expected = list(maths.track(seen, drop_frames=4))
    assert [len(tracks) for tracks in expected] == [0, 0, 0, 1, 2, 2, 2, 2, 2, 2, 1, 1, 1, 1]
    for frame, tracks in zip(frames(printed), expected, strict=True):
        assert_same_boxes(detections(frame), np.reshape([t[0] for t in tracks], (-1, 6)))
        states = [tuple(int(n) for n in row[10:] if n) for row in re.findall(DETECTION, frame)]
        assert states == [t[1:] if t[1] >= 0 else () for t in tracks]


def test_imagenet_applies_no_softmax_and_smooths_over_frames():
    model = maths.save_classifier(Path("net.onnx"), last="Identity")
    photos = [save_photo(f"{i}.png", seed=i) for i in range(3)]
    flags = "--model=net.onnx", "--topK=0", "--threshold=-0.1", "--smoothing=4"
    state = None
    for frame, photo in zip(frames(call("imagenet", *flags, "?.png")), photos, strict=True):
        (scores,) = maths.run(model, photo, **maths.IMAGENET)
        state = scores if state is None else state + (scores - state) / 4
        order = [i for i in np.argsort(-state) if state[i] >= -0.1]
        assert classes(frame) == [
            (i, f"Class #{i}", pytest.approx(state[i], abs=1e-5)) for i in order
        ]


@pytest.mark.parametrize(
    ("side", "name"),
    [(9, "a.caffemodel"), (299, "Inception-v4.caffemodel"), (299, "renamed.caffemodel")],
)
def test_caffe_classifiers_get_their_input_whatever_their_name(pixels, side, name):
    x = bgr_input(pixels, side, side, [104.00698793, 116.66876762, 122.67891434])
    if side == 299:
        x = maths.network_input(pixels, side, side, **maths.SSD)
    text = (
        declare("data", 1, 3, side, side)
        + conv("data", "fc", 4, 9, "stride: 299")
        + layer("Softmax", "fc", "prob")
    )
    scores = save_caffe(text, x, name)["prob"].ravel()
    printed = call("imagenet", f"--model={name}", "--prototxt=deploy.prototxt", "in.png")
    assert classes(printed) == [
        (scores.argmax(), f"Class #{scores.argmax()}", pytest.approx(scores.max(), abs=1e-4))
    ]


def test_actionnet_keeps_the_last_frames_of_a_clip_that_is_not_square():
    maths.save_classifier(Path("net.onnx"), (1, 3, 3, 4, 6), ("input", "output"), last="Identity")
    weights = maths.random_weights(3 * 3 * 4 * 6, 5) / 16
    photos = [save_photo(f"{i}.png", seed=i) for i in range(9)]
    clip = np.zeros((3, 3, 4, 6))
    for i, frame in enumerate(frames(call("actionnet", "--model=net.onnx", "?.png"))):
        if i % 2 == 0:
            newest = maths.network_input(photos[i], 6, 4, (0.43447059, 0.40509804, 0.37749020))
            clip = np.concatenate([clip[:, 1:], newest[0][:, None]], 1)
        scores = softmax(clip.ravel() @ weights)
        assert classes(frame) == [
            (scores.argmax(), f"Class #{scores.argmax()}", pytest.approx(scores.max(), abs=1e-5))
        ]
    assert i == 8


def test_segnet_colours_alphas_and_flags(pixels):
    model = maths.save_map(Path("net.onnx"), 4)
    Path("some.txt").write_text("10 20 30 40\n50 60 70 255\n")
    Path("names.txt").write_text("void\nroad\nSky\ncar\n")
    colors = np.array(
        [[10, 20, 30, 40], [50, 60, 70, 99], *([*maths.made_up_color(i), 99] for i in (2, 3))]
    )
    flags = "--model=net.onnx", "--labels=names.txt", "--colors=some.txt", "--alpha=99"
    flags += "--ignore-class=sky", "in.png", "out.png"
    grid = maths.class_grid(model, pixels, ignored=2)
    call("segnet", *flags, "--visualize=overlay", "--legend=legend.png")
    assert_same_picture("out.png", maths.segnet_picture(grid, colors, pixels)[:, :200])
    assert {tuple(color) for color in colors[:, :3]} < set(
        map(tuple, read("legend.png").reshape(-1, 3))
    )
    call("segnet", *flags, "--visualize=mask")
    assert_same_picture("out.png", maths.stretch(colors[grid], 200, 120)[..., :3])


def test_segnet_picks_classes_after_the_models_own_resize(pixels):
    nodes = [maths.node("Conv", "x w", "grid", strides=[8, 8])]
    nodes.append(maths.helper.make_node("Resize", ["grid", "", "scales"], ["y"], mode="linear"))
    weights = {"w": maths.random_weights(3, 3, 2, 2), "scales": [1.0, 1, 8, 8]}
    model = maths.save_network(Path("net.onnx"), "x", (1, 3, 32, 48), nodes, ["y"], weights)
    call("segnet", "--model=net.onnx", "--visualize=mask", "in.png", "out.png")
    colors = np.array([maths.made_up_color(i) for i in range(3)])
    assert_same_picture("out.png", maths.stretch(colors[maths.class_grid(model, pixels)], 200, 120))


@uses_python
def test_posenet_finds_whole_and_partial_poses(pixels):
    import jetson_inference
    import jetson_utils

    skeleton, rng = [[4, 2], [2, 3], [1, 2], [3, 4]], np.random.default_rng(0)
    people = [
        {0: (2, 3), 1: (6, 4), 2: (10, 8), 3: (11, 1)},
        {1: (3, 14), 2: (9, 17), 3: (13, 12)},
        {0: (15, 22)},
    ]
    y, x = np.indices((16, 24))
    cmap, paf = rng.random((4, 16, 24)) * 0.05, rng.normal(0, 0.02, (4, 2, 16, 24))
    for person, columns in zip(people, (np.s_[:11], np.s_[11:20], np.s_[20:]), strict=True):
        for kind, (row, column) in person.items():
            cmap[kind] += np.exp(-((y - row) ** 2 + (x - column) ** 2) / 2)
        for link, (a, b) in enumerate(skeleton[:3]):
            if a - 1 in person and b - 1 in person:
                step = np.subtract(person[b - 1], person[a - 1])
                paf[link, :, :, columns] += (step / np.hypot(*step))[:, None, None]
    cmap, paf = F(cmap), F(paf).reshape(8, 16, 24)
    save_constant_model("net.onnx", {"cmap": cmap[None], "paf": paf[None]})
    topology = {"supercategory": "robot", "keypoints": list("abcd"), "skeleton": skeleton}
    Path("robot.json").write_text(json.dumps(topology))
    flags = ["--model=net.onnx", "--topology=robot.json"]

    expected = list(maths.poses(cmap, paf, skeleton, (200, 120)))
    assert [(number, len(links)) for number, _, links in expected] == [(0, 4), (2, 3)]
    net = jetson_inference.poseNet(argv=flags + EXACT)
    for _ in range(2):  # the second run does not add to the first
        found = net.Process(jetson_utils.loadImage("in.png"))
    for pose, (number, points, links) in zip(found, expected, strict=True):
        assert (number, links) == (pose.ID, [list(link) for link in pose.Links])
        np.testing.assert_allclose([[k.ID, k.x, k.y] for k in pose.Keypoints], points, atol=1e-3)

    assert "posenet: detected 2 robot(s)\n" in call(
        "posenet", *flags, "--overlay=keypoints", "in.png", "out.png"
    )
    picture, (rows, columns) = pixels.copy(), np.indices((120, 200))
    for _, px, py in np.concatenate([points for _, points, _ in expected]).astype(int):
        picture[np.hypot(columns - px, rows - py) < 4] = 0, 255, 0
    assert_same_picture("out.png", picture)


def test_depthnet_equalises_and_paints(pixels):
    ramp = np.linspace(1, 2, 1024, dtype=F).reshape(1, 1, 32, 32)
    save_constant_model("ramp.onnx", {"y": ramp}, (1, 3, 32, 32))
    save_photo("small.png", 32, 32)
    call("depthnet", "--model=ramp.onnx", "--visualize=depth", "small.png", "ramp.png")
    palette = np.full((256, 3), -1)
    palette[maths.depth_levels(ramp[0, 0])] = read("ramp.png")
    assert palette[255].tolist() == [68, 1, 84]

    model = maths.save_map(Path("net.onnx"), 1, stride=4)
    call("depthnet", "--model=net.onnx", "--depth-size=0.5", "in.png", "out.png")
    (field,) = maths.run(model, pixels)[0]
    expected = palette[maths.stretch(maths.depth_levels(field), 100, 60).astype(int)]
    picture, is_known = read("out.png"), (expected >= 0).all(2)
    assert (picture[:, :200] == pixels).all() and not picture[60:, 200:].any()
    assert is_known.mean() > 0.7
    assert abs(picture[:60, 200:] - expected)[is_known].max() <= 3  # one step of the palette


@pytest.mark.parametrize(
    ("name", "first", "last"),
    [
        ("inferno", (0, 0, 3), (252, 254, 164)),
        ("magma", (0, 0, 3), (251, 252, 191)),
        ("parula", (53, 42, 134), (248, 250, 13)),
        ("plasma", (12, 7, 134), (239, 248, 33)),
        ("turbo", (48, 18, 59), (122, 4, 2)),
        ("viridis", (68, 1, 84), (253, 231, 36)),
    ],
)
def test_colormaps_end_as_the_originals_on_a_flat_field(name, first, last):
    save_constant_model("flat.onnx", {"y": np.full((1, 1, 4, 6), 3, F)})
    for colormap, color in ((name, last), (f"{name}-inverted", first)):
        call(
            "depthnet",
            "--model=flat.onnx",
            f"--colormap={colormap}",
            "--visualize=depth",
            "in.png",
            "out.png",
        )
        assert (read("out.png") == color).all()


def test_backgroundnet_cuts_out_and_replaces(pixels):
    model = maths.save_map(Path("net.onnx"), 1)
    (field,) = maths.run(model, pixels, **maths.IMAGENET)[0]
    weights = np.clip(maths.stretch(field, 200, 120), 0, 1)[..., None]
    call("backgroundnet", "--model=net.onnx", "in.png", "out.png")
    assert_same_picture("out.png", np.dstack([pixels, np.full((120, 200), 255)]) * weights)

    backdrop = maths.stretch(save_photo("back.png", 50, 40, seed=1), 200, 120).astype(int)
    call("backgroundnet", "--model=net.onnx", "--replace=back.png", "in.png", "new.bmp")
    assert abs(read("new.bmp")[..., :3] - maths.blend(backdrop, read("out.png"))).max() <= 2


def test_flags_and_descriptions_replace_the_originals_input(pixels):
    model = maths.save_classifier(Path("net.onnx"))
    weights = maths.random_weights(192, 5) / 16

    def assert_sees(x, *flags):
        printed = call(
            "imagenet", f"--model={model}", "--topK=0", "--threshold=0", "in.png", *flags
        )
        found = [score for _, _, score in sorted(classes(printed))]
        np.testing.assert_allclose(found, softmax(x.ravel() @ weights), atol=1e-4)
        return printed

    x = maths.network_input(pixels[..., ::-1], 8, 8, (0.1, 0.2, 0.3), 0.5)
    assert_sees(x, "--mean=0.1,0.2,0.3", "--std=0.5", "--scale=1/255", "--channel-order=bgr")
    described = {
        "mean": [0.1, 0.2, 0.3],
        "std": 0.5,
        "channel_order": "bgr",
        "labels": list("abcde"),
    }
    Path("net.fovea.json").write_text(json.dumps(described))
    assert "class #4 (e)" in assert_sees(x)
    smooth = (resize(pixels, 8, 8) / 255 - [0.1, 0.2, 0.3]) / 0.5
    assert_sees(smooth.transpose(2, 0, 1), "--channel_order=rgb", "--sampling=linear")


@pytest.mark.slow
def test_a_model_that_the_original_lacks_keeps_foveas_maths(data):
    model, photo = data / "models/yolox-nano/model.onnx", data / "images/man-and-dog.jpg"
    lines = call("fovea", "detect", model, photo, "--json", "--threshold=0.5").splitlines()
    expected = json.loads(next(line for line in lines if line.startswith("{")))["detections"]
    found = detections(call("detectnet", f"--model={model}", photo))
    assert len(expected) > 1
    np.testing.assert_allclose(
        sorted(found[:, 1])[::-1], [each["score"] for each in expected], atol=1e-4
    )


def test_parser():
    save_scores("net.onnx", [0.1, 0.2, 0.3, 0.4])

    def shown(*flags):
        return len(classes(call("imagenet", *flags)))

    assert shown("in.png", "-MODEL=net.onnx", "---TopK=2", "--model=other.onnx", "--topk=3") == 3
    assert shown("--model", "net.onnx", "--topK", "0", "--confidence", "0.25", "in.png") == 2
    assert shown("--network=net.onnx", "--model=other.onnx", "--camera=in.png") == 1
    printed = call(
        "imagenet", "--model=net.onnx", "in.png", "out.png", "extra", "--colour=red", "--alpha=3"
    )
    assert re.findall(r"warning: \D*?(--\w+|'extra')", printed) == [
        "--colour",
        "--alpha",
        "'extra'",
    ]
    assert "got '0,5'" in call(
        "imagenet", "--model=net.onnx", "in.png", "--threshold=0,5", status=1
    )


def test_log_levels_files_and_reports():
    save_scores("net.onnx", [0.25, 0.75])
    flags = "--model=net.onnx", "in.png"
    rule = r"\[TRT\]    -{48}\n"
    rows = "".join(
        rf"\[TRT\]    {name:12}  CPU [ \d]+\.\d{{5}}ms  CUDA [ \d]+\.\d{{5}}ms\n"
        for name in ("Pre-Process", "Network", "Post-Process", "Total")
    )
    printed = call("imagenet", *flags, "--log-level=info", "--debug")
    assert re.search(
        rf"\n\n{rule}\[TRT\]    Timing Report net.onnx\n{rule}{rows}{rule}\n$", printed
    )
    assert not classes(printed)
    assert not call("imagenet", *flags, "--log-level=silent")
    assert not call("imagenet", *flags, "--log-file=log.txt", "--profile")
    logged = Path("log.txt").read_text()
    assert "\nimagenet:  75.00000% class #1 (Class #1)\n" in logged
    assert re.search(
        r"\[TRT\]    layer .+ - [\d.]+ ms\n\[TRT\]    layer network time - [\d.]+ ms\n", logged
    )


def test_devices_are_delivered_or_refused(no_gpu):
    save_scores("net.onnx", [0.25, 0.75])
    flags = "--model=net.onnx", "in.png"
    for device in ("GPU", "DLA_0"):
        assert not classes(call("imagenet", *flags, f"--device={device}", status=1))
        call("imagenet", *flags, f"--device={device}", "--allowGPUFallback=0", status=1)
        printed = call("imagenet", *flags, f"--device={device}", "--allowGPUFallback")
        assert classes(printed) and "warning" in printed and "on cpu in FP32" in printed
    assert "'fp8'" in call("imagenet", *flags, "--precision=fp8", status=1)


def test_photos_in_and_out():
    Path("photos").mkdir()
    for name, width in (("10.bmp", 10), ("9.png", 9), ("100.ppm", 100), ("11.GIF", 11)):
        save_photo(f"photos/{name}", width, 8)
    Path("photos/12.jpg").write_text("broken")
    Path("photos/notes.txt").touch()

    def widths(*arguments):
        printed = call("video-viewer", *arguments)
        return [
            int(w)
            for w in re.findall(
                r"^video-viewer:  captured \d+ frames \((\d+)x\d+\)$", printed, re.M
            )
        ]

    assert widths("photos", "new/er/%03i.png") == [9, 10, 11, 100]
    assert (read("new/er/003.png") == read("photos/100.ppm")).all()
    assert widths("file://photos/*.{png,bmp}", "a_*.tga", "--loop=1") == [9, 10, 9, 10]
    assert sorted(path.name for path in Path().glob("a_*")) == [f"a_{i}.tga" for i in range(4)]
    assert len(widths("photos/9.png", "--input-loop=50")) == 15 + 2
    assert "12.jpg" in call("video-viewer", "photos/12.jpg", "--loop=-1", status=1)


def test_video_out_and_in_and_an_interrupt(gstreamer, monkeypatch):
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0", prepend=":")  # GLib leaks as it starts
    command = [
        BUILD / "video-viewer",
        "in.png",
        "clip.avi",
        "--loop=-1",
        "--codec=mjpeg",
        "--headless",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as viewer:
        assert any("captured 5 frames" in line for line in viewer.stdout)
        viewer.send_signal(signal.SIGINT)
        viewer.communicate(timeout=60)
    assert viewer.returncode == 0
    printed = call("video-viewer", "clip.avi", "--input-width=100", "--input-height=60")
    assert "captured 5 frames (100x60)" in printed
