"""Runs many small ONNX models in one process."""

import dataclasses
import subprocess

import numpy as np

from conftest import BUILD

OK, UNSUPPORTED, SHAPE = 0, 5, 6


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
