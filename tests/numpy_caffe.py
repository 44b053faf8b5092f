"""Runs a prototxt in NumPy, making up weights as it goes, and saves those as a .caffemodel."""

import functools
import math

import numpy as np
import numpy_layers
from protobuf_text import field, parse, repeated

F32 = np.float32


def pair(p, key, stem, default):
    values = p.all(key) or [default]
    return [p.get(f"{stem}_h", values[0]), p.get(f"{stem}_w", values[-1])]


def along(vector, axis, x):
    return vector.reshape(vector.shape + (1,) * (x.ndim - axis - vector.ndim))


def pool(x, kernel, stride, pad, average):
    for axis, k, s, p in zip((2, 3), kernel, stride, pad, strict=True):
        n = x.shape[axis]
        count = math.ceil((n + 2 * p - k) / s) + 1
        count -= any(pad) and (count - 1) * s >= n + p
        parts = []
        for start in range(-p, count * s - p, s):
            end = min(start + k, n + p)
            window = x.take(range(max(start, 0), min(end, n)), axis)
            parts.append(window.sum(axis) / (end - start) if average else window.max(axis))
        x = np.stack(parts, axis)
    return x


def is_deployed(layer):
    def matches(rule):
        stages = set(rule.all("stage")) <= {"deploy"} and "deploy" not in rule.all("not_stage")
        return rule.get("phase", "TEST") == "TEST" and stages

    if layer.all("include"):
        return any(map(matches, layer.all("include")))
    return not any(map(matches, layer.all("exclude")))


def blob_message(array):
    return field(7, repeated(1, array.shape)) + field(5, array.tobytes())


