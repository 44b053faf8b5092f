"""Small models, and `fovea run` as a function."""

import contextlib
import os
import pty
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

import workloads
from case import numbered


def run(fovea, model, inputs, *flags):
    """The outputs of `model` for a list of arrays."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for i, array in enumerate(inputs):
            np.save(folder / f"input_{i}.npy", array)
        given = [f"--input={path}" for path in numbered(folder, "input")]
        fovea("run", model, *given, "--output-dir", folder, *flags)
        return [np.load(path) for path in numbered(folder, "output")]


def on_a_terminal(program, *arguments):
    """What the program shows on a terminal's stderr."""
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [program.path, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=theirs
    ) as process:
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
            while block := terminal.read(4096):
                shown += block
    assert process.returncode == 0, shown
    return shown.decode()


def save_graph(path, nodes, inputs, outputs, weights=None, opset=13):
    """`inputs` maps names to float32 shapes, and `weights` names to arrays."""
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info(n, TensorProto.FLOAT, shape) for n, shape in inputs.items()],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
        [numpy_helper.from_array(array, name) for name, array in (weights or {}).items()],
    )
    opsets = [helper.make_opsetid("", opset)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
    return path


def save_classifier(path, shape=(1, 3, 16, 16), gain=1.0):
    """Two convolutions and a softmax over four classes."""
    net = workloads.Net(shape)
    features = net.conv(net.conv(workloads.INPUT, 8, 3), 4, 3, 2, act=None, gain=gain)
    pooled = net.op("Flatten", net.op("GlobalAveragePool", features))
    onnx.save(net.model([net.op("Softmax", pooled, name="scores")]), path)
    return path


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)
