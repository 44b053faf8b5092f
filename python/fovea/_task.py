from __future__ import annotations

import itertools
import json
import operator
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, get_args, overload

from . import _arrays, _native, _values
from ._calibration import Method, calibrated
from ._errors import ArgumentError
from ._image import Image, as_image, is_one_image
from ._model import ModelLike
from ._result import Kind, Result
from ._runner import Opened, Precision, Runner, Tuning, engine_options
from ._values import Path
from ._video import Video

if TYPE_CHECKING:
    from ._native import Handle, TaskTuple

# In the order of fv_task_kind.
_KINDS: tuple[Any, ...] = ("auto", *get_args(Kind))


def _encode(settings: Mapping[str, Any]) -> dict[bytes, bytes]:
    given = _values.with_absolute_files(settings).items()
    return {os.fsencode(k): _values.setting(k, value) for k, value in given if value is not None}


def _batches(images: Iterator[Image], size: int) -> Iterator[list[Image]]:
    """If an image fails, those before it are given first."""
    some: list[Image] = []
    try:
        for image in images:
            some.append(image)
            if len(some) == size:
                yield some
                some = []
    except Exception:
        if some:
            yield some
        raise
    if some:
        yield some


class Task(Runner):
    """A model with all that comes before and after it. Call it with an image, or a list of them.

    An image is an `Image`, or anything that one can be made from, and gives a `Result`. A list runs
    as one batch, and gives a list.

    Threads that share a task take turns; see `clone`.

    Args:
        model: A `Model`, a path, a name from the zoo, or the bytes of a file.
        kind: What to do; by default, what the model's description or its outputs imply.
        config: A description file, in place of NAME.fovea.json.
        device, precision, threads, tune, fp32_layers, float_layers: As for an `Engine`.
        settings: Any keys of a description, such as `threshold=0.4`, `labels=["cat", "dog"]`,
            `mean=(127, 127, 127)` or `track=True`.
    """

    kind: Kind
    labels: tuple[str, ...]

    def __init__(
        self,
        model: ModelLike,
        kind: Kind | None = None,
        *,
        config: Path | None = None,
        device: str = "auto",
        precision: Precision = "auto",
        threads: int = 0,
        tune: Tuning = "fast",
        fp32_layers: Iterable[str] = (),
        float_layers: Iterable[str] = (),
        **settings: Any,
    ) -> None:
        self._kind_number = _values.choose("kind", kind or "auto", _KINDS)
        self._config = _values.absolute(config)
        self._settings = _encode(settings)
        options = engine_options(device, precision, threads, tune, fp32_layers, float_layers)
        super().__init__(model, options)
        task = self._use().handle
        self.kind = _KINDS[_native.kind_of_task(task)]
        self.labels = tuple(_native.task_labels(task))

    def _task_options(self) -> TaskTuple:
        return self._kind_number, self._config, tuple(itertools.chain(*self._settings.items()))

    def _open(self) -> Opened:
        task = _native.create_task(self.model._handle, self._engine_options, self._task_options())
        return Opened.of(task, task, Result, _KINDS[_native.kind_of_task(task)], 0)

    def _open_beside(self, opened: Opened) -> Opened:
        twin = _native.clone_task(opened.handle)
        return opened._replace(handle=twin, context=twin)

    @property
    def description(self) -> dict[str, Any]:
        """How the model is fed and read, as in a description file."""
        description: dict[str, Any] = json.loads(self._describe())
        return description

    def _describe(self) -> bytes:
        return _native.describe_model(self.model._handle, self._task_options()).encode()

    def set(
        self,
        *,
        threshold: float | None = None,
        nms_iou: float | None = None,
        top: int | None = None,
    ) -> None:
        """Changes these for later calls."""
        opened = self._use()
        with self._opening:
            changes = {"threshold": threshold, "nms_iou": nms_iou, "top": top}
            for key, value in _encode(changes).items():
                _native.adjust_task(opened.handle, key, value)
                self._settings = {**self._settings, key: value}  # clones hold the old one

    if TYPE_CHECKING:

        @overload
        def __call__(self, images: list[Any] | tuple[Any, ...], /) -> list[Result]: ...  # type: ignore[overload-overlap]
        @overload
        def __call__(self, image: object, /) -> Result: ...
        def __call__(self, given: Any, /) -> Result | list[Result]: ...

    def _call(self, /, *arguments: Any, **keywords: Any) -> Result | list[Result]:
        """The calls that the base class does not take: all but a plain NumPy array of RGB."""
        if keywords or len(arguments) != 1:
            raise TypeError(
                "a task takes one image or one list of them, and no keyword; "
                "settings go to Task() or to set()"
            )
        (given,) = arguments
        opened = self._opened or self._use()
        tensor = _arrays.take_plain_torch(given, opened)
        if tensor and (result := _native.run_rgb_tensor(opened.handle, tensor)):
            return Result(result, self.kind, given)
        if isinstance(given, (list, tuple)):
            return self._run(opened, [as_image(each) for each in given], None)
        return self._run(opened, [as_image(given)], None)[0]

    def _run(
        self, opened: Opened, images: list[Image], histories: list[Handle] | None
    ) -> list[Result]:
        keepers: list[object] = []
        handles = [each._host_handle or each._borrow_from_gpu(opened, keepers) for each in images]
        results = _native.run_task(opened.handle, handles, histories)
        return list(map(Result, results, itertools.repeat(self.kind), images))

    def stream(self, frames: Path | int | Iterable[Any], *, batch: int = 1) -> Iterator[Result]:
        """The result of each frame of a video, with tracks, smoothing and clips carried along.

        Args:
            frames: A `Video`, what a `Video` opens, or any iterable of images.
            batch: How many frames run at once.
        """
        if operator.index(batch) < 1:
            raise ArgumentError(f"batch must be at least 1, not {batch}")
        if is_one_image(frames):
            raise TypeError("stream takes a video or several images; for one, call the task")
        history = _native.create_history(self._use().handle)
        if isinstance(frames, (str, os.PathLike, int)):
            return self._stream_and_close(Video(frames), batch, history)
        return self._stream(iter(frames), batch, history)

    def _stream_and_close(self, video: Video, batch: int, history: Handle) -> Iterator[Result]:
        # Else a traceback, which a notebook keeps, would hold on to the camera.
        with video:
            yield from self._stream(video, batch, history)

    def _stream(self, frames: Iterator[Any], batch: int, history: Handle) -> Iterator[Result]:
        for some in _batches(map(as_image, frames), batch):
            yield from self._run(self._use(), some, [history] * len(some))

    def calibrate(
        self,
        photos: Path | Iterable[Path] = (),
        *,
        cache: Path | None = None,
        method: Method = "auto",
        max_drift: float | None = None,
    ) -> Task:
        """A new task that runs in INT8, from typical photos: files, folders or patterns.

        The rest is as in `Engine.calibrate`.
        """
        paths: list[bytes] = []
        for given in [photos] if isinstance(photos, (str, os.PathLike)) else photos:
            paths += _native.source_photos(_native.open_source(os.fsencode(given)))
        described = self._task_options(), self._describe()
        return calibrated(self, cache, method, max_drift, photos=paths, described=described)

    def save(self, path: Path) -> None:
        """Writes an engine file, which holds the model, its description and its labels."""
        engine = _native.create_engine(self.model._handle, self._engine_options)
        _native.save_engine(engine, self._describe(), os.fsencode(path))
