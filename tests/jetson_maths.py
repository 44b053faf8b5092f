"""The maths of jetson-inference in NumPy, and small networks of the shapes that it expects."""

import collections
import itertools
import json
import math

import numpy as np
import onnx
import onnxruntime
from numpy.lib.stride_tricks import sliding_window_view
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
    return (box[2] - box[0]) * (box[3] - box[1])


def shared_area(a, b):
    return np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))


def cluster(candidates, width, height, overlap=0.75):
    """Rows of class, confidence, left, top, right and bottom. With no overlap, as for DIGITS."""
    kept = []
    for kind, confidence, *box in candidates:
        for other in (each for each in kept if each[0] == kind):
            if overlap is None:
                joins = (np.maximum(box[:2], other[2:4]) <= np.minimum(box[2:], other[4:])).all()
            else:
                joins = shared_area(box, other[2:]) / max(area(box), area(other[2:])) > overlap
            if joins:
                other[2:] = [*np.minimum(box[:2], other[2:4]), *np.maximum(box[2:], other[4:])]
                other[1] = other[1] if overlap is None else max(confidence, other[1])
                break
        else:
            kept.append([kind, confidence, *box])
    found = np.array(sorted(kept, key=lambda each: -area(each[2:]))).reshape(-1, 6)
    found[:, 2:4] = np.maximum(found[:, 2:4], 0)
    size = np.array([width, height])
    found[:, 4:] = np.where(found[:, 4:] >= size, size - 1, found[:, 4:])
    return found


def ssd_detections(model, pixels, threshold=0.5, overlap=0.75):
    height, width = pixels.shape[:2]
    scores, boxes = run(model, pixels, **SSD)
    best = 1 + scores[:, 1:].argmax(1)
    rows = np.column_stack([best, scores[:, 1:].max(1), boxes * F([width, height, width, height])])
    return cluster(rows[rows[:, 1] >= threshold], width, height, overlap)


def grid_candidates(coverage, edges, input_size, size, is_tao):
    """The cells of a DetectNet that reach 0.5. Sizes are a width and a height."""
    cell = np.array(input_size) // coverage.shape[:0:-1]
    for kind, y, x in np.argwhere(coverage >= 0.5):
        corner = np.tile(cell * [x, y], 2)
        if is_tao:
            box = ((corner + 0.5) / 35 + edges[4 * kind :][:4, y, x] * [-1, -1, 1, 1]) * 35
        else:
            box = corner + edges[:, y, x]
        yield kind, coverage[kind, y, x], *(box * np.tile(np.divide(size, input_size), 2))


def track(frames, min_frames=3, drop_frames=15, overlap=0.5):
    """For each frame, its tracks as (detection, ID, status, frames, lost)."""

    def iou(a, b):
        shared = shared_area(a[2:], b[2:])
        return (a[0] == b[0]) * shared / (area(a[2:]) + area(b[2:]) - shared)

    tracks, ids = [], itertools.count()
    for detections in frames:
        free = list(detections)
        for t in tracks:
            overlaps = [iou(t[0], each) for each in free]
            if free and max(overlaps) >= overlap:
                t[0] = free.pop(np.argmax(overlaps))
                t[1] = next(ids) if t[3] == min_frames else t[1]
                t[2:] = [int(t[3] + 1 >= min_frames), t[3] + 1, 0]
            else:
                t[4] += 1
                t[2] = -1 if t[4] >= drop_frames else t[2]
        tracks += [[each, -1, 0, 0, 0] for each in free]
        yield [tuple(t) for t in tracks if t[3] >= min_frames]
        tracks = [t for t in tracks if t[2] != -1]


def peaks_of(heat, threshold):
    """As (y, x) in cells."""
    highest = sliding_window_view(np.pad(heat, 2, constant_values=-np.inf), (5, 5)).max((2, 3))
    windows = sliding_window_view(np.pad(heat, 2, "reflect"), (5, 5))
    return [
        ((np.indices((5, 5)) - 2) * windows[y, x]).sum((1, 2)) / windows[y, x].sum() + (y, x) + 0.5
        for y, x in np.argwhere((heat >= threshold) & (heat >= highest))
    ]


