from __future__ import annotations

import functools
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Tuple

import numpy as np

from . import _arrays, _native
from ._calibration import Method, calibrated
from ._errors import ShapeError
from ._model import ModelLike, Port
from ._runner import Opened, Precision, Runner, Tuning, engine_options
from ._values import Path

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ._native import Tensor

_MOST_AXES = 8


class Outputs(Tuple[Any, ...]):
    """The arrays of one run, in the model's order. A name works as an index too."""

    __slots__ = ()
    # native/engines.c fills one in place, which leaves out the hash that later Pythons cache.
    __hash__ = None  # type: ignore[assignment]

    names: tuple[str, ...] = ()

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, str):
            if index not in self.names:
                raise KeyError(f"there is no output {index!r}, only {', '.join(self.names)}")
            index = self.names.index(index)
        return super().__getitem__(index)

    def __reduce__(self) -> tuple[Any, ...]:
        return _name_outputs, (self.names, tuple(self))


@functools.lru_cache
def _outputs_named(names: tuple[str, ...]) -> type[Outputs]:
    """With the names in the class, a run's outputs need no dict of their own."""
    return type("Outputs", (Outputs,), {"names": names, "__module__": "fovea", "__slots__": ()})


def _name_outputs(names: tuple[str, ...], arrays: tuple[Any, ...]) -> Outputs:
    return _outputs_named(names)(arrays)


class Engine(Runner):
    """A model on a device. Call it with an array for each input, in order or by name.

    The call waits for the run, and gives `Outputs` that are the caller's to keep and to change.
    They are NumPy arrays, unless an input lies on the GPU: then they stay there, as arrays of that
    input's library. For a name that is no identifier, write `engine(**{"input.1": x})`.

    Threads that share an engine take turns; see `clone`.

    Args:
        model: A `Model`, a path, a name from the zoo, or the bytes of a file.
        device: "auto", "cpu", "cuda" or "cuda:N".
        precision: "auto" is INT8 for a model with scales; else FP32 on the CPU and FP16 on a GPU.
        threads: On the CPU; 0 is one for each core.
        tune: How many kernels are timed, at the first use of each input shape.
        fp32_layers: Names or shell patterns of layers to keep in FP32.
        float_layers: The same for layers to keep out of INT8.
    """

    def __init__(
        self,
        model: ModelLike,
        *,
        device: str = "auto",
        precision: Precision = "auto",
        threads: int = 0,
        tune: Tuning = "fast",
        fp32_layers: Iterable[str] = (),
        float_layers: Iterable[str] = (),
    ) -> None:
        options = engine_options(device, precision, threads, tune, fp32_layers, float_layers)
        super().__init__(model, options)

    def _open(self) -> Opened:
        engine = _native.create_engine(self.model._handle, self._engine_options)
        names = tuple(port.name for port in self.outputs)
        context = _native.create_context(engine)
        return Opened.of(engine, context, _outputs_named(names), None, len(names))

    def _open_beside(self, opened: Opened) -> Opened:
        return opened._replace(context=_native.create_context(opened.handle))

    @property
    def inputs(self) -> tuple[Port, ...]:
        return self.model.inputs

    @property
    def outputs(self) -> tuple[Port, ...]:
        return self.model.outputs

    if TYPE_CHECKING:

        def __call__(self, /, *arrays: Any, **named: Any) -> Outputs: ...

    def _call(self, /, *arrays: Any, **named: Any) -> Outputs:
        """The calls that the base class does not take: all but plain NumPy arrays in order.

        It never calls `self`, whose class may have changed the arrays on their way here.
        """
        opened = self._opened or self._use()
        if named:
            return Engine.__call__(self, *self._in_order(arrays, named))
        if len(arrays) == 1 and (tensor := _arrays.take_plain_torch(arrays[0], opened)):
            snapshot, places = _native.run_on_device(opened.context, [tensor])
            shared = _arrays.share_with_torch(snapshot, opened.gpu, places)
        elif any(on_gpu := list(map(_arrays.is_on_gpu, arrays))):
            shared = _run_on_gpu(opened, arrays, on_gpu)
        else:
            return Engine.__call__(self, *map(_make_plain, arrays))
        outputs: Outputs = opened.answer_type(shared)
        return outputs

    def _in_order(self, arrays: Sequence[Any], named: Mapping[str, Any]) -> tuple[Any, ...]:
        rest = [port.name for port in self.inputs[len(arrays) :]]
        if set(rest) != set(named):
            raise ShapeError(f"the inputs left to name are {rest}, but got {list(named)}")
        return (*arrays, *(named[name] for name in rest))

    def calibrate(
        self,
        samples: Iterable[Any] = (),
        *,
        cache: Path | None = None,
        method: Method = "auto",
        max_drift: float | None = None,
    ) -> Engine:
        """A new engine that runs in INT8. Its `model.calibration` says what that costs.

        Args:
            samples: Typical inputs on the host: arrays, or a tuple for each run of several inputs.
            cache: A TensorRT calibration cache, in place of samples.
            method: How a tensor's range is chosen from its values.
            max_drift: Layers stay in float until the error is at most this share of the spread.
        """
        runs = [each if isinstance(each, tuple) else (each,) for each in samples]
        if any(len(arrays) != len(self.inputs) for arrays in runs):
            raise ShapeError(f"a sample needs an array for each of {list(self.inputs)}")
        borrowed = [_borrow_from_host(array) for arrays in runs for array in arrays]
        return calibrated(self, cache, method, max_drift, samples=borrowed)

    def save(self, path: Path) -> None:
        """Writes an engine file, with the kernels chosen for the shapes that have run so far."""
        _native.save_engine(self._use().handle, None, os.fsencode(path))


def _run_on_gpu(opened: Opened, arrays: Sequence[Any], on_gpu: list[bool]) -> list[Any]:
    borrowed = [
        _borrow_from_gpu(array, opened) if is_there else _borrow_from_host(array)
        for array, is_there in zip(arrays, on_gpu)
    ]
    snapshot, made = _native.run_on_device(opened.context, [each[0] for each in borrowed])
    return _arrays.share_like(arrays[on_gpu.index(True)], snapshot, opened.gpu, made)


def _make_plain(given: Any) -> NDArray[Any]:
    """An array that the library can read where it lies: a view if that will do, else a copy."""
    array = given if type(given) is np.ndarray else _arrays.to_numpy(given)
    _arrays.code_of(array.dtype)
    if array.ndim > _MOST_AXES:
        raise ShapeError(f"an array has {array.ndim} axes, and the most is {_MOST_AXES}")
    return array if array.flags.c_contiguous and array.flags.aligned else array.copy()


def _borrow_from_host(given: Any) -> tuple[Tensor, object]:
    array = _make_plain(given)
    return (_native.address_of(array), _arrays.code_of(array.dtype), False, array.shape), array


def _borrow_from_gpu(array: Any, opened: Opened) -> tuple[Tensor, object]:
    view = _arrays.view_on_gpu(array)
    if view.strides is not None:
        raise ShapeError(
            f"a GPU array must be contiguous, but one of shape {view.shape} has strides of "
            f"{view.strides} bytes"
        )
    view.wait_for(opened)
    return (view.address, _arrays.code_of(view.dtype), True, view.shape), view
