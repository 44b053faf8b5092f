"""The Caffe importer, against trained models' recorded results and against NumPy."""

import json

import numpy as np
import numpy_layers
import pytest
from helpers import noise, run
from numpy_caffe import Net, blob_message
from PIL import Image

FP32 = ("--precision", "fp32", "--tune", "off")


def layer(kind, bottoms, tops, params="", name=None):
    """The layer is named after its first top, unless it works in place."""
    ends = [f'bottom: "{b}"' for b in bottoms.split()] + [f'top: "{t}"' for t in tops.split()]
    name = name or (f"{tops}/{kind}" if bottoms == tops else tops.split()[0])
    return f'layer {{ name: "{name}" type: "{kind}" {" ".join(ends)} {params} }}\n'


def declare(name, *shape):
    return f'input: "{name}" input_shape {{ {" ".join(f"dim: {n}" for n in shape)} }}\n'


def conv(bottom, top, count, size, more=""):
    params = f"convolution_param {{ num_output: {count} kernel_size: {size} {more} }}"
    return layer("Convolution", bottom, top, params)


def asking_for(names):
    return [f"--output-tensor={name}" for name in names]


def save(folder, text, net, **options):
    (folder / "net.prototxt").write_text(text)
    return net.save(folder / "net.caffemodel", **options)


def assert_matches_numpy(fovea, folder, text, x, names, *flags, tolerance=1e-4, **options):
    net = Net(text, {"data": x}, **options)
    model = save(folder, text, net)
    outputs = run(fovea, model, [x], *asking_for(names), *(flags or FP32))
    model.unlink()
    for name, output in zip(names, outputs, strict=True):
        expected = net.tensors[name]
        assert output.shape == expected.shape, name
        assert abs(output - expected).max() <= tolerance * abs(expected).max(), name


def about(folder):
    return json.loads((folder / "about.json").read_text())


def pixels(path, mode="RGB"):
    image = np.asarray(Image.open(path).convert(mode), np.float32)
    return np.atleast_3d(image).transpose(2, 0, 1)[None].copy()


@pytest.mark.parametrize(
    ("weights", "key"), [("snapshot_iter_28140", "ip2"), ("reencoded_raw_half", "ip2_half")]
)
def test_digits_lenet_with_its_mean_image(fovea, data, device, weights, key):
    folder = data / "models/caffe-digits-lenet"
    cases = about(folder)["expected"]
    x = np.concatenate([pixels(folder / case["image"], "L") for case in cases])
    flags = "--mean-file", folder / "mean.binaryproto", *asking_for(["ip2", "softmax"])
    model = folder / f"{weights}.caffemodel"
    logits, scores = run(fovea, model, [x], "--device", device, *flags, *FP32)
    np.testing.assert_allclose(logits, [case[key] for case in cases], atol=2e-4)
    assert all(scores[i, case["digit"]] > 0.999 for i, case in enumerate(cases))


def test_classify_subtracts_only_the_mean_image(fovea, data):
    folder = data / "models/caffe-digits-lenet"
    model, mean = folder / "snapshot_iter_28140.caffemodel", folder / "mean.binaryproto"
    result = fovea("classify", model, folder / "five.png", "--mean-file", mean, "--json", *FP32)
    best = json.loads(result.stdout)["classes"][0]
    assert (best["class_id"], best["score"]) == (5, pytest.approx(0.999881, abs=1e-4))


def test_mtcnn(fovea, data, device):
    folder = data / "models/caffe-mtcnn"
    for case in about(folder)["expected"]:
        x = (pixels(folder / case["image"]).transpose(0, 1, 3, 2).copy() - 127.5) / 128
        names = [key for key in case if key.startswith(("prob", "conv"))]
        model = folder / f"{case['net']}.caffemodel"
        outputs = run(fovea, model, [x], "--device", device, *asking_for(names), *FP32)
        for name, output in zip(names, outputs, strict=True):
            expected = case[name]
            if isinstance(expected, dict):
                assert list(output.shape) == expected["shape"]
                expected = np.fromfile(folder / expected["file"], np.float32)
            np.testing.assert_allclose(output.ravel(), expected, atol=1e-4)


