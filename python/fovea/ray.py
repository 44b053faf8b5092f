"""Tasks over many images and many machines, with Ray Data.

    import fovea.ray
    fovea.ray.run("yolox-nano", "photos/", actors=4).write_parquet("found/")

It needs the extra `fovea-inference[ray]`.
"""

from __future__ import annotations

import dataclasses
import io
import os
from collections.abc import Iterable
from typing import Any

import numpy as np

try:
    import pyarrow as pa
    import ray.data
except ModuleNotFoundError as error:
    raise ImportError(f"{error}: install the extra fovea-inference[ray]") from error

from . import FormatError, Image, Result, ShapeError, Task
from ._model import ModelLike
from ._values import Path, absolute_if_local, with_absolute_files

__all__ = ["COLUMNS", "Stage", "run"]

_REAL, _TEXT = pa.float32(), pa.string()
_KEYPOINT = pa.struct({"name": _TEXT, "x": _REAL, "y": _REAL, "score": _REAL})
_FINDING = pa.struct(
    {
        "class_id": pa.int32(),
        "label": _TEXT,
        "score": _REAL,
        "box": pa.list_(_REAL),
        "keypoints": pa.list_(_KEYPOINT),
    }
)
COLUMNS = pa.schema(
    {
        "width": pa.int32(),
        "height": pa.int32(),
        "findings": pa.list_(_FINDING),
        "map": pa.large_binary(),
        "error": _TEXT,
    }
)
"""What a stage adds. A row has either an `error` or the rest."""

# What one image can cause. Any other failure is the machine's, and fails the batch.
_FAULTS_OF_AN_IMAGE = (FormatError, ShapeError)


class Stage:
    """For `Dataset.map_batches` in PyArrow's format: replaces a column of images by `COLUMNS`.

    Args:
        model: As for a `Task`. A path must be the same on every machine.
        column: Holds the bytes of JPEG or PNG files.
        options: Those of a `Task`.
    """

    def __init__(self, model: ModelLike, column: str = "bytes", **options: Any) -> None:
        self._task = Task(model, **options)
        self._column = column

    def __call__(self, batch: pa.Table) -> pa.Table:
        decoded = [_decode(encoded) for encoded in batch[self._column].to_pylist()]
        found = iter(self._run([each for each in decoded if isinstance(each, Image)]))
        rows = [next(found) if isinstance(each, Image) else each for each in decoded]

        added = pa.Table.from_pylist(rows, COLUMNS)
        replaced = {self._column, *COLUMNS.names}
        batch = batch.select([name for name in batch.column_names if name not in replaced])
        for field, column in zip(COLUMNS, added.columns):
            batch = batch.append_column(field, column)
        return batch

    def _run(self, images: list[Image]) -> list[dict[str, Any]]:
        try:
            return [_row(result, image) for result, image in zip(self._task(images), images)]
        except _FAULTS_OF_AN_IMAGE as error:
            if len(images) == 1:
                return [{"error": str(error)}]
            return [row for image in images for row in self._run([image])]


def _decode(encoded: bytes | None) -> Image | dict[str, Any]:
    try:
        return Image(encoded or b"")
    except _FAULTS_OF_AN_IMAGE as error:
        return {"error": str(error)}


def _row(result: Result, image: Image) -> dict[str, Any]:
    findings = [
        {**dataclasses.asdict(finding), "keypoints": [each._asdict() for each in finding.keypoints]}
        for finding in result
    ]
    width, height = image.size
    return {"width": width, "height": height, "findings": findings, "map": _encode_map(result)}


def _encode_map(result: Result) -> bytes | None:
    """As the command line saves it: bytes as a grey PNG, and depths as .npy."""
    values = result.map
    if values is None:
        return None
    if values.dtype == np.uint8:
        return Image(values).encode("png")
    file = io.BytesIO()
    np.save(file, values)
    return file.getvalue()


def run(
    model: ModelLike,
    images: Path | Iterable[Path] | ray.data.Dataset,
    *,
    actors: int = 1,
    batch: int = 16,
    cpus: int = 1,
    gpus: float = 0,
    **options: Any,
) -> ray.data.Dataset:
    """A lazy data set with a row for each image: its `path`, and `COLUMNS`.

    Args:
        model: As for a `Task`. A path must be the same on every machine.
        images: Files, folders or URIs that Ray can read; or a data set with a column `bytes`.
        actors: How many processes run the model, each with one engine.
        batch: How many images an actor runs at once.
        cpus: Cores for each actor.
        gpus: GPUs for each actor; a fraction lets actors share one.
        options: Those of a `Task`.
    """
    # A worker's current folder is not the caller's, so local paths are made absolute.
    if not isinstance(images, ray.data.Dataset):
        paths = [images] if isinstance(images, (str, os.PathLike)) else images
        images = ray.data.read_binary_files(
            [os.fspath(absolute_if_local(path)) for path in paths],
            include_paths=True,
            file_extensions=["jpg", "jpeg", "png"],
        )
    defaults = {"device": "cuda" if gpus else "cpu", "threads": cpus}
    return images.map_batches(
        Stage,
        fn_constructor_args=(absolute_if_local(model),),
        fn_constructor_kwargs={**defaults, **with_absolute_files(options)},
        batch_size=batch,
        batch_format="pyarrow",
        compute=ray.data.ActorPoolStrategy(size=actors),
        num_cpus=cpus,
        num_gpus=gpus,
    )
