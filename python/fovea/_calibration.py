"""From a float engine or task to one in INT8."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import TYPE_CHECKING, Literal, TypeVar, get_args

from . import _native, _values
from ._model import Model
from ._runner import Runner
from ._values import Path

if TYPE_CHECKING:
    from ._native import TaskTuple, Tensor

# In the order of fv_calibration_method.
Method = Literal["auto", "entropy", "percentile", "min-max"]
T = TypeVar("T")
R = TypeVar("R", bound=Runner)


def _interruptibly(job: Callable[[], T]) -> T:
    """A call of minutes runs on a thread, which a Ctrl-C leaves to finish or to end with Python."""
    outcome: Future[T] = Future()

    def work() -> None:
        try:
            outcome.set_result(job())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return outcome.result()


def calibrated(
    runner: R,
    cache: Path | None,
    method: Method,
    max_drift: float | None,
    *,
    photos: Sequence[bytes] = (),
    samples: Sequence[tuple[Tensor, object]] = (),
    described: tuple[TaskTuple, bytes | None] = ((0, None, ()), None),
) -> R:
    source, (task, description) = runner.model, described
    options = runner._engine_options._replace(precision=0)  # auto
    handle, report = _interruptibly(
        lambda: _native.calibrate(
            source._handle,
            options,
            task,
            tuple(photos),
            [tensor for tensor, _ in samples],
            _values.absolute(cache),
            _values.choose("method", method, get_args(Method)),
            max_drift or 0,
        )
    )
    # As the bytes of an engine file, the model can follow a pickle to another process.
    model = Model(_native.engine_bytes(_native.create_engine(handle, options), description))
    model.name, model.calibration = source.name, json.loads(report)
    return runner._with_model(model, options)
