"""The maths of jetson-inference in NumPy, and small networks of the shapes that it expects."""

import json

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

F = np.float32
IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
SSD = {"mean": 0.5, "std": 0.5}


def network_input(pixels, width, height, mean=0, std=1):
    """Nearest with no half-pixel offset, as planes of RGB."""
    rows, columns = (
        (np.arange(size, dtype=F) * (F(length) / F(size))).astype(int)
        for size, length in zip((height, width), pixels.shape[:2], strict=True)
    )
    picked = pixels[rows][:, columns, :3].astype(F)
    return ((picked / 255 - F(mean)) / F(std)).transpose(2, 0, 1)[None]


def run(model, pixels, **recipe):
    """ONNX Runtime's outputs, without their batch axis."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    (port,) = session.get_inputs()
    feed = network_input(pixels, port.shape[-1], port.shape[-2], **recipe)
    return [output[0] for output in session.run(None, {port.name: feed})]


def stretch(grid, width, height, filter="linear"):
    """Over the first two axes."""
    grid = grid.astype(F)
    for axis, size in ((1, width), (0, height)):
        cells = grid.shape[axis]
        u = np.arange(size, dtype=F)
        u = u if size == cells else u / F(size) * F(cells)
        if filter == "point":
            grid = grid.take(u.astype(int), axis)
            continue
        v = np.maximum(u - F(0.5), 0)
        first = grid.take(v.astype(int), axis)
        second = grid.take(np.minimum(v.astype(int) + 1, cells - 1), axis)
        grid = first + (second - first) * (v % 1).reshape([-1] + [1] * (grid.ndim - axis - 1))
    return grid


def blend(pixels, color):
    color = np.asarray(color, F)
    alpha = color[..., 3:] / 255
    return alpha * color[..., :3] + (1 - alpha) * pixels[..., :3]


def area(box):
    return max(box[2] - box[0], 0) * max(box[3] - box[1], 0)


def ssd_detections(model, pixels, threshold=0.5, overlap=0.75):
    """Rows of class, confidence, left, top, right and bottom."""
    height, width = pixels.shape[:2]
    scores, boxes = run(model, pixels, **SSD)
    kept = []
    for row, box in zip(scores, boxes * F([width, height, width, height]), strict=True):
        best = 1 + row[1:].argmax()
        if row[best] < threshold:
            continue
        for other in (each for each in kept if each[0] == best):
            shared = area([*np.maximum(box[:2], other[2:4]), *np.minimum(box[2:], other[4:])])
            if shared / max(area(box), area(other[2:])) > overlap:
                grown = [*np.minimum(box[:2], other[2:4]), *np.maximum(box[2:], other[4:])]
                other[1:] = [max(row[best], other[1]), *grown]
                break
        else:
            kept.append([best, row[best], *box])
    found = np.array(sorted(kept, key=lambda each: -area(each[2:]))).reshape(-1, 6)
    found[:, 2:4] = np.maximum(found[:, 2:4], 0)
    size = np.array([width, height])
    found[:, 4:] = np.where(found[:, 4:] >= size, size - 1, found[:, 4:])
    return found


def class_grid(model, pixels, ignored=None):
    (scores,) = run(model, pixels, **IMAGENET)
    if ignored is not None:
        scores[ignored] = -np.inf
    return scores.argmax(0)


def segnet_picture(grid, colors, pixels, filter="linear"):
    """The overlay, with the mask at half its size to the right. `colors` is RGBA."""
    height, width = pixels.shape[:2]
    picture = np.zeros((height, width + width // 2, 3), np.uint8)
    picture[:, :width] = blend(pixels, stretch(colors[grid], width, height, filter))
    mask = stretch(colors[grid], width // 2, height // 2, filter)
    picture[: height // 2, width:] = mask[..., :3]
    return picture


def save_network(path, input_name, shape, nodes, outputs, weights):
    def port(name, shape=None):
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)

    arrays = {name: np.asarray(array) for name, array in weights.items()}
    constants = [
        numpy_helper.from_array(array.astype(F) if array.dtype.kind == "f" else array, name)
        for name, array in arrays.items()
    ]
    ports = [port(input_name, shape)], [port(name) for name in outputs]
    graph = helper.make_graph(nodes, "test", *ports, constants)
    path.parent.mkdir(parents=True, exist_ok=True)
    opsets = [helper.make_opsetid("", 13)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
    return path


def node(kind, inputs, output, **attributes):
    return helper.make_node(kind, inputs.split(), [output], **attributes)


def random_weights(*shape):
    return np.random.default_rng(sum(shape)).normal(size=shape)


def save_ssd(path):
    """Like pytorch-ssd's: 300x300 in, and 3,000 rows of 3 scores and a box out."""
    centres = (np.indices((10, 10))[::-1].reshape(2, -1).T.repeat(30, 0) + 0.5) / 10
    reach = np.tile(np.linspace(0.06, 0.2, 30), 100)[:, None]
    nodes = [node("Softmax", "score_rows", "scores", axis=2)]
    nodes += [node("Mul", "box_rows nudge", "shifts"), node("Add", "shifts priors", "boxes")]
    weights = {"nudge": 0.004, "priors": np.hstack([centres - reach, centres + reach])}
    for head, bias in (("score", [5.5, 0, 0]), ("box", [0, 0, 0, 0])):
        nodes[:0] = [
            node("Conv", f"input_0 {head}_w {head}_b", f"{head}_map", strides=[30, 30]),
            node("Transpose", f"{head}_map", f"{head}_cells", perm=[0, 2, 3, 1]),
            node("Reshape", f"{head}_cells {head}_shape", f"{head}_rows"),
        ]
        weights[f"{head}_w"] = random_weights(30 * len(bias), 3, 2, 2) * 0.7
        weights[f"{head}_b"] = np.tile(F(bias), 30)
        weights[f"{head}_shape"] = [0, 3000, len(bias)]
    return save_network(path, "input_0", (1, 3, 300, 300), nodes, ["scores", "boxes"], weights)