def best_pairs(starts, ends, field, threshold):
    """By trying every assignment."""

    def score(a, b):
        cells = np.linspace(a, b, 7).astype(int)
        return (field[:, cells[:, 0], cells[:, 1]].T @ (b - a)).mean() / (math.dist(a, b) + 1e-5)

    count = min(len(starts), len(ends))
    choices = (
        list(zip(rows, columns, strict=True))
        for rows in itertools.combinations(range(len(starts)), count)
        for columns in itertools.permutations(range(len(ends)), count)
    )
    best = max(choices, key=lambda pairs: sum(score(starts[a], ends[b]) for a, b in pairs))
    return [(a, b) for a, b in best if score(starts[a], ends[b]) > threshold]


def poses(cmap, paf, skeleton, size, threshold=0.15):
    """Each as its ID, rows of keypoint type, x and y, and links between those rows."""
    peaks = [peaks_of(heat, threshold) for heat in cmap]
    links = np.array(skeleton) - 1
    neighbours = collections.defaultdict(list)
    for (a, b), field in zip(links, paf.reshape(-1, 2, *paf.shape[1:]), strict=True):
        for i, j in best_pairs(peaks[a], peaks[b], field, threshold):
            neighbours[a, i].append((b, j))
            neighbours[b, j].append((a, i))

    seen, ids = set(), itertools.count()
    for start in ((kind, i) for kind, found in enumerate(peaks) for i in range(len(found))):
        if start in seen:
            continue
        queue, number = [start], next(ids)
        for each in queue:
            queue += [other for other in neighbours[each] if other not in queue]
        seen.update(queue)
        chosen = dict(queue)
        kinds = sorted(chosen)
        points = [[k, *(peaks[k][chosen[k]] / cmap.shape[1:])[::-1] * size] for k in kinds]
        joined = [sorted(map(kinds.index, link)) for link in links if set(link) <= set(kinds)]
        if len(kinds) > 1:
            yield number, np.array(points), joined


def depth_levels(field):
    low, high = (F(int(each * F(1e6))) / F(1e6) for each in (field.min(), field.max()))
    bins = np.clip(((field - low) / (high - low) * F(255)).astype(int), 0, 255)
    shares = np.cumsum(F(np.bincount(bins.ravel(), minlength=256)) / F(field.size), dtype=F)
    return (F(255) * shares + F(0.5)).astype(int)[bins]


def made_up_color(number):
    bits = [(number + 1) >> place & 1 for place in range(24)]
    return [sum(bit << 7 - j for j, bit in enumerate(bits[part::3])) for part in range(3)]


def fill_boxes(pixels, detections, alpha=120):
    picture = pixels.copy()
    for kind, _, left, top, right, bottom in detections:
        inside = picture[int(top) :, int(left) :][: int(bottom - top), : int(right - left)]
        inside[:] = blend(inside, [*made_up_color(int(kind)), alpha])
    return picture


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


def save_ssd(path, background=5.5):
    """Like pytorch-ssd's: 300x300 in, and 3,000 rows of 3 scores and a box out."""
    centres = (np.indices((10, 10))[::-1].reshape(2, -1).T.repeat(30, 0) + 0.5) / 10
    reach = np.tile(np.linspace(0.06, 0.2, 30), 100)[:, None]
    nodes = [node("Softmax", "score_rows", "scores", axis=2)]
    nodes += [node("Mul", "box_rows nudge", "shifts"), node("Add", "shifts priors", "boxes")]
    weights = {"nudge": 0.004, "priors": np.hstack([centres - reach, centres + reach])}
    for head, bias in (("score", [background, 0, 0]), ("box", [0, 0, 0, 0])):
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