def test_ultraface_keeps_a_batch_apart(fovea, data, device):
    """Its Reshapes spell out a batch of 1."""
    folder = data / "models/caffe-ultraface-rfb320"
    x = (pixels(folder / "astronaut_x3.png") - 127) / 128
    batch = np.concatenate([np.zeros_like(x), x])
    outputs = run(fovea, folder / "RFB-320.caffemodel", [batch], "--device", device, *FP32)
    for name, output in zip(["boxes", "scores"], outputs, strict=True):
        expected = np.fromfile(folder / f"expected_{name}.f32", np.float32).reshape(4420, -1)
        np.testing.assert_allclose(output[1], expected, atol=1e-4)


def test_yuface_ssd(fovea, data, device):
    folder = data / "models/caffe-yuface-ssd"
    (case,) = about(folder)["expected"]
    x = pixels(folder / case["image"])[:, ::-1] - np.float32([104, 117, 123]).reshape(3, 1, 1)
    model = folder / "yufacedetectnet-open-v1.caffemodel"
    flags = "--device", device, *asking_for([*case["tensors"], "detection_out"]), *FP32
    *heads, rows = run(fovea, model, [np.ascontiguousarray(x)], *flags)
    for tensor, output in zip(case["tensors"].values(), heads, strict=True):
        expected = np.fromfile(folder / tensor["file"], np.float32).reshape(tensor["shape"])
        np.testing.assert_allclose(output, expected, atol=1e-4)
    np.testing.assert_allclose(rows, [[case["detection_out"]]], atol=1e-5)

    result = fovea("detect", model, folder / case["image"], "--json", "--device", device, *FP32)
    boxes = [found["box"] for found in json.loads(result.stdout)["detections"]]
    np.testing.assert_allclose(boxes, rows[0, 0, :3, 3:] * [320, 240, 320, 240], atol=0.1)


SSD_HEADS = ["mbox_loc", "mbox_conf_flatten", "mbox_priorbox"]
TOPOLOGIES = {
    "alexnet": ((227, 227), ["pool1", "fc8", "prob"], "bvlc"),
    "detectnet_googlenet": ((176, 208), ["coverage", "bboxes"], "bvlc"),
    "fcn_alexnet": ((70, 50), ["score"], "bvlc"),
    "googlenet": ((224, 224), ["pool1/3x3_s2", "prob"], "bvlc"),
    "jacintonet11_nvcaffe015": ((32, 32), ["fc10", "prob"], "0.15"),
    "jacintonet11_nvcaffe017": ((32, 32), ["fc10", "prob"], "0.16"),
    "mobilenet_ssd": ((300, 300), SSD_HEADS, "bvlc"),
    "resnet50": ((224, 224), ["pool1", "fc1000", "prob"], "bvlc"),
    "vgg_ssd300_voc": ((300, 300), ["pool3", "fc6", *SSD_HEADS], "bvlc"),
}


def photo(*size):
    return noise(1, 3, *size) * 50


@pytest.mark.slow
@pytest.mark.parametrize("name", TOPOLOGIES)
def test_topology_matches_numpy(fovea, data, device, tmp_path, name):
    size, tensors, writer = TOPOLOGIES[name]
    text = (data / f"models/caffe-topologies/{name}.prototxt").read_text()
    # AlexNet's two widest layers would take most of this file's time.
    text = text.replace("num_output: 4096", "num_output: 256")
    flags = "--device", device, *FP32
    assert_matches_numpy(fovea, tmp_path, text, photo(*size), tensors, *flags, batch_norm=writer)


def detectnet_on_alexnet():
    """Every pooling meets a size that it has to round up."""
    text = declare("data", 10, 3, 131, 163)
    text += layer("Power", "data", "c0", "power_param { shift: -127 }")
    shapes = [(96, 11, "stride: 4 pad: 4"), (256, 5, "pad: 2 group: 2"), (384, 3, "pad: 1")]
    shapes += [(384, 3, "pad: 1 group: 2"), (256, 3, "pad: 1 group: 2")]
    for i, shape in enumerate(shapes, 1):
        top = f"c{i}"
        text += conv(f"c{i - 1}", top, *shape)
        text += layer("BatchNorm", top, top, "batch_norm_param { scale_bias: true eps: 0.0001 }")
        text += layer("ReLU", top, top)
        if i <= 2:
            text += layer(
                "Pooling", top, top, f"pooling_param {{ kernel_size: {i + 1} stride: 2 }}"
            )
    text += conv("c5", "logits", 1, 1) + layer("Sigmoid", "logits", "coverage")
    cluster = "python_param { layer: 'ClusterDetections' param_str: '163, 131, 16' }"
    return text + conv("c5", "bboxes", 4, 1) + layer("Python", "coverage bboxes", "list", cluster)


