"""The other targets' models as engines, each split into its manifest and its weights."""

import struct
import sys
import tempfile
from pathlib import Path

from conftest import ROOT, Program
from fuzz.seeds import onnx, prototxt
from numpy_caffe import Net
from protobuf_text import field


def split(engine, flips=b""):
    (size,) = struct.unpack_from("<I", engine, 12)
    weights = engine[(24 + size + 63) // 64 * 64 : -8]
    return field(1, engine[24 : 24 + size]) + field(2, weights) + field(3, flips)


def sources(folder):
    for number, model in enumerate(onnx.models()):
        # The first ones are all the same operator of ours.
        if number >= len(onnx.UNARY.split()) - 10:
            (folder / f"{number}.onnx").write_bytes(model.SerializeToString())
            yield folder / f"{number}.onnx"
    for name, tops in (("ssd", "rows"), ("padded", "rows count")):
        (folder / f"{name}.prototxt").write_text(prototxt.ssd(tops))
        net = Net("", {})
        net.weights["none"] = []
        yield net.save(folder / f"{name}.caffemodel")


def seeds():
    with tempfile.TemporaryDirectory() as name:
        engine = Path(name) / "model.fovea"
        for model in sources(Path(name)):
            Program("fovea")("build", model, "-o", engine, "--tune=off", "--device=cpu")
            yield split(engine.read_bytes())
    # These have descriptions, tuning records and ranges.
    for engine in sorted((ROOT / "tests/fixtures/engines").glob("*.fovea")):
        yield split(engine.read_bytes())
        yield split(engine.read_bytes(), bytes(24))


if __name__ == "__main__":
    for number, seed in enumerate(seeds()):
        Path(sys.argv[1], str(number)).write_bytes(seed)
