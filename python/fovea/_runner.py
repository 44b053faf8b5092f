"""What engines and tasks share: options, closing, pickling and forking."""

from __future__ import annotations

import copy
import operator
import os
import threading
import weakref
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from . import _native, _values
from ._errors import ArgumentError, DeviceError
from ._model import Model, ModelLike

if TYPE_CHECKING:
    from typing_extensions import Self

    from ._native import Handle
    from ._result import Kind

Precision = Literal["auto", "fp32", "fp16", "int8"]
Tuning = Literal["fast", "off", "full"]
_PRECISIONS: tuple[Precision, ...] = ("auto", "fp32", "fp16", "int8")


class EngineOptions(NamedTuple):
    device: bytes
    threads: int
    precision: int
    tuning: int
    fp32_layers: tuple[bytes, ...]
    float_layers: tuple[bytes, ...]


def engine_options(
    device: str,
    precision: Precision,
    threads: int,
    tune: Tuning,
    fp32_layers: Iterable[str],
    float_layers: Iterable[str],
) -> EngineOptions:
    return EngineOptions(
        os.fsencode(str(device)),  # which lets a torch.device pass
        operator.index(threads),
        _values.choose("precision", precision, _PRECISIONS),
        _values.choose("tune", tune, ("fast", "off", "full")),
        _values.names(fp32_layers),
        _values.names(float_layers),
    )


class Opened(NamedTuple):
    """What a runner has in this process. A call keeps hold of it, so closing cannot harm one.

    native/caller.c reads the first four fields.
    """

    context: Handle  # or the task
    answer_type: type[Any]
    kind: Kind | None  # of a task
    output_count: int  # of an engine
    handle: Handle  # the engine or the task
    device: str
    gpu: int  # -1 on the CPU
    precision: Precision

    @classmethod
    def of(cls, handle: Handle, *for_caller: Any) -> Opened:
        device, precision = _native.describe_engine(handle)
        gpu = int(device.partition(":")[2] or -1)
        return cls._make((*for_caller, handle, device, gpu, _PRECISIONS[precision]))


class Runner(_native.Caller):
    """Handles cannot leave their process, so a runner opens new ones wherever it finds itself."""

    def __init__(self, model: ModelLike, options: EngineOptions) -> None:
        self._model: Model | None = model if isinstance(model, Model) else Model(model)
        self._engine_options = options
        self._start(self._open())

    def _start(self, opened: Opened | None) -> None:
        self._opened = opened
        self._opening = threading.RLock()
        self._lost_gpu = False
        _runners.add(self)

    def _open(self) -> Opened:
        raise NotImplementedError

    def _open_beside(self, opened: Opened) -> Opened:
        raise NotImplementedError

    def _use(self) -> Opened:
        opened = self._opened
        if opened is not None:
            return opened
        if self._lost_gpu:
            raise DeviceError(
                "CUDA does not survive a fork; start workers with 'spawn', or fork them first"
            )
        with self._opening:
            if self._opened is None:
                self._opened = self._open()
            return self._opened

    @property
    def model(self) -> Model:
        model = self._model
        if model is None:
            raise ArgumentError(f"the {type(self).__name__.lower()} is closed")
        return model

    @property
    def device(self) -> str:
        """Where it runs: "cpu" or "cuda:N"."""
        return self._use().device

    @property
    def precision(self) -> Precision:
        """The precision in use; never "auto"."""
        return self._use().precision

    def clone(self) -> Self:
        """A twin with the same weights, which another thread can run at the same time."""
        twin = copy.copy(self)
        twin._opened = self._open_beside(self._use())
        return twin

    def _with_model(self, model: Model, options: EngineOptions) -> Self:
        twin = copy.copy(self)
        twin._model, twin._engine_options = model, options
        twin._use()
        return twin

    def close(self) -> None:
        """Frees the memory and threads now. Calls under way finish, and later ones raise."""
        with self._opening:
            self._model = self._opened = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_model": self.model, "_opening": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._start(None)

    def __repr__(self) -> str:
        model, opened = self._model, self._opened
        words = "closed" if model is None else model.name
        if opened is not None:
            words += f", {opened.precision} on {opened.device}"
        return f"<fovea.{type(self).__name__} {words}>"


_runners: weakref.WeakSet[Runner] = weakref.WeakSet()


def _forget_the_parent() -> None:
    for runner in list(_runners):
        lost_gpu = runner._lost_gpu or (runner._opened and runner._opened.device != "cpu")
        runner._start(None)
        runner._lost_gpu = bool(lost_gpu)


os.register_at_fork(after_in_child=_forget_the_parent)