@pytest.mark.parametrize("writer", ["bvlc", "0.14", "0.15", "0.16"])
def test_detectnet_on_alexnet(fovea, device, tmp_path, writer):
    text, x, flags = detectnet_on_alexnet(), photo(131, 163) + 127, ("--device", device, *FP32)
    assert_matches_numpy(
        fovea, tmp_path, text, x, ["coverage", "bboxes"], *flags, batch_norm=writer
    )


@pytest.mark.usefixtures("gpu")
def test_fp16_on_the_networks_that_failed_users(fovea, data, tmp_path):
    flags = "--device", "cuda", "--precision", "fp16"
    ssd = (data / "models/caffe-topologies/vgg_ssd300_voc.prototxt").read_text()
    heads = ["mbox_loc", "mbox_conf", "mbox_priorbox"]
    assert_matches_numpy(fovea, tmp_path, ssd, photo(300, 300), heads, *flags, tolerance=5e-3)
    text, x, heads = detectnet_on_alexnet(), photo(131, 163) + 127, ["coverage", "bboxes"]
    assert_matches_numpy(fovea, tmp_path, text, x, heads, *flags, tolerance=5e-3, batch_norm="0.16")


SMALL_LAYERS = [
    ("AbsVal", "data", "abs", ""),
    ("BNLL", "data", "bnll", ""),
    ("TanH", "data", "tanh", ""),
    ("ELU", "data", "elu", "elu_param { alpha: 0.5 }"),
    ("Swish", "data", "swish", "swish_param { beta: 2 }"),
    ("Clip", "data", "clip", "clip_param { min: -0.5 max: 1 }"),
    ("ReLU", "data", "leaky", "relu_param { negative_slope: 0.1 }"),
    ("PReLU", "data", "prelu", "prelu_param { channel_shared: true }"),
    ("Threshold", "data", "above", "threshold_param { threshold: 0.3 }"),
    ("Power", "abs", "power", "power_param { power: 1.5 scale: 2 shift: 1 }"),
    ("Exp", "data", "exp", "exp_param { base: 2 scale: 0.5 shift: 1 }"),
    ("Log", "abs", "log", "log_param { base: 10 shift: 1 }"),
    ("Eltwise", "data abs tanh", "sum", "eltwise_param { coeff: 1 coeff: -2 coeff: 0.5 }"),
    ("Eltwise", "data tanh", "product", "eltwise_param { operation: PROD }"),
    ("Eltwise", "data tanh", "max", "eltwise_param { operation: MAX }"),
    ("LRN", "data", "within", "lrn_param { local_size: 3 norm_region: WITHIN_CHANNEL }"),
    ("BatchNorm", "data", "by_batch", "batch_norm_param { use_global_stats: false }"),
    ("MVN", "data", "mvn", "mvn_param { across_channels: true }"),
    ("Normalize", "data", "unit", ""),
    ("Reduction", "data", "means", "reduction_param { operation: MEAN axis: 2 coeff: 3 }"),
    ("Scale", "data means", "gated", "scale_param { axis: 0 }"),
    ("Axpy", "means data abs", "axpy", ""),
    ("ArgMax", "data", "classes", "argmax_param { axis: 1 }"),
    ("ArgMax", "data", "best", ""),
    ("Pooling", "data", "ave", "pooling_param { pool: AVE kernel_size: 3 stride: 2 pad: 1 }"),
    ("Pooling", "data", "pooled", "pooling_param { kernel_h: 2 kernel_w: 3 stride: 2 }"),
    ("Pooling", "data", "global", "pooling_param { pool: AVE global_pooling: true }"),
    ("InnerProduct", "global", "ip", "inner_product_param { num_output: 5 transpose: true }"),
    ("Deconvolution", "ave", "up", "convolution_param { num_output: 8 kernel_size: 5 stride: 3 }"),
    ("Crop", "up data", "cropped", "crop_param { axis: 1 offset: 2 offset: 1 offset: 3 }"),
    ("Slice", "data", "s0 s1 s2", "slice_param { slice_point: 1 slice_point: 4 }"),
    ("Slice", "data", "half0 half1", ""),
    ("Split", "data", "copy0 copy1", ""),
    ("Tile", "data", "tiled", "tile_param { axis: 3 tiles: 2 }"),
    ("Permute", "data", "permuted", "permute_param { order: 0 order: 3 }"),
    ("Flatten", "data", "flat", "flatten_param { axis: 1 end_axis: 2 }"),
    ("Reshape", "data", "split", "reshape_param { shape { dim: 2 dim: -1 } axis: 1 num_axes: 1 }"),
    ("PriorBox", "ave data", "priors", "prior_box_param { min_size: 2 min_size: 4 clip: true }"),
]


