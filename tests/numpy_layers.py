"""Plain NumPy versions of the layers that Caffe and UFF share. Images are NCHW."""

import numpy as np


def convolve(x, weights, stride=(1, 1), pad=((0, 0), (0, 0)), dilation=(1, 1)):
    """The number of groups follows from the shapes."""
    x = np.pad(x, ((0, 0), (0, 0), *pad))
    filters, depth, *kernel = weights.shape
    groups = x.shape[1] // depth
    size = [(x.shape[2 + i] - dilation[i] * (kernel[i] - 1) - 1) // stride[i] + 1 for i in (0, 1)]
    y = np.zeros((len(x), groups, filters // groups, size[0] * size[1]), np.float32)
    for i, j in np.ndindex(*kernel):
        seen = x[:, :, i * dilation[0] :: stride[0], j * dilation[1] :: stride[1]]
        seen = seen[:, :, : size[0], : size[1]].reshape(len(x), groups, depth, -1)
        y += np.ascontiguousarray(weights[:, :, i, j]).reshape(groups, -1, depth) @ seen
    return y.reshape(len(x), filters, *size)


def deconvolve(x, weights, stride, groups=1):
    """The whole result, before any padding is cut off."""
    images, channels, height, width = x.shape
    _, filters, *kernel = weights.shape
    reach = (height - 1) * stride[0] + 1, (width - 1) * stride[1] + 1
    shape = images, groups * filters, reach[0] + kernel[0] - 1, reach[1] + kernel[1] - 1
    y = np.zeros(shape, np.float32)
    x = x.reshape(images, groups, channels // groups, -1)
    for i, j in np.ndindex(*kernel):
        taps = weights[:, :, i, j].reshape(groups, -1, filters).transpose(0, 2, 1)
        spread = (taps @ x).reshape(images, -1, height, width)
        y[:, :, i : i + reach[0] : stride[0], j : j + reach[1] : stride[1]] += spread
    return y


def sum_of_neighbours(x, radius):
    """Along the channels."""
    padded = np.pad(x, ((0, 0), (radius, radius), (0, 0), (0, 0)))
    return sum(padded[:, i : i + x.shape[1]] for i in range(2 * radius + 1))


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x, axis):
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def decode_centres(priors, moves):
    """`moves` are x, y, width and height, with the variances applied."""
    size = priors[:, 2:] - priors[:, :2]
    centre = priors[:, :2] + size / 2 + moves[:, :2] * size
    half = size * np.exp(moves[:, 2:]) / 2
    return np.hstack([centre - half, centre + half])


def overlap(a, b):
    shared = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))
    return shared / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - shared)


def detect(boxes, scores, threshold, iou, top_k, keep_top_k):
    """Rows of class, score and box, best first. Class 0 is the background."""
    rows = []
    for label in range(1, scores.shape[1]):
        kept = []
        for i in np.argsort(-scores[:, label], kind="stable")[:top_k]:
            if scores[i, label] > threshold and all(
                overlap(boxes[i], boxes[j]) <= iou for j in kept
            ):
                kept.append(i)
        rows += [[label, scores[i, label], *boxes[i]] for i in kept]
    return sorted(rows, key=lambda row: -row[1])[:keep_top_k]