class Net:
    """Each layer type is a method, named in lower case. `tensors` holds every top by name."""

    def __init__(self, text, inputs, batch_norm="bvlc"):
        self.rng = np.random.default_rng(0)
        self.writer = batch_norm
        self.tensors = dict(inputs)
        self.weights = {}
        for layer in filter(is_deployed, parse(text).all("layer")):
            if layer.get("type") in ("Input", "Python", "DetectionOutput"):
                continue
            self.blobs = self.weights[layer.get("name")] = []
            self.top_count = len(layer.all("top"))
            blocks = [v for k, v in layer.fields if k.endswith("_param")] or [parse("")]
            bottoms = [self.tensors[name] for name in layer.all("bottom")]
            tops = getattr(self, layer.get("type").lower())(blocks[0], *bottoms)
            tops = tops if isinstance(tops, list) else [tops]
            self.tensors |= zip(layer.all("top"), (top.astype(F32) for top in tops), strict=True)

    def save(self, path, old_form=False):
        kind, name_field, blob_field = (2, 4, 6) if old_form else (100, 1, 7)
        with path.open("wb") as file:
            file.write(field(1, "generated"))
            for name, blobs in self.weights.items():
                stored = repeated(blob_field, map(blob_message, blobs))
                file.write(field(kind, field(name_field, name) + stored))
        return path

    def blob(self, shape, low, high):
        self.blobs.append(self.rng.random(shape, F32) * F32(high - low) + F32(low))
        return self.blobs[-1]

    def filters(self, shape, terms, x):
        """Scaled so that the results are about 1, whatever came before."""
        bound = math.sqrt(3 / terms / max(np.mean(x * x), 1e-6))
        return self.blob(shape, -bound, bound)

    def biased(self, p, y, axis=1):
        if not p.get("bias_term", True):
            return y
        return y + along(self.blob(y.shape[axis], -0.2, 0.2), axis, y)

    def convolution(self, p, x):
        shape = p.get("num_output"), x.shape[1] // p.get("group", 1)
        shape += tuple(pair(p, "kernel_size", "kernel", 0))
        weights = self.filters(shape, math.prod(shape[1:]), x)
        pad = [(n, n) for n in pair(p, "pad", "pad", 0)]
        stride, dilation = pair(p, "stride", "stride", 1), pair(p, "dilation", "", 1)
        return self.biased(p, numpy_layers.convolve(x, weights, stride, pad, dilation))

    def deconvolution(self, p, x):
        groups = p.get("group", 1)
        shape = x.shape[1], p.get("num_output") // groups, *pair(p, "kernel_size", "kernel", 0)
        weights = self.filters(shape, 4 * x.shape[1] // groups, x)
        y = numpy_layers.deconvolve(x, weights, pair(p, "stride", "stride", 1), groups)
        top, left = pair(p, "pad", "pad", 0)
        return self.biased(p, y[:, :, top : y.shape[2] - top, left : y.shape[3] - left])

    def innerproduct(self, p, x):
        axis = p.get("axis", 1)
        rows = x.reshape(*x.shape[:axis], -1)
        terms, count = rows.shape[-1], p.get("num_output")
        if p.get("transpose"):
            return self.biased(p, rows @ self.filters((terms, count), terms, x), axis)
        return self.biased(p, rows @ self.filters((count, terms), terms, x).T, axis)

    def pooling(self, p, x):
        kernel = x.shape[2:] if p.get("global_pooling") else pair(p, "kernel_size", "kernel", 0)
        stride, pad = pair(p, "stride", "stride", 1), pair(p, "pad", "pad", 0)
        return pool(x, kernel, stride, pad, p.get("pool") == "AVE")

    def batchnorm(self, p, x):
        shape = (1, x.shape[1], 1, 1) if self.writer == "0.14" else (x.shape[1],)
        mean, bias = self.blob(shape, -0.5, 0.5), self.blob(shape, -0.5, 0.5)
        variance, scale = self.blob(shape, 0.5, 2), self.blob(shape, 0.5, 1.5)
        total = np.array([999.0], F32)
        self.blobs[:] = {
            "bvlc": [mean * total, variance * total, total],
            "0.14": [scale, bias, total, mean, variance],
            "0.15": [scale, bias, mean, variance, total],
            "0.16": [mean, variance, total, scale, bias],
        }[self.writer]
        mean, variance, scale, bias = (
            along(v.ravel(), 1, x) for v in (mean, variance, scale, bias)
        )
        if self.writer == "bvlc" and not p.get("use_global_stats", True):
            others = (0, *range(2, x.ndim))
            mean, variance = x.mean(others, keepdims=True), x.var(others, keepdims=True)
        y = (x - mean) / np.sqrt(variance + p.get("eps", 1e-5))
        return y if self.writer == "bvlc" else y * scale + bias

    def operand(self, p, x, given, low, high):
        axis = p.get("axis", 1)
        shape = x.shape[axis : axis + p.get("num_axes", 1)]
        return along(self.blob(shape, low, high) if given is None else given, axis, x)

    def scale(self, p, x, given=None):
        y = x * self.operand(p, x, given, 0.5, 1)
        return self.bias(p, y) if p.get("bias_term") else y

    def bias(self, p, x):
        return x + self.operand(p, x, None, -0.5, 0.5)

    def lrn(self, p, x):
        size, alpha, beta = p.get("local_size", 5), p.get("alpha", 1), p.get("beta", 0.75)
        if p.get("norm_region") == "WITHIN_CHANNEL":
            around = pool(x * x, [size] * 2, [1, 1], [size // 2] * 2, average=True)
            return x * (1 + alpha * around) ** -beta
        around = numpy_layers.sum_of_neighbours(x * x, size // 2)
        return x * (p.get("k", 1) + alpha / size * around) ** -beta

    def mvn(self, p, x):
        axes = (1, 2, 3) if p.get("across_channels") else (2, 3)
        return (x - x.mean(axes, keepdims=True)) / (x.std(axes, keepdims=True) + 1e-9)

    def normalize(self, p, x):
        axes = (1, 2, 3) if p.get("across_spatial", True) else 1
        scale = self.blob(1 if p.get("channel_shared", True) else x.shape[1], 10, 20)
        return x / np.sqrt((x * x).sum(axes, keepdims=True) + 1e-10) * along(scale, 1, x)

    def priorbox(self, p, x, image):
        ratios = []
        for ratio in p.all("aspect_ratio"):
            ratios += [ratio, 1 / ratio] if p.get("flip", True) else [ratio]
        sizes = []
        for i, side in enumerate(p.all("min_size")):
            sizes += [(side, side)] + [
                [math.sqrt(side * m)] * 2 for m in p.all("max_size")[i : i + 1]
            ]
            sizes += [(side * math.sqrt(r), side / math.sqrt(r)) for r in ratios]
        extent = np.array(image.shape[:1:-1])
        cells = np.stack(np.meshgrid(range(x.shape[3]), range(x.shape[2])), -1)
        centres = (cells[:, :, None] + 0.5) * p.get("step", extent / x.shape[:1:-1])
        halves = np.array(sizes) / 2
        boxes = np.concatenate(
            [(centres - halves) / extent, (centres + halves) / extent], -1
        ).ravel()
        boxes = boxes.clip(0, 1) if p.get("clip") else boxes
        return np.stack([boxes, np.resize(p.all("variance") or [0.1], len(boxes))])[None]

    def relu(self, p, x):
        return np.maximum(x, 0) + p.get("negative_slope", 0) * np.minimum(x, 0)

    def prelu(self, p, x):
        slopes = self.blob(1 if p.get("channel_shared") else x.shape[1], 0, 0.5)
        return np.where(x < 0, x * along(slopes, 1, x), x)

    def elu(self, p, x):
        return np.where(x < 0, p.get("alpha", 1) * np.expm1(x), x)

    def sigmoid(self, _, x):
        return numpy_layers.sigmoid(x)

    def swish(self, p, x):
        return x * numpy_layers.sigmoid(p.get("beta", 1) * x)

    def tanh(self, _, x):
        return np.tanh(x)

    def absval(self, _, x):
        return abs(x)

    def bnll(self, _, x):
        return np.log1p(np.exp(x))

    def clip(self, p, x):
        return x.clip(p.get("min"), p.get("max"))

    def threshold(self, p, x):
        return x > p.get("threshold", 0)

    def power(self, p, x):
        return (p.get("shift", 0) + p.get("scale", 1) * x) ** p.get("power", 1)

    def exp(self, p, x):
        return p.get("base", math.e) ** self.power(p, x)

    def log(self, p, x):
        return np.log(self.power(p, x)) / math.log(p.get("base", math.e))

    def eltwise(self, p, *terms):
        function = {"SUM": np.add, "PROD": np.multiply, "MAX": np.maximum}[
            p.get("operation", "SUM")
        ]
        factors = p.all("coeff") or [1] * len(terms)
        return functools.reduce(function, map(np.multiply, factors, terms))

    def axpy(self, _, a, x, y):
        return along(a, 0, x) * x + y

    def softmax(self, p, x):
        return numpy_layers.softmax(x, p.get("axis", 1))

    def reduction(self, p, x):
        rows = x.reshape(*x.shape[: p.get("axis", 0)], -1)
        terms = {
            "SUM": rows,
            "ASUM": abs(rows),
            "SUMSQ": rows * rows,
            "MEAN": rows / rows.shape[-1],
        }
        return p.get("coeff", 1) * terms[p.get("operation", "SUM")].sum(-1)

    def argmax(self, p, x):
        if p.get("axis") is None:
            return x.reshape(len(x), -1).argmax(1).reshape(-1, 1, 1, 1)
        return x.argmax(p.get("axis"), keepdims=True)

    def dropout(self, _, x):
        return x

    def split(self, _, x):
        return [x] * self.top_count

    def concat(self, p, *parts):
        return np.concatenate(parts, p.get("axis", 1))

    def slice(self, p, x):
        return np.split(x, p.all("slice_point") or self.top_count, p.get("axis", 1))

    def tile(self, p, x):
        return np.concatenate([x] * p.get("tiles"), p.get("axis", 1))

    def crop(self, p, x, model):
        axes = range(p.get("axis", 2), x.ndim)
        for axis, offset in zip(axes, np.resize(p.all("offset") or [0], len(axes)), strict=True):
            x = x.take(range(offset, offset + model.shape[axis]), axis)
        return x

    def permute(self, p, x):
        order = p.all("order")
        return x.transpose(order + [axis for axis in range(x.ndim) if axis not in order])

    def flatten(self, p, x):
        last = p.get("end_axis", -1) % x.ndim
        return x.reshape(*x.shape[: p.get("axis", 1)], -1, *x.shape[last + 1 :])

    def reshape(self, p, x):
        start = p.get("axis", 0)
        dims = [n or x.shape[start + i] for i, n in enumerate(p.block("shape").all("dim"))]
        return x.reshape(*x.shape[:start], *dims, *x.shape[start + p.get("num_axes", x.ndim) :])