def test_small_layers_at_another_batch_and_size(fovea, tmp_path):
    text = declare("data", 10, 6, 8, 8) + "".join(layer(*row) for row in SMALL_LAYERS)
    names = [top for row in SMALL_LAYERS for top in row[2].split()]
    assert_matches_numpy(fovea, tmp_path, text, noise(2, 6, 7, 10), names)


def test_average_pooling_counts_padding_but_not_overhang(fovea, tmp_path):
    params = "pooling_param { pool: AVE kernel_size: 3 stride: 2 pad: 1 }"
    text = declare("data", 1, 1, 4, 4) + layer("Pooling", "data", "y", params)
    x = np.arange(1, 17, dtype=np.float32).reshape(1, 1, 4, 4)
    (y,) = run(fovea, save(tmp_path, text, Net(text, {"data": x})), [x], *FP32)
    np.testing.assert_allclose(y[0, 0], [[14 / 9, 30 / 9, 2], [57 / 9, 11, 6], [4.5, 7.5, 4]], 1e-6)


def test_detection_output_in_both_forms(fovea, tmp_path):
    sizes = "prior_box_param { min_size: 8 variance: 0.2 }"
    text = declare("data", 1, 7, 4, 5) + declare("image", 1, 1, 16, 20)
    text += layer("Permute", "data", "pixels", "permute_param { order: 0 order: 2 order: 3 }")
    text += layer("Slice", "pixels", "loc conf", "slice_param { axis: 3 slice_point: 4 }")
    text += layer("PriorBox", "data image", "priors", sizes)
    params = """detection_output_param { num_classes: 3 code_type: CENTER_SIZE keep_top_k: 12
        confidence_threshold: 0.8 nms_param { nms_threshold: 0.2 top_k: 9 } }"""
    text += layer("DetectionOutput", "loc conf priors", "rows", params)
    text += layer("DetectionOutput", "loc conf priors", "padded keep_count", params)
    inputs = {"data": noise(2, 7, 4, 5), "image": noise(2, 1, 16, 20)}
    net = Net(text, inputs)
    model = save(tmp_path, text, net)
    rows, padded, counts = run(fovea, model, list(inputs.values()), *FP32)

    expected = []
    for image in range(2):
        priors, moves = net.tensors["priors"][0, 0], 0.2 * net.tensors["loc"][image]
        boxes = numpy_layers.decode_centres(priors.reshape(-1, 4), moves.reshape(-1, 4))
        found = numpy_layers.detect(
            boxes, net.tensors["conf"][image].reshape(-1, 3), 0.8, 0.2, 9, 12
        )
        expected += [[image, *row] for row in sorted(found, key=lambda row: row[0])]
        clipped = [[image, *row[:2], *np.clip(row[2:], 0, 1)] for row in found]
        unused = [[image, -1, 0, 0, 0, 0, 0]] * (12 - len(found))
        np.testing.assert_allclose(padded[image, 0], clipped + unused, atol=1e-5)
        assert 0 < counts[image].item() == len(found) < 12
    np.testing.assert_allclose(rows[0, 0], expected, atol=1e-5)

    rows, _, counts = run(fovea, model, [inputs["data"] * 0, inputs["image"]], *FP32)
    assert rows.tolist() == [[[[0] + [-1] * 6, [1] + [-1] * 6]]]
    assert not counts.any()


TINY = declare("data", 1, 3, 4, 4) + conv("data", "c", 2, 3) + layer("ReLU", "c", "c")
X = noise(1, 3, 4, 4)

