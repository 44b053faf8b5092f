from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Union

import numpy as np

from . import _native, _values, _zoo
from ._arrays import DTYPES
from ._values import Path

if TYPE_CHECKING:
    from ._native import Handle


class Port(NamedTuple):
    """An input or output as the model declares it. What it leaves open is None."""

    name: str
    dtype: np.dtype[Any] | None
    shape: tuple[int | None, ...] | None

    def __repr__(self) -> str:
        dims = None if self.shape is None else ("?" if d is None else str(d) for d in self.shape)
        dtype = "any type" if self.dtype is None else self.dtype
        return f"<{self.name}: {dtype}, {'any shape' if dims is None else 'x'.join(dims)}>"


class Model:
    """A trained network, tied to no device: a file, its bytes, or a name from the zoo.

    `Task` and `Engine` take those directly. Make a `Model` to pass the options here, or to read the
    weights once for several of them.

    Args:
        prototxt: The deploy file of a .caffemodel.
        mean_file: A Caffe mean image, which the model then subtracts.
        outputs: Tensors to return in place of the model's own outputs.
        input_order: The order of an image's axes, for a UFF file.

    Attributes:
        calibration: The report, if the model comes from `calibrate`.
    """

    calibration: dict[str, Any] | None = None

    def __init__(
        self,
        source: Path | bytes | bytearray | memoryview,
        *,
        prototxt: Path | None = None,
        mean_file: Path | None = None,
        outputs: Iterable[str] = (),
        input_order: Literal["declared", "nchw", "nhwc"] = "declared",
    ) -> None:
        self._source: Path | bytes
        if isinstance(source, (bytes, bytearray, memoryview)):
            self._source, self.name = bytes(source), "model"
        elif isinstance(source, (str, os.PathLike)):
            is_name = isinstance(source, str) and _zoo.is_name(source)
            self._source = source if is_name else os.path.abspath(source)
            self.name = os.path.basename(source)
        else:
            raise TypeError(f"a model is a path, a name or bytes, not {type(source).__name__}")
        self._options = (
            _values.absolute(prototxt),
            _values.absolute(mean_file),
            _values.names(outputs),
            _values.choose("input_order", input_order, ("declared", "nchw", "nhwc")),
        )
        self._loaded: Handle | None = self._load()

    def _load(self) -> Handle:
        source = self._source
        if isinstance(source, bytes):
            return _native.load_model(source, False, *self._options)
        is_name = not os.path.isabs(source)
        path = _zoo.locate(str(source)) if is_name else os.fsencode(source)
        return _native.load_model(path, True, *self._options)

    @property
    def _handle(self) -> Handle:
        if self._loaded is None:
            self._loaded = self._load()
        return self._loaded

    def _ports(self, *, of_outputs: bool) -> tuple[Port, ...]:
        return tuple(
            Port(name, DTYPES.get(code), dims and tuple(None if d < 0 else d for d in dims))
            for name, code, dims in _native.model_ports(self._handle, of_outputs)
        )

    @property
    def inputs(self) -> tuple[Port, ...]:
        return self._ports(of_outputs=False)

    @property
    def outputs(self) -> tuple[Port, ...]:
        return self._ports(of_outputs=True)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_loaded": None}

    def __repr__(self) -> str:
        return f"<fovea.Model {self.name}: {list(self.inputs)} -> {list(self.outputs)}>"


ModelLike = Union[Model, Path, bytes, bytearray, memoryview]
