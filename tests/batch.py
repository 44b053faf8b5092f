"""Runs many small ONNX models in one process."""

import dataclasses
import subprocess

import numpy as np
import onnx
from conftest import BUILD
from onnx import helper, numpy_helper

OK, FORMAT, UNSUPPORTED, SHAPE, LIMIT = 0, 3, 5, 6, 7


@dataclasses.dataclass
class Outcome:
    status: int
    message: str
    outputs: list


def run_all(folder, cases, device="cpu"):
    """An outcome for each (model, input arrays)."""
    for number, (model, inputs) in enumerate(cases):
        (folder / f"{number}.onnx").write_bytes(model.SerializeToString())
        for i, array in enumerate(inputs):
            np.save(folder / f"{number}.input_{i}.npy", array)

    command = [BUILD / "run_cases", device, folder, str(len(cases))]
    result = subprocess.run(command, capture_output=True, errors="replace", check=False)
    lines = result.stdout.splitlines()
    assert result.returncode == 0, f"{cases[len(lines) - 1][0].graph.name}: {result.stderr}"

    outcomes = []
    for line, (model, _) in zip(lines, cases, strict=True):
        number, status, message = line.split(" ", 2)
        count = len(model.graph.output) if int(status) == OK else 0
        outputs = [np.load(folder / f"{number}.output_{i}.npy") for i in range(count)]
        outcomes.append(Outcome(int(status), message, outputs))
    return outcomes


def difference(outputs, expected, rtol, atol):
    """What is wrong with `outputs`, or None."""
    for i, (ours, theirs) in enumerate(zip(outputs, map(np.asarray, expected), strict=True)):
        if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
            return f"output {i} is {ours.dtype} {ours.shape}, not {theirs.dtype} {theirs.shape}"
        same = ours == theirs
        if ours.dtype.kind == "f":
            same = np.isclose(ours.astype(float), theirs.astype(float), rtol, atol, equal_nan=True)
        if not same.all():
            return f"output {i} has {ours[~same][:3]}, not {theirs[~same][:3]}"
    return None


def parse(graph, opset=18, functions=""):
    """A model from ONNX's text syntax, with its own domain `local`."""
    header = f'<ir_version: 9, opset_import: ["": {opset}, "local": 1]>'
    return onnx.parser.parse_model(f"{header}\n{graph}\n{functions}")


def single(op, *inputs, outputs=1, opset=18, computed=1, **attributes):
    """A case of one node. Its first `computed` inputs are the model's, and the rest constants."""
    names = ["" if array is None else f"x{i}" for i, array in enumerate(inputs)]
    named = [(name, np.asarray(array)) for name, array in zip(names, inputs, strict=True) if name]
    node = helper.make_node(op, names, [f"y{i}" for i in range(outputs)], **attributes)
    graph = helper.make_graph(
        [node],
        f"{op} {opset} {attributes} {[array.shape for _, array in named]}",
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
            for name, a in named[:computed]
        ],
        [helper.make_empty_tensor_value_info(name) for name in node.output],
        [numpy_helper.from_array(array, name) for name, array in named[computed:]],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=9)
    return model, [array for _, array in named[:computed]]