SPELLINGS = {
    "windows": "\ufeff" + TINY.replace("\n", " # note\r\n"),
    "old mac": TINY.replace("\n", " # note\r"),
    "punctuation": """input: 'da' "t\\141"; input_dim: [1, 3, 4, 4],
        layer: < name: "c", type: "Convolution"; bottom: ["data"] top: "c"
            convolution_param: { num_output: 2 kernel_size: [3, 3] bias_term: t engine: CUDNN } >
        layer { type: "ReLU" bottom: "c" top: "c" relu_param { negative_slope: 0.f } }""",
    "old form": """input: "data" input_dim: 10 input_dim: 3 input_dim: 4 input_dim: 4
        layers { name: "c" type: CONVOLUTION bottom: "data" top: "c" blobs_lr: 1
            convolution_param { num_output: 2 kernel_size: 3 } }
        layers { name: "r" type: RELU bottom: "c" top: "c" }
        layers { name: "loss" type: SOFTMAX_LOSS bottom: "c" include { phase: TRAIN } }""",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_of_one_network(fovea, tmp_path, spelling):
    net = Net(TINY, {"data": X})
    model = save(tmp_path, SPELLINGS[spelling], net, old_form=spelling == "old form")
    np.testing.assert_allclose(run(fovea, model, [X], *FP32)[0], net.tensors["c"], atol=1e-5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            TINY.replace("num_output: 2", "num_output: 5"),
            "c: the prototxt needs blob 0 to be 5x3x3x3, but in the .caffemodel it is 2x3x3x3",
        ),
        (TINY.replace("size: 3", "size: 3 bias_term: false"), "needs 1 blobs, but the .caffemodel"),
        (TINY.replace('name: "c"', 'name: "d"'), "d: the .caffemodel has no weights under this"),
        (TINY.replace('bottom: "data"', 'bottom: "img"'), 'no earlier layer has the top "img"'),
        (TINY.replace("size: 3", "size: three"), "line 2: kernel_size must be a number, not three"),
        (TINY.replace("size: 3", "size: 3 num_output: 2"), "num_output is already given"),
        (TINY.replace('"ReLU"', "\u201cReLU\u201d"), "line 3: expected a value, not the byte 0xe2"),
        (TINY[:-3], "line 3: the file ends before 'layer' is closed"),
        (TINY + "a {" * 40, "nesting of blocks is past the limit of 32"),
        (layer("Data", "", "data") + TINY, "give the network's deploy.prototxt"),
        ('net: "train_val.prototxt" base_lr: 0.01', "it is a solver"),
        ("<!DOCTYPE html>", "a web page"),
        (TINY + layer("Pooling", "c", "p", "pooling_param { pool: STOCHASTIC }"), "STOCHASTIC"),
    ],
)
def test_bad_prototxt_is_explained(fovea, tmp_path, text, message):
    model = save(tmp_path, text, Net(TINY, {"data": X}))
    assert message in fovea("inspect", model, status=1).stderr


def test_unknown_layers_are_listed_unless_unneeded(fovea, tmp_path):
    text = TINY + layer("Interp", "c", "big") + layer("ReLU", "big", "r") + layer("LSTM", "r", "y")
    model = save(tmp_path, text, Net(TINY, {"data": X}))
    assert "Interp, in big\n  LSTM, in y" in fovea("inspect", model, status=1).stderr
    fovea("inspect", model, "--output-tensor", "c")


def test_unknown_parameters_are_refused_by_name(fovea, tmp_path):
    text = TINY.replace("size: 3", "size: 3 hole: 2") + layer("ReLU", "c", "r")
    text += 'layer { name: "q" type: "ReLU" bottom: "data" top: "q" quantization_param {} }'
    message = fovea("inspect", save(tmp_path, text, Net(TINY, {"data": X})), status=1).stderr
    assert "Convolution with hole, in c\n  ReLU with quantization_param, in q" in message


def test_wrong_or_missing_files_are_explained(fovea, tmp_path):
    model = save(tmp_path, TINY, Net(TINY, {"data": X}))
    text = (tmp_path / "net.prototxt").rename(tmp_path / "other.txt")
    assert "give its deploy file with --prototxt" in fovea("inspect", model, status=1).stderr
    assert "holds no weights" in fovea("inspect", text, status=1).stderr
    flags = "--prototxt", text, "--mean-file", text
    assert "not a mean image" in fovea("inspect", model, *flags, status=1).stderr
    model.write_bytes(model.read_bytes()[:100])
    assert "cut short" in fovea("inspect", model, "--prototxt", text, status=1).stderr


@pytest.mark.parametrize("side", [2, 8])
def test_mean_image_of_another_size(fovea, tmp_path, side):
    mean = noise(1, 3, side, side)
    path = tmp_path / "mean.binaryproto"
    path.write_bytes(blob_message(mean))
    centred = X - (mean[..., 2:6, 2:6] if side == 8 else mean.mean((2, 3), keepdims=True))
    net = Net(TINY, {"data": centred})
    (y,) = run(fovea, save(tmp_path, TINY, net), [X], "--mean-file", path, *FP32)
    np.testing.assert_allclose(y, net.tensors["c"], atol=1e-5)
