"""UFF files with every operation."""

import sys
import tempfile
from pathlib import Path

from helpers import noise
from protobuf_text import field
from test_uff import Graph, ssd_head, tensor_cases, window_cases


def file_of(g, output):
    with tempfile.TemporaryDirectory() as folder:
        return g.save(Path(folder), output).read_bytes()


def more_cases(g):
    batch = g.add("StridedSlice", g.add("Shape", g.input), [0], [1], [1], shrink_axis_mask=1)
    yield g.add("Reshape", g.input, g.add("Stack", batch, -1, axis=0))
    yield g.add("Reshape", g.add("Identity", g.input), [1, -1])
    yield g.add("Squeeze", g.add("Concat", g.input, g.input, axis=3), axes=[0])
    yield g.add("Gather", g.input, g.add("ArgMax", g.input, axis=3), axis=1)
    x = g.add("Binary", g.add("Conv", g.input, noise(1, 1, 4, 4)), noise(4), func="add")
    yield g.add("Pool", g.add("Activation", x, func="relu6"), func="max", kernel=[2, 2])


def seeds():
    x = noise(2, 6, 7, 4)
    for cases in (window_cases, tensor_cases, lambda g, _: zip(more_cases(g))):
        g = Graph([-1, 6, 7, 4])
        for name, *_ in cases(g, x):
            yield file_of(g.needed_for(name), name)
    g = Graph([1, 15, 1, 7])
    yield file_of(g, ssd_head(g))

    # Converters keep weights apart, and refer to them.
    g = Graph([1, 2])
    values = field(1, "values") + field(2, field(100, "kept"))
    g.nodes["w"] = field(1, "w") + field(3, "Const") + field(4, values)
    kept = field(1, "kept") + field(2, field(9, noise(1).tobytes()))
    yield file_of(g, g.add("Binary", g.input, "w", func="mul")) + field(5, kept)


if __name__ == "__main__":
    for number, seed in enumerate(seeds()):
        Path(sys.argv[1], str(number)).write_bytes(seed)