def save_map(
    path, channels, size=(64, 48), stride=8, names=("input_0", "output_0"), last="Identity"
):
    """A grid of `channels` values, as segNet, depthNet and backgroundNet read."""
    nodes = [node("Conv", f"{names[0]} w", "grid", strides=[stride] * 2)]
    nodes.append(node(last, "grid", names[1]))
    weights = {"w": random_weights(channels, 3, 2, 2)}
    return save_network(path, names[0], (1, 3, *size[::-1]), nodes, names[1:], weights)


def save_classifier(path, shape=(1, 3, 8, 8), names=("input_0", "output_0"), last="Softmax"):
    """Five classes, of a photo or of a clip."""
    nodes = [node("Flatten", names[0], "flat"), node("MatMul", "flat w", "logits")]
    nodes.append(node(last, "logits", names[1]))
    weights = {"w": random_weights(int(np.prod(shape)), 5) / 16}
    return save_network(path, names[0], shape, nodes, names[1:], weights)


def save_arm_finder(folder):
    """Sees a shoulder, an elbow and a wrist at cells 2, 8 and 13 of row 4 of 16, in any photo."""
    peaks, fields = np.zeros((1, 3, 16, 16)), np.zeros((1, 4, 16, 16))
    peaks[0, [0, 1, 2], 4, [2, 8, 13]] = 1
    fields[0, 1::2] = 1
    nodes = [node("ReduceMean", "input", "mean"), node("Mul", "mean zero", "nothing")]
    nodes += [node("Add", "peaks nothing", "cmap"), node("Add", "fields nothing", "paf")]
    weights = {"zero": 0.0, "peaks": peaks, "fields": fields}
    save_network(folder / "arm.onnx", "input", (1, 3, 32, 32), nodes, ["cmap", "paf"], weights)
    names = ["shoulder", "elbow", "wrist"]
    topology = {"supercategory": "arm", "keypoints": names, "skeleton": [[1, 2], [2, 3]]}
    (folder / "arm.json").write_text(json.dumps(topology))
    return [f"--model={folder / 'arm.onnx'}", f"--topology={folder / 'arm.json'}"]


def save_classes(folder, count):
    """Writes classes.txt, whose first line is void, and colors.txt. Returns RGBA at alpha 150."""
    colors = np.random.default_rng(1).integers(0, 256, (count, 3))
    labels = ["void", *(f"class {i}" for i in range(1, count))]
    (folder / "classes.txt").write_text("\n".join(labels) + "\n")
    np.savetxt(folder / "colors.txt", colors, "%d")
    return np.hstack([colors, np.full((count, 1), 150)])
