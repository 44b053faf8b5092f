"""A network on disk, with its inputs and the outputs that ONNX Runtime gives for them."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

import oracle
import workloads
from oracle import Array


def numbered(folder: Path, stem: str) -> list[Path]:
    """`STEM_0.npy`, `STEM_1.npy` and so on, in order."""
    return [folder / f"{stem}_{i}.npy" for i in range(len(list(folder.glob(f"{stem}_*.npy"))))]


@dataclass(frozen=True)
class Case:
    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def model(self) -> Path:
        """The file as its author wrote it, which Fovea gets."""
        return self.folder / "model.onnx"

    @property
    def peer_model(self) -> Path:
        """The same with fixed shapes and constant weights, so that peers can optimise fully."""
        return self.folder / "peer.onnx"

    @property
    def input_files(self) -> list[Path]:
        return numbered(self.folder, "input")

    def inputs(self) -> list[Array]:
        return [np.load(path) for path in self.input_files]

    def expected(self) -> list[Array]:
        return [np.load(path) for path in numbered(self.folder, "expected")]


def pin(model: onnx.ModelProto, inputs: Sequence[Array]) -> None:
    ports = oracle.fed_inputs(model)
    for port, array in zip(ports, inputs, strict=True):
        for dim, size in zip(port.type.tensor_type.shape.dim, array.shape, strict=True):
            dim.dim_value = size
    del model.graph.input[:]
    model.graph.input.extend(ports)
    model.ir_version = max(model.ir_version, 4)


def prepare(case: Case, source: Path | None, free_size: int) -> None:
    """Fills the case's folder from an ONNX file, or else from the workload of its name."""
    origin = (source or Path(workloads.__file__)).resolve()
    stamp, recipe = case.folder / "recipe", f"{origin} {origin.stat().st_mtime_ns} {free_size}"
    if stamp.exists() and stamp.read_text() == recipe:
        return
    shutil.rmtree(case.folder, ignore_errors=True)
    case.folder.mkdir(parents=True)

    model = onnx.load(source) if source else workloads.generate(*workloads.WORKLOADS[case.name])
    onnx.save(model, case.model)
    feed = oracle.random_inputs(model, free_size)
    for i, array in enumerate(feed.values()):
        np.save(case.folder / f"input_{i}.npy", array)
    for i, array in enumerate(oracle.expected_outputs(case.model, feed)):
        np.save(case.folder / f"expected_{i}.npy", array)
    if source:
        pin(model, list(feed.values()))
        onnx.save(model, case.peer_model)
    else:
        case.peer_model.symlink_to(case.model.name)
    stamp.write_text(recipe)
