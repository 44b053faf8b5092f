"""Prototxts with their weights in each stored form, and mean images."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from fuzz.seeds.prototxt import with_weights
from helpers import noise
from numpy_caffe import Net, blob_message
from protobuf_text import field, repeated
from test_caffe import TINY


def weights_for(text, writer="bvlc", **options):
    with tempfile.TemporaryDirectory() as folder:
        net = Net(text, {"data": noise(1, 6, 4, 5)}, writer)
        return net.save(Path(folder) / "net", **options).read_bytes()


def stored_as(encode):
    """TINY's weights, with the four sizes of the older blobs."""
    arrays = noise(2, 3, 3, 3), noise(1, 1, 1, 2)
    blobs = [b"".join(map(field, range(1, 5), a.shape)) + encode(a) for a in arrays]
    return field(100, field(1, "c") + repeated(7, blobs))


def seeds():
    texts = list(with_weights())
    for text in texts:
        yield text, weights_for(text), b""
    for writer in ("0.14", "0.15", "0.16"):
        yield texts[-1], weights_for(texts[-1], writer), b""
    yield texts[-1], weights_for(texts[-1], old_form=True), b""
    yield TINY, stored_as(lambda a: field(8, a.astype(np.float64).tobytes())), b""
    halves = stored_as(lambda a: field(10, 2) + field(12, a.astype(np.float16).tobytes()))
    for side in (2, 4, 6):
        yield TINY, halves, blob_message(noise(1, 3, side, side))


if __name__ == "__main__":
    for number, parts in enumerate(seeds()):
        Path(sys.argv[1], str(number)).write_bytes(b"".join(map(field, (1, 2, 3), parts)))
